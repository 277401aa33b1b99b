package delivery

import (
	"maps"
	"slices"
	"time"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/model"
	"github.com/atoll-federation/atoll/util/text"
)

const (
	// freeRepairs of one object in a row are made at once. Each further one waits twice as long, from
	// firstRepairWait to lastRepairWait, until a repair holds for repairHolds.
	freeRepairs     = 5
	firstRepairWait = time.Second
	lastRepairWait  = time.Minute
	repairHolds     = 30 * time.Second
)

// progress is how one bundle stands in one member. Its methods are pure.
type progress struct {
	result model.Result
	// tried is whether the member may have been offered the source before, in any version.
	tried bool
	// attempted is whether it has been offered this version, which makes any further write a repair.
	attempted bool
	// looked is whether that was in the present session, before which its health is not known.
	looked bool
	// converged is whether this version has been seen in sync.
	converged bool
	// trouble is nil for a bundle that is at peace, as nearly all are.
	trouble *trouble
}

type trouble struct {
	// failingSince is when the present run of passing errors began.
	failingSince time.Time
	// repaired holds the objects whose last repair has yet to hold.
	repaired map[string]repairs
}

// repairs is a run of repairs of one object.
type repairs struct {
	count int
	last  time.Time
	// undone is whether the last one is known not to have held.
	undone bool
	// conflict is the message while repairs are being slowed down.
	conflict string
}

// due returns when the next repair may be made.
func (r repairs) due() time.Time {
	if r.count <= freeRepairs {
		return r.last
	}
	return r.last.Add(min(firstRepairWait<<min(r.count-freeRepairs-1, 16), lastRepairWait))
}

// resume returns the progress of a bundle that an earlier controller-manager left with result.
func resume(result model.Result, now time.Time) progress {
	result.Health, result.HealthUnverified = nil, result.Health != nil
	p := progress{result: result, tried: true}
	for _, problem := range result.Problems {
		if problem.Reason != v1alpha1.ReasonFieldConflict {
			continue
		}
		if p.trouble == nil {
			p.attempted, p.trouble = true, &trouble{repaired: map[string]repairs{}}
		}
		// It is over only once a repair has held.
		p.trouble.repaired[problem.Object] = repairs{count: freeRepairs + 1, last: now, conflict: problem.Message}
	}
	return p
}

// mayWait returns the objects that are not to be repaired yet.
func (p progress) mayWait(now time.Time) (objects []string) {
	if p.trouble != nil {
		for object, r := range p.trouble.repaired {
			if r.due().After(now) {
				objects = append(objects, object)
			}
		}
	}
	return objects
}

// next is what a lane must do after an attempt.
type next struct {
	// retry asks for another attempt after the backoff, and after for one at a set time.
	retry bool
	after time.Duration
}

func (n *next) atLatest(after time.Duration) {
	if after = max(after, time.Millisecond); n.after == 0 || after < n.after {
		n.after = after
	}
}

// advance returns the progress after an attempt that ended at now.
func (p progress) advance(r report, patience time.Duration, now time.Time) (progress, next) {
	var t trouble
	if p.trouble != nil {
		t = *p.trouble
	}
	t.repaired = countRepairs(t.repaired, r, p.attempted, now)
	p.tried, p.attempted, p.trouble = true, true, nil

	// The end of a pause brings its own attempt.
	then := next{retry: slices.ContainsFunc(r.problems, func(p model.Problem) bool { return !isPaused(p) })}
	problems := slices.Clone(r.problems)
	for _, object := range slices.Sorted(maps.Keys(t.repaired)) {
		run := t.repaired[object]
		if run.count > freeRepairs && !r.hasProblem(object) {
			problems = append(problems, model.Problem{Object: object, Reason: v1alpha1.ReasonFieldConflict, Message: run.conflict})
		}
		if run.undone {
			then.atLatest(run.due().Sub(now))
		} else {
			then.atLatest(run.last.Add(repairHolds).Sub(now))
		}
	}

	if slices.ContainsFunc(problems, isProgressing) {
		p.result = t.whileFailing(p.result, problems, patience, now)
		if left := t.failingSince.Add(patience).Sub(now); left > 0 {
			then.atLatest(left)
		}
	} else {
		p.result, t.failingSince = model.Result{Settled: true, Problems: problems}, time.Time{}
		p.converged = p.converged || len(problems) == 0
	}
	if !t.failingSince.IsZero() || len(t.repaired) > 0 {
		p.trouble = &t
	}
	return p, then
}

func (r report) hasProblem(object string) bool {
	return slices.ContainsFunc(r.problems, func(p model.Problem) bool { return p.Object == object })
}

// countRepairs returns the runs of repairs after a report. Writes count only if they are repairs.
func countRepairs(before map[string]repairs, r report, areRepairs bool, now time.Time) map[string]repairs {
	after := map[string]repairs{}
	for object, run := range before {
		if run.undone || now.Sub(run.last) < repairHolds || slices.Contains(r.waiting, object) {
			run.undone = slices.Contains(r.waiting, object)
			after[object] = run
		}
	}
	for _, c := range r.changes {
		object := c.object.String()
		if !areRepairs || c.action == remove || c.action == release || c.action == unshare || r.hasProblem(object) {
			continue
		}
		run := after[object]
		run.count, run.last = run.count+1, now
		if run.count == freeRepairs+1 {
			run.conflict = "something in the member keeps undoing Atoll's changes, so repairs are slowed down"
			if c.others != "" {
				run.conflict = text.Message(run.conflict + "; its other field managers are " + c.others)
			}
		}
		after[object] = run
	}
	return after
}

// whileFailing returns the result for problems of which some may pass by themselves. An earlier answer
// stands until patience runs out.
func (t *trouble) whileFailing(earlier model.Result, problems []model.Problem, patience time.Duration, now time.Time) model.Result {
	if t.failingSince.IsZero() {
		t.failingSince = now
	}
	if now.Sub(t.failingSince) < patience {
		if earlier.Settled {
			return earlier
		}
		return model.Result{Problems: problems}
	}
	for i := range problems {
		if isProgressing(problems[i]) {
			problems[i].Reason = v1alpha1.ReasonApplyFailed
		}
	}
	return model.Result{Settled: true, Problems: problems}
}

func isProgressing(p model.Problem) bool {
	return p.Reason == v1alpha1.ReasonProgressing
}

func isPaused(p model.Problem) bool {
	return p.Reason == v1alpha1.ReasonPaused
}
