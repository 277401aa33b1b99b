package apply

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/bundle"
	"github.com/atoll-federation/atoll/federation/internal/health"
	"github.com/atoll-federation/atoll/federation/internal/manifest"
)

// This file decides which hooks a release runs in a member, and keeps the record of that: see records.go.

// annotationReleases holds a releaseRecord as JSON.
const annotationReleases = v1alpha1.KeyPrefix + "releases"

// maxCompletedReleases is how many releases are remembered, and so how far back a rollback is recognized.
const maxCompletedReleases = 50

// releaseRecord is the history of a workload in one member.
type releaseRecord struct {
	// Completed has the digests of the releases that have led to the last completed one, which comes last.
	Completed []string `json:"completed,omitempty"`
	// Earlier has the base digests of the releases that came before, including those that the member never had.
	Earlier []string `json:"earlier,omitempty"`
	// Serial counts the releases that were begun. It tells the runs of a hook apart.
	Serial int `json:"serial"`
	// Pending is the release that is under way, or that has stopped at a failure.
	Pending *pendingRelease `json:"pending,omitempty"`
}

type pendingRelease struct {
	Digest string         `json:"digest"`
	Hooks  v1alpha1.Hooks `json:"hooks"`
	// Succeeded lists the runs of hooks that have succeeded, each as the hook's ID and its hook-run annotation.
	Succeeded []string `json:"succeeded,omitempty"`
	// WaitingSince is when Helm's post-install or post-upgrade hooks began to wait for the other objects to be healthy.
	WaitingSince *metav1.Time `json:"waitingSince,omitempty"`
}

// releaseRecord returns a workload's cached record, which is empty if there is none.
func (c *watchCache) releaseRecord(owner bundle.Owner) (record releaseRecord) {
	live := c.cachedRecord(owner, releaseRecordRef(owner.Source))
	if live == nil || json.Unmarshal([]byte(live.releases), &record) != nil {
		return releaseRecord{}
	}
	return record
}

// isComplete reports whether a release is the one that the member runs.
func (r *releaseRecord) isComplete(digest string) bool {
	return r.Pending == nil && len(r.Completed) > 0 && r.Completed[len(r.Completed)-1] == digest
}

func (r *releaseRecord) isPending(digest string) bool {
	return r.Pending != nil && r.Pending.Digest == digest
}

// run returns the value of the hook-run annotation for a phase of the pending release.
func (r *releaseRecord) run(phase manifest.Phase) string {
	return fmt.Sprint(r.runPrefix(), int(phase-manifest.PreSync))
}

func (r *releaseRecord) runPrefix() string {
	return fmt.Sprintf("%s/%d/", r.Pending.Digest, r.Serial)
}

// begin makes a release the pending one, unless it is pending or complete already. A rollback runs no upgrade
// hooks. To the member, a restore of the host is a rollback too.
func (r *releaseRecord) begin(release v1alpha1.WorkRelease, hooks v1alpha1.Hooks) {
	if r.isComplete(release.Digest) || r.isPending(release.Digest) {
		return
	}
	isRollback := slices.Contains(r.Completed, release.Digest) || slices.Contains(r.Earlier, release.Base)
	if isRollback && hooks == v1alpha1.HooksUpgrade {
		hooks = v1alpha1.HooksNone
	}
	if r.Serial == 0 {
		r.Earlier = release.Earlier
	}
	r.Serial++
	r.Pending = &pendingRelease{Digest: release.Digest, Hooks: hooks}
}

// complete ends the pending release. After a rollback, the releases that it has undone are new again.
func (r *releaseRecord) complete(release v1alpha1.WorkRelease) {
	i := slices.Index(r.Earlier, release.Base)
	if i >= 0 {
		r.Earlier = r.Earlier[:i]
		if !slices.Contains(r.Completed, release.Digest) {
			r.Completed = nil
		}
	}
	if len(release.Earlier) > 0 {
		r.Earlier = release.Earlier
	}
	r.Completed = bundle.AppendRelease(r.Completed, release.Digest, maxCompletedReleases)
	r.Pending = nil
}

// beginRelease returns the record in which the bundle's release is pending or complete. It returns nil if it has reported
// why the release can't begin.
func (a *attempt) beginRelease(ctx context.Context) *releaseRecord {
	ctx, cancel := context.WithTimeout(ctx, RequestTimeout)
	defer cancel()
	if err := a.awaitRecords(ctx); err != nil {
		p := &problem{reason: ReasonFor(err), message: a.describe(err, false)}
		a.addOutcome(outcome{ref: releaseRecordRef(a.Bundle.Source), problem: p})
		return nil
	}
	record := a.cache.releaseRecord(a.Bundle.Owner)
	hooks := v1alpha1.HooksUpgrade
	if len(record.Completed) == 0 && !record.isPending(a.Bundle.Release.Digest) {
		hooks = a.firstHooks(ctx, &record)
	}
	if a.blocker != nil {
		return nil
	}
	record.begin(a.Bundle.Release, hooks)
	return &record
}

// firstHooks returns the hooks for a workload that has completed no release in the member. They follow from what runs there.
// If that is being taken over from another workload, record becomes that workload's.
func (a *attempt) firstHooks(ctx context.Context, record *releaseRecord) v1alpha1.Hooks {
	for i := range a.Bundle.Hooks {
		hook := &a.Bundle.Hooks[i]
		object, _ := a.find(ctx, hook) // takeOverHook reports an error
		if a.hasRun(hook) || object.live != nil && object.live.matches(hook) {
			return v1alpha1.HooksNone // the same manifests were applied without steps
		}
	}
	if a.isInstalled(ctx) {
		return v1alpha1.HooksUpgrade
	}

	hooks := a.Bundle.Release.FirstHooks
	for i := range a.Bundle.Objects {
		desired := &a.Bundle.Objects[i]
		if !isApplication(desired.GroupKind) || manifest.HookTypes(desired.Annotations) != "" {
			continue
		}
		object, err := a.find(ctx, desired)
		if isNotServed(err) || err == nil && (object.live == nil || object.live.terminating) {
			continue
		}
		if err != nil {
			a.addOutcome(a.outcomeOf(desired, decision{}, err))
			continue
		}
		a.addOutcome(a.outcomeOf(desired, a.decide(desired, object.live), nil)) // until a conflict ends, nothing is certain

		hooks = v1alpha1.HooksNone
		previous := a.Bundle.Owner
		previous.Source = object.live.source
		inherited := a.cache.releaseRecord(previous)
		if inherited.Serial > 0 && record.Serial == 0 {
			*record = inherited
			return v1alpha1.HooksUpgrade
		}
	}
	return hooks
}

// isInstalled reports whether the member runs an earlier version of the workload.
func (a *attempt) isInstalled(ctx context.Context) bool {
	a.cache.awaitDiscovery(ctx, a.Bundle)
	return a.cache.runsApplication(a.Bundle.Owner)
}

func (c *watchCache) runsApplication(owner bundle.Owner) bool {
	for _, w := range c.sortedWatches() {
		if !isApplication(w.kind.GroupKind()) {
			continue
		}
		for _, live := range w.store.inScopeOf(owner.Source) {
			if live.isOwnedBy(owner) && !live.terminating && !live.isHook {
				return true
			}
		}
	}
	return false
}

// isApplication reports whether an object of a kind shows that an application is installed. A ConfigMap or a claim can come
// before the application, or be left after it.
func isApplication(kind schema.GroupKind) bool {
	return health.MayRunPods(kind) || kind == health.CronJob
}
