package removal

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/test/expect"
)

var pruneStart = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

// objectIDs expands a list such as "c1 s2 r3" to the sorted IDs of ConfigMaps, Services and RoleBindings.
func objectIDs(list string) (ids []string) {
	kinds := map[byte]string{'c': "ConfigMap/", 's': "Service/", 'r': "RoleBinding.rbac.authorization.k8s.io/"}
	for name := range strings.FieldsSeq(list) {
		ids = append(ids, kinds[name[0]]+name)
	}
	slices.Sort(ids)
	return ids
}

// describePrunes returns a line such as "Dropped Released forced: c1 s2" for each prune.
func describePrunes(inventory v1alpha1.Inventory) (lines []string) {
	for _, prune := range inventory.Prunes {
		line := fmt.Sprint(prune.Cause, " ", prune.State)
		if prune.Forced {
			line += " forced"
		}
		words := []string{line + ":"}
		for _, id := range prune.Objects {
			words = append(words, id[strings.Index(id, "/")+1:])
		}
		lines = append(lines, strings.Join(words, " "))
	}
	return lines
}

func wantPrunes(t *testing.T, inventory v1alpha1.Inventory, want ...string) {
	t.Helper()
	expect.Equal(t, "prunes", want, describePrunes(inventory))
}

func sourceApproving(holds string) Source {
	return Source{ObjectMeta: &metav1.ObjectMeta{Annotations: map[string]string{v1alpha1.AnnotationApproveDeletion: holds}}}
}

// pruneInputs has a delay of one minute, and a budget of three objects.
func pruneInputs(objects string) PruneInputs {
	return PruneInputs{
		Source:  sourceApproving(""),
		Objects: objectIDs(objects),
		Delay:   Delay{Length: time.Minute},
		BudgetExceeded: func(waiting []v1alpha1.Prune) bool {
			return WaitingObjects(v1alpha1.Inventory{Prunes: waiting}, sourceApproving("")) > 3
		},
		IsPreapproved: func(v1alpha1.Prune) bool { return false },
	}
}

// afterEdits returns the inventory of a source that has listed each of some sets of objects in turn.
func afterEdits(edits ...string) (inventory v1alpha1.Inventory) {
	for _, objects := range edits {
		inventory, _ = DecidePrunes(inventory, pruneInputs(objects), pruneStart)
	}
	return inventory
}

func TestChangesAreRecorded(t *testing.T) {
	for name, test := range map[string]struct{ edits, want []string }{
		"a first spec":               {[]string{"c1 s1"}, nil},
		"an addition":                {[]string{"c1", "c1 c2"}, nil},
		"a rename":                   {[]string{"c1", "c2"}, []string{"Dropped Released: c1"}},
		"a drop":                     {[]string{"c1 c2", "c1"}, []string{"Dropped Pending: c2"}},
		"another kind is no rename":  {[]string{"c1", "s1"}, []string{"Dropped Pending: c1"}},
		"a rename beside a drop":     {[]string{"c1 s1", "c2"}, []string{"Dropped Pending: c1 s1"}},
		"the only object":            {[]string{"c1", ""}, []string{"Dropped Pending: c1"}},
		"all of several":             {[]string{"c1 s1", ""}, []string{"Dropped Held: c1 s1"}},
		"the whole budget":           {[]string{"c1 c2 c3 s1", "s1"}, []string{"Dropped Pending: c1 c2 c3"}},
		"more than the budget":       {[]string{"c1 c2 c3 c4 s1", "s1"}, []string{"Dropped Held: c1 c2 c3 c4"}},
		"renames are not counted":    {[]string{"c1 c2 c3 c4", "c5 c6 c7 c8"}, []string{"Dropped Released: c1 c2 c3 c4"}},
		"a revocation":               {[]string{"c1 r1", "c1"}, []string{"Revoked Released forced: r1"}},
		"a revocation beside a drop": {[]string{"c1 c2 r1", "c1"}, []string{"Dropped Pending: c2 r1"}},
		"a renamed RoleBinding":      {[]string{"r1", "r2"}, []string{"Dropped Released: r1"}},
		"listing again cancels":      {[]string{"c1 s1", "", "c1 s1"}, nil},
		"listing a part again":       {[]string{"c1 s1", "", "c1"}, []string{"Dropped Held: s1"}},
		"a rename is undone":         {[]string{"c1", "c2", "c1"}, []string{"Dropped Released: c2"}},
		"two edits exceed the budget": {
			[]string{"c1 c2 c3 c4 s1", "c3 c4 s1", "s1"}, []string{"Dropped Held: c1 c2", "Dropped Held: c3 c4"},
		},
		"the replacement of a renamed object is dropped": {
			[]string{"c1 s1", "c1 s2", ""}, []string{"Dropped Held: c1 s1 s2"},
		},
		"something else is dropped during a rename": {
			[]string{"c1 s1", "c1 s2", "s2"}, []string{"Dropped Released: s1", "Dropped Pending: c1"},
		},
	} {
		t.Run(name, func(t *testing.T) { wantPrunes(t, afterEdits(test.edits...), test.want...) })
	}
}

func TestPruneAdvances(t *testing.T) {
	const due = time.Minute + time.Second
	approve := func(in *PruneInputs) { in.Source = sourceApproving("hold-0, hold-1") }
	preapprove := func(in *PruneInputs) { in.IsPreapproved = func(v1alpha1.Prune) bool { return true } }
	pause := func(in *PruneInputs) { in.Paused = true }
	invalidate := func(in *PruneInputs) { in.SpecInvalid = true }
	approveAnother := func(in *PruneInputs) { in.Source = sourceApproving("hold-10") }
	type changes = []func(*PruneInputs)
	for name, test := range map[string]struct {
		state   v1alpha1.RemovalState
		after   time.Duration
		changes changes
		want    string
	}{
		"during the delay":               {"Pending", time.Minute, nil, "Pending"},
		"after the delay":                {"Pending", due, nil, "Released"},
		"paused":                         {"Pending", due, changes{pause}, "Pending"},
		"invalid":                        {"Pending", due, changes{invalidate}, "Pending"},
		"preapproved":                    {"Pending", 0, changes{preapprove}, "Released"},
		"a hold outlasts the delay":      {"Held", due, nil, "Held"},
		"an approval releases":           {"Held", 0, changes{approve}, "Released"},
		"another hold's approval":        {"Held", 0, changes{approveAnother}, "Held"},
		"an approval during a pause":     {"Held", 0, changes{approve, pause}, "Held"},
		"an approval ends a wait":        {"Released", 0, changes{approve}, "Released forced"},
		"an approval of claims":          {"HeldForClaims", 0, changes{approve}, "ReleasedWithClaims"},
		"a preapproval covers no claims": {"HeldForClaims", 0, changes{preapprove}, "HeldForClaims"},
	} {
		t.Run(name, func(t *testing.T) {
			inventory := afterEdits("c1 c2", "c1")
			inventory.Prunes[0].State = test.state
			if test.state != v1alpha1.RemovalPending {
				inventory.Prunes[0].Hold = "hold-1"
			}
			in := pruneInputs("c1")
			for _, change := range test.changes {
				change(&in)
			}
			// An approval stays on the source, and must do only one thing however often it is seen.
			for range 3 {
				inventory, _ = DecidePrunes(inventory, in, pruneStart.Add(test.after))
				wantPrunes(t, inventory, "Dropped "+test.want+": c2")
			}
		})
	}
}

func TestDelayOfARestoredPruneStartsAgain(t *testing.T) {
	in := pruneInputs("c1")
	in.Delay.ProcessStart = pruneStart.Add(time.Hour)
	inventory, due := DecidePrunes(afterEdits("c1 c2", "c1"), in, in.Delay.ProcessStart)
	wantPrunes(t, inventory, "Dropped Pending: c2")
	inventory, _ = DecidePrunes(inventory, in, due)
	wantPrunes(t, inventory, "Dropped Released: c2")
}

func TestResumingRestartsAPrunesDelay(t *testing.T) {
	paused := pruneInputs("c1")
	paused.Paused = true
	inventory, _ := DecidePrunes(afterEdits("c1 c2", "c1"), paused, pruneStart)
	resumed := pruneStart.Add(time.Hour)
	_, requeueAt := DecidePrunes(inventory, pruneInputs("c1"), resumed)
	if want := resumed.Add(time.Minute + time.Second); !requeueAt.Equal(want) {
		t.Errorf("the delay ends at %s, want %s", requeueAt, want)
	}
}

func TestPruneOrderFollowsTheStoredStatus(t *testing.T) {
	for name, test := range map[string]struct {
		stored, planned  v1alpha1.RemovalState
		specInvalid      bool
		released, claims bool
	}{
		"not stored":                 {planned: "Released"},
		"stored as pending":          {stored: "Pending", planned: "Released"},
		"held since":                 {stored: "Released", planned: "Held"},
		"released":                   {stored: "Released", planned: "Released", released: true},
		"invalid":                    {stored: "Released", planned: "Released", specInvalid: true},
		"held for claims":            {stored: "HeldForClaims", planned: "HeldForClaims", released: true},
		"claims approved, in memory": {stored: "HeldForClaims", planned: "ReleasedWithClaims", released: true},
		"claims approved":            {stored: "ReleasedWithClaims", planned: "ReleasedWithClaims", released: true, claims: true},
	} {
		t.Run(name, func(t *testing.T) {
			prune := v1alpha1.Prune{Cause: v1alpha1.PruneCauseDropped, Objects: objectIDs("c1"), State: test.stored}
			var stored v1alpha1.Inventory
			if test.stored != "" {
				stored.Prunes = []v1alpha1.Prune{prune}
			}
			prune.State = test.planned
			got, _ := PruneOrder(prune, stored, test.specInvalid)
			want := v1alpha1.WorkPrune{Objects: prune.Objects, Released: test.released, Claims: test.claims}
			expect.Equal(t, "order", want, got)
		})
	}
}

// No prune completes while a member is down, however many releases there are.
func TestPrunesStayWithinTheirLimits(t *testing.T) {
	for name, objectsPerRelease := range map[string]int{"many prunes": 1, "large prunes": 250} {
		t.Run(name, func(t *testing.T) {
			var edits []string
			for release := range maxPrunes + 5 {
				var objects strings.Builder
				for i := range objectsPerRelease {
					fmt.Fprintf(&objects, "c%050d-%d ", i, release)
				}
				edits = append(edits, objects.String())
			}
			prunes := afterEdits(edits...).Prunes
			if !fitInStatus(prunes) || !slices.Equal(prunes[len(prunes)-1].Objects, objectIDs(edits[len(edits)-2])) {
				t.Errorf("the %d prunes don't fit, or lack the last change", len(prunes))
			}
		})
	}
}
