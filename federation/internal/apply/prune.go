package apply

import (
	"context"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/bundle"
	"github.com/atoll-federation/atoll/federation/internal/health"
	"github.com/atoll-federation/atoll/federation/internal/manifest"
	"github.com/atoll-federation/atoll/util/text"
)

// prune deletes the stale objects that the bundle's prunes release, and reports all that remain. failures are the
// desired objects that are not in sync.
func (a *attempt) prune(ctx context.Context, failures []outcome) {
	// podOwner is a stale object that remains, and whose pods may still use the others.
	objects, podOwner := a.findStale(ctx)
	for _, object := range inDeletionOrder(objects) {
		ref := object.ref()
		stale := v1alpha1.StaleObject{Object: ref.ID()}
		if prune := a.Bundle.PruneOf(ref); prune != nil && prune.Released {
			// A pause is the more useful thing to report, and the attempt to delete does that.
			if !prune.Forced && !a.isPaused() {
				stale.WaitsFor = text.Message(a.whatPruneWaitsFor(ref, prune.Added, failures, podOwner))
			}
			if stale.WaitsFor == "" {
				err := a.discardLatest(ctx, object)
				// A dry run has no host that would turn the report into a hold.
				stale.OwnsClaims = isHeld(err) && !a.isDryRun
				if !stale.OwnsClaims && a.reportDiscard(object, err) {
					continue
				}
			}
		}
		if isServingKind(ref) {
			podOwner = ref.String()
		}
		a.report.Stale = append(a.report.Stale, stale)
	}
	slices.SortFunc(a.report.Stale, func(x, y v1alpha1.StaleObject) int { return strings.Compare(x.Object, y.Object) })
	a.report.Stale = a.report.Stale[:min(len(a.report.Stale), bundle.MaxStale)]
}

// whatPruneWaitsFor returns "" if a stale object may be deleted now. Otherwise it completes the sentence "it stays
// until ...". added lists the objects that were added together with its removal.
func (a *attempt) whatPruneWaitsFor(stale manifest.Ref, added []string, failures []outcome, podOwner string) string {
	for _, f := range failures {
		if f.mayReplace(stale, added) {
			return f.ref.String() + " is applied"
		}
	}
	if podOwner != "" && isUsedByPods(stale) {
		return podOwner + " is deleted"
	}
	if !TraitsOf(a.Bundle.Source).ReportsHealth || a.isDryRun {
		return ""
	}
	for i := range a.Bundle.Objects {
		desired := &a.Bundle.Objects[i]
		isNew := desired.GroupKind != health.Job && slices.Contains(added, desired.ID())
		belongsToOthers := slices.ContainsFunc(failures, func(f outcome) bool {
			return f.ref == desired.Ref && f.problem.reason == v1alpha1.ReasonConflict
		})
		if !isNew && !isServingKind(desired.Ref) || belongsToOthers {
			continue
		}
		state, known := a.cache.healthOf(a.Bundle, desired, nil)
		if !known || state.Message != "" || state.HasOldPods {
			return desired.String() + " has rolled out"
		}
	}
	return ""
}

// mayReplace reports whether a desired object that is not in sync may be what takes the place of a stale one. An older
// problem with an unrelated object can last forever, and must not stop pruning.
func (o outcome) mayReplace(stale manifest.Ref, added []string) bool {
	switch reason := o.problem.reason; {
	case reason == v1alpha1.ReasonProgressing:
		return true // nothing is known about it
	case o.owned:
		return reason == v1alpha1.ReasonApplyFailed
	default:
		return slices.Contains(added, o.ref.ID()) || o.ref.GroupKind == stale.GroupKind && reason != v1alpha1.ReasonConflict
	}
}

// isServingKind reports whether an object may have pods that are meant to keep running.
func isServingKind(ref manifest.Ref) bool {
	return health.MayRunPods(ref.GroupKind) && ref.GroupKind != health.Job
}

// findStale returns the source's stale objects in the cache. It reports a problem instead for each one whose watch
// has failed since it was seen. podOwner names one of those that may have pods, or of the unseen ones in the prunes.
func (a *attempt) findStale(ctx context.Context) (stale []liveObject, podOwner string) {
	addUnseen := func(ref manifest.Ref, err error, message string) {
		a.addProblem(ref, ReasonFor(err), message)
		if isServingKind(ref) {
			podOwner = ref.String()
		}
	}
	discovery := a.cache.discoveryFor(a.Bundle.Source)
	discovery.await(ctx)
	if !discovery.isComplete() {
		a.watchPrunedKinds(ctx, discovery.kinds, addUnseen)
	}
	for _, watch := range a.cache.sortedWatches() {
		resource, err := watch.state()
		if isNotServed(err) || !slices.Contains(discovery.kinds, watch.kind.GroupKind()) {
			continue
		}
		objects := watch.store.inNamespace(a.Bundle.Namespace)
		for _, name := range slices.Sorted(maps.Keys(objects)) {
			ref := manifest.Ref{GroupKind: watch.kind.GroupKind(), Name: name}
			if !isStale(a.Bundle, ref, objects[name]) {
				continue
			}
			if err != nil {
				addUnseen(ref, err, "it can't be deleted: "+a.cache.Session.Describe(err))
				continue
			}
			stale = append(stale, liveObject{remote: a.remote(resource, ref), live: objects[name]})
		}
	}
	return stale, podOwner
}

// watchPrunedKinds does for the kinds in the bundle's prunes what a slow discovery has not done yet. The host forgets a
// prune once no member reports its objects, so they must not be overlooked.
func (a *attempt) watchPrunedKinds(ctx context.Context, allowed manifest.Kinds, addUnseen func(manifest.Ref, error, string)) {
	checked := sets.New[string]()
	for _, prune := range a.Bundle.Prunes {
		for _, id := range prune.Objects {
			ref := manifest.ParseID(id)
			if !slices.Contains(allowed, ref.GroupKind) || checked.Has(ref.GroupKind.String()) {
				continue
			}
			checked.Insert(ref.GroupKind.String())
			if _, err := a.cache.watchIfManaged(ctx, ref.GroupKind); err != nil && !isUnavailable(err) {
				addUnseen(ref, err, describeListError(a.cache.Session, ref.GroupKind, err))
			}
		}
	}
}
