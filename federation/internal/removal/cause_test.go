package removal

import (
	"testing"
	"time"

	"github.com/atoll-federation/atoll/federation/internal/model"
)

func TestDeselection(t *testing.T) {
	runScenarios(t, map[string]scenario{
		"placed members are listed by name":   {want: "a, b"},
		"a member that leaves gets a removal": {changes: []change{only("a")}, want: bPending},
		"so does one in another region":       {changes: []change{regions("eu")}, want: bPending},
		"the removal has deselectPolicy": {
			before: onDeselect(contents), changes: []change{only("a")}, want: "a, b Deselected DeleteContents Pending",
		},
		"deletionPolicy is irrelevant": {
			before: together(onDeletion(retain), cascade), changes: []change{only("a")}, want: bPending,
		},
		"a member never placed gets no removal": {before: only("a"), changes: []change{wholeDelay}, want: "a"},

		"Retain lists nobody":         {before: onDeselect(retain), changes: []change{only("a")}},
		"an unset policy is Retain":   {before: onDeselect(""), changes: []change{only("a")}},
		"an unknown policy is Retain": {before: onDeselect("Purge"), changes: []change{only("a")}},
		"a later policy keeps what was retained": {
			before: onDeselect(retain), changes: []change{only("a"), onDeselect(all)}, want: "a",
		},
		"a deletion keeps what was retained": {
			before: onDeselect(retain), changes: []change{only("a"), onDeselect(all), deleted}, want: aGoes,
		},
		"one edit ends Retain and deselects a member that is served": {
			before:  onDeselect(retain),
			changes: []change{together(onDeselect(all), only("a"), laneOfB(Serving))},
			want:    bPending,
		},
		"one edit ends Retain and deselects a member that is not known to be served": {
			before: onDeselect(retain), changes: []change{together(onDeselect(all), only("a"))}, want: "a",
		},
		"one edit starts Retain and deselects": {
			changes: []change{together(onDeselect(retain), only("a"), laneOfB(Serving)), onDeselect(all)}, want: "a",
		},

		"an empty match removes nothing":         {changes: []change{only("typo"), wholeDelay}, want: "a, b"},
		"a match of a duplicate alone is empty":  {changes: []change{together(duplicateB, only("b"))}, want: "a"},
		"an empty match stops a removal":         {changes: []change{releasedB, only("typo")}, want: bStopped},
		"an empty match that is fixed deselects": {changes: []change{only("typo"), only("a")}, want: bPending},
		"an unknown region removes nothing": {
			before: regions("eu", "us"), changes: []change{loseRegion}, want: "a, b",
		},
		"an unknown region stops a removal":                    {changes: []change{regions("eu"), loseRegion}, want: bStopped},
		"an unknown region doesn't stop a deselection by name": {changes: []change{loseRegion, only("a")}, want: bPending},
		"an invalid placement removes nothing":                 {changes: []change{invalidPlacement}, want: "a, b"},
		"an invalid placement stops a removal":                 {changes: []change{releasedB, invalidPlacement}, want: bStopped},
		"an invalid source removes nothing":                    {changes: []change{together(invalidSpec, only("a"))}, want: "a, b"},
		"an invalid spec stops a removal":                      {changes: []change{releasedB, invalidSpec}, want: bStopped},
		"a source that is fixed deselects": {
			changes: []change{together(invalidSpec, only("a")), validSpec}, want: bPending,
		},
		"an invalid source lists no member by its placement": {
			before: only("a"), changes: []change{together(invalidSpec, everywhere), together(validSpec, only("a"))}, want: "a",
		},
		"an invalid source lists a member that it serves": {before: together(invalidSpec, laneOfB(Serving)), want: "b"},

		"an unjoin ends a removal": {changes: []change{releasedB, unjoinB}, want: "a"},
		"a rejoin ends a removal":  {changes: []change{releasedB, rejoinB}, want: "a"},
		"a rebuild ends a removal": {changes: []change{releasedB, rebuildB}, want: "a"},
		"a standby forgets its removal, for good": {
			changes: []change{releasedB, electionOfB(model.Standby), electionOfB(model.Elected)}, want: "a",
		},
		"a standby's deletion waits for no member": {before: electionOfB(model.Standby), changes: []change{deleted}, want: aGoes},
		"a standby that is elected lists a member": {
			before: electionOfB(model.Standby), changes: []change{electionOfB(model.Elected)}, want: "a, b",
		},
		"a duplicate loses its removal":              {changes: []change{releasedB, duplicateB}, want: "a"},
		"a duplicate is not listed, even if served":  {before: together(duplicateB, laneOfB(Serving)), want: "a"},
		"a member without an ID is not listed":       {before: together(loseIDOfB, laneOfB(Serving)), want: "a"},
		"a lost ID stops a removal":                  {changes: []change{releasedB, loseIDOfB}, want: bStopped},
		"an ID that returns restarts the delay":      {changes: []change{releasedB, loseIDOfB, findIDOfB}, want: bPending},
		"another ID after a lost one ends a removal": {changes: []change{releasedB, loseIDOfB, rebuildB}, want: "a"},
	})
}

func TestCancelling(t *testing.T) {
	for state, reach := range map[string]change{"pending": pendingB, "held": heldB, "released": releasedB, "held for PVCs": heldForPVCsB} {
		runScenarios(t, map[string]scenario{
			"reselecting cancels when " + state:                      {changes: []change{reach, everywhere}, want: "a, b"},
			"reselecting in an invalid source does when " + state:    {changes: []change{reach, together(invalidSpec, pause, everywhere)}, want: "a, b"},
			"a second deselection restarts the delay after " + state: {changes: []change{reach, everywhere, only("a")}, want: bPending},
			"Retain cancels for good when " + state:                  {changes: []change{reach, onDeselect(retain), onDeselect(all)}, want: "a"},
		})
	}
}

func TestDeletion(t *testing.T) {
	bothReleased := inTurn(deleted, wholeDelay)
	for name, test := range map[string]struct {
		before            change
		changes           []change
		want              string
		sealed, finalizer bool
	}{
		"a source that would remove has a finalizer": {before: together(removeFinalizer, onDeselect(retain)), finalizer: true},
		"Retain needs none":                          {before: onDeletion(retain), want: "a, b"},
		"nor does one that a host Namespace owns":    {before: cascade, want: "a, b"},

		"every placed member gets deletionPolicy": {
			before: onDeselect(retain), changes: []change{deleted}, want: bothGo, sealed: true, finalizer: true,
		},
		"DeleteContents is not exceeded": {
			before:  together(only("a"), onDeletion(contents)),
			changes: []change{deleted},
			want:    "a SourceDeleted DeleteContents Pending", sealed: true, finalizer: true,
		},
		"an invalid source can go": {
			before: invalidSpec, changes: []change{deleted}, want: bothGo, sealed: true, finalizer: true,
		},
		"Retain removes nothing": {changes: []change{releasedB, onDeletion(retain), deleted}, sealed: true},
		"Retain needs no valid placement": {
			changes: []change{together(invalidPlacement, onDeletion(retain), deleted)}, sealed: true,
		},
		"Retain cancels for good": {
			changes: []change{bothReleased, onDeletion(retain), onDeletion(all)}, sealed: true,
		},
		"going with its CRD or Namespace retains": {changes: []change{together(cascade, deleted)}, sealed: true},
		"a CRD that goes later cancels":           {changes: []change{bothReleased, cascade}, sealed: true},
		"taking the finalizer off cancels":        {changes: []change{bothReleased, removeFinalizer}, sealed: true},
		"an invalid placement holds the deletion": {
			changes: []change{together(invalidPlacement, deleted), wholeDelay}, want: "a, b", finalizer: true,
		},
		"it does so with nobody listed too": {
			before: onDeselect(retain), changes: []change{together(invalidPlacement, deleted)}, finalizer: true,
		},
		"the deletion starts once it is valid": {
			changes: []change{together(invalidPlacement, deleted), everywhere}, want: bothGo, sealed: true,
			finalizer: true,
		},
		"an invalid placement after the seal is ignored": {
			changes: []change{deleted, invalidPlacement}, want: bothGo, sealed: true, finalizer: true,
		},

		"a sealed ledger takes no member that joins": {
			changes: []change{deleted, joinC}, want: bothGo, sealed: true, finalizer: true,
		},
		"a sealed ledger takes no member that is placed": {
			before: only("a"), changes: []change{deleted, together(everywhere, laneOfB(Serving))}, want: aGoes,
			sealed: true, finalizer: true,
		},
		"a sealed ledger takes no member that rejoins": {
			changes: []change{deleted, rejoinB}, want: aGoes, sealed: true, finalizer: true,
		},
		"a sealed ledger takes no rebuilt member": {
			changes: []change{deleted, rebuildB}, want: aGoes, sealed: true, finalizer: true,
		},
		"a seal that is restored to a live source is void": {
			changes: []change{bothReleased, func(f *fixture) { f.Source.DeletionTimestamp = nil }},
			want:    "a, b", finalizer: true,
		},

		"a deselected member keeps within deselectPolicy": {
			before:  onDeselect(contents),
			changes: []change{only("a"), deleted},
			want:    aGoes + ", b Deselected DeleteContents Pending", sealed: true, finalizer: true,
		},
		"a deselected member keeps within deletionPolicy": {
			before: onDeletion(contents), changes: []change{releasedB, deleted},
			want: "a SourceDeleted DeleteContents Pending, b Deselected DeleteContents Pending", sealed: true, finalizer: true,
		},
		"a member that is reselected as the source goes restarts the delay": {
			changes: []change{releasedB, together(everywhere, deleted)}, want: bothGo, sealed: true, finalizer: true,
		},
		"a member that is seen to leave only after the seal is retained": {
			before:  onDeselect(retain),
			changes: []change{bothReleased, only("a"), everywhere},
			want:    "a SourceDeleted Delete Released", sealed: true, finalizer: true,
		},
		"reselecting after the seal removes no more": {
			before:  onDeselect(contents),
			changes: []change{only("a"), deleted, everywhere},
			want:    aGoes + ", b Deselected DeleteContents Pending", sealed: true, finalizer: true,
		},
		"with an empty match the less destructive policy holds": {
			before:  together(only("a"), onDeselect(contents)),
			changes: []change{only("typo"), deleted},
			want:    "a Deselected DeleteContents Pending", sealed: true, finalizer: true,
		},
		"with an empty match Retain holds": {
			before: onDeselect(retain), changes: []change{together(only("typo"), laneOfB(Serving), deleted)},
			sealed: true,
		},

		"a member that is down holds the finalizer": {
			before:  only("b"),
			changes: []change{bothReleased, after(24 * time.Hour)},
			want:    "b SourceDeleted Delete Released", sealed: true, finalizer: true,
		},
		"until it has done its removal": {before: only("b"), changes: []change{bothReleased, laneOfB(Removed)}, sealed: true},
		"or is unjoined":                {before: only("b"), changes: []change{bothReleased, unjoinB}, sealed: true},
	} {
		t.Run(name, func(t *testing.T) {
			d := scenario{before: test.before, changes: test.changes, want: test.want}.run(t).last
			if d.Ledger.Sealed != test.sealed || d.Finalizer != test.finalizer {
				t.Errorf("sealed is %t and finalizer %t, want %t and %t", d.Ledger.Sealed, d.Finalizer, test.sealed, test.finalizer)
			}
		})
	}
}
