package namespace

import (
	"slices"
	"testing"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/delivery"
	"github.com/atoll-federation/atoll/federation/internal/synced"
)

func TestRecallRoundTripsAStatus(t *testing.T) {
	for name, members := range map[string][]synced.Standing{
		"all in sync": {up("a", inSync), down("b", inSync)},
		"every kind of standing": {
			up("a", inSync), up("b", pending), up("c", retrying), down("d", pending), down("e", failing("Conflict")),
			up("f", failing("FieldConflict")), up("g", failing("ApplyFailed")), up("h", failing("Terminating")),
		},
		"a list that is just full": append(many(20, failing("Conflict")), down("z", inSync)),
	} {
		t.Run(name, func(t *testing.T) {
			source := newSource(spec{})
			source.Status = placed(members...).status(source, epoch)
			recalled := slices.Clone(members)
			for i, s := range members {
				recalled[i].Result = recall(source, s.Member, true)
				check(t, "the result in "+s.Member, s.Result, recalled[i].Result)
			}
			check(t, "the status after a restart", source.Status, placed(recalled...).status(source, later))
		})
	}
}

func TestRecallVouchesOnlyForWhatTheStatusSays(t *testing.T) {
	whole := status{ObservedGeneration: 3, Placed: 2, Synced: 1, Problems: []v1alpha1.Problem{problem("a", "Conflict")}}
	cut, older := whole, whole
	cut.Placed, older.ObservedGeneration = 30, 2
	for name, test := range map[string]struct {
		status   status
		sameWish bool
		// want is for a, which has a problem, and b, which is not listed.
		want []delivery.Result
	}{
		"a whole list":        {whole, true, []delivery.Result{failing("Conflict"), inSync}},
		"a list that is cut":  {cut, true, []delivery.Result{failing("Conflict"), pending}},
		"other members":       {whole, false, []delivery.Result{pending, pending}},
		"an older generation": {older, true, []delivery.Result{pending, pending}},
	} {
		t.Run(name, func(t *testing.T) {
			source := newSource(spec{})
			source.Status = test.status
			check(t, "results", test.want, []delivery.Result{recall(source, "a", test.sameWish), recall(source, "b", test.sameWish)})
		})
	}
}

func TestRecallIsNotMisledByAMemberThatIsLeaving(t *testing.T) {
	source, o := newSource(spec{}), leavingOverview(v1alpha1.RemovalHeld, nil, up("b", pending))
	source.Status = o.status(source, epoch)
	check(t, "the result in the placed member", inSync, recall(source, "a", true))
}
