package delivery

import (
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/atoll-federation/atoll/federation/internal/model"
)

// timeline feeds one bundle's progress with reports, as a lane would.
type timeline struct {
	progress
	now  time.Time
	then next
}

var (
	timedOut = model.Problem{Object: "Namespace/team", Reason: "Progressing", Message: "timed out"}
	written  = repairOf("Namespace/team")
	synced   = model.Result{Settled: true}
	fought   = model.Result{Settled: true, Problems: []model.Problem{{
		Object: "Namespace/team", Reason: "FieldConflict",
		Message: "something in the member keeps undoing Atoll's changes, so repairs are slowed down; its other field managers are rival",
	}}}
)

func repairOf(ref string) report {
	return report{changes: []change{{object: object(ref, "").Ref, action: update, others: "rival"}}}
}

// after takes in the report of an attempt that would make the changes in r, if none had to wait.
func (l *timeline) after(d time.Duration, r report) {
	l.now = l.now.Add(d)
	made := report{problems: r.problems}
	for _, c := range r.changes {
		if slices.Contains(l.mayWait(l.now), c.object.String()) {
			made.waiting = append(made.waiting, c.object.String())
		} else {
			made.changes = append(made.changes, c)
		}
	}
	l.progress, l.then = l.advance(made, 30*time.Second, l.now)
}

func (l *timeline) want(t *testing.T, result model.Result, then next) {
	t.Helper()
	if diff := cmp.Diff(result, l.result); diff != "" || l.then != then {
		t.Fatalf("next is %+v, want %+v; result (-want +got):\n%s", l.then, then, diff)
	}
}

func newTimeline() *timeline {
	return &timeline{now: time.Unix(1e9, 0)}
}

func TestPassingErrorsBecomeApplyFailed(t *testing.T) {
	failing := report{problems: []model.Problem{timedOut}}
	failed := model.Result{Settled: true, Problems: []model.Problem{{Object: "Namespace/team", Reason: "ApplyFailed", Message: "timed out"}}}
	l := newTimeline()

	l.after(0, failing)
	l.want(t, model.Result{Problems: []model.Problem{timedOut}}, next{retry: true, after: 30 * time.Second})
	l.after(30*time.Second, failing)
	l.want(t, failed, next{retry: true})
	l.after(time.Second, written)
	l.want(t, synced, next{after: 30 * time.Second})

	// An earlier answer stands meanwhile, and the time is counted anew.
	l.after(time.Hour, failing)
	l.after(29*time.Second, failing)
	l.want(t, synced, next{retry: true, after: time.Second})
	l.after(time.Second, failing)
	l.want(t, failed, next{retry: true})
}

func TestRepairsThatAreUndoneSlowDown(t *testing.T) {
	l := newTimeline()
	l.after(0, written)
	for range 5 {
		l.after(0, written)
		l.want(t, synced, next{after: 30 * time.Second})
	}
	l.after(0, written)
	for _, seconds := range []int{1, 2, 4, 8, 16, 32, 60, 60} {
		wait := time.Duration(seconds) * time.Second
		l.want(t, fought, next{after: 30 * time.Second})
		l.after(0, written)
		l.want(t, fought, next{after: wait})
		l.after(wait, written)
	}

	l.after(29*time.Second, report{})
	l.want(t, fought, next{after: time.Second})
	l.after(time.Second, report{})
	l.want(t, synced, next{})
	if l.trouble != nil {
		t.Errorf("the bundle still keeps %+v", l.trouble)
	}
}

func TestRepairsThatHoldAreNeverSlowed(t *testing.T) {
	l := newTimeline()
	l.after(0, written)
	for range 20 {
		l.after(30*time.Second, written)
		l.want(t, synced, next{after: 30 * time.Second})
	}
}

func TestRivalThatGivesInEndsTheConflict(t *testing.T) {
	l := newTimeline()
	for range 8 {
		l.after(0, written)
	}
	l.want(t, fought, next{after: time.Second})
	l.after(time.Second, report{})
	l.after(l.then.after, report{})
	l.want(t, synced, next{})
}

func TestFieldConflictOutlastsARestart(t *testing.T) {
	l := newTimeline()
	l.progress = resume(fought, l.now)
	l.after(0, written)
	l.want(t, fought, next{after: time.Second})
	l.after(time.Second, written)
	l.want(t, fought, next{after: 30 * time.Second})
	l.after(30*time.Second, report{})
	l.want(t, synced, next{})
}

func TestRepairsOfDifferentObjectsAreNotSlowed(t *testing.T) {
	l := newTimeline()
	l.after(0, report{})
	for _, name := range []string{"a", "b", "c", "d", "e", "f", "g"} {
		l.after(0, repairOf("ConfigMap/"+name))
		l.want(t, synced, next{after: 30 * time.Second})
		wantStrings(t, "objects that wait", l.mayWait(l.now))
	}
}

func TestFightSlowsOnlyItsObject(t *testing.T) {
	l := newTimeline()
	for range 8 {
		l.after(0, written)
	}
	l.after(0, report{changes: slices.Concat(written.changes, repairOf("ConfigMap/a").changes)})
	l.want(t, fought, next{after: time.Second})
	wantStrings(t, "objects that wait", l.mayWait(l.now), "Namespace/team")
}

func TestFightIsSlowedBesideALastingConflict(t *testing.T) {
	conflict := model.Problem{Object: "ConfigMap/theirs", Reason: "Conflict"}
	fight := report{changes: written.changes, problems: []model.Problem{conflict}}
	both := model.Result{Settled: true, Problems: []model.Problem{conflict, fought.Problems[0]}}
	l := newTimeline()
	for range 7 {
		l.after(0, fight)
	}
	for _, wait := range []time.Duration{time.Second, 2 * time.Second, 4 * time.Second} {
		l.after(0, fight)
		l.want(t, both, next{retry: true, after: wait})
		// The conflict's own retries bring no repair forward.
		l.after(wait/2, fight)
		l.want(t, both, next{retry: true, after: wait / 2})
		l.after(wait/2, fight)
	}
}

func TestPauseIsNotRetried(t *testing.T) {
	paused := []model.Problem{{Object: "Namespace/team", Reason: "Paused"}}
	l := newTimeline()
	l.after(0, report{problems: paused})
	l.want(t, model.Result{Settled: true, Problems: paused}, next{})
}

func TestFightInAMember(t *testing.T) {
	r, it := newRig(t), configMap("it")
	r.sync()
	r.create(configMap("theirs"))
	r.deliver(r.bundle(it, configMap("calm"), configMap("theirs")), "ConfigMap/theirs Conflict")
	for range freeRepairs + 1 {
		r.patch(it, `{"data":{"key":"rival"}}`)
		r.awaitField(it, "value", "data", "key")
	}
	r.await("ConfigMap/theirs Conflict", "ConfigMap/it FieldConflict")
	r.delete(configMap("calm"))
	r.awaitPresent(configMap("calm"))

	// A slowed repair is still made.
	r.patch(it, `{"data":{"key":"rival"}}`)
	r.awaitField(it, "value", "data", "key")
}
