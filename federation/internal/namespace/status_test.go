package namespace

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/baseline"
	"github.com/atoll-federation/atoll/federation/internal/delivery"
	"github.com/atoll-federation/atoll/federation/internal/placement"
	"github.com/atoll-federation/atoll/federation/internal/synced"
)

type status = v1alpha1.FederatedNamespaceStatus

var (
	epoch = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	later = epoch.Add(time.Hour)

	inSync   = delivery.Result{Settled: true}
	pending  = delivery.Result{}
	retrying = delivery.Result{Problems: failing("Progressing").Problems}
)

func failing(reason string) delivery.Result {
	return delivery.Result{Settled: true, Problems: []delivery.Problem{{Object: "Namespace/team-a", Reason: reason, Message: "why"}}}
}

func problem(member, reason string) v1alpha1.Problem {
	return v1alpha1.Problem{Cluster: member, Object: "Namespace/team-a", Reason: reason, Message: "why"}
}

func up(member string, result delivery.Result) synced.Standing {
	return synced.Standing{Member: member, ClusterID: "id-" + member, ReadyReason: "Healthy", Result: result}
}

func down(member string, result delivery.Result) synced.Standing {
	return synced.Standing{Member: member, ClusterID: "id-" + member, ReadyReason: "Unreachable", Result: result}
}

func placed(members ...synced.Standing) overview {
	return overview{Overview: synced.Overview{Placed: members}}
}

// many returns members m00, m01 and so on, which all stand alike.
func many(count int, result delivery.Result) (members []synced.Standing) {
	for i := range count {
		members = append(members, up(fmt.Sprintf("m%02d", i), result))
	}
	return members
}

func syncedAs(value metav1.ConditionStatus, reason, message string, since time.Time) []metav1.Condition {
	return []metav1.Condition{{Type: "Synced", Status: value, Reason: reason, Message: message, ObservedGeneration: 3, LastTransitionTime: metav1.NewTime(since)}}
}

func TestStatus(t *testing.T) {
	is := func(message string) []metav1.Condition { return syncedAs("True", "Synced", message, epoch) }
	not := func(reason, message string) []metav1.Condition { return syncedAs("False", reason, message, epoch) }
	const notReady = "the member is not Ready (Unreachable); see kubectl describe members b"
	capped := []v1alpha1.Problem{problem("z", "Conflict")}
	for i := range 19 {
		capped = append(capped, problem(fmt.Sprintf("m%02d", i), "ApplyFailed"))
	}
	for name, test := range map[string]struct {
		overview overview
		want     status
	}{
		"all in sync": {
			placed(up("a", inSync), up("b", inSync)),
			status{Placed: 2, Synced: 2, Conditions: is("2 of 2 members in sync")},
		},
		"a member that went down in sync stays counted": {
			placed(up("a", inSync), down("b", inSync)),
			status{Placed: 2, Synced: 2, Conditions: is("2 of 2 members in sync")},
		},
		"a member that went down with a problem keeps it": {
			placed(down("b", failing("Conflict"))),
			status{Placed: 1, Conditions: not("Conflict", "0 of 1 members in sync; b Namespace/team-a: why"), Problems: []v1alpha1.Problem{problem("b", "Conflict")}},
		},
		"a down member that never answered": {
			placed(up("a", inSync), down("b", retrying)),
			status{
				Placed: 2, Synced: 1, Conditions: not("ClusterNotReady", "1 of 2 members in sync; b: "+notReady),
				Problems: []v1alpha1.Problem{{Cluster: "b", Reason: "ClusterNotReady", Message: notReady}},
			},
		},
		"members that have yet to answer": {
			placed(up("a", pending), up("b", retrying)),
			status{
				Placed: 2, Conditions: not("Progressing", "0 of 2 members in sync; a: the member has not answered yet"),
				Problems: []v1alpha1.Problem{{Cluster: "a", Reason: "Progressing", Message: "the member has not answered yet"}, problem("b", "Progressing")},
			},
		},
		"what needs a person leads, and then the member's name": {
			placed(up("a", retrying), down("b", pending), up("c", failing("Terminating")), up("d", failing("ApplyFailed")),
				up("e", failing("FieldConflict")), up("f", failing("Conflict")), up("g", failing("Conflict"))),
			status{Placed: 7, Conditions: not("Conflict", "0 of 7 members in sync; f Namespace/team-a: why"), Problems: []v1alpha1.Problem{
				problem("f", "Conflict"), problem("g", "Conflict"), problem("e", "FieldConflict"), problem("d", "ApplyFailed"),
				problem("c", "Terminating"), {Cluster: "b", Reason: "ClusterNotReady", Message: notReady}, problem("a", "Progressing"),
			}},
		},
		"the twenty most urgent problems are kept": {
			placed(append(many(30, failing("ApplyFailed")), up("z", failing("Conflict")))...),
			status{Placed: 31, Conditions: not("Conflict", "0 of 31 members in sync; z Namespace/team-a: why"), Problems: capped},
		},
		"a paused source, even in sync": {
			overview{Overview: synced.Overview{Placed: []synced.Standing{up("a", inSync)}, Paused: true}},
			status{Placed: 1, Synced: 1, Conditions: not("Paused", "1 of 1 members in sync; paused, so nothing is written or deleted")},
		},
		"a missing copy leads before a member's problem": {
			overview{Overview: synced.Overview{Placed: []synced.Standing{up("a", failing("Conflict"))}, UnusableCopies: &synced.Fault{Reason: "MissingReference", Message: "no regcred"}}},
			status{
				Placed: 1, Problems: []v1alpha1.Problem{problem("a", "Conflict")},
				Conditions: not("MissingReference", "0 of 1 members in sync; a Namespace/team-a: why; no regcred"),
			},
		},
		"an override that selects nobody": {
			overview{Overview: synced.Overview{Placed: []synced.Standing{up("a", inSync)}, Remarks: synced.Slips(nil, []string{"spec.overrides[1]"})}},
			status{Placed: 1, Synced: 1, Conditions: is("1 of 1 members in sync; overrides that select no member: spec.overrides[1]")},
		},
		"an empty federation": {
			overview{}, status{Conditions: not("NoClusters", "no member is registered")},
		},
		"a placement that selects none": {
			overview{passedOver: map[placement.Verdict]int{placement.NotInRegions: 1, placement.NotSelected: 2, placement.NotNamed: 3}},
			status{Conditions: not("NoClusters", "the placement selects no member: 3 not in clusterNames, 1 not in regions, 2 not matched by clusterSelector")},
		},
		"only a mistyped name": {
			overview{passedOver: map[placement.Verdict]int{placement.NotNamed: 1}, Overview: synced.Overview{Remarks: synced.Slips([]string{"ue-1"}, nil)}},
			status{Conditions: not("NoClusters", "the placement selects no member: 1 not in clusterNames; named in clusterNames but not registered: ue-1")},
		},
		"a mistyped name beside a right one": {
			overview{Overview: synced.Overview{Placed: []synced.Standing{up("a", inSync)}, Remarks: synced.Slips([]string{"ue-1"}, nil)}},
			status{Placed: 1, Synced: 1, Conditions: is("1 of 1 members in sync; named in clusterNames but not registered: ue-1")},
		},
	} {
		t.Run(name, func(t *testing.T) {
			got := test.overview.status(newSource(spec{}), epoch)
			test.want.ObservedGeneration, got.PlacementDigest = 3, ""
			check(t, "status", test.want, got)
		})
	}
}

func TestInvalidStatusFollowsTheOldOne(t *testing.T) {
	foreign := metav1.Condition{Type: "Billed", Status: "True", Reason: "Done"}
	for name, test := range map[string]struct {
		old  []metav1.Condition
		err  string
		want []metav1.Condition
	}{
		"a new status moves the transition time": {syncedAs("True", "Synced", "", epoch), "why", syncedAs("False", "Invalid", "why", later)},
		"a new reason doesn't":                   {syncedAs("False", "Conflict", "", epoch), "why", syncedAs("False", "Invalid", "why", epoch)},
		"others' conditions stay":                {[]metav1.Condition{foreign}, "why", append([]metav1.Condition{foreign}, syncedAs("False", "Invalid", "why", later)...)},
		"a long message is cut":                  {nil, strings.Repeat("x", 2000), syncedAs("False", "Invalid", strings.Repeat("x", 1021)+"...", later)},
	} {
		t.Run(name, func(t *testing.T) {
			source := newSource(spec{})
			source.Status = status{ObservedGeneration: 2, Placed: 1, Conditions: test.old, Problems: []v1alpha1.Problem{problem("a", "Conflict")}}
			cached := source.DeepCopy()
			o := overview{Overview: synced.Overview{Placed: []synced.Standing{up("a", inSync)}, Fault: synced.Invalid(errors.New(test.err))}}
			check(t, "status", status{ObservedGeneration: 3, Conditions: test.want}, o.status(source, later))
			check(t, "the cached source", cached, source)
		})
	}
}

func TestDigestFollowsOnlyWhoGetsWhat(t *testing.T) {
	for name, test := range map[string]struct {
		other overview
		same  bool
	}{
		"another result and readiness": {placed(down("a", pending)), true},
		"another member":               {placed(up("b", inSync)), false},
		"one more member":              {placed(up("a", inSync), up("b", inSync)), false},
		"another version of a profile": {overview{Overview: synced.Overview{Placed: []synced.Standing{up("a", inSync)}}, references: "uid/2"}, false},
		"other overrides":              {overview{Overview: placed(up("a", inSync)).Overview, variants: map[string]baseline.Variant{"a": "1"}}, false},
		"a rebuilt member":             {placed(synced.Standing{Member: "a", ClusterID: "new"}), false},
	} {
		t.Run(name, func(t *testing.T) {
			check(t, "the same digest", test.same, placed(up("a", inSync)).digest() == test.other.digest())
		})
	}
}

func TestAwaited(t *testing.T) {
	for name, test := range map[string]struct {
		standing synced.Standing
		want     bool
	}{
		"a Ready member that owes its answer": {up("a", retrying), true},
		"a member that has only just joined":  {synced.Standing{ReadyReason: "NeverConnected"}, true},
		"a member that has answered":          {up("a", failing("Conflict")), false},
		"a down member":                       {down("a", pending), false},
	} {
		t.Run(name, func(t *testing.T) { check(t, "awaited", test.want, test.standing.Awaited()) })
	}
}
