package failover_test

import (
	"strings"
	"testing"

	"github.com/atoll-federation/atoll/test/expect"
)

func TestEvictedReplicasGoToTheRemainingMembers(t *testing.T) {
	evicted := func(t *testing.T, mode string) *simulation {
		s := newSimulation(t, 3,
			"scheduling: {replicaMode: Divided}, failover: {application: {tolerationSeconds: 0}, purgeMode: "+mode+"}").run(10 * second)
		expect.Equal(t, "at first", []int32{2, 2, 2}, s.replicas())
		s.member("a").broken = true
		return s.run(2 * second)
	}
	t.Run("Gracefully", func(t *testing.T) {
		s := evicted(t, "Gracefully")
		expect.Equal(t, "while they start", []int32{2, 3, 3}, s.replicas())
		expect.Equal(t, "then", []int32{0, 3, 3}, s.run(minute).replicas())
		s.member("a").broken = false
		expect.Equal(t, "after the cooldown", []int32{0, 3, 3}, s.run(ages).replicas())
		s.edit("")
		expect.Equal(t, "after an edit", []int32{2, 2, 2}, s.run(minute).replicas())
	})
	t.Run("Immediately", func(t *testing.T) {
		s := evicted(t, "Immediately")
		expect.Equal(t, "while the old pods go", []int32{2, 2, 2}, s.replicas())
		expect.Equal(t, "then", []int32{0, 3, 3}, s.run(minute).replicas())
	})
}

func TestInstanceWithNoReplicasIsNoReplacement(t *testing.T) {
	s := newSimulation(t, 3,
		"scheduling: {clusterCount: 2, replicaMode: Divided}, manifests: ["+deployment(1, "")+"]").run(10 * second)
	s.member("b").broken = true
	s.requestEviction("a", "true")
	s.run(ages).expect("b=Unhealthy c=Healthy a:Replacing | a b c")
	expect.Equal(t, "replicas", []int32{1, 1, 0}, s.replicas())
}

func TestInstanceWithNoReplicasDoesNotLiftTheCap(t *testing.T) {
	s := newSimulation(t, 3, "scheduling: {clusterCount: 2, replicaMode: Divided}, manifests: ["+deployment(1, "")+"]")
	s.edit("failover: {cooldownSeconds: 0, purgeMode: Immediately, application: {tolerationSeconds: 0, startupSeconds: 5}}")
	for _, m := range s.members {
		m.broken = true
	}
	s.run(ages).expectCondition(scheduled, "FailoverExhausted", "").expectEvictions(3)
}

func TestMemberThatWasDownGetsItsShareBack(t *testing.T) {
	s := newSimulation(t, 3, "scheduling: {replicaMode: Divided}, failover: {cluster: {tolerationSeconds: 0}}").run(10 * second)
	s.member("a").goDown()
	s.run(minute).member("a").comeUp()
	expect.Equal(t, "in the cooldown", []int32{0, 3, 3}, s.run(minute).replicas())
	expect.Equal(t, "after it", []int32{2, 2, 2}, s.run(ages).replicas())
}

func TestNewMemberWinsNoTie(t *testing.T) {
	s := newSimulation(t, 3,
		"scheduling: {clusterCount: 2, replicaMode: Divided}, failover: {cluster: {tolerationSeconds: 0}}, manifests: ["+deployment(1, "")+"]")
	s.member("a").Unschedulable = true
	s.run(10 * second).member("c").goDown()
	s.member("a").Unschedulable = false
	s.run(minute).expect("a=Healthy b=Healthy c:Purging | a b c")
	expect.Equal(t, "replicas", []int32{0, 1, 0}, s.replicas())
}

func TestDividedPurgeWaitsForEveryMemberThatTookReplicas(t *testing.T) {
	workers := strings.Replace(deployment(4, ""), "name: web", "name: workers", 1)
	s := newSimulation(t, 3,
		"scheduling: {clusterCount: 2, replicaMode: Divided}, manifests: ["+deployment(3, "")+", "+workers+"]").run(10 * second)
	s.member("b").rolloutStuck = true
	s.requestEviction("a", "true")
	s.run(ages).expect("b=Degraded c=Healthy a:Replacing | a b c")
}

func TestMemberExcludedUntilAnEditStillReplacesTheLastOne(t *testing.T) {
	s := newSimulation(t, 2,
		"scheduling: {replicaMode: Divided}, failover: {purgeMode: Immediately, application: {tolerationSeconds: 0}}").run(10 * second)
	s.member("a").broken = true
	s.run(ages).expect("b=Healthy a:Purged | b")
	s.member("a").broken = false
	s.member("b").broken = true
	s.run(minute).expect("a=Healthy b:Purged | a")
}

func TestImmediatelyGivesNoReplicasToAMemberThatIsDown(t *testing.T) {
	s := newSimulation(t, 3,
		"scheduling: {replicaMode: Divided}, failover: {purgeMode: Immediately}, manifests: ["+deployment(1, "")+"]").run(10 * second)
	s.member("b").goDown()
	s.run(minute).requestEviction("a", "true")
	s.run(ages).expectCondition(scheduled, "NoReplacement", "could go to b, which is not Ready").expectEvictions(0)
}
