package delivery

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

// timeline feeds one bundle's progress with reports, as a lane would.
type timeline struct {
	progress
	now  time.Time
	then next
}

var (
	timedOut = Problem{Object: "Namespace/team", Reason: "Progressing", Message: "timed out"}
	written  = report{changes: []change{{object: &markedObject{Object: namespaceObject("team", nil)}, action: update, others: "rival"}}}
	synced   = Result{Settled: true}
	fought   = Result{Settled: true, Problems: []Problem{{
		Object: "Namespace/team", Reason: "FieldConflict",
		Message: "something in the member keeps undoing Atoll's changes, so repairs are slowed down; its other field managers are rival",
	}}}
)

func (l *timeline) after(d time.Duration, r report) {
	l.now = l.now.Add(d)
	try := attempt{holdWrites: l.repairWait(l.now) > 0}
	if try.holdWrites && len(r.changes) > 0 {
		r = report{problems: []Problem{{Object: "Namespace/team", Reason: "FieldConflict"}}}
	}
	l.progress, l.then = l.advance(try, r, 30*time.Second, l.now)
}

func (l *timeline) want(t *testing.T, result Result, then next) {
	t.Helper()
	if diff := cmp.Diff(result, l.result); diff != "" || l.then != then {
		t.Fatalf("next is %+v, want %+v; result (-want +got):\n%s", l.then, then, diff)
	}
}

func newTimeline() *timeline {
	return &timeline{now: time.Unix(1e9, 0)}
}

func TestPassingErrorsBecomeApplyFailed(t *testing.T) {
	failing := report{problems: []Problem{timedOut}}
	failed := Result{Settled: true, Problems: []Problem{{Object: "Namespace/team", Reason: "ApplyFailed", Message: "timed out"}}}
	l := newTimeline()

	l.after(0, failing)
	l.want(t, Result{Problems: []Problem{timedOut}}, next{retry: true, after: 30 * time.Second})
	l.after(30*time.Second, failing)
	l.want(t, failed, next{retry: true})
	l.after(time.Second, written)
	l.want(t, synced, next{})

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
