package e2e

import (
	"net/http"
	"testing"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
)

// The Push member eu hangs and the agent of us dies, while ap stays. The scenarios' three steps are: both fail,
// unnoticed; every timeout has passed; both return. They don't read those members in between.
func TestClusterFailover(t *testing.T) {
	e := newEnv(t)
	m := e.start(noDelay, noCrowd, unpaced)
	pulling := e.joinMixed()

	tests := map[string]func(*env, route, func()){
		"Gracefully purges on the return":      testPurgeOnReturn,
		"Immediately waits for the member":     testImmediatelyOutOfReach,
		"force doesn't":                        testForceOutOfReach,
		"Never marks on the return":            testMarkOnReturn,
		"with no other member it stays":        testDownWithNoReplacement,
		"Divided replicas go to the others":    testReplicasOfADownMember,
		"without failover everything stays":    testAwayWithoutFailover,
		"a dead replacement justifies nothing": testDeadReplacement,
	}
	e.sideBySide(along(tests, route{eu, ap}, route{us, ap}), func() {
		e.hang(eu)
		pulling.Kill()
	}, func() {
		e.awaitMember("eu", "Unreachable")
		e.awaitSilent("us")
		e.settle(ap)
	}, func() {
		e.check(eu.Resume())
		e.reviveAgent(pulling)
	})
	e.wantEvictionsCounted(m, "ApplicationFailure", "ClusterFailure", "Manual")
}

func testPurgeOnReturn(e *env, r route, next func()) {
	m := e.mover(r, "FROM, TO", onClusterFailure)
	next()
	e.wantEqual("reason", v1alpha1.EvictionClusterFailure, m.reach("TO=Healthy FROM:Purging").Evictions[0].Reason)
	m.awaitEvents(1, "Evicted", r.from.Name, "ClusterFailure")
	next()
	next()
	m.awaitMoved()
}

func testImmediatelyOutOfReach(e *env, r route, next func()) {
	m := e.mover(r, "FROM, TO", onClusterFailure+", purgeMode: Immediately")
	a := e.audit()
	next()
	m.awaitCondition("Scheduled", "AwaitingPurge", r.from.Name, "--force")
	next()
	m.reach("FROM=Unknown FROM:Waiting")
	next()
	m.reach("FROM=Healthy")
	a.wantNoWritesFor(m.workload, r.from, r.to)
}

func testForceOutOfReach(e *env, r route, next func()) {
	m := e.mover(r, "FROM, TO", onClusterFailure+", purgeMode: Immediately")
	next()
	m.awaitCondition("Scheduled", "AwaitingPurge")
	m.force()
	m.reach("TO=Healthy FROM:Purging")
	next()
	next()
	m.awaitMoved()
}

func testMarkOnReturn(e *env, r route, next func()) {
	m := e.mover(r, "FROM, TO", onClusterFailure+", purgeMode: Never")
	next()
	m.reach("TO=Healthy FROM:Marking")
	next()
	next()
	m.awaitKept()
}

func testDownWithNoReplacement(e *env, r route, next func()) {
	m := e.mover(r, "FROM", onClusterFailure+", gracePeriodSeconds: 0")
	a := e.audit()
	next()
	m.awaitCondition("Scheduled", "NoReplacement")
	next()
	next()
	m.reach("FROM=Healthy")
	a.wantNoWritesFor(m.workload, r.from, r.to)
}

func testReplicasOfADownMember(e *env, r route, next func()) {
	m := e.divided(r, onClusterFailure)
	next()
	m.awaitReplicas(r.spell("TO=4/4"))
	next()
	next()
	m.awaitMoved()
}

func testAwayWithoutFailover(e *env, r route, next func()) {
	namespace := e.teamNamespace(e.furnished("Delete", "Delete"), 3)
	picks := r.spell("placement: {clusterNames: [FROM, TO]}, scheduling: {clusterCount: 1}")
	movers := []mover{
		{e.createWorkload(namespace, "plain", picks, deploymentOf("plain", 1, goodImage)), r},
		// Silence is no failure of the application.
		{e.createWorkload(namespace, "watched", picks+", failover: {"+onAppFailure+"}", deploymentOf("watched", 1, goodImage)), r},
	}
	reach := func(standing string) {
		e.Helper()
		for _, m := range movers {
			m.reach(standing)
		}
	}
	reach("FROM=Healthy")
	baseline, a := e.moveIn(r.from, namespace), e.audit()
	next()
	next()
	reach("FROM=Unknown")
	next()
	reach("FROM=Healthy")
	e.wantFate(intact, baseline)
	a.wantNoWritesFor(movers[0].workload, r.from, r.to)
}

// The move is towards the member that dies. A pause keeps the purge back until that member's last word is Healthy,
// and ends before its death can have been noticed.
func testDeadReplacement(e *env, dying route, next func()) {
	m := e.mover(route{dying.to, dying.from}, "FROM, TO", onAppFailure)
	a := e.audit()
	m.breakIn(m.from, m.to)
	m.reach("TO=Unhealthy FROM:Replacing")
	m.patch("{spec: {paused: true}}")
	m.awaitCondition("Scheduled", "Paused")
	m.mendIn(m.to)
	m.reach("TO=Healthy FROM:Replacing")

	next()
	m.patch("{spec: {paused: false}}")
	next()
	m.reach("TO=Unknown FROM:Replacing")
	a.wantNoWritesFor(m.workload, m.from)
	next()
	m.awaitMoved()
}

// The members aren't marked down at the same time, nor do they return together. So for a while, each looks like a
// replacement for another.
func TestCutOffHostEvictsNothing(t *testing.T) {
	e := newEnv(t)
	toEU, toAP, toHost := e.gateway(eu), e.gateway(ap), e.gateway(host)
	m := e.start(noDelay, noCrowd, unpaced)
	e.runPods(eu, us, ap)
	e.joinThrough(toEU)
	e.joinThrough(toAP)
	e.installAccount(us, e.registerPull("us", "--member-context", "us"))
	e.launchAgent(us, "us", []string{e.hostKubeconfig(host, "us", toHost.route)}, alone)
	e.awaitMember("us", "Healthy")

	stays := func(e *env, r route, next func()) {
		w := e.mover(r, "FROM, TO", onClusterFailure+", "+onAppFailure+", gracePeriodSeconds: 0")
		a := e.audit()
		next()
		w.reach("FROM=Unknown")
		next()
		w.reach("FROM=Healthy")
		a.wantNoWritesFor(w.workload, eu, us, ap)
	}
	gateways := []*gateway{toEU, toAP, toHost}
	e.sideBySide(along(map[string]func(*env, route, func()){"it stays": stays}, route{eu, us}, route{us, eu}, route{eu, ap}), func() {
		for _, g := range gateways {
			g.intercept(failing(func(*http.Request) bool { return true }))
			g.CloseClientConnections()
		}
		e.awaitSilent("us")
	}, func() {
		for _, g := range gateways {
			g.intercept(nil)
		}
	})
	m.awaitMetric(`atoll_evictions_total{reason="ClusterFailure"}`, 0, 0)
}
