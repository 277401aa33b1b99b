package apply

import (
	"context"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/bundle"
	"github.com/atoll-federation/atoll/federation/internal/manifest"
	"github.com/atoll-federation/atoll/federation/internal/model"
)

// reportLeftClaims reports the claims that the bundle's prunes or its removal have left behind. It finds them by their
// metadata, so a restart between the delete and the report loses none.
func (a *attempt) reportLeftClaims(ctx context.Context) {
	// left maps the name of a claim to the manifest that it came from.
	left := map[string]manifest.Ref{}
	for _, change := range a.report.Changes {
		for _, name := range change.LeftClaims {
			left[name] = change.Object
		}
	}
	if a.mayHaveLeftClaims() {
		claims, err := a.listClaims(ctx, a.Bundle.Namespace)
		if err != nil {
			message := a.cache.describeListError(manifest.PersistentVolumeClaim, err)
			a.addProblem(a.subjectOfList(manifest.PersistentVolumeClaim), ReasonFor(err), message)
		}
		for _, claim := range claims {
			from, found := manifestOf(a.Bundle.Owner, claim)
			if found && a.isDropped(from) {
				left[claimRef(a.Bundle.Owner, claim).Key()] = from
			}
		}
	}
	names := slices.Sorted(maps.Keys(left))
	for _, name := range names[:min(len(names), bundle.MaxLeftClaims)] {
		a.report.LeftClaims = append(a.report.LeftClaims, v1alpha1.WorkClaim{Name: name, From: left[name].ID()})
	}
}

func (a *attempt) mayHaveLeftClaims() bool {
	leavesClaims := func(ref manifest.Ref) bool {
		return ref.GroupKind == manifest.StatefulSet || ref.GroupKind == manifest.PersistentVolumeClaim
	}
	if a.Bundle.IsRemoval() {
		kinds := a.deletableKinds()
		return len(a.report.Problems) == 0 &&
			(slices.Contains(kinds, manifest.StatefulSet) || slices.Contains(kinds, manifest.PersistentVolumeClaim))
	}
	return slices.ContainsFunc(a.Bundle.Prunes, func(prune v1alpha1.WorkPrune) bool {
		return slices.ContainsFunc(prune.Objects, func(id string) bool {
			ref := manifest.ParseID(id)
			return leavesClaims(ref) && a.isDropped(ref)
		})
	})
}

// isDropped reports whether a prune or the removal covers an object, and has nothing left to do about it.
func (a *attempt) isDropped(ref manifest.Ref) bool {
	remains := slices.ContainsFunc(a.report.Stale, func(s v1alpha1.StaleObject) bool { return s.Object == ref.ID() })
	return (a.Bundle.IsRemoval() || a.Bundle.PruneOf(ref) != nil) && !a.Bundle.Includes(ref) && !remains
}

// manifestOf returns the owner's manifest that a claim came from: a StatefulSet that has released it, or its own.
func manifestOf(owner bundle.Owner, claim *metav1.PartialObjectMetadata) (manifest.Ref, bool) {
	if claim.DeletionTimestamp != nil {
		return manifest.Ref{}, false
	}
	set, found := strings.CutPrefix(claim.Annotations[v1alpha1.AnnotationLeftBy], leftByPrefix(owner.Source))
	if found {
		return owner.RefTo(manifest.StatefulSet, cache.NewObjectName(claim.Namespace, set)), true
	}
	return claimRef(owner, claim), observe(claim).isOwnedBy(owner)
}

// leftByPrefix returns the value of the left-by annotation without the name of the StatefulSet.
func leftByPrefix(source model.SourceRef) string {
	return string(source) + "/"
}

func claimRef(owner bundle.Owner, claim metav1.Object) manifest.Ref {
	return owner.RefTo(manifest.PersistentVolumeClaim, cache.MetaObjectToName(claim))
}
