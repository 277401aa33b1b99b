package delivery

import (
	"maps"
	"slices"
	"time"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/apply"
	"github.com/atoll-federation/atoll/federation/internal/model"
	"github.com/atoll-federation/atoll/util/text"
)

// A repair is a write that corrects drift. If something in the member keeps undoing the repairs of an object, they are
// throttled, and the object is reported as a FieldConflict.
const (
	// unthrottledRepairs is how many consecutive repairs of one object are made without delay.
	unthrottledRepairs = 5
	// The delay before each further repair doubles, from minRepairDelay to maxRepairDelay.
	minRepairDelay = time.Second
	maxRepairDelay = time.Minute
	// repairStablePeriod is how long a repair must last before the count starts again.
	repairStablePeriod = 30 * time.Second
)

// progress is the delivery state of one bundle in one member. Its methods are pure.
type progress struct {
	Result model.Result
	// Attempted is true once this version of the bundle has been attempted. Any later write is a repair.
	Attempted bool
	// attemptedInSession is true if that happened in the current session. Until then the health is unknown.
	attemptedInSession bool
	// sourceKnown is true if any version of the source may have been applied to the member before.
	sourceKnown bool
	// converged is true once this version has been seen in sync.
	converged bool
	// retry is nil unless there are transient errors or recent repairs. That saves memory for nearly all bundles.
	retry *retryState
}

// retryState is what must be remembered between the attempts of a bundle that has errors or drift.
type retryState struct {
	// failingSince is the time of the first of the current consecutive transient errors.
	failingSince time.Time
	// repairs has the objects, by Kind/name, whose last repair is not yet known to be stable.
	repairs map[string]repairHistory
}

// repairHistory describes the consecutive repairs of one object.
type repairHistory struct {
	count int
	last  time.Time
	// undone is true if the last repair is known to have been undone.
	undone bool
	// message is that of the FieldConflict, once repairs are throttled.
	message string
}

func (h repairHistory) isThrottled() bool {
	return h.count > unthrottledRepairs
}

// nextRepair returns the earliest time of the next repair.
func (h repairHistory) nextRepair() time.Time {
	if !h.isThrottled() {
		return h.last
	}
	doublings := min(h.count-unthrottledRepairs-1, 16) // the limit prevents an overflow
	return h.last.Add(min(minRepairDelay<<doublings, maxRepairDelay))
}

// resumeProgress returns the progress of a bundle for which an earlier process has reported a result.
func resumeProgress(result model.Result, now time.Time) progress {
	result.HealthUnverified = result.Health != nil
	result.Health = nil
	p := progress{Result: result, sourceKnown: true}
	for _, problem := range result.Problems {
		if problem.Reason != v1alpha1.ReasonFieldConflict {
			continue
		}
		if p.retry == nil {
			p.Attempted = true
			p.retry = &retryState{repairs: map[string]repairHistory{}}
		}
		// A restart doesn't end the conflict. Only a repair that lasts does.
		p.retry.repairs[problem.Object] = repairHistory{count: unthrottledRepairs + 1, last: now, message: problem.Message}
	}
	return p
}

// throttledObjects returns the objects that must not be repaired yet.
func (p progress) throttledObjects(now time.Time) (objects []string) {
	if p.retry == nil {
		return nil
	}
	for object, history := range p.retry.repairs {
		if history.nextRepair().After(now) {
			objects = append(objects, object)
		}
	}
	return objects
}

// isNewDrift returns a function that reports whether a write to an object in the next attempt repairs a new drift. While the
// repairs of an object are being undone, only the first counts.
func (p progress) isNewDrift(now time.Time) func(object string) bool {
	wasInSync := p.converged || p.Result.Synced()
	var repairs map[string]repairHistory
	if p.retry != nil {
		repairs = p.retry.repairs // advance replaces the map, and never modifies it
	}
	return func(object string) bool {
		history := repairs[object]
		return wasInSync && !history.undone && now.Sub(history.last) >= repairStablePeriod
	}
}

// requeue says when a bundle needs its next attempt. Both fields can be set.
type requeue struct {
	// withBackoff asks for an attempt after the queue's backoff.
	withBackoff bool
	// after asks for an attempt after a fixed delay, unless it is zero.
	after time.Duration
}

// within asks for an attempt no later than after the given delay.
func (r *requeue) within(delay time.Duration) {
	delay = max(delay, time.Millisecond)
	if r.after == 0 || delay < r.after {
		r.after = delay
	}
}

// advance returns the progress after an attempt that has ended now, and when to make the next one.
func (p progress) advance(report apply.Report, gracePeriod time.Duration, now time.Time) (progress, requeue) {
	var retry retryState
	if p.retry != nil {
		retry = *p.retry
	}
	retry.repairs = unstableRepairs(retry.repairs, report, now)
	if p.Attempted {
		countRepairs(retry.repairs, report, now)
	}
	p.Attempted = true
	p.sourceKnown = true

	// A paused bundle needs no retry, since resuming queues it.
	next := requeue{withBackoff: slices.ContainsFunc(report.Problems, func(p model.Problem) bool {
		return p.Reason != v1alpha1.ReasonPaused
	})}
	// No watch reports that a stale object has lost its claims.
	ownsClaims := slices.ContainsFunc(report.Stale, func(s v1alpha1.StaleObject) bool { return s.OwnsClaims })
	next.withBackoff = next.withBackoff || hasWaitingPrune(report.Stale) || ownsClaims || report.Waiting != nil
	problems := slices.Clone(report.Problems)
	for _, object := range slices.Sorted(maps.Keys(retry.repairs)) {
		history := retry.repairs[object]
		if history.isThrottled() && !hasProblem(report, object) {
			problems = append(problems, model.Problem{
				Object:  object,
				Reason:  v1alpha1.ReasonFieldConflict,
				Message: history.message,
			})
		}
		if history.undone {
			next.within(history.nextRepair().Sub(now))
		} else {
			next.within(history.last.Add(repairStablePeriod).Sub(now))
		}
	}

	result := model.Result{Settled: true, Problems: problems, Stale: report.Stale, LeftClaims: report.LeftClaims}
	if slices.ContainsFunc(problems, isTransient) {
		p.Result = retry.resultWhileFailing(p.Result, result, gracePeriod, now)
		if remaining := retry.failingSince.Add(gracePeriod).Sub(now); remaining > 0 {
			next.within(remaining)
		}
	} else {
		// A release or a custom resource may wait for longer than the grace period. That is no failure.
		if report.Waiting != nil {
			result.Settled = false
			result.Problems = append(result.Problems, *report.Waiting)
		}
		p.Result = result
		p.converged = p.converged || result.Synced()
		retry.failingSince = time.Time{}
	}

	p.retry = nil
	if !retry.failingSince.IsZero() || len(retry.repairs) > 0 {
		p.retry = &retry
	}
	return p, next
}

// unstableRepairs returns a new map of the histories whose last repair has not yet proved stable.
func unstableRepairs(histories map[string]repairHistory, report apply.Report, now time.Time) map[string]repairHistory {
	unstable := map[string]repairHistory{}
	for object, history := range histories {
		deferred := slices.Contains(report.Deferred, object)
		if deferred || history.undone || now.Sub(history.last) < repairStablePeriod {
			history.undone = deferred
			unstable[object] = history
		}
	}
	return unstable
}

// countRepairs adds the writes in a report to the histories.
func countRepairs(histories map[string]repairHistory, report apply.Report, now time.Time) {
	for _, change := range report.Changes {
		object := change.Object.String()
		isWrite := change.Action == apply.Create || change.Action == apply.Update || change.Action == apply.Adopt
		if !isWrite || hasProblem(report, object) {
			continue
		}
		history := histories[object]
		history.count++
		history.last = now
		if history.count == unthrottledRepairs+1 {
			history.message = "something in the member keeps undoing Atoll's changes, so repairs are slowed down"
			if change.OtherManagers != "" {
				history.message = text.Message(history.message + "; its other field managers are " + change.OtherManagers)
			}
		}
		histories[object] = history
	}
}

// resultWhileFailing returns the result to report instead of one that has transient problems. During the error grace
// period, an earlier settled result remains valid as a whole. After it, the transient problems become ApplyFailed.
func (s *retryState) resultWhileFailing(earlier, failing model.Result, gracePeriod time.Duration, now time.Time) model.Result {
	if s.failingSince.IsZero() {
		s.failingSince = now
	}
	if now.Sub(s.failingSince) < gracePeriod {
		if earlier.Settled {
			return earlier
		}
		failing.Settled = false
		return failing
	}
	for i := range failing.Problems {
		if isTransient(failing.Problems[i]) {
			failing.Problems[i].Reason = v1alpha1.ReasonApplyFailed
		}
	}
	return failing
}

func hasProblem(report apply.Report, object string) bool {
	return slices.ContainsFunc(report.Problems, func(p model.Problem) bool { return p.Object == object })
}

func hasWaitingPrune(stale []v1alpha1.StaleObject) bool {
	return slices.ContainsFunc(stale, func(s v1alpha1.StaleObject) bool { return s.WaitsFor != "" })
}

func isTransient(p model.Problem) bool {
	return p.Reason == v1alpha1.ReasonProgressing
}
