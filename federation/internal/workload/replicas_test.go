package workload

import (
	"strings"
	"testing"

	"github.com/atoll-federation/atoll/test/expect"
)

func (w *world) replicas() (shares []int32) {
	for _, s := range w.sites {
		if shares = append(shares, 0); s.copy != nil {
			shares[len(shares)-1] = s.copy.replicas
		}
	}
	return shares
}

func TestEvictedReplicasGoToTheRemainingMembers(t *testing.T) {
	evicted := func(t *testing.T, mode string) *world {
		w := newWorld(t, 3, "scheduling: {replicaMode: Divided}, failover: {application: {tolerationSeconds: 0}, purgeMode: "+mode+"}").run(10 * s)
		expect.Equal(t, "at first", []int32{2, 2, 2}, w.replicas())
		w.in("a").broken = true
		return w.run(2 * s)
	}
	t.Run("Gracefully", func(t *testing.T) {
		w := evicted(t, "Gracefully")
		expect.Equal(t, "while they start", []int32{2, 3, 3}, w.replicas())
		expect.Equal(t, "then", []int32{0, 3, 3}, w.run(minute).replicas())
		w.in("a").broken = false
		expect.Equal(t, "after the cooldown", []int32{0, 3, 3}, w.run(ages).replicas())
		w.edit("")
		expect.Equal(t, "after an edit", []int32{2, 2, 2}, w.run(minute).replicas())
	})
	t.Run("Immediately", func(t *testing.T) {
		w := evicted(t, "Immediately")
		expect.Equal(t, "while the old pods go", []int32{2, 2, 2}, w.replicas())
		expect.Equal(t, "then", []int32{0, 3, 3}, w.run(minute).replicas())
	})
}

func TestCopyWithNoReplicasIsNoReplacement(t *testing.T) {
	w := newWorld(t, 3, "scheduling: {clusterCount: 2, replicaMode: Divided}, manifests: ["+deployment(1, "")+"]").run(10 * s)
	w.in("b").broken = true
	w.request("a", "true")
	w.run(ages).expect("b=Unhealthy c=Healthy a:Replacing | a b c")
	expect.Equal(t, "replicas", []int32{1, 1, 0}, w.replicas())
}

func TestCopyWithNoReplicasDoesNotLiftTheCap(t *testing.T) {
	w := newWorld(t, 3, "scheduling: {clusterCount: 2, replicaMode: Divided}, manifests: ["+deployment(1, "")+"]")
	w.edit("failover: {cooldownSeconds: 0, purgeMode: Immediately, application: {tolerationSeconds: 0, startupSeconds: 5}}")
	for _, site := range w.sites {
		site.broken = true
	}
	w.run(ages).expectCondition(scheduled, "FailoverExhausted", "").expectMoves(3)
}

func TestMemberThatWasDownGetsItsShareBack(t *testing.T) {
	w := newWorld(t, 3, "scheduling: {replicaMode: Divided}, failover: {cluster: {tolerationSeconds: 0}}").run(10 * s)
	w.in("a").die()
	w.run(minute).in("a").revive()
	expect.Equal(t, "in the cooldown", []int32{0, 3, 3}, w.run(minute).replicas())
	expect.Equal(t, "after it", []int32{2, 2, 2}, w.run(ages).replicas())
}

func TestNewcomerWinsNoTie(t *testing.T) {
	w := newWorld(t, 3, "scheduling: {clusterCount: 2, replicaMode: Divided}, failover: {cluster: {tolerationSeconds: 0}}, manifests: ["+deployment(1, "")+"]")
	w.in("a").Unschedulable = true
	w.run(10 * s).in("c").die()
	w.in("a").Unschedulable = false
	w.run(minute).expect("a=Healthy b=Healthy c:Purging | a b c")
	expect.Equal(t, "replicas", []int32{0, 1, 0}, w.replicas())
}

func TestDividedPurgeWaitsForEveryMemberThatTookReplicas(t *testing.T) {
	workers := strings.Replace(deployment(4, ""), "name: web", "name: workers", 1)
	w := newWorld(t, 3, "scheduling: {clusterCount: 2, replicaMode: Divided}, manifests: ["+deployment(3, "")+", "+workers+"]").run(10 * s)
	w.in("b").stuck = true
	w.request("a", "true")
	w.run(ages).expect("b=Degraded c=Healthy a:Replacing | a b c")
}

func TestMemberThatStaysOutStillReplacesTheLastOne(t *testing.T) {
	w := newWorld(t, 2, "scheduling: {replicaMode: Divided}, failover: {purgeMode: Immediately, application: {tolerationSeconds: 0}}").run(10 * s)
	w.in("a").broken = true
	w.run(ages).expect("b=Healthy a:Purged | b")
	w.in("a").broken, w.in("b").broken = false, true
	w.run(minute).expect("a=Healthy b:Purged | a")
}

func TestImmediatelyGivesNoReplicasToAMemberThatIsDown(t *testing.T) {
	w := newWorld(t, 3, "scheduling: {replicaMode: Divided}, failover: {purgeMode: Immediately}, manifests: ["+deployment(1, "")+"]").run(10 * s)
	w.in("b").die()
	w.run(minute).request("a", "true")
	w.run(ages).expectCondition(scheduled, "NoReplacement", "could go to b, which is not Ready").expectMoves(0)
}
