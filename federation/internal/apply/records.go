package apply

import (
	"context"
	"encoding/json"

	corev1 "k8s.io/api/core/v1"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/bundle"
	"github.com/atoll-federation/atoll/federation/internal/config"
	"github.com/atoll-federation/atoll/federation/internal/manifest"
	"github.com/atoll-federation/atoll/federation/internal/model"
)

// The host can lose its status, so the member has the records of a workload's Jobs and of its releases. Each is JSON in an
// annotation on a ConfigMap. That ConfigMap is managed like the workload's other objects, so it is read from the cache, and
// a removal deletes it.

var configMapKind = manifest.ConfigMap.WithVersion(corev1.SchemeGroupVersion.Version)

// addonRecordNamespace has the records of add-ons, which have no namespace of their own.
const addonRecordNamespace = config.DefaultNamespace

func jobRecordRef(source model.SourceRef) manifest.Ref {
	return recordRef("jobs", source)
}

func releaseRecordRef(source model.SourceRef) manifest.Ref {
	return recordRef("releases", source)
}

func recordRef(what string, source model.SourceRef) manifest.Ref {
	if source.IsAddon() {
		return manifest.Ref{GroupKind: manifest.ConfigMap, Namespace: addonRecordNamespace, Name: "atoll-addon-" + what + "-" + source.Key()}
	}
	_, name := source.Workload()
	return manifest.Ref{GroupKind: manifest.ConfigMap, Name: "atoll-" + what + "-" + name}
}

// isRecord reports whether an object holds a record of a bundle that keeps its workload in the member.
func isRecord(b *bundle.Bundle, ref manifest.Ref) bool {
	return TraitsOf(b.Source).RecordsJobs && !b.IsRemoval() && (ref == jobRecordRef(b.Source) || ref == releaseRecordRef(b.Source))
}

// cachedRecord returns the ConfigMap that holds one of a workload's records, or nil.
func (c *watchCache) cachedRecord(owner bundle.Owner, ref manifest.Ref) *observed {
	w := c.runningWatch(configMapKind)
	if w == nil || !TraitsOf(owner.Source).RecordsJobs {
		return nil
	}
	live := w.store.get(owner.NameOf(ref))
	if live == nil || live.terminating || !live.isOwnedBy(owner) {
		return nil
	}
	return live
}

// awaitRecords returns nil once the cache has the workload's records, if the member has any.
func (a *attempt) awaitRecords(ctx context.Context) error {
	discovery := a.cache.discoveryFor(a.Bundle.Source)
	discovery.await(ctx)
	var err error
	w := a.cache.runningWatch(configMapKind)
	if w != nil {
		_, err = w.await(ctx)
	} else if !discovery.isComplete() {
		_, err = a.cache.watchIfManaged(ctx, manifest.ConfigMap)
	}
	return err
}

// saveRecord writes a record, unless the member has it already.
func (a *attempt) saveRecord(ctx context.Context, ref manifest.Ref, annotation string, record any) *problem {
	if a.Bundle.Includes(ref) {
		return blocked(v1alpha1.ReasonApplyFailed, "Atoll needs this name for a record of the workload; rename your ConfigMap").problem
	}
	if a.Bundle.Source.IsAddon() && a.cache.cachedRecord(a.Bundle.Owner, ref) == nil && !a.isPaused() {
		if err := a.createRecordNamespace(ctx); err != nil {
			return &problem{reason: ReasonFor(err), message: "its namespace can't be created: " + a.describe(err, false)}
		}
	}
	encoded, _ := json.Marshal(record) // it has only strings, numbers and booleans
	b, _ := bundle.New(a.Bundle.Header, manifest.Object{
		Ref:         ref,
		Version:     configMapKind.Version,
		Annotations: map[string]string{annotation: string(encoded)},
	}) // there is no content that could fail to be encoded
	return a.unreported().applyUnlessBlocked(ctx, &b.Objects[0], nil).problem
}

// unreported returns an attempt for a record. A record is not one of the user's objects, so its changes are neither reported
// nor counted as repairs.
func (a *attempt) unreported() *attempt {
	unreported := &attempt{Request: a.Request, cache: a.cache, writer: a.writer}
	unreported.First = true
	return unreported
}
