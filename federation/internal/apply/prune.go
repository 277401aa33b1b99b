package apply

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/tools/cache"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/bundle"
	"github.com/atoll-federation/atoll/federation/internal/health"
	"github.com/atoll-federation/atoll/federation/internal/manifest"
	"github.com/atoll-federation/atoll/util/text"
)

// prune deletes the stale objects that the bundle's prunes release, and reports all that remain.
func (a *attempt) prune(ctx context.Context) {
	// podOwner is a stale object that remains, and whose pods may still use the others.
	objects, podOwner := a.findStale(ctx)
	custom := a.remainingCustomResource()
	for _, object := range inDeletionOrder(objects) {
		ref := object.ref()
		stale := v1alpha1.StaleObject{Object: ref.ID()}
		if prune := a.Bundle.PruneOf(ref); prune != nil && prune.Released {
			// A pause is the more useful thing to report, and the attempt to delete does that.
			if !prune.Forced && !a.isPaused() {
				stale.WaitsFor = text.Message(a.whatPruneWaitsFor(object, prune.Added, podOwner, custom))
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
		if isServingKind(ref) || object.health().RunningJobs {
			podOwner = ref.String()
		}
		a.report.Stale = append(a.report.Stale, stale)
	}
	slices.SortFunc(a.report.Stale, func(x, y v1alpha1.StaleObject) int { return strings.Compare(x.Object, y.Object) })
	a.report.Stale = a.report.Stale[:min(len(a.report.Stale), bundle.MaxStale)]
}

// whatPruneWaitsFor returns "" if a stale object may be deleted now. Otherwise it completes the sentence "it stays
// until ...". added lists the objects that were added together with its removal.
func (a *attempt) whatPruneWaitsFor(object liveObject, added []string, podOwner, custom string) string {
	stale := object.ref()
	if a.blocker != nil {
		return "the release is complete, which waits for " + a.blocker.String()
	}
	for _, f := range a.failures {
		if f.mayReplace(stale, added) {
			return f.ref.String() + " is applied"
		}
	}
	if podOwner != "" && isUsedByPods(stale) {
		return podOwner + " is deleted"
	}
	if custom != "" && !needsController(stale.GroupKind) {
		return custom + " is deleted"
	}
	if !TraitsOf(a.Bundle.Source).ReportsHealth || a.isDryRun {
		return ""
	}
	if object.health().RunningJobs {
		return "its running Jobs have finished"
	}
	for i := range a.Bundle.Objects {
		desired := &a.Bundle.Objects[i]
		isNew := desired.GroupKind != health.Job && slices.Contains(added, desired.ID())
		belongsToOthers := slices.ContainsFunc(a.failures, func(f outcome) bool {
			return f.ref == desired.Ref && f.problem.reason == v1alpha1.ReasonConflict
		})
		if belongsToOthers {
			continue
		}
		state, known := a.cache.healthOf(a.Bundle, desired, nil)
		isRolledOut := known && state.Message == "" && !state.HasOldPods
		switch {
		case (isNew || isServingKind(desired.Ref)) && !isRolledOut:
			return desired.String() + " has rolled out"
		case isNew && desired.GroupKind == stale.GroupKind && object.health().Reported && !state.Reported:
			return "a controller has written the status of " + desired.String()
		case state.RunningJobs && isUsedByPods(stale):
			return "the running Jobs of " + desired.String() + " have finished"
		case requires(desired, stale) && staleAction(a.Bundle, stale, object.live) == Delete:
			return desired.String() + " no longer refers to it"
		}
	}
	return ""
}

// remainingCustomResource names a custom resource that an add-on prunes, and that is not gone yet. It may have finalizers that
// only the add-on's own controller removes.
func (a *attempt) remainingCustomResource() string {
	if !a.Bundle.Source.IsAddon() || len(a.Bundle.Prunes) == 0 || a.isDryRun {
		return ""
	}
	for _, watch := range a.cache.sortedWatches() {
		if _, err := watch.state(); err != nil || !health.IsCustom(watch.kind.GroupKind()) {
			continue
		}
		objects := watch.store.inScopeOf(a.Bundle.Source)
		for _, name := range slices.SortedFunc(maps.Keys(objects), compareNames) {
			ref := a.Bundle.RefTo(watch.kind.GroupKind(), name)
			if prune := a.Bundle.PruneOf(ref); prune != nil && prune.Released && a.remains(ref, objects[name]) {
				return ref.String()
			}
		}
	}
	return ""
}

// requires reports whether the pods of an object can't start without a ConfigMap or a Secret.
func requires(desired *bundle.Object, ref manifest.Ref) bool {
	return slices.ContainsFunc(manifest.Dependencies([]manifest.Object{desired.Object}), func(d manifest.Dependency) bool {
		return d.Ref == ref && !d.Optional
	})
}

func (o liveObject) health() health.Object {
	if o.live.summary == nil {
		return health.Object{}
	}
	return o.live.summary.health
}

// keepsLabels reports whether the update of a Namespace must wait, because it removes labels and the deletion brake holds
// the prune of what may be the same mistake. Pod Security and NetworkPolicies depend on those labels.
func (a *attempt) keepsLabels(ctx context.Context, desired *bundle.Object, live *observed) bool {
	if desired.GroupKind != manifest.Namespace {
		return false
	}
	owned := parseFieldSet(live.ownedFields.Value())["f:metadata"]["f:labels"]
	if len(owned.filter(desired.Labels)) == len(owned) {
		return false
	}
	isBraked := func(prune v1alpha1.WorkPrune) bool { return !prune.Released }
	return slices.ContainsFunc(a.Bundle.Prunes, isBraked) || a.awaitsPrune(ctx)
}

// awaitsPrune reports whether the member has a withheld object for which the host has yet to record a prune. After a
// restart, the host learns of that only from this attempt.
func (a *attempt) awaitsPrune(ctx context.Context) bool {
	return slices.ContainsFunc(a.Bundle.Withheld, func(ref manifest.Ref) bool {
		if a.Bundle.Includes(ref) || a.Bundle.PruneOf(ref) != nil {
			return false
		}
		ctx, cancel := context.WithTimeout(ctx, RequestTimeout)
		defer cancel()
		resource, err := resolveAnyVersion(ctx, a.cache.Session, ref.GroupKind)
		if err != nil {
			return false
		}
		live, err := a.remote(resource, ref).read(ctx)
		return err == nil && isStale(a.Bundle, ref, live)
	})
}

// mayReplace reports whether a desired object that is not in sync may be what takes the place of a stale one. Any refused
// update may be. An older conflict or an object of another kind that was never created is not, and can last forever.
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

// deletableKinds returns the kinds whose objects may be deleted for the source.
func (a *attempt) deletableKinds() manifest.Kinds {
	return a.cache.discoveryFor(a.Bundle.Source).kinds.Union(extraKinds(a.Bundle))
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
	kinds := a.deletableKinds()
	if !a.cache.awaitDiscovery(ctx, a.Bundle) {
		a.watchPrunedKinds(ctx, kinds, addUnseen)
	}
	for _, watch := range a.cache.sortedWatches() {
		resource, err := watch.state()
		if isNotServed(err) || !slices.Contains(kinds, watch.kind.GroupKind()) && !a.Bundle.Source.IsAddon() {
			continue
		}
		objects := watch.store.inScopeOf(a.Bundle.Source)
		for _, name := range slices.SortedFunc(maps.Keys(objects), compareNames) {
			ref := a.Bundle.RefTo(watch.kind.GroupKind(), name)
			if !isStale(a.Bundle, ref, objects[name]) {
				continue
			}
			if err != nil {
				addUnseen(ref, err, "it can't be deleted: "+a.cache.describe(err))
				continue
			}
			stale = append(stale, liveObject{remote: a.remote(resource, ref), live: objects[name]})
		}
	}
	return stale, podOwner
}

func compareNames(x, y cache.ObjectName) int {
	return cmp.Or(cmp.Compare(x.Namespace, y.Namespace), cmp.Compare(x.Name, y.Name))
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
				addUnseen(ref, err, a.cache.describeListError(ref.GroupKind, err))
			}
		}
	}
}
