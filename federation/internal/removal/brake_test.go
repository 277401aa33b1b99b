package removal

import (
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

func TestBrake(t *testing.T) {
	runScenarios(t, map[string]scenario{
		"the delay is never early": {
			changes: []change{pendingB, after(delay - time.Nanosecond)}, want: bPending,
		},
		"it is at most a second late":          {changes: []change{pendingB, wholeDelay}, want: bReleased},
		"decisions meanwhile don't prolong it": {changes: []change{pendingB, halfDelay, halfDelay}, want: bReleased},
		"a more destructive policy restarts the delay": {
			before: onDeselect(contents), changes: []change{releasedB, onDeselect(all), halfDelay}, want: bPending,
		},
		"a less destructive policy restarts the delay": {
			changes: []change{pendingB, halfDelay, onDeselect(contents), halfDelay},
			want:    "a, b Deselected DeleteContents Pending",
		},
		"a restart doesn't prolong it": {changes: []change{pendingB, halfDelay, restart, halfDelay}, want: bReleased},
		"one that ended before a restart, as in a restored host, starts again": {
			changes: []change{pendingB, together(after(time.Hour), restart), halfDelay}, want: bPending,
		},
		"and ends in its turn": {
			changes: []change{pendingB, together(after(time.Hour), restart), wholeDelay}, want: bReleased,
		},

		"a paused source stops the delay": {changes: []change{pendingB, pause, wholeDelay}, want: bStopped},
		"a paused member stops the delay": {changes: []change{pendingB, pauseB, wholeDelay}, want: bStopped},
		"a pause stops a deletion": {
			before: only("a"), changes: []change{deleted, pause, wholeDelay}, want: aGoes + " stopped",
		},
		"the delay restarts after a pause": {
			changes: []change{pendingB, halfDelay, pause, resume, halfDelay}, want: bPending,
		},
		"and then ends":                         {changes: []change{pendingB, pauseB, resumeB, wholeDelay}, want: bReleased},
		"a pause takes a release back":          {changes: []change{releasedB, pause, resume}, want: bPending},
		"a removal that is complete is dropped": {changes: []change{releasedB, laneOfB(Removed)}, want: "a"},
		"even in a pause":                       {changes: []change{releasedB, together(pause, laneOfB(Removed))}, want: "a"},
		"an earlier removal's end is not this one": {
			before: onDeselect(contents), changes: []change{releasedB, together(onDeselect(all), laneOfB(Removed))},
			want: bPending,
		},

		"an exceeded budget holds": {changes: []change{overBudget, pendingB}, want: bHeld},
		"an exceeded budget holds at the last moment": {
			changes: []change{pendingB, together(wholeDelay, overBudget)}, want: bHeld,
		},
		"an exceeded budget holds in a pause":            {changes: []change{pause, pendingB, overBudget}, want: bHeld},
		"an exceeded budget leaves a released one alone": {changes: []change{releasedB, overBudget}, want: bReleased},
		"the hold outlasts the exceeded budget":          {changes: []change{heldB, wholeDelay, wholeDelay}, want: bHeld},
		"the hold outlasts a pause and an invalid placement": {
			changes: []change{heldB, together(pause, invalidPlacement), together(resume, pendingB), wholeDelay},
			want:    bHeld,
		},
		"the hold outlasts a change of policy": {
			changes: []change{heldB, onDeselect(contents), wholeDelay}, want: "a, b Deselected DeleteContents Held",
		},
		"PVCs hold": {
			changes: []change{heldForPVCsB, wholeDelay, wholeDelay}, want: bHeldForPVCs,
		},
		"PVCs don't cut a delay short": {changes: []change{pendingB, laneOfB(FoundPVCs)}, want: bPending},
		"DeleteContents ends a hold for PVCs": {
			changes: []change{heldForPVCsB, onDeselect(contents), wholeDelay}, want: "a, b Deselected DeleteContents Released",
		},

		"an approval releases, even over the budget": {changes: []change{heldB, overBudget, approve}, want: bReleased},
		"an approval of PVCs releases them": {
			changes: []change{heldForPVCsB, approve, laneOfB(FoundPVCs)}, want: bReleased + "WithClaims",
		},
		"approving a bulk deletion approves no PVCs": {
			changes: []change{heldB, approve, laneOfB(FoundPVCs), wholeDelay}, want: bHeldForPVCs,
		},
		"an approval waits for the end of a pause": {changes: []change{heldB, pauseB, approve}, want: bHeld},
		"and counts then":                          {changes: []change{heldB, pauseB, approve, resumeB}, want: bReleased},
		"a pause takes an approval of PVCs back": {
			changes: []change{heldForPVCsB, approve, pause, resume, wholeDelay}, want: bReleased,
		},
		"a guessed approval releases nothing":        {changes: []change{heldB, annotate("true")}, want: bHeld},
		"an approval left in place releases nothing": {changes: []change{heldB, approve, everywhere, heldB}, want: bHeld},
		"an approval is not for a policy set with it": {
			before: onDeselect(contents), changes: []change{heldB, together(approve, onDeselect(all))}, want: bHeld,
		},
		"an approval is not for a member held since": {
			before:  joinC,
			changes: []change{overBudget, only("a", "c"), together(approve, only("a"))},
			want:    bReleased + ", c Deselected Delete Held",
		},
		"an approval of a hold that has grown releases nothing": {
			before:  joinC,
			changes: []change{overBudget, only("a", "c"), only("a"), func(f *fixture) { annotate(f.holds[0])(f) }},
			want:    bHeld + ", c Deselected Delete Held",
		},
		"an approval is not for a member that only waits": {
			before:  joinC,
			changes: []change{overBudget, only("a", "c"), together(withinBudget, only("a")), approve},
			want:    bReleased + ", c Deselected Delete Pending",
		},
		"an approval is not for PVCs found since": {
			before:  joinC,
			changes: []change{only("a", "c"), wholeDelay, together(overBudget, only("a")), together(approve, laneOfB(FoundPVCs))},
			want:    bHeldForPVCs + ", c Deselected Delete Released",
		},
		"a hold that lost its name is not approved by no annotation": {
			changes: []change{heldB, func(f *fixture) { f.last.Ledger.Hold = "" }}, want: bHeld,
		},
	})
}

func TestHoldSurvivesARestart(t *testing.T) {
	f := scenario{changes: []change{heldB}, want: bHeld}.run(t)
	stored := f.Source.Ledger
	f.Source.ResourceVersion = "later"
	d := Decide(stored, f.inputs(), Brake{BudgetExceeded: func() bool { return false }}, f.now.Add(time.Hour))
	if diff := cmp.Diff(Decision{Ledger: stored, Finalizer: true}, d); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestHoldsHaveTheirOwnNames(t *testing.T) {
	names := map[string]bool{}
	for _, differ := range []change{
		nothing,
		after(time.Nanosecond),
		func(f *fixture) { f.Source.UID = "team-2" },
		func(f *fixture) { f.Source.ResourceVersion = "2" },
	} {
		names[scenario{before: differ, changes: []change{heldB}, want: bHeld}.run(t).last.Ledger.Hold] = true
	}
	if len(names) != 4 {
		t.Errorf("four holds have the names %v", slices.Collect(maps.Keys(names)))
	}
}

func TestBudgetIsCheckedOnlyIfNeeded(t *testing.T) {
	for name, test := range map[string]struct {
		change change
		want   int
	}{
		"without a removal": {nothing, 0},
		"when released":     {releasedB, 0},
		"when held":         {heldB, 0},
		"when two wait":     {deleted, 1},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			asked := 0
			f.apply([]change{nothing, test.change})
			brake := Brake{Delay: Delay{Length: delay}, BudgetExceeded: func() bool { asked++; return false }}
			Decide(f.last.Ledger, f.inputs(), brake, f.now)
			if asked != test.want {
				t.Errorf("it was checked %d times, want %d", asked, test.want)
			}
		})
	}
}
