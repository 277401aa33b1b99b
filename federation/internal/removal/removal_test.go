package removal

import (
	"fmt"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
)

func TestWholeDecision(t *testing.T) {
	f := newFixture(t)
	f.apply([]change{
		joinC,
		only("a", "b"),
		together(after(10*time.Second), only("a")),
		together(rebuildB, only("a", "b")),
		together(after(10*time.Second), only("a")),
	})
	since := func(second int) *v1alpha1.Removal {
		return &v1alpha1.Removal{
			Cause: v1alpha1.RemovalCauseDeselected, Policy: all, State: v1alpha1.RemovalPending,
			Since: new(metav1.Date(2030, 1, 1, 0, 0, second, 0, time.UTC)),
		}
	}
	want := Decision{Finalizer: true, RequeueAt: time.Date(2030, 1, 1, 0, 1, 1, 0, time.UTC), Ledger: v1alpha1.Ledger{Members: []v1alpha1.LedgerEntry{
		{Name: "a", UID: "uid-a", ClusterID: "id-a"},
		{Name: "b", UID: "uid-b", ClusterID: "id-new", Removal: since(21)},
		{Name: "c", UID: "uid-c", ClusterID: "id-c", Removal: since(1)},
	}}}
	if diff := cmp.Diff(want, f.last); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}

	f.apply([]change{func(f *fixture) { f.now = want.RequeueAt }})
	if got, want := describe(f.last.Ledger), bPending+", c Deselected Delete Released"; got != want {
		t.Errorf("at the time to requeue, the ledger is %q, want %q", got, want)
	}
}

func TestLedgerFitsItsSchema(t *testing.T) {
	f := newFixture(t)
	for i := range 2000 {
		f.Members = append(f.Members, newMember(fmt.Sprint("m", i), "eu"))
	}
	if got := len(Decide(v1alpha1.Ledger{}, f.inputs(), Brake{}, start).Ledger.Members); got != 2000 {
		t.Errorf("it lists %d members, want 2000", got)
	}
}

func TestIsDue(t *testing.T) {
	for name, test := range map[string]struct {
		// The decision that follows the first change is stored. The one that follows the second is not.
		stored, unstored change
		want             bool
	}{
		"released and stored":                {releasedB, nothing, true},
		"released with PVCs and stored":      {inTurn(heldForPVCsB, approve), nothing, true},
		"not listed":                         {unjoinB, nothing, false},
		"no removal":                         {nothing, nothing, false},
		"pending":                            {pendingB, nothing, false},
		"held":                               {heldB, nothing, false},
		"held for PVCs":                      {heldForPVCsB, nothing, false},
		"a release that is not stored":       {pendingB, wholeDelay, false},
		"an approval that is not stored":     {heldForPVCsB, approve, false},
		"a stored release that is cancelled": {releasedB, everywhere, false},
		"a stored release that is paused":    {releasedB, pause, false},
		"a stored release of another policy": {releasedB, inTurn(onDeselect(contents), wholeDelay), false},
		"a stored release of another ID":     {releasedB, inTurn(together(rebuildB, everywhere), releasedB), false},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.apply([]change{nothing, test.stored})
			stored := f.Source.Ledger
			f.apply([]change{test.unstored})
			if got := f.last.IsDue("b", stored); got != test.want {
				t.Errorf("got %t, want %t", got, test.want)
			}
		})
	}
}

func TestIsPending(t *testing.T) {
	for name, test := range map[string]struct {
		// The stored ledger reflects the change decided, but not the change since.
		decided, since change
		want           bool
	}{
		"no removal":                       {nothing, nothing, false},
		"pending":                          {pendingB, nothing, true},
		"pending in a pause":               {pendingB, pause, true},
		"held":                             {heldB, nothing, true},
		"held for PVCs":                    {heldForPVCsB, nothing, true},
		"released":                         {releasedB, nothing, false},
		"about to be deselected":           {nothing, pendingB, true},
		"about to be deleted":              {onDeselect(retain), deleted, true},
		"about to be retained":             {pendingB, onDeselect(retain), false},
		"about to be reselected":           {heldB, everywhere, false},
		"about to be released by approval": {heldB, approve, false},
		"approved wrongly":                 {heldB, annotate("true"), true},
		"about to restart the delay for its policy": {releasedB, onDeselect(contents), true},
		"about to restart the delay for a pause":    {releasedB, pause, true},
		"about to be held for PVCs":                 {releasedB, laneOfB(FoundPVCs), true},
		"complete, although paused":                 {releasedB, together(pause, laneOfB(Removed)), false},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.apply([]change{nothing, test.decided})
			test.since(f)
			if got := IsPending(f.inputs()); got != test.want {
				t.Errorf("got %t, want %t", got, test.want)
			}
		})
	}
}

func TestMayRemove(t *testing.T) {
	for name, test := range map[string]struct {
		change change
		want   bool
	}{
		"a live source goes by deselectPolicy":    {onDeletion(retain), true},
		"and not by deletionPolicy":               {onDeselect(retain), false},
		"a deleted source goes by deletionPolicy": {together(deleted, onDeselect(retain)), true},
		"and not by deselectPolicy":               {together(deleted, onDeletion(retain)), false},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			test.change(f)
			if got := f.MayRemove(); got != test.want {
				t.Errorf("got %t, want %t", got, test.want)
			}
		})
	}
}
