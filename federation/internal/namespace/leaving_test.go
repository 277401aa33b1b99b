package namespace

import (
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/synced"
)

// leavingOverview has the member a in sync, and another that was deselected.
func leavingOverview(state v1alpha1.RemovalState, since *metav1.Time, member synced.Standing) overview {
	r := v1alpha1.Removal{Cause: v1alpha1.RemovalCauseDeselected, Policy: v1alpha1.DeletionPolicyDelete, State: state, Since: since}
	return overview{Overview: synced.Overview{
		Placed:  []synced.Standing{up("a", inSync)},
		Leaving: []synced.Leaving{{Standing: member, Removal: r}},
		Ledger:  v1alpha1.Ledger{Hold: "hold-1", Members: []v1alpha1.LedgerEntry{{Name: member.Member, Removal: &r}}},
		Delay:   time.Minute,
	}}
}

func TestStatusExplainsARemoval(t *testing.T) {
	const approve = "kubectl annotate --overwrite fedns team-a atoll.dev/approve-deletion=hold-1; atollctl approve team-a does the same"
	for name, test := range map[string]struct {
		state            v1alpha1.RemovalState
		since            *metav1.Time
		member           synced.Standing
		reason, mentions string
	}{
		"a delay that runs":        {"Pending", &metav1.Time{Time: epoch}, up("b", pending), "DeletionPending", "at 2030-01-01T00:01:00Z; to cancel, select it again"},
		"a delay that is stopped":  {"Pending", nil, up("b", pending), "DeletionPending", "once the spec is valid"},
		"a crowd":                  {"Held", nil, up("b", pending), "DeletionHeld", "--max-pending-deletions sources waited at once; to approve, run " + approve},
		"a claim":                  {"HeldForClaims", nil, up("b", pending), "DeletionHeld", "PersistentVolumeClaim; to approve, run " + approve},
		"under way":                {"Released", nil, up("b", pending), "Progressing", "is due to be deleted now"},
		"a member that is down":    {"Released", nil, down("b", retrying), "ClusterNotReady", "(it is Unreachable), unless it is unjoined"},
		"a member that refuses it": {"ReleasedWithClaims", nil, up("b", failing("ApplyFailed")), "ApplyFailed", "b Namespace/team-a: why"},
	} {
		t.Run(name, func(t *testing.T) {
			o := leavingOverview(test.state, test.since, test.member)
			got := o.status(newSource(spec{}), epoch)
			check(t, "counts", []int32{1, 1, 1}, []int32{got.Placed, got.Synced, int32(len(got.Problems))})
			check(t, "ledger", o.Ledger, got.Ledger)
			if c := got.Conditions[0]; c.Reason != test.reason || !strings.Contains(c.Message, test.mentions) {
				t.Errorf("got %s: %s; want %s with %q", c.Reason, c.Message, test.reason, test.mentions)
			}
		})
	}
}

func TestStatusSaysThatAnApprovalMisses(t *testing.T) {
	source := newSource(spec{})
	source.Annotations = entries{"atoll.dev/approve-deletion": "hold-0"}
	got := leavingOverview("Held", nil, up("b", pending)).status(source, epoch).Conditions[0].Message
	check(t, got, true, strings.Contains(got, "the approval on it is not for this hold; to approve"))
}

func TestNothingHidesARemoval(t *testing.T) {
	o := leavingOverview("Held", nil, up("b", pending))
	o.Placed, o.UnusableCopies = many(30, failing("Conflict")), &synced.Fault{Reason: "MissingReference", Message: "no regcred"}
	got := o.status(newSource(spec{}), epoch)
	check(t, "the reason beside other problems", "DeletionHeld", got.Conditions[0].Reason)

	o.Fault = &synced.Fault{Reason: "Invalid", Message: "why"}
	got = o.status(newSource(spec{}), epoch)
	check(t, "the problem beside a fault", "DeletionHeld", got.Problems[0].Reason)
	check(t, "the ledger beside a fault", o.Ledger, got.Ledger)
}
