package removal

import (
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
)

// staleIn takes one list for each member. An object whose name ends with "db" owns a claim.
func staleIn(complete bool, members ...string) StaleObjects {
	stale := StaleObjects{Complete: complete}
	for _, objects := range members {
		var report []v1alpha1.StaleObject
		for _, id := range objectIDs(objects) {
			report = append(report, v1alpha1.StaleObject{Object: id, OwnsClaims: strings.HasSuffix(id, "db")})
		}
		stale.ByMember = append(stale.ByMember, report)
	}
	return stale
}

func TestRecordStale(t *testing.T) {
	renamed, unchanged := []string{"c1", "c2"}, []string{"c1"}
	type reports = []StaleObjects
	for name, test := range map[string]struct {
		edits   []string
		reports reports
		want    []string
	}{
		"a prune is done":             {renamed, reports{staleIn(true)}, nil},
		"a member has yet to report":  {renamed, reports{staleIn(false)}, []string{"Dropped Released: c1"}},
		"a member still has it":       {renamed, reports{staleIn(true, "c1")}, []string{"Dropped Released: c1"}},
		"no member has what is held":  {[]string{"c1 c2", ""}, reports{staleIn(true)}, nil},
		"no change explains it":       {unchanged, reports{staleIn(true, "s1", "s1")}, []string{"Unexplained Held: s1"}},
		"more of it is found":         {unchanged, reports{staleIn(true, "s1"), staleIn(true, "s1 s2")}, []string{"Unexplained Held: s1 s2"}},
		"someone has deleted a part":  {unchanged, reports{staleIn(true, "s1 s2"), staleIn(true, "s2")}, []string{"Unexplained Held: s2"}},
		"a restart forgets nothing":   {unchanged, reports{staleIn(true, "s1"), staleIn(false)}, []string{"Unexplained Held: s1"}},
		"the source still lists it":   {unchanged, reports{staleIn(true, "c1")}, nil},
		"it owns a claim":             {[]string{"cdb", "c2"}, reports{staleIn(true, "cdb")}, []string{"Dropped HeldForClaims: cdb"}},
		"a claim, still in the brake": {[]string{"c1 cdb", "c1"}, reports{staleIn(true, "cdb")}, []string{"Dropped Pending: cdb"}},
		"members differ": {
			unchanged, reports{staleIn(true, "s1", "s1 s2")}, []string{"Unexplained Held: s1", "Unexplained Held: s2"},
		},
		"one of two owns a claim": {
			[]string{"c1 cdb", "c2 c3"}, reports{staleIn(true, "c1 cdb")},
			[]string{"Dropped Released: c1", "Dropped HeldForClaims: cdb"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			inventory := afterEdits(test.edits...)
			for _, stale := range test.reports {
				inventory = RecordStale(inventory, stale, sourceApproving(""), pruneStart)
			}
			wantPrunes(t, inventory, test.want...)

			again := RecordStale(inventory, test.reports[len(test.reports)-1], sourceApproving(""), pruneStart.Add(time.Hour))
			if !reflect.DeepEqual(inventory, again) {
				t.Errorf("the same reports change the inventory from %+v to %+v", inventory, again)
			}
		})
	}
}

func TestAHoldThatGrowsGetsANewName(t *testing.T) {
	first := RecordStale(afterEdits("c1"), staleIn(true, "s1"), sourceApproving(""), pruneStart)
	grown := RecordStale(first, staleIn(true, "s1 s2"), sourceApproving(""), pruneStart)
	in := pruneInputs("c1")
	in.Source = sourceApproving(first.Prunes[0].Hold)
	grown, _ = DecidePrunes(grown, in, pruneStart)
	wantPrunes(t, grown, "Unexplained Held: s1 s2")
}

func TestMadeUpReportsTakeUpOneSmallPrune(t *testing.T) {
	const honest = "c1 s1"
	before := RecordStale(afterEdits("c1", "c2"), staleIn(false, honest), sourceApproving(""), pruneStart)
	inventory := before
	for round := range 2 * maxPrunes {
		madeUp := []string{honest}
		for i := range 100 {
			madeUp = append(madeUp, fmt.Sprintf("s%0500d-%d", i, round))
		}
		inventory = RecordStale(inventory, staleIn(false, strings.Join(madeUp, " "), honest), sourceApproving(""), pruneStart)
	}
	if len(inventory.Prunes) != 3 || !reflect.DeepEqual(inventory.Prunes[:2], before.Prunes) {
		t.Fatalf("there are %d prunes, or the honest member's have changed", len(inventory.Prunes))
	}
	if size := len(strings.Join(inventory.Prunes[2].Objects, "")); size > maxUnexplainedBytes {
		t.Errorf("the made-up objects take up %d bytes", size)
	}
}
