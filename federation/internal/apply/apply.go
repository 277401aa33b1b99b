package apply

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/bundle"
	"github.com/atoll-federation/atoll/federation/internal/manifest"
	"github.com/atoll-federation/atoll/federation/internal/model"
	"github.com/atoll-federation/atoll/util/text"
)

// RequestTimeout bounds the requests for one object. It is longer than the 30 s that an admission webhook may take.
const RequestTimeout = 35 * time.Second

// maxReads bounds how often an attempt reads an object that keeps changing between a read and a write.
const maxReads = 4

// attempt is one run of a Request.
type attempt struct {
	Request
	cache  *watchCache
	writer writer
	// paused is true once Request.IsPaused has returned true.
	paused bool
	// failures are the desired objects that are not in sync.
	failures []outcome
	// blocker is the object that the rest of a release waits for, or nil.
	blocker *manifest.Ref
	report  Report
}

// applyAndPrune applies the bundle's objects, and then prunes.
func (a *attempt) applyAndPrune(ctx context.Context) {
	for _, ref := range a.Bundle.Unresolved {
		a.failures = append(a.failures, outcome{ref: ref, problem: &problem{reason: v1alpha1.ReasonMissingReference}})
	}
	if a.Bundle.HasSteps() {
		a.applyRelease(ctx)
	} else if !a.applyAll(ctx) {
		return
	}
	a.prune(ctx)
	a.reportLeftClaims(ctx)
	p := a.saveJobRecord(ctx)
	if p != nil {
		a.addDetailedProblem(jobRecordRef(a.Bundle.Source), p)
	}
}

// applyAll applies the bundle's objects in order. A problem with one object doesn't stop the others, except that RoleBindings
// wait for the initial guardrails, and webhooks for what they need. It returns false if it has stopped at the source's own
// Namespace, because that belongs to someone else.
func (a *attempt) applyAll(ctx context.Context) bool {
	var guardrail *outcome
	for i := range a.Bundle.Objects {
		o := a.applyUnlessBlocked(ctx, &a.Bundle.Objects[i], guardrail)
		if o.problem != nil {
			o.problem.details.Blocking = a.isBlocking(ctx, o)
			a.addFailure(o)
			if o.problem.details.Blocking {
				guardrail = cmp.Or(guardrail, &o)
			}
		}
		if o.ref == namespaceRef(a.Bundle.Namespace) && !o.owned {
			return false
		}
	}
	return true
}

func (a *attempt) addFailure(o outcome) {
	a.addDetailedProblem(o.ref, o.problem)
	a.failures = append(a.failures, o)
}

// outcome says what an attempt has achieved for one desired object.
type outcome struct {
	ref manifest.Ref
	// problem is nil if the object is in sync.
	problem *problem
	// owned is true if the object exists and belongs to the source.
	owned bool
}

// applyUnlessBlocked applies one object. guardrail is the initial guardrail that is not in place, or nil.
func (a *attempt) applyUnlessBlocked(ctx context.Context, desired *bundle.Object, guardrail *outcome) outcome {
	if desired.GroupKind == manifest.RoleBinding && guardrail != nil && !a.paused {
		return outcome{ref: desired.Ref, problem: waitsFor(*guardrail, "the guardrail "+guardrail.ref.String())}
	}
	if p := a.awaitsBackend(ctx, desired); p != nil {
		return outcome{ref: desired.Ref, problem: p}
	}
	d, err := a.applyObject(ctx, desired)
	if errors.Is(err, errNotServed) {
		if definition := definitionOf(a.Bundle, desired.GroupKind); definition != nil {
			d, err = a.awaitKind(ctx, desired, definition)
		}
	}
	return a.outcomeOf(desired, d, err)
}

func (a *attempt) outcomeOf(desired *bundle.Object, d decision, err error) outcome {
	if err != nil {
		d.problem = &problem{reason: ReasonFor(err), message: a.describe(err, desired.Origin != "")}
		// A member that was joined without --all-kinds goes on denying the watch until an administrator acts.
		if a.Bundle.Source.IsAddon() && errors.Is(err, errNotWatched) && apierrors.IsForbidden(err) {
			d.problem.reason = v1alpha1.ReasonApplyFailed
		}
	}
	return outcome{ref: desired.Ref, problem: d.problem, owned: d.owned}
}

// applyObject syncs one object. It acts on the cache if it can, and on live reads if the cache proves to be outdated.
func (a *attempt) applyObject(ctx context.Context, desired *bundle.Object) (decision, error) {
	watch := a.cache.ensureWatch(desired.GroupVersionKind())
	resource, err := watch.await(ctx)
	if err == nil {
		err = resource.checkScope(a.Bundle.Source, a.Bundle.NameOf(desired.Ref))
	}
	if err != nil {
		return decision{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, RequestTimeout)
	defer cancel()

	target := a.remote(resource, desired.Ref)
	cached := watch.store.get(target.name)
	if cached == nil && a.isRecordedKind(desired) && !a.hasRun(desired) {
		if err := a.awaitRecords(ctx); err != nil {
			return decision{}, err
		}
	}
	if cached == nil && a.hasRun(desired) {
		return decision{owned: true}, nil
	}

	// An object that is not cached may still exist, without the federation label. A create that fails reveals that,
	// but nothing is created during a pause, and the default ServiceAccount nearly always exists.
	var d decision
	var syncErr error
	createWithoutRead := cached == nil && a.First && !a.isPaused() && !isDefaultServiceAccount(desired.Ref)
	if cached != nil || createWithoutRead {
		d, syncErr = a.syncObject(ctx, target, desired, cached)
		if !mayBeOutdated(syncErr) {
			return d, syncErr
		}
	}

	previous := cached
	for reads := 1; ; reads++ {
		live, err := target.read(ctx)
		if err != nil {
			return decision{}, err
		}
		if syncErr != nil && sameVersion(live, previous) {
			return d, syncErr // the object has not changed, so the member rejects the write itself
		}
		if reads == maxReads && a.onlyStatusChanged(live, previous) {
			live.resourceVersion = "" // the UID remains as the precondition
		}
		d, syncErr = a.syncObject(ctx, target, desired, live)
		if !apierrors.IsConflict(syncErr) || reads == maxReads {
			return d, syncErr
		}
		previous = live
	}
}

// onlyStatusChanged reports whether an object that the source owns has changed in nothing that decisions depend on.
// Without this exception, a status that changes faster than a read and a write take would block every update.
func (a *attempt) onlyStatusChanged(live, previous *observed) bool {
	return live != nil && previous != nil && live.summary != nil &&
		live.state == previous.state && live.isOwnedBy(a.Bundle.Owner)
}

// syncObject decides what an object needs, and does it if that is allowed. live is nil if the object doesn't exist.
// The returned decision describes the object afterwards.
func (a *attempt) syncObject(ctx context.Context, target remote, desired *bundle.Object, live *observed) (decision, error) {
	d := a.decide(desired, live)
	switch {
	case (live == nil || live.terminating) && a.hasRun(desired):
		return decision{owned: true}, nil
	case d.action == Update && (a.yieldsToNewerHolder(desired, live) || a.keepsLabels(ctx, desired, live)):
		return decision{owned: true}, nil
	case d.action == noAction, d.action == Unshare && a.isPaused():
		return d, nil
	case d.action == Unshare:
		return d, a.discard(ctx, target, Unshare, live)
	case a.isPaused():
		d.problem = pausedProblem(d.action)
		return d, nil
	case slices.Contains(a.Throttled, desired.String()):
		a.report.Deferred = append(a.report.Deferred, desired.String())
		return d, nil
	case a.isRecordedKind(desired) && !a.isDryRun:
		return a.writeJob(ctx, target, desired, live, d)
	case d.action == Create:
		created, err := a.withReplicasOfPods(ctx, desired)
		if err != nil {
			return d, err
		}
		return a.write(ctx, target, created, nil, d)
	}
	return a.write(ctx, target, cmp.Or(d.shared, desired), live, d)
}

// decide returns the decision for a desired object, given the transfers that the bundle allows.
func (a *attempt) decide(desired *bundle.Object, live *observed) decision {
	d := decide(a.Bundle.Owner, desired, live)
	if d.hasReason(v1alpha1.ReasonConflict) && isTransferred(a.Bundle, desired.Ref, live) {
		return decision{action: Adopt}
	}
	return d
}

// find returns a desired object as it is in the member. It reads one that is not cached, which may exist all the same.
func (a *attempt) find(ctx context.Context, desired *bundle.Object) (liveObject, error) {
	watch := a.cache.ensureWatch(desired.GroupVersionKind())
	resource, err := watch.await(ctx)
	if err == nil {
		err = resource.checkScope(a.Bundle.Source, a.Bundle.NameOf(desired.Ref))
	}
	if err != nil {
		return liveObject{}, err
	}
	object := liveObject{remote: a.remote(resource, desired.Ref)}
	object.live = watch.store.get(object.name)
	if object.live == nil || object.live.terminating {
		object.live, err = object.read(ctx)
	}
	return object, err
}

// write carries out a decision to create, update or adopt an object.
func (a *attempt) write(
	ctx context.Context, target remote, desired *bundle.Object, live *observed, d decision,
) (decision, error) {
	written, err := a.writer.write(ctx, target, desired, d.action, live)
	if apierrors.IsInvalid(err) && live != nil {
		return a.replaceIfImmutable(ctx, liveObject{remote: target, live: live}, desired, d, err)
	}
	if err != nil {
		return d, err
	}

	d.owned = true
	a.report.Changes = append(a.report.Changes, Change{
		Object:        desired.Ref,
		Action:        d.action,
		OtherManagers: d.otherManagers,
		Routine:       live != nil && live.pristine,
	})
	a.cache.recordWrite(target, written, a.Bundle.Owner)
	if d.action == Adopt && live.source != "" {
		a.cache.Handlers.Changed(live.source) // the object is no longer stale for the source that gave it up
	}
	if written.metadataDigest != desired.MetadataDigest {
		d.problem = &problem{
			reason:  v1alpha1.ReasonFieldConflict,
			message: "the member's admission control changes or drops its labels or annotations as they are applied",
		}
	}
	return d, nil
}

// isPaused reports whether the attempt has met a pause. It stays true for the rest of the attempt, because resuming
// halfway would write and delete out of order.
func (a *attempt) isPaused() bool {
	a.paused = a.paused || a.IsPaused()
	return a.paused
}

func (a *attempt) remote(resource apiResource, ref manifest.Ref) remote {
	return remote{session: a.cache.Session, resource: resource, name: a.Bundle.NameOf(ref), isQualified: ref.Namespace != ""}
}

func (a *attempt) addProblem(ref manifest.Ref, reason, message string) {
	a.addDetailedProblem(ref, &problem{reason: reason, message: message})
}

// addDetailedProblem reports a problem. Its message and details can quote the member, so they are sanitized.
func (a *attempt) addDetailedProblem(ref manifest.Ref, p *problem) {
	reported := model.Problem{
		Object:         ref.String(),
		Reason:         p.reason,
		Message:        text.Message(adviseFor(a.Bundle.Source, p.message)),
		ProblemDetails: bundle.SanitizeDetails(p.reason, p.details),
	}
	if p.isWait {
		reported.Blocking = true
		a.report.Waiting = cmp.Or(a.report.Waiting, &reported)
		return
	}
	a.report.Problems = append(a.report.Problems, reported)
}
