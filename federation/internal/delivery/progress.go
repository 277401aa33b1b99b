package delivery

import (
	"slices"
	"time"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/text"
)

const (
	// freeRepairs in a row are made at once. Each further one waits twice as long, from firstRepairWait
	// to lastRepairWait, until a repair holds for repairHolds.
	freeRepairs     = 5
	firstRepairWait = time.Second
	lastRepairWait  = time.Minute
	repairHolds     = 30 * time.Second
)

// progress is how one bundle stands in one member. Its methods are pure.
type progress struct {
	result Result
	// tried is whether the member may have been offered the source before, in any version.
	tried bool
	// converged is whether this bundle has been seen in sync, which makes any further write a repair.
	converged bool
	// trouble is nil for a bundle that is at peace, as nearly all are.
	trouble *trouble
}

type trouble struct {
	// failingSince is when the present run of passing errors began.
	failingSince time.Time

	repairs    int
	lastRepair time.Time
	// undone is whether the last repair is known not to have held.
	undone bool
	// conflict is reported while repairs are being slowed down.
	conflict Problem
}

// resume returns the progress of a bundle that an earlier controller-manager left with result.
func resume(result Result, now time.Time) progress {
	p := progress{result: result, tried: true}
	if i := slices.IndexFunc(result.Problems, isFieldConflict); i >= 0 {
		// It is over only once a repair has held.
		p.converged, p.trouble = true, &trouble{repairs: freeRepairs + 1, lastRepair: now, conflict: result.Problems[i]}
	}
	return p
}

// repairWait returns how much longer a write must wait.
func (p progress) repairWait(now time.Time) time.Duration {
	if p.trouble == nil || p.trouble.repairs <= freeRepairs {
		return 0
	}
	wait := min(firstRepairWait<<min(p.trouble.repairs-freeRepairs-1, 16), lastRepairWait)
	return max(0, p.trouble.lastRepair.Add(wait).Sub(now))
}

// next is what a lane must do after an attempt.
type next struct {
	// retry asks for another attempt after the backoff, and after for one at a set time.
	retry bool
	after time.Duration
}

// advance returns the progress after an attempt that ended at now.
func (p progress) advance(try attempt, r report, patience time.Duration, now time.Time) (progress, next) {
	var t trouble
	if p.trouble != nil {
		t = *p.trouble
	}
	held := try.holdWrites && slices.ContainsFunc(r.problems, isFieldConflict)
	t.countRepairs(r, p.converged, held, now)
	p.tried, p.trouble = true, &t

	then := next{retry: len(r.problems) > 0 && !held}
	switch {
	case slices.ContainsFunc(r.problems, isProgressing):
		p.result = t.whileFailing(p.result, r.problems, patience, now)
	case t.repairs > freeRepairs && (held || len(r.problems) == 0):
		p.result, t.failingSince = Result{Settled: true, Problems: []Problem{t.conflict}}, time.Time{}
	default:
		p.result, t.failingSince = Result{Settled: true, Problems: r.problems}, time.Time{}
		p.converged = p.converged || len(r.problems) == 0
	}
	switch left := t.failingSince.Add(patience).Sub(now); {
	case left > 0:
		then.after = left
	case held:
		then.after = max(p.repairWait(now), time.Millisecond)
	case t.repairs > 0 && !t.undone:
		then.after = t.lastRepair.Add(repairHolds).Sub(now)
	}
	if t == (trouble{}) {
		p.trouble = nil
	}
	return p, then
}

func (t *trouble) countRepairs(r report, converged, held bool, now time.Time) {
	if t.repairs > 0 && !t.undone && now.Sub(t.lastRepair) >= repairHolds {
		*t = trouble{failingSince: t.failingSince}
	}
	t.undone = held
	if !converged || len(r.changes) == 0 {
		return
	}
	t.repairs++
	t.lastRepair = now
	if t.repairs == freeRepairs+1 {
		message := "something in the member keeps undoing Atoll's changes, so repairs are slowed down"
		if others := r.changes[0].others; others != "" {
			message += "; its other field managers are " + others
		}
		t.conflict = Problem{Object: r.changes[0].object.String(), Reason: v1alpha1.ReasonFieldConflict, Message: text.Message(message)}
	}
}

// whileFailing returns the result for problems of which some may pass by themselves. An earlier answer
// stands until patience runs out.
func (t *trouble) whileFailing(earlier Result, problems []Problem, patience time.Duration, now time.Time) Result {
	if t.failingSince.IsZero() {
		t.failingSince = now
	}
	if now.Sub(t.failingSince) < patience {
		if earlier.Settled {
			return earlier
		}
		return Result{Problems: problems}
	}
	failed := slices.Clone(problems)
	for i := range failed {
		if isProgressing(failed[i]) {
			failed[i].Reason = v1alpha1.ReasonApplyFailed
		}
	}
	return Result{Settled: true, Problems: failed}
}
