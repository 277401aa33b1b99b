package apply

import (
	"cmp"
	"context"
	"maps"
	"math"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/bundle"
	"github.com/atoll-federation/atoll/federation/internal/health"
	"github.com/atoll-federation/atoll/federation/internal/manifest"
	"github.com/atoll-federation/atoll/federation/internal/model"
)

// A release with hooks or sync waves is applied in steps. Each step waits until the objects of the one before it are in sync
// and healthy, and its hooks have succeeded. So after a failed hook, the later objects stay as they were. Once a release is
// complete, its objects are kept in sync like any others.

// step has the objects and the hooks that a release applies together.
type step struct {
	manifest.Step
	objects []*bundle.Object
}

// firstStep has the copies, since a hook may need a Secret, and the data of a copy never waits. It also has an add-on's
// Namespaces and CustomResourceDefinitions.
var firstStep = manifest.Step{Phase: manifest.PreSync, Weight: math.MinInt}

// stepsOf returns a bundle's steps in order.
//
// An upgrade hook may rely on the ConfigMaps and the ServiceAccounts of the release before it. If the member has no such
// release, because the instance has just moved there, they come first.
func stepsOf(b *bundle.Bundle, hooks v1alpha1.Hooks, isInstalled bool) (steps []step) {
	byStep := map[manifest.Step][]*bundle.Object{}
	for desired := range b.All() {
		positions := desired.Steps(hooks)
		isNeededByHooks := hooks == v1alpha1.HooksUpgrade && !isInstalled && isUsedByPods(desired.Ref) && len(positions) > 0
		isFoundation := (desired.GroupKind == manifest.Namespace || desired.GroupKind == manifest.CRD) && len(positions) > 0
		if desired.Origin != "" || isNeededByHooks || isFoundation {
			positions = []manifest.Step{firstStep}
		}
		for _, position := range positions {
			byStep[position] = append(byStep[position], desired)
		}
	}
	for _, position := range slices.SortedFunc(maps.Keys(byStep), manifest.Step.Compare) {
		steps = append(steps, step{Step: position, objects: byStep[position]})
	}
	return steps
}

// helmPostHookTimeout is how long Helm's post-install and post-upgrade hooks wait for the other objects to be healthy. Helm
// waits only on request, so in some charts the pods need such a hook to become ready.
const helmPostHookTimeout = 2 * time.Minute

// applyRelease applies a bundle that has steps, as far as it can get now.
func (a *attempt) applyRelease(ctx context.Context) {
	// The health of the later steps is reported while they wait.
	for _, kind := range a.Bundle.Kinds {
		_, _ = a.cache.ensureWatch(kind).await(ctx) // the kind's step reports an error
	}
	// The decision about the hooks is stored first, since the first write would change what it follows from.
	record := a.beginRelease(ctx)
	if record == nil || !a.saveRelease(ctx, record) && record.Pending != nil {
		return
	}
	for i := range a.Bundle.Hooks {
		hook := &a.Bundle.Hooks[i]
		if record.Pending != nil || a.cache.cached(a.Bundle, hook) != nil {
			a.addOutcome(a.takeOverHook(ctx, hook))
		}
	}
	if record.Pending == nil {
		a.applyAll(ctx)
		return
	}

	steps := stepsOf(a.Bundle, record.Pending.Hooks, a.isInstalled(ctx))
	for i, s := range steps {
		// A dry run and a pause write nothing, so they report on all steps.
		if a.blocker != nil && s.Step != firstStep && !a.isDryRun && !a.paused {
			a.followMoves(ctx, s)
			continue
		}
		a.applyStep(ctx, s, record)
		if i+1 < len(steps) && a.blocker == nil && !a.isDryRun {
			a.awaitHealth(ctx, s, steps[i+1], record)
		}
	}
	if a.blocker == nil {
		record.complete(a.Bundle.Release)
		a.saveRelease(ctx, record)
	}
}

// applyStep applies the objects of one step, and runs its hooks.
func (a *attempt) applyStep(ctx context.Context, s step, record *releaseRecord) {
	for _, desired := range s.objects {
		if desired.RunsOnce() {
			a.addOutcome(a.runHook(ctx, desired, s.Phase, record))
		} else {
			a.addOutcome(a.applyUnlessBlocked(ctx, desired, nil))
		}
	}
}

// awaitHealth makes the next step wait until the objects of a step are healthy.
func (a *attempt) awaitHealth(ctx context.Context, s, next step, record *releaseRecord) {
	isLimited := s.Phase < next.Phase && next.Phase == manifest.PostSync &&
		!slices.ContainsFunc(next.objects, func(o *bundle.Object) bool { return !o.IsHelmHook() })
	since := record.Pending.WaitingSince
	if isLimited && since != nil && a.cache.Clock.Since(since.Time) >= helmPostHookTimeout {
		return
	}
	for _, desired := range s.objects {
		if desired.RunsOnce() {
			continue
		}
		state, known := a.cache.healthOf(a.Bundle, desired, a.JobRuns())
		if state.Failed {
			message := state.Message + ", so the later steps of the release are not applied"
			a.addOutcome(outcome{ref: desired.Ref, owned: true, problem: blocked(v1alpha1.ReasonApplyFailed, message).problem})
		} else if !known || state.Message != "" {
			a.waitFor(desired.Ref, "the next step of the release waits until it is healthy")
		}
	}
	if isLimited && since == nil && a.blocker != nil {
		record.Pending.WaitingSince = new(metav1.NewTime(a.cache.Clock.Now()))
		a.saveRelease(ctx, record)
	}
}

// followMoves changes in a step that waits what a move or a failover needs of the version that runs: it gives an object more
// replicas, and suspends a CronJob.
func (a *attempt) followMoves(ctx context.Context, s step) {
	for _, desired := range s.objects {
		live := a.cache.cached(a.Bundle, desired)
		if live == nil || live.summary == nil || live.terminating || !live.isOwnedBy(a.Bundle.Owner) {
			continue
		}
		replicas, _, _ := unstructured.NestedInt64(desired.Enforced, fieldSpec, "replicas")
		suspend, _, _ := unstructured.NestedBool(desired.Enforced, fieldSpec, "suspend")
		switch {
		case manifest.IsScalable(desired.GroupKind) && replicas > int64(live.summary.replicas):
			a.addOutcome(a.setInSpec(ctx, desired, "replicas", replicas))
		case desired.GroupKind == health.CronJob && suspend && !live.summary.suspended:
			a.addOutcome(a.setInSpec(ctx, desired, "suspend", true))
		}
	}
}

// setInSpec sets one field of an object, and leaves the rest as Atoll has last applied it.
func (a *attempt) setInSpec(ctx context.Context, desired *bundle.Object, name string, value any) outcome {
	ctx, cancel := context.WithTimeout(ctx, RequestTimeout)
	defer cancel()
	object, err := a.find(ctx, desired)
	if err != nil || object.live == nil || a.isPaused() {
		return a.outcomeOf(desired, decision{}, err)
	}
	d, err := a.reapply(ctx, object, decision{action: Update, owned: true}, func(content map[string]any) {
		_ = unstructured.SetNestedField(content, value, fieldSpec, name) // the member has checked the type of the spec
	})
	return a.outcomeOf(desired, d, err)
}

// reapply applies what Atoll owns of an object again, as the bundle's source and after an edit.
func (a *attempt) reapply(ctx context.Context, object liveObject, d decision, edit func(content map[string]any)) (decision, error) {
	owned, err := object.readOwnedFields(ctx, object.live)
	if err != nil {
		return d, err
	}
	edit(owned.Content)
	edited, err := bundle.NewObject(owned, owned.Content, a.Bundle.Federation, []bundle.Holder{a.Bundle.Holder()})
	if err != nil {
		return d, err
	}
	return a.write(ctx, object.remote, &edited, object.live, d)
}

// addOutcome reports an object's problem, if it has one. The later steps then wait.
func (a *attempt) addOutcome(o outcome) {
	if o.problem != nil {
		o.problem.details.Blocking = true
		a.addFailure(o)
		a.blocker = cmp.Or(a.blocker, &o.ref)
	}
}

// waitFor makes the later steps wait for an object that has no problem.
func (a *attempt) waitFor(ref manifest.Ref, message string) {
	if a.blocker == nil {
		a.blocker = &ref
		a.report.Waiting = &model.Problem{Object: ref.String(), Reason: v1alpha1.ReasonProgressing, Message: message}
		a.report.Waiting.Blocking = true
	}
}

// saveRelease returns false if the record can't be stored.
func (a *attempt) saveRelease(ctx context.Context, record *releaseRecord) bool {
	if a.isDryRun {
		return true
	}
	ref := releaseRecordRef(a.Bundle.Source)
	p := a.saveRecord(ctx, ref, annotationReleases, record)
	a.addOutcome(outcome{ref: ref, problem: p})
	return p == nil || a.isPaused()
}
