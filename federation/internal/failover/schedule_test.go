package failover_test

import (
	"slices"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/bundle"
	"github.com/atoll-federation/atoll/test/expect"
)

func TestSchedulingIsSticky(t *testing.T) {
	s := newSimulation(t, 3, "scheduling: {clusterCount: 1}")
	s.member("a").Unschedulable = true
	s.run(10 * second).expect("b=Healthy | b")
	s.member("a").Unschedulable = false
	s.member("b").Unschedulable = true
	s.run(ages).expect("b=Healthy | b").edit("scheduling: {clusterCount: 3}")
	s.run(10 * second).expect("a=Healthy b=Healthy c=Healthy | a b c").edit("scheduling: {clusterCount: 4}")
	s.run(second).expectCondition(scheduled, "NotEnoughClusters", "no other member")
}

func TestFirstSchedulingWaitsForTheNamespace(t *testing.T) {
	s := newSimulation(t, 2, "scheduling: {clusterCount: 1}")
	s.member("a").namespaceResult.Settled = false
	s.run(5*second).expect("|").expectCondition(scheduled, "Progressing", "wait").member("a").namespaceResult.Settled = true
	s.run(10 * second).expect("a=Healthy | a")
}

func TestFirstSchedulingStopsWaiting(t *testing.T) {
	s := newSimulation(t, 2, "scheduling: {clusterCount: 1}")
	s.member("a").namespaceResult.Settled = false
	s.run(9 * second).expect("|").run(second).expect("b=Unknown |")
}

func TestLowerCountDropsTheWorstInstance(t *testing.T) {
	s := newSimulation(t, 3, "scheduling: {clusterCount: 3}").run(10 * second)
	s.member("a").broken = true
	s.run(second).edit("scheduling: {clusterCount: 2}")
	s.run(deletionDelay).expect("b=Healthy c=Healthy | a b c")
	s.expectCondition("Synced", "DeletionPending", "set deletionPolicy: Retain")
	s.run(10*second).expect("b=Healthy c=Healthy | b c").expectCondition("Synced", "Synced", "2 of 2")
}

func TestMistypedLabelDeletesNothingThatWasThere(t *testing.T) {
	for _, spec := range []string{"", "scheduling: {clusterCount: 1}", "scheduling: {clusterCount: 1}, failover: {purgeMode: Immediately}"} {
		t.Run(spec, func(t *testing.T) {
			s := newSimulation(t, 2, spec)
			s.edit(byLabel)
			before := s.run(10 * second).String()
			first := s.member("a").instance
			s.member("a").Labels = map[string]string{"env": "prdo"}
			s.run(deletionDelay - second).member("a").Labels = map[string]string{"env": "prod"}
			s.run(ages).expect(before)
			expect.Equal(t, "the same instance", true, s.member("a").instance == first)
		})
	}
}

func TestLowerCountUsesTheLastHealthWhileResponsesAreAwaited(t *testing.T) {
	s := newSimulation(t, 2, "scheduling: {clusterCount: 2}").run(10 * second)
	s.member("a").broken = true
	s.run(second).edit("scheduling: {clusterCount: 1}, manifests: [" + deployment(5, "") + "]")
	s.run(ages).expect("b=Healthy | b")
}

func TestReplacementIsDroppedOnlyForAHealthyInstance(t *testing.T) {
	for name, test := range map[string]struct {
		before, after func(*fakeMember)
		want          string
	}{
		"it was broken": {func(a *fakeMember) { a.broken = true }, func(*fakeMember) {}, "b=Healthy | b"},
		"it has died":   {func(*fakeMember) {}, (*fakeMember).goDown, "b=Healthy | a b"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSingleInstance(t, 2, "")
			test.before(s.member("a"))
			s.run(second).edit("placement: {clusterNames: [b]}")
			test.after(s.run(second).member("a"))
			s.run(30 * second).edit("placement: {clusterNames: [a, b]}")
			s.run(ages).expect(test.want)
		})
	}
}

func TestReplacementIsDroppedOnlyIfThatMakesRoom(t *testing.T) {
	s := newSimulation(t, 3, "scheduling: {clusterCount: 2}").run(10 * second)
	s.member("b").broken = true
	s.edit("placement: {clusterNames: [b, c]}")
	s.run(10 * second).edit("placement: {clusterNames: [a, b, c]}, scheduling: {clusterCount: 1}")
	s.run(ages).expect("a=Healthy | a")
}

func TestSpreadByRegion(t *testing.T) {
	s := newSimulation(t, 3, "scheduling: {clusterCount: 2, spreadBy: Region}")
	s.member("a").Region = "eu"
	s.member("b").Region = "eu"
	s.member("c").Region = "us"
	s.run(10 * second).expect("a=Healthy c=Healthy | a c")
}

func TestLastInstanceStaysUntilAMemberCanTakeOver(t *testing.T) {
	s := newSingleInstance(t, 2, "")
	s.member("b").goDown()
	s.run(minute).edit("placement: {clusterNames: [b]}")
	s.run(ages).expect("a=Healthy | a").expectCondition(scheduled, "NoReplacement", "1 not Ready").member("b").comeUp()
	s.run(2 * minute).expect("b=Healthy | b")
}

func TestEmptyMatchAndUnknownRegionRemoveNothing(t *testing.T) {
	s := newSimulation(t, 2, "").run(10 * second)
	s.edit("placement: {regions: [eu]}")
	s.run(ages).expect("a=Healthy b=Healthy | a b").expectCondition(scheduled, "NoClusters", "nothing is removed").member("a").Region = "eu"
	s.run(ages).expect("a=Healthy b=Healthy | a b").member("b").Region = "us"
	s.run(2 * minute).expect("a=Healthy | a")
}

func TestEmptyMatchStopsARemovalThatWaits(t *testing.T) {
	s := newSingleInstance(t, 2, "purgeMode: Immediately")
	s.edit("placement: {clusterNames: [b]}")
	s.run(5 * second).edit("placement: {clusterNames: [typo]}")
	s.run(ages).expect("| a").edit("placement: {clusterNames: [b]}")
	s.run(2 * minute).expect("b=Healthy | b")
}

func TestImmediatelyAppliesToAChangeOfThePlacementToo(t *testing.T) {
	for _, scheduling := range []string{"clusterCount: 1", "replicaMode: Divided", ""} {
		t.Run(scheduling, func(t *testing.T) {
			s := newSimulation(t, 2,
				"placement: {clusterNames: [a]}, failover: {purgeMode: Immediately}, scheduling: {"+scheduling+"}").run(10 * second)
			s.edit("placement: {clusterNames: [b]}")
			s.run(deletionDelay).expect("| a").expectCondition(scheduled, "AwaitingPurge", "removal from a")
			s.run(minute).expect("b=Healthy | b")
		})
	}
	for name, disable := range map[string]func(*simulation){
		"the old instance stays if the new member dies": func(s *simulation) { s.member("b").goDown() },
		"or if the new instance would lack a Secret":    func(s *simulation) { s.edit("copies: [{kind: Secret, name: gone}]") },
	} {
		t.Run(name, func(t *testing.T) {
			s := newSingleInstance(t, 2, "purgeMode: Immediately")
			s.edit("placement: {clusterNames: [b]}")
			disable(s.run(5 * second).expect("| a"))
			s.run(ages).expect("a=Healthy | a").expectCondition(scheduled, "NoReplacement", "")
		})
	}
	t.Run("force with no new instance to start leaves the brake on", func(t *testing.T) {
		s := newSimulation(t, 2, "scheduling: {clusterCount: 2}, failover: {purgeMode: Immediately}").run(10 * second)
		s.edit("placement: {clusterNames: [b]}")
		s.run(second).requestEviction("a", "force")
		s.run(30 * second).expect("b=Healthy | a b").expectEvictions(0)
	})
	t.Run("unless forced", func(t *testing.T) {
		s := newSingleInstance(t, 2, "purgeMode: Immediately")
		s.member("a").goDown()
		s.edit("placement: {clusterNames: [b]}")
		s.run(ages).expect("| a").requestEviction("a", "force")
		s.run(minute).expect("b=Healthy a:Purging | a b").member("a").comeUp()
		s.run(minute).expect("b=Healthy a:Purged | b")
	})
}

func TestDeletion(t *testing.T) {
	s := newSingleInstance(t, 2, "purgeMode: Never")
	s.requestEviction("a", "true")
	s.run(minute).expect("b=Healthy a:Kept | a b")
	s.workload.DeletionTimestamp = new(metav1.NewTime(s.clock.Now()))
	s.edit("")
	s.run(deletionDelay).expect("b=Unknown a:Kept | a b").run(10 * second).expect("b=Unknown a:Kept |")
	expect.Equal(t, "finalizer", false, slices.Contains(s.workload.Finalizers, v1alpha1.FinalizerCleanup))
}

func TestRetainLeavesADeselectedInstance(t *testing.T) {
	s := newSimulation(t, 2, "deletionPolicy: Retain").run(10 * second)
	s.edit("placement: {clusterNames: [b]}")
	s.run(second).edit("deletionPolicy: Delete")
	s.run(ages).expect("b=Healthy | a b")
}

func TestLostStatusIsRebuiltFromTheMembers(t *testing.T) {
	s := newSingleInstance(t, 3, "")
	s.requestEviction("a", "true")
	s.run(minute).expect("b=Healthy a:Purged | b")
	s.workload.Status = v1alpha1.FederatedWorkloadStatus{}
	s.restart()
	s.run(minute).expect("b=Healthy | b")
}

func TestUnjoinedAndRebuiltMembers(t *testing.T) {
	s := newSingleInstance(t, 3, "")
	s.member("a").ClusterID = "new"
	s.member("a").instance = nil
	s.member("a").order = bundle.Order{}
	s.run(10 * second).expect("a=Healthy | a").member("a").goDown()
	s.run(2 * minute).expect("b=Healthy a:Purging | a b")
	// The eviction must not touch another cluster that has taken the member's name.
	s.member("a").ClusterID = "newer"
	s.member("a").order = bundle.Order{}
	s.member("a").comeUp()
	s.run(minute).expect("b=Healthy a:Purged | a b")
	s.members = s.members[2:]
	s.queued = true
	s.run(10 * second).expect("c=Healthy | c")
}
