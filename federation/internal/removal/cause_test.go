package removal

import (
	"testing"
	"time"
)

func TestDeselection(t *testing.T) {
	tellAll(t, map[string]story{
		"placed members are listed by name":     {want: "a, b"},
		"a member that leaves gets a removal":   {acts: []act{only("a")}, want: bPending},
		"so does one in another region":         {acts: []act{regions("eu")}, want: bPending},
		"the removal has deselectPolicy":        {before: onDeselect(contents), acts: []act{only("a")}, want: "a, b Deselected DeleteContents Pending"},
		"deletionPolicy has no say":             {before: together(onDeletion(retain), incidental), acts: []act{only("a")}, want: bPending},
		"a member never placed gets no removal": {before: only("a"), acts: []act{wholeDelay}, want: "a"},

		"Retain lists nobody":                     {before: onDeselect(retain), acts: []act{only("a")}},
		"an unset policy is Retain":               {before: onDeselect(""), acts: []act{only("a")}},
		"an unknown policy is Retain":             {before: onDeselect("Purge"), acts: []act{only("a")}},
		"a later policy spares what was retained": {before: onDeselect(retain), acts: []act{only("a"), onDeselect(all)}, want: "a"},
		"a deletion spares what was retained":     {before: onDeselect(retain), acts: []act{only("a"), onDeselect(all), deleted}, want: aGoes},
		"one edit ends Retain and deselects a member that is served": {
			before: onDeselect(retain), acts: []act{together(onDeselect(all), only("a"), laneOfB(Serving))}, want: bPending,
		},
		"one edit ends Retain and deselects a member that is not known to be served": {
			before: onDeselect(retain), acts: []act{together(onDeselect(all), only("a"))}, want: "a",
		},
		"one edit starts Retain and deselects": {acts: []act{together(onDeselect(retain), only("a"), laneOfB(Serving)), onDeselect(all)}, want: "a"},

		"an empty match removes nothing":                {acts: []act{only("typo"), wholeDelay}, want: "a, b"},
		"a match of a duplicate alone is empty":         {acts: []act{together(duplicateB, only("b"))}, want: "a"},
		"an empty match stops a removal":                {acts: []act{releasedB, only("typo")}, want: bStopped},
		"an empty match that is put right deselects":    {acts: []act{only("typo"), only("a")}, want: bPending},
		"an unknown region removes nothing":             {before: regions("eu", "us"), acts: []act{loseRegion}, want: "a, b"},
		"an unknown region stops a removal":             {acts: []act{regions("eu"), loseRegion}, want: bStopped},
		"an unknown region is no excuse against a name": {acts: []act{loseRegion, only("a")}, want: bPending},
		"an invalid placement removes nothing":          {acts: []act{invalid}, want: "a, b"},
		"an invalid placement stops a removal":          {acts: []act{releasedB, invalid}, want: bStopped},
		"a faulty source removes nothing":               {acts: []act{together(faulty, only("a"))}, want: "a, b"},
		"a fault stops a removal":                       {acts: []act{releasedB, faulty}, want: bStopped},
		"a source that is mended deselects":             {acts: []act{together(faulty, only("a")), mended}, want: bPending},
		"a faulty source takes in no member by its placement": {
			before: only("a"), acts: []act{together(faulty, everywhere), together(mended, only("a"))}, want: "a",
		},
		"a faulty source takes in a member that it serves": {before: together(faulty, laneOfB(Serving)), want: "b"},

		"an unjoin ends a removal":                   {acts: []act{releasedB, unjoinB}, want: "a"},
		"a rejoin ends a removal":                    {acts: []act{releasedB, rejoinB}, want: "a"},
		"a rebuild ends a removal":                   {acts: []act{releasedB, rebuildB}, want: "a"},
		"a standby forgets its removal, for good":    {acts: []act{releasedB, standByB(true), standByB(false)}, want: "a"},
		"a standby's deletion waits for no member":   {before: standByB(true), acts: []act{deleted}, want: aGoes},
		"a standby that is elected lists a member":   {before: standByB(true), acts: []act{standByB(false)}, want: "a, b"},
		"a duplicate loses its removal":              {acts: []act{releasedB, duplicateB}, want: "a"},
		"a duplicate is not listed, even if served":  {before: together(duplicateB, laneOfB(Serving)), want: "a"},
		"a member without an ID is not listed":       {before: together(loseIDOfB, laneOfB(Serving)), want: "a"},
		"a lost ID stops a removal":                  {acts: []act{releasedB, loseIDOfB}, want: bStopped},
		"an ID that returns starts the wait anew":    {acts: []act{releasedB, loseIDOfB, findIDOfB}, want: bPending},
		"another ID after a lost one ends a removal": {acts: []act{releasedB, loseIDOfB, rebuildB}, want: "a"},
	})
}

func TestCancelling(t *testing.T) {
	for state, reach := range map[string]act{"pending": pendingB, "held": heldB, "released": releasedB, "held for claims": claimsB} {
		tellAll(t, map[string]story{
			"reselecting cancels when " + state:                 {acts: []act{reach, everywhere}, want: "a, b"},
			"reselecting in a faulty source does when " + state: {acts: []act{reach, together(faulty, pause, everywhere)}, want: "a, b"},
			"a second deselection waits anew after " + state:    {acts: []act{reach, everywhere, only("a")}, want: bPending},
			"Retain cancels for good when " + state:             {acts: []act{reach, onDeselect(retain), onDeselect(all)}, want: "a"},
		})
	}
}

func TestDeletion(t *testing.T) {
	bothReleased := inTurn(deleted, wholeDelay)
	for name, test := range map[string]struct {
		before            act
		acts              []act
		want              string
		sealed, finalizer bool
	}{
		"a source that would remove has a finalizer": {before: together(letGo, onDeselect(retain)), finalizer: true},
		"Retain needs none":                          {before: onDeletion(retain), want: "a, b"},
		"nor does one that a host Namespace owns":    {before: incidental, want: "a, b"},

		"every placed member gets deletionPolicy": {before: onDeselect(retain), acts: []act{deleted}, want: bothGo, sealed: true, finalizer: true},
		"DeleteContents is not exceeded": {
			before: together(only("a"), onDeletion(contents)), acts: []act{deleted}, want: "a SourceDeleted DeleteContents Pending", sealed: true, finalizer: true,
		},
		"a faulty source can go":                      {before: faulty, acts: []act{deleted}, want: bothGo, sealed: true, finalizer: true},
		"Retain removes nothing":                      {acts: []act{releasedB, onDeletion(retain), deleted}, sealed: true},
		"Retain needs no valid placement":             {acts: []act{together(invalid, onDeletion(retain), deleted)}, sealed: true},
		"Retain cancels for good":                     {acts: []act{bothReleased, onDeletion(retain), onDeletion(all)}, sealed: true},
		"going with its CRD or Namespace retains":     {acts: []act{together(incidental, deleted)}, sealed: true},
		"a CRD that goes later cancels":               {acts: []act{bothReleased, incidental}, sealed: true},
		"taking the finalizer off cancels":            {acts: []act{bothReleased, letGo}, sealed: true},
		"an invalid placement holds the deletion":     {acts: []act{together(invalid, deleted), wholeDelay}, want: "a, b", finalizer: true},
		"it does so with nobody listed too":           {before: onDeselect(retain), acts: []act{together(invalid, deleted)}, finalizer: true},
		"the deletion starts once it is valid":        {acts: []act{together(invalid, deleted), everywhere}, want: bothGo, sealed: true, finalizer: true},
		"an invalid placement after the seal is moot": {acts: []act{deleted, invalid}, want: bothGo, sealed: true, finalizer: true},

		"a sealed ledger takes no member that joins":     {acts: []act{deleted, joinC}, want: bothGo, sealed: true, finalizer: true},
		"a sealed ledger takes no member that is placed": {before: only("a"), acts: []act{deleted, together(everywhere, laneOfB(Serving))}, want: aGoes, sealed: true, finalizer: true},
		"a sealed ledger takes no member that rejoins":   {acts: []act{deleted, rejoinB}, want: aGoes, sealed: true, finalizer: true},
		"a sealed ledger takes no rebuilt member":        {acts: []act{deleted, rebuildB}, want: aGoes, sealed: true, finalizer: true},
		"a seal that is restored to a living source is void": {
			acts: []act{bothReleased, func(s *scene) { s.Source.DeletionTimestamp = nil }}, want: "a, b", finalizer: true,
		},

		"a deselected member keeps within deselectPolicy": {
			before: onDeselect(contents), acts: []act{only("a"), deleted}, want: aGoes + ", b Deselected DeleteContents Pending", sealed: true, finalizer: true,
		},
		"a deselected member keeps within deletionPolicy": {
			before: onDeletion(contents), acts: []act{releasedB, deleted},
			want: "a SourceDeleted DeleteContents Pending, b Deselected DeleteContents Pending", sealed: true, finalizer: true,
		},
		"a member that is reselected as the source goes waits anew": {
			acts: []act{releasedB, together(everywhere, deleted)}, want: bothGo, sealed: true, finalizer: true,
		},
		"a member that is seen to leave only after the seal is retained": {
			before: onDeselect(retain), acts: []act{bothReleased, only("a"), everywhere}, want: "a SourceDeleted Delete Released", sealed: true, finalizer: true,
		},
		"reselecting after the seal removes no more": {
			before: onDeselect(contents), acts: []act{only("a"), deleted, everywhere}, want: aGoes + ", b Deselected DeleteContents Pending", sealed: true, finalizer: true,
		},
		"with an empty match the milder policy holds": {
			before: together(only("a"), onDeselect(contents)), acts: []act{only("typo"), deleted}, want: "a Deselected DeleteContents Pending", sealed: true, finalizer: true,
		},
		"with an empty match Retain holds": {before: onDeselect(retain), acts: []act{together(only("typo"), laneOfB(Serving), deleted)}, sealed: true},

		"a member that is down holds the finalizer": {
			before: only("b"), acts: []act{bothReleased, after(24 * time.Hour)}, want: "b SourceDeleted Delete Released", sealed: true, finalizer: true,
		},
		"until it has done its removal": {before: only("b"), acts: []act{bothReleased, laneOfB(Removed)}, sealed: true},
		"or is unjoined":                {before: only("b"), acts: []act{bothReleased, unjoinB}, sealed: true},
	} {
		t.Run(name, func(t *testing.T) {
			d := story{test.before, test.acts, test.want}.tell(t).last
			if d.Ledger.Sealed != test.sealed || d.Finalizer != test.finalizer {
				t.Errorf("sealed is %t and finalizer %t, want %t and %t", d.Ledger.Sealed, d.Finalizer, test.sealed, test.finalizer)
			}
		})
	}
}
