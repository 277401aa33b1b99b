package delivery

import (
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/atoll-federation/atoll/federation/internal/apply"
	"github.com/atoll-federation/atoll/federation/internal/model"
)

// timeline feeds one bundle's progress with reports, as a lane would.
type timeline struct {
	progress
	now  time.Time
	next requeue
}

var (
	timedOut      = model.Problem{Object: "Namespace/team", Reason: "Progressing", Message: "timed out"}
	written       = repairOf("Namespace/team")
	synced        = model.Result{Settled: true}
	fieldConflict = model.Result{Settled: true, Problems: []model.Problem{{
		Object: "Namespace/team", Reason: "FieldConflict",
		Message: "something in the member keeps undoing Atoll's changes, so repairs are slowed down; " +
			"its other field managers are rival",
	}}}
)

func repairOf(ref string) apply.Report {
	return apply.Report{Changes: []apply.Change{{Object: object(ref, "").Ref, Action: apply.Update, OtherManagers: "rival"}}}
}

// after advances the time and records an attempt that makes the changes in r, except those that are throttled.
func (l *timeline) after(d time.Duration, r apply.Report) {
	l.now = l.now.Add(d)
	made := apply.Report{Problems: r.Problems}
	for _, c := range r.Changes {
		if slices.Contains(l.throttledObjects(l.now), c.Object.String()) {
			made.Deferred = append(made.Deferred, c.Object.String())
		} else {
			made.Changes = append(made.Changes, c)
		}
	}
	l.progress, l.next = l.advance(made, 30*time.Second, l.now)
}

func (l *timeline) want(t *testing.T, result model.Result, next requeue) {
	t.Helper()
	if diff := cmp.Diff(result, l.Result); diff != "" || l.next != next {
		t.Fatalf("next is %+v, want %+v; result (-want +got):\n%s", l.next, next, diff)
	}
}

func newTimeline() *timeline {
	return &timeline{now: time.Unix(1e9, 0)}
}

func TestTransientErrorsBecomeApplyFailed(t *testing.T) {
	failing := apply.Report{Problems: []model.Problem{timedOut}}
	failed := model.Result{
		Settled:  true,
		Problems: []model.Problem{{Object: "Namespace/team", Reason: "ApplyFailed", Message: "timed out"}},
	}
	l := newTimeline()

	l.after(0, failing)
	l.want(t, model.Result{Problems: []model.Problem{timedOut}}, requeue{withBackoff: true, after: 30 * time.Second})
	l.after(30*time.Second, failing)
	l.want(t, failed, requeue{withBackoff: true})
	l.after(time.Second, written)
	l.want(t, synced, requeue{after: 30 * time.Second})

	// An earlier result remains valid meanwhile, and the grace period starts again.
	l.after(time.Hour, failing)
	l.after(29*time.Second, failing)
	l.want(t, synced, requeue{withBackoff: true, after: time.Second})
	l.after(time.Second, failing)
	l.want(t, failed, requeue{withBackoff: true})
}

func TestRepairsThatAreUndoneSlowDown(t *testing.T) {
	l := newTimeline()
	l.after(0, written)
	for range 5 {
		l.after(0, written)
		l.want(t, synced, requeue{after: 30 * time.Second})
	}
	l.after(0, written)
	for _, seconds := range []int{1, 2, 4, 8, 16, 32, 60, 60} {
		wait := time.Duration(seconds) * time.Second
		l.want(t, fieldConflict, requeue{after: 30 * time.Second})
		l.after(0, written)
		l.want(t, fieldConflict, requeue{after: wait})
		l.after(wait, written)
	}

	l.after(29*time.Second, apply.Report{})
	l.want(t, fieldConflict, requeue{after: time.Second})
	l.after(time.Second, apply.Report{})
	l.want(t, synced, requeue{})
	if l.retry != nil {
		t.Errorf("the bundle still keeps %+v", l.retry)
	}
}

func TestRepairsThatLastAreNeverThrottled(t *testing.T) {
	l := newTimeline()
	l.after(0, written)
	for range 20 {
		l.after(30*time.Second, written)
		l.want(t, synced, requeue{after: 30 * time.Second})
	}
}

func TestRepairThatLastsEndsTheConflict(t *testing.T) {
	l := newTimeline()
	for range 8 {
		l.after(0, written)
	}
	l.want(t, fieldConflict, requeue{after: time.Second})
	l.after(time.Second, apply.Report{})
	l.after(l.next.after, apply.Report{})
	l.want(t, synced, requeue{})
}

func TestFieldConflictOutlastsARestart(t *testing.T) {
	l := newTimeline()
	l.progress = resumeProgress(fieldConflict, l.now)
	l.after(0, written)
	l.want(t, fieldConflict, requeue{after: time.Second})
	l.after(time.Second, written)
	l.want(t, fieldConflict, requeue{after: 30 * time.Second})
	l.after(30*time.Second, apply.Report{})
	l.want(t, synced, requeue{})
}

func TestRepairsOfDifferentObjectsAreNotThrottled(t *testing.T) {
	l := newTimeline()
	l.after(0, apply.Report{})
	for _, name := range []string{"a", "b", "c", "d", "e", "f", "g"} {
		l.after(0, repairOf("ConfigMap/"+name))
		l.want(t, synced, requeue{after: 30 * time.Second})
		wantStrings(t, "throttled objects", l.throttledObjects(l.now))
	}
}

func TestThrottlingAffectsOnlyItsObject(t *testing.T) {
	l := newTimeline()
	for range 8 {
		l.after(0, written)
	}
	l.after(0, apply.Report{Changes: slices.Concat(written.Changes, repairOf("ConfigMap/a").Changes)})
	l.want(t, fieldConflict, requeue{after: time.Second})
	wantStrings(t, "throttled objects", l.throttledObjects(l.now), "Namespace/team")
}

func TestRepairsAreThrottledBesideALastingConflict(t *testing.T) {
	conflict := model.Problem{Object: "ConfigMap/theirs", Reason: "Conflict"}
	fight := apply.Report{Changes: written.Changes, Problems: []model.Problem{conflict}}
	both := model.Result{Settled: true, Problems: []model.Problem{conflict, fieldConflict.Problems[0]}}
	l := newTimeline()
	for range 7 {
		l.after(0, fight)
	}
	for _, wait := range []time.Duration{time.Second, 2 * time.Second, 4 * time.Second} {
		l.after(0, fight)
		l.want(t, both, requeue{withBackoff: true, after: wait})
		// Retries for the Conflict don't make the throttled repair happen sooner.
		l.after(wait/2, fight)
		l.want(t, both, requeue{withBackoff: true, after: wait / 2})
		l.after(wait/2, fight)
	}
}

func TestPauseIsNotRetried(t *testing.T) {
	paused := []model.Problem{{Object: "Namespace/team", Reason: "Paused"}}
	l := newTimeline()
	l.after(0, apply.Report{Problems: paused})
	l.want(t, model.Result{Settled: true, Problems: paused}, requeue{})
}
