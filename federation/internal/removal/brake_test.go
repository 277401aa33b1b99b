package removal

import (
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

func TestBrake(t *testing.T) {
	tellAll(t, map[string]story{
		"the delay is never early":             {acts: []act{pendingB, after(delay - time.Nanosecond)}, want: bPending},
		"it is at most a second late":          {acts: []act{pendingB, wholeDelay}, want: bReleased},
		"decisions meanwhile don't prolong it": {acts: []act{pendingB, halfDelay, halfDelay}, want: bReleased},
		"a harsher policy waits anew":          {before: onDeselect(contents), acts: []act{releasedB, onDeselect(all), halfDelay}, want: bPending},
		"a milder policy waits anew":           {acts: []act{pendingB, halfDelay, onDeselect(contents), halfDelay}, want: "a, b Deselected DeleteContents Pending"},

		"a paused source stops the delay":          {acts: []act{pendingB, pause, wholeDelay}, want: bStopped},
		"a paused member stops the delay":          {acts: []act{pendingB, pauseB, wholeDelay}, want: bStopped},
		"a pause stops a deletion":                 {before: only("a"), acts: []act{deleted, pause, wholeDelay}, want: aGoes + " stopped"},
		"the delay starts anew after a pause":      {acts: []act{pendingB, halfDelay, pause, resume, halfDelay}, want: bPending},
		"and then ends":                            {acts: []act{pendingB, pauseB, resumeB, wholeDelay}, want: bReleased},
		"a pause takes a release back":             {acts: []act{releasedB, pause, resume}, want: bPending},
		"a removal that is complete is dropped":    {acts: []act{releasedB, laneOfB(Removed)}, want: "a"},
		"even in a pause":                          {acts: []act{releasedB, together(pause, laneOfB(Removed))}, want: "a"},
		"an earlier removal's end is not this one": {before: onDeselect(contents), acts: []act{releasedB, together(onDeselect(all), laneOfB(Removed))}, want: bPending},

		"a crowd holds":                        {acts: []act{crowd, pendingB}, want: bHeld},
		"a crowd holds at the last moment":     {acts: []act{pendingB, together(wholeDelay, crowd)}, want: bHeld},
		"a crowd holds in a pause":             {acts: []act{pause, pendingB, crowd}, want: bHeld},
		"a crowd leaves a released one alone":  {acts: []act{releasedB, crowd}, want: bReleased},
		"the hold outlasts the crowd":          {acts: []act{heldB, wholeDelay, wholeDelay}, want: bHeld},
		"the hold outlasts a pause and doubt":  {acts: []act{heldB, together(pause, invalid), together(resume, pendingB), wholeDelay}, want: bHeld},
		"the hold outlasts a change of policy": {acts: []act{heldB, onDeselect(contents), wholeDelay}, want: "a, b Deselected DeleteContents Held"},
		"claims hold":                          {acts: []act{claimsB, wholeDelay, wholeDelay}, want: bClaims},
		"claims don't cut a delay short":       {acts: []act{pendingB, laneOfB(FoundPVCs)}, want: bPending},
		"DeleteContents ends a hold for claims": {
			acts: []act{claimsB, onDeselect(contents), wholeDelay}, want: "a, b Deselected DeleteContents Released",
		},

		"an approval releases, whatever the crowd":   {acts: []act{heldB, crowd, approve}, want: bReleased},
		"an approval of claims releases them":        {acts: []act{claimsB, approve, laneOfB(FoundPVCs)}, want: bReleased + "WithClaims"},
		"an approval of a crowd is none of claims":   {acts: []act{heldB, approve, laneOfB(FoundPVCs), wholeDelay}, want: bClaims},
		"an approval waits for the end of a pause":   {acts: []act{heldB, pauseB, approve}, want: bHeld},
		"and counts then":                            {acts: []act{heldB, pauseB, approve, resumeB}, want: bReleased},
		"a pause takes an approval of claims back":   {acts: []act{claimsB, approve, pause, resume, wholeDelay}, want: bReleased},
		"a guessed approval releases nothing":        {acts: []act{heldB, annotate("true")}, want: bHeld},
		"an approval left in place releases nothing": {acts: []act{heldB, approve, everywhere, heldB}, want: bHeld},
		"an approval is not for a policy set with it": {
			before: onDeselect(contents), acts: []act{heldB, together(approve, onDeselect(all))}, want: bHeld,
		},
		"an approval is not for a member held since": {
			before: joinC, acts: []act{crowd, only("a", "c"), together(approve, only("a"))}, want: bReleased + ", c Deselected Delete Held",
		},
		"an approval of a hold that has grown releases nothing": {
			before: joinC, acts: []act{crowd, only("a", "c"), only("a"), func(s *scene) { annotate(s.holds[0])(s) }}, want: bHeld + ", c Deselected Delete Held",
		},
		"an approval is not for a member that only waits": {
			before: joinC, acts: []act{crowd, only("a", "c"), together(noCrowd, only("a")), approve}, want: bReleased + ", c Deselected Delete Pending",
		},
		"an approval is not for claims found since": {
			before: joinC, acts: []act{only("a", "c"), wholeDelay, together(crowd, only("a")), together(approve, laneOfB(FoundPVCs))},
			want: bClaims + ", c Deselected Delete Released",
		},
		"a hold that lost its name is not approved by no annotation": {
			acts: []act{heldB, func(s *scene) { s.last.Ledger.Hold = "" }}, want: bHeld,
		},
	})
}

func TestHoldSurvivesARestart(t *testing.T) {
	s := story{acts: []act{heldB}, want: bHeld}.tell(t)
	stored := s.Source.Ledger
	s.Source.ResourceVersion = "later"
	d := Decide(stored, s.Inputs, Brake{BudgetExceeded: func() bool { return false }}, s.now.Add(time.Hour))
	if diff := cmp.Diff(Decision{Ledger: stored, Finalizer: true}, d); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestHoldsHaveTheirOwnNames(t *testing.T) {
	names := map[string]bool{}
	for _, differ := range []act{nothing, after(time.Nanosecond), func(s *scene) { s.Source.UID = "team-2" }, func(s *scene) { s.Source.ResourceVersion = "2" }} {
		names[story{before: differ, acts: []act{heldB}, want: bHeld}.tell(t).last.Ledger.Hold] = true
	}
	if len(names) != 4 {
		t.Errorf("four holds have the names %v", slices.Collect(maps.Keys(names)))
	}
}

func TestCrowdIsCountedOnlyIfNeeded(t *testing.T) {
	for name, test := range map[string]struct {
		act  act
		want int
	}{
		"without a removal": {nothing, 0},
		"when released":     {releasedB, 0},
		"when held":         {heldB, 0},
		"when two wait":     {deleted, 1},
	} {
		t.Run(name, func(t *testing.T) {
			s, asked := newScene(t), 0
			s.play([]act{nothing, test.act})
			Decide(s.last.Ledger, s.Inputs, Brake{Delay: delay, BudgetExceeded: func() bool { asked++; return false }}, s.now)
			if asked != test.want {
				t.Errorf("it was counted %d times, want %d", asked, test.want)
			}
		})
	}
}
