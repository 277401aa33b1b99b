package e2e

import (
	"cmp"
	"fmt"
	"strings"
	"testing"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/test/e2e/framework"
)

// phase is a point in a move at which a scenario can make it wait.
type phase struct {
	order, failover string
	// stall makes the move wait in the given state. free lets it continue, and is nil if the move is already over.
	stall, free func(failoverWorkload)
	state       string
}

// Each workload could also move on to ap, so the test would notice a second move.
var phases = map[string]phase{
	"the toleration": {
		failover: "application: {tolerationSeconds: 3600}", state: "FROM=Unhealthy",
		free: func(m failoverWorkload) { m.Patch("{spec: {failover: {" + onAppFailure + "}}}") },
	},
	"Waiting": {
		order: "FROM", failover: onAppFailure, state: "FROM=Unhealthy FROM:Waiting",
		free: func(m failoverWorkload) { m.Patch(m.expand("{spec: {placement: {clusterNames: [FROM, TO, ap]}}}")) },
	},
	"Replacing": {
		failover: onAppFailure + ", gracePeriodSeconds: 3600", state: "TO=Unhealthy FROM:Replacing",
		stall: func(m failoverWorkload) { m.BreakPods(m.to) }, free: func(m failoverWorkload) { m.FixPods(m.to) },
	},
	"Purging": {
		failover: onAppFailure, state: "TO=Healthy FROM:Purging",
		stall: func(m failoverWorkload) { m.HoldPods(m.from) }, free: func(m failoverWorkload) { m.ReleasePods(m.from) },
	},
	"Purging under Immediately": {
		failover: onAppFailure + ", purgeMode: Immediately", state: "FROM:Purging",
		stall: func(m failoverWorkload) { m.HoldPods(m.from) }, free: func(m failoverWorkload) { m.ReleasePods(m.from) },
	},
	"the cooldown": {failover: onAppFailure, state: "TO=Healthy FROM:Purged"},
}

func TestFailoverOutlastsACrash(t *testing.T) {
	e := framework.NewEnv(t)
	m := e.StartManagerNoElection(framework.NoDeletionDelay, framework.LargeDeletionBudget, fastEvictions)
	pullAgent := e.JoinMixed()

	tests := map[string]func(*framework.Env, route, func()){"in Kept": testKeptOutlastsACrash}
	for name, p := range phases {
		tests["in "+name] = p.test
	}
	e.RunScenarios(forEachRoute(tests, route{eu, us}, route{us, eu}), func() {
		m.Kill()
		pullAgent.Kill()
		e.StartManagerNoElection(framework.NoDeletionDelay, framework.LargeDeletionBudget, fastEvictions)
		e.RestartAgent(pullAgent)
		e.Settle(eu)
	})
}

// timersOf returns the times that deadlines are counted from.
func timersOf(s v1alpha1.FederatedWorkloadStatus) (times []string) {
	for _, c := range s.Clusters {
		times = append(times, fmt.Sprintf("%s: starting %v, unhealthy %v", c.Name, c.StartingSince, c.UnhealthySince))
	}
	for _, eviction := range s.Evictions {
		times = append(times, fmt.Sprintf("%s: evicted %v, grace %v", eviction.Cluster, eviction.Since, eviction.GraceSince))
	}
	return times
}

func (p phase) test(e *framework.Env, r route, crash func()) {
	m := newFailoverWorkload(e, r, cmp.Or(p.order, "FROM, TO, ap"), p.failover)
	a := e.StartAudit()
	if p.stall != nil {
		p.stall(m)
	}
	m.BreakPods(r.from)
	before := timersOf(m.awaitState(p.state))
	if strings.HasSuffix(p.state, ":Purging") {
		m.awaitTerminating()
	}

	crash()
	e.WantEqual("timers", before, timersOf(m.awaitState(p.state)))
	if p.free != nil {
		p.free(m)
	}
	m.awaitMoved()
	e.WantEqual("writes to the old member", []string{"delete deployments web"}, a.WritesIn(r.from, m.Namespace))
	e.WantEqual("writes to the new member", []string{"patch deployments web"}, a.WritesIn(r.to, m.Namespace))
	a.WantNoWritesFor(m.Workload, ap)
	// The crash may have lost the event.
	if events := m.Events("Evicted"); len(events) > 1 {
		e.Errorf("one move has the events %q", events)
	}
}

func testKeptOutlastsACrash(e *framework.Env, r route, crash func()) {
	m := newFailoverWorkload(e, r, "FROM, TO, ap", onAppFailure+", purgeMode: Never")
	m.BreakPods(r.from)
	m.awaitKept()
	a := e.StartAudit()
	crash()
	m.awaitKept()
	a.WantNoWritesFor(m.Workload, eu, us, ap)
}
