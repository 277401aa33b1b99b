package e2e

import (
	"net/http"
	"testing"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/test/e2e/framework"
)

// The Push member eu hangs and the agent of us dies, while ap stays up. There are three steps: both members fail,
// before the host notices; every timeout has passed; both members return. Scenarios don't read those members while they
// are down.
func TestClusterFailover(t *testing.T) {
	e := framework.NewEnv(t)
	m := e.StartManager(framework.NoDeletionDelay, framework.LargeDeletionBudget, fastEvictions)
	pullAgent := e.JoinMixed()

	tests := map[string]func(*framework.Env, route, func()){
		"Gracefully purges on the return":      testPurgeOnReturn,
		"Immediately waits for the member":     testImmediatelyOutOfReach,
		"force doesn't":                        testForceOutOfReach,
		"Never annotates on the return":        testAnnotateOnReturn,
		"with no other member it stays":        testDownWithNoReplacement,
		"Divided replicas go to the others":    testReplicasOfADownMember,
		"without failover everything stays":    testAwayWithoutFailover,
		"a dead replacement justifies nothing": testDeadReplacement,
	}
	e.RunScenarios(forEachRoute(tests, route{eu, ap}, route{us, ap}), func() {
		e.Hang(eu)
		pullAgent.Kill()
	}, func() {
		e.AwaitMember("eu", "Unreachable")
		e.AwaitDisconnected("us")
		e.Settle(ap)
	}, func() {
		e.NoError(eu.Resume())
		e.RestartAgent(pullAgent)
	})
	wantEvictionsCounted(e, m, "ApplicationFailure", "ClusterFailure", "Manual")
}

func testPurgeOnReturn(e *framework.Env, r route, next func()) {
	m := newFailoverWorkload(e, r, "FROM, TO", onClusterFailure)
	next()
	e.WantEqual("reason", v1alpha1.EvictionClusterFailure, m.awaitState("TO=Healthy FROM:Purging").Evictions[0].Reason)
	m.AwaitEvents(1, "Evicted", r.from.Name, "ClusterFailure")
	next()
	next()
	m.awaitMoved()
}

func testImmediatelyOutOfReach(e *framework.Env, r route, next func()) {
	m := newFailoverWorkload(e, r, "FROM, TO", onClusterFailure+", purgeMode: Immediately")
	a := e.StartAudit()
	next()
	m.AwaitCondition("Scheduled", "AwaitingPurge", r.from.Name, "--force")
	next()
	m.awaitState("FROM=Unknown FROM:Waiting")
	next()
	m.awaitState("FROM=Healthy")
	a.WantNoWritesFor(m.Workload, r.from, r.to)
}

func testForceOutOfReach(e *framework.Env, r route, next func()) {
	m := newFailoverWorkload(e, r, "FROM, TO", onClusterFailure+", purgeMode: Immediately")
	next()
	m.AwaitCondition("Scheduled", "AwaitingPurge")
	m.forceEviction()
	m.awaitState("TO=Healthy FROM:Purging")
	next()
	next()
	m.awaitMoved()
}

func testAnnotateOnReturn(e *framework.Env, r route, next func()) {
	m := newFailoverWorkload(e, r, "FROM, TO", onClusterFailure+", purgeMode: Never")
	next()
	m.awaitState("TO=Healthy FROM:Marking")
	next()
	next()
	m.awaitKept()
}

func testDownWithNoReplacement(e *framework.Env, r route, next func()) {
	m := newFailoverWorkload(e, r, "FROM", onClusterFailure+", gracePeriodSeconds: 0")
	a := e.StartAudit()
	next()
	m.AwaitCondition("Scheduled", "NoReplacement")
	next()
	next()
	m.awaitState("FROM=Healthy")
	a.WantNoWritesFor(m.Workload, r.from, r.to)
}

func testReplicasOfADownMember(e *framework.Env, r route, next func()) {
	m := newDividedWorkload(e, r, onClusterFailure)
	next()
	m.AwaitReplicas(r.expand("TO=4/4"))
	next()
	next()
	m.awaitMoved()
}

func testAwayWithoutFailover(e *framework.Env, r route, next func()) {
	namespace := e.NewWorkloadNamespace(e.SampleSpec("Delete", "Delete"), 3)
	placement := r.expand("placement: {clusterNames: [FROM, TO]}, scheduling: {clusterCount: 1}")
	workloads := []failoverWorkload{
		{e.CreateWorkload(namespace, "plain", placement, framework.DeploymentYAML("plain", 1, framework.GoodImage)), r},
		// Losing contact with a member is not an application failure.
		{
			e.CreateWorkload(namespace, "watched", placement+", failover: {"+onAppFailure+"}",
				framework.DeploymentYAML("watched", 1, framework.GoodImage)), r,
		},
	}
	reach := func(state string) {
		e.Helper()
		for _, m := range workloads {
			m.awaitState(state)
		}
	}
	reach("FROM=Healthy")
	baseline, a := e.AddTeamObject(r.from, namespace), e.StartAudit()
	next()
	next()
	reach("FROM=Unknown")
	next()
	reach("FROM=Healthy")
	e.WantState(framework.Intact, baseline)
	a.WantNoWritesFor(workloads[0].Workload, r.from, r.to)
}

// The workload moves to the member that is about to die. A pause delays the purge until that member has reported
// Healthy, and ends before the host can have noticed the failure. The stale report must not cause the purge.
func testDeadReplacement(e *framework.Env, dying route, next func()) {
	m := newFailoverWorkload(e, route{dying.to, dying.from}, "FROM, TO", onAppFailure)
	a := e.StartAudit()
	m.BreakPods(m.from, m.to)
	m.awaitState("TO=Unhealthy FROM:Replacing")
	m.Patch("{spec: {paused: true}}")
	m.AwaitCondition("Scheduled", "Paused")
	m.FixPods(m.to)
	m.awaitState("TO=Healthy FROM:Replacing")

	next()
	m.Patch("{spec: {paused: false}}")
	next()
	m.awaitState("TO=Unknown FROM:Replacing")
	a.WantNoWritesFor(m.Workload, m.from)
	next()
	m.awaitMoved()
}

// The members are not marked down at the same time, and they don't return at the same time. So for a moment, each looks
// like a replacement for another.
func TestCutOffHostEvictsNothing(t *testing.T) {
	e := framework.NewEnv(t)
	toEU, toAP, toHost := e.NewGateway(eu), e.NewGateway(ap), e.NewGateway(host)
	m := e.StartManager(framework.NoDeletionDelay, framework.LargeDeletionBudget, fastEvictions)
	e.RunFakeKubelets(eu, us, ap)
	e.JoinThrough(toEU)
	e.JoinThrough(toAP)
	e.InstallAgentRBAC(us, e.RegisterPull("us", "--member-context", "us"))
	e.LaunchAgent(us, "us", []string{e.AgentHostKubeconfig(host, "us", toHost.Route)}, framework.NoLeaderElection)
	e.AwaitMember("us", "Healthy")

	stays := func(e *framework.Env, r route, next func()) {
		w := newFailoverWorkload(e, r, "FROM, TO", onClusterFailure+", "+onAppFailure+", gracePeriodSeconds: 0")
		a := e.StartAudit()
		next()
		w.awaitState("FROM=Unknown")
		next()
		w.awaitState("FROM=Healthy")
		a.WantNoWritesFor(w.Workload, eu, us, ap)
	}
	gateways := []*framework.Gateway{toEU, toAP, toHost}
	e.RunScenarios(forEachRoute(map[string]func(*framework.Env, route, func()){"it stays": stays}, route{eu, us},
		route{us, eu}, route{eu, ap}), func() {
		for _, g := range gateways {
			g.Intercept(framework.FailRequests(func(*http.Request) bool { return true }))
			g.CloseClientConnections()
		}
		e.AwaitDisconnected("us")
	}, func() {
		for _, g := range gateways {
			g.Intercept(nil)
		}
	})
	m.AwaitMetric(`atoll_evictions_total{reason="ClusterFailure"}`, 0, 0)
}
