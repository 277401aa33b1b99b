package plan

import (
	"testing"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/model"
)

func TestOrderDependsOnWhyTheNamespaceIsPlanned(t *testing.T) {
	for name, test := range map[string]struct {
		// seen is the generation that this process last planned, and observed is the status's. The namespace is at 3.
		seen, observed  int64
		edited, resumed bool
	}{
		"a new source":                    {edited: true},
		"a source that has a status":      {observed: 3, resumed: true},
		"a source edited during downtime": {observed: 2, resumed: true},
		"an edit":                         {seen: 2, observed: 2, edited: true},
		"the same generation":             {seen: 3, observed: 2},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(up("a", inSync))
			f.state.generation = test.seen
			f.namespace.Status.ObservedGeneration = test.observed
			order := f.plan().Members[0].Order
			check(t, "urgent", test.edited, order.Urgent)
			check(t, "with the previous result", test.resumed, order.Previous != nil)
		})
	}
}

func TestPlacementDigestFollowsOnlyWhoGetsWhat(t *testing.T) {
	digest := func(profileGeneration int64, members ...*fakeMember) string {
		f := newFixture(members...).withProfile(profileGeneration, "overrides: [{placement: {regions: [eu]}, "+addLabel+"}]")
		return f.status().PlacementDigest
	}
	overridden := up("a", inSync)
	overridden.Region = "eu"
	rebuilt := up("a", inSync)
	rebuilt.ClusterID = "new"
	for name, test := range map[string]struct {
		digest string
		same   bool
	}{
		"another result and readiness": {digest(1, down("a", pending)), true},
		"another member":               {digest(1, up("b", inSync)), false},
		"one more member":              {digest(1, up("a", inSync), up("b", inSync)), false},
		"another version of a profile": {digest(2, up("a", inSync)), false},
		"other overrides":              {digest(1, overridden), false},
		"a rebuilt member":             {digest(1, rebuilt), false},
	} {
		check(t, "the same digest with "+name, test.same, digest(1, up("a", inSync)) == test.digest)
	}
}

func TestRestartRecoversTheResultsFromTheStatus(t *testing.T) {
	for name, members := range map[string][]*fakeMember{
		"all in sync": {up("a", inSync), down("b", inSync)},
		"every kind of result": {
			up("a", inSync), up("b", pending), up("c", retrying), down("d", pending), down("e", failing("Conflict")),
			up("f", failing("FieldConflict")), up("g", failing("ApplyFailed")), up("h", failing("Terminating")),
		},
		"a list that is just full": append(many(20, failing("Conflict")), down("z", inSync)),
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(members...)
			f.namespace.Status = f.status()
			f.state = State{}
			f.now = later
			for i, m := range f.plan().Members {
				check(t, "the result in "+members[i].Name, members[i].result, *m.Order.Previous)
				members[i].result = *m.Order.Previous
			}
			check(t, "the status after a restart", f.namespace.Status, f.status())
		})
	}
}

func TestStoredResultIsPendingUnlessTheStatusCoversIt(t *testing.T) {
	whole := status{
		ObservedGeneration: 3,
		PlacementDigest:    "digest",
		Placed:             2,
		Synced:             1,
		Problems:           []model.Problem{problem("a", "Conflict")},
	}
	truncated, otherMembers, older := whole, whole, whole
	truncated.Placed = 30
	otherMembers.PlacementDigest = "other"
	older.ObservedGeneration = 2
	invalid := status{ObservedGeneration: 3, PlacementDigest: "digest"}
	for name, test := range map[string]struct {
		status status
		// want is for a, which has a problem, and b, which is not listed.
		want []model.Result
	}{
		"a whole list":        {whole, []model.Result{failing("Conflict"), inSync}},
		"a truncated list":    {truncated, []model.Result{failing("Conflict"), pending}},
		"other members":       {otherMembers, []model.Result{pending, pending}},
		"an older generation": {older, []model.Result{pending, pending}},
		"an invalid spec":     {invalid, []model.Result{pending, pending}},
	} {
		namespace := newFixture().namespace
		namespace.Status = test.status
		check(t, name, test.want, []model.Result{
			storedNamespaceResult(namespace, "a", "digest"),
			storedNamespaceResult(namespace, "b", "digest"),
		})
	}
}

func TestStoredResultIgnoresTheProblemOfARemoval(t *testing.T) {
	f := newRemovalFixture(v1alpha1.RemovalHeld, nil, up("b", pending))
	f.namespace.Status = f.status()
	f.state = State{}
	check(t, "the result in the placed member", inSync, *f.plan().Members[0].Order.Previous)
}
