package e2e

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/test/e2e/framework"
	"github.com/atoll-federation/atoll/test/internal/testbed"
)

const (
	// fastEvictions keeps scenarios from waiting for one another's evictions.
	fastEvictions = "--eviction-rate=1000"
	// With onAppFailure, only an instance that has been Healthy fails, because the startup allowance outlasts the test.
	onAppFailure     = "application: {tolerationSeconds: 0}"
	onClusterFailure = "cluster: {tolerationSeconds: 1}"
)

var purgeModes = []string{"Gracefully", "Immediately", "Never"}

// expand replaces FROM and TO with the members' names.
func (r route) expand(text string) string {
	return strings.NewReplacer("FROM", r.from.Name, "TO", r.to.Name).Replace(text)
}

// failoverWorkload is a workload with failover, and the route on which a test moves it.
type failoverWorkload struct {
	framework.Workload
	route
}

// newFailoverWorkload creates a workload that is scheduled to one of the members in order, such as "FROM, TO", and
// waits until it is Healthy in FROM.
func newFailoverWorkload(e *framework.Env, r route, order, failover string) failoverWorkload {
	e.Helper()
	fields := "placement: {clusterNames: [" + order + "]}, scheduling: {clusterCount: 1}, failover: {" + failover + "}"
	m := failoverWorkload{e.CreateWebWorkload(r.expand(fields)), r}
	m.awaitState("FROM=Healthy")
	return m
}

// newDividedWorkload creates a workload with four replicas, two in each member of the route.
func newDividedWorkload(e *framework.Env, r route, failover string) failoverWorkload {
	e.Helper()
	fields := "placement: {clusterNames: [FROM, TO]}, scheduling: {replicaMode: Divided}, failover: {" + failover + "}"
	m := failoverWorkload{e.CreateWebWorkload(r.expand(fields), framework.DeploymentYAML("web", 4, framework.GoodImage)), r}
	m.AwaitCondition("Healthy", "Healthy")
	m.Object(r.from, web).AwaitField("status.readyReplicas", "2")
	m.Object(r.to, web).AwaitField("status.readyReplicas", "2")
	return m
}

// awaitState is AwaitState with FROM and TO in place of the members' names.
func (m failoverWorkload) awaitState(state string) v1alpha1.FederatedWorkloadStatus {
	m.Env.Helper()
	return m.AwaitState(m.expand(state)).Status
}

func (m failoverWorkload) forceEviction() {
	m.Env.Helper()
	m.Patch(m.expand("{metadata: {annotations: {evict.atoll.dev/FROM: force}}}"))
}

// awaitMoved waits for the end of a move with a purge.
func (m failoverWorkload) awaitMoved() v1alpha1.Eviction {
	m.Env.Helper()
	eviction := m.awaitState("TO=Healthy FROM:Purged").Evictions[0]
	m.WantAbsent(web, m.from)
	m.Env.WantEqual("pods in "+m.from.Name, 0, len(m.Pods(m.from)))
	return eviction
}

// awaitKept waits for the end of a move under Never.
func (m failoverWorkload) awaitKept() {
	m.Env.Helper()
	m.awaitState("TO=Healthy FROM:Kept")
	old := m.Object(m.from, web).AwaitField("spec.replicas", "2")
	m.Env.WantEqual("the old instance's annotation", "true", old.GetAnnotations()["atoll.dev/evicted"])
}

// awaitTerminating waits until the old instance has pods, and all of them are terminating.
func (m failoverWorkload) awaitTerminating() {
	m.Env.Helper()
	m.Env.Eventually("the old pods to be terminating", func() error {
		pods := m.Pods(m.from)
		running := slices.ContainsFunc(pods, func(pod corev1.Pod) bool { return pod.DeletionTimestamp == nil })
		return framework.ErrorUnless(len(pods) > 0 && !running, "of %d, not all are", len(pods))
	})
}

// wantEvictionsCounted checks that atoll_evictions_total matches the Evicted events of the existing workloads.
func wantEvictionsCounted(e *framework.Env, m *framework.Process, reasons ...string) {
	e.Helper()
	list, err := e.Workloads(metav1.NamespaceAll).List(e.Ctx, metav1.ListOptions{})
	e.NoError(err)
	var messages []string
	for _, w := range list.Items {
		messages = append(messages, e.Workload(w.Namespace, w.Name).Events("Evicted")...)
	}
	for _, reason := range reasons {
		want := float64(strings.Count(strings.Join(messages, "\n"), reason))
		m.AwaitMetric(fmt.Sprintf("atoll_evictions_total{reason=%q}", reason), want, want)
	}
}

func TestApplicationFailover(t *testing.T) {
	e := framework.NewEnv(t)
	m := e.StartManager(framework.NoDeletionDelay, framework.LargeDeletionBudget, fastEvictions)
	e.JoinMixed()

	tests := map[string]func(*framework.Env, route, func()){
		"Gracefully waits for the new instance": testGracefulPurge,
		"the grace period ends the wait":        testGracePeriod,
		"Immediately waits for the old pods":    testImmediatePurge,
		"force ends the wait":                   testForcedPurge,
		"Never leaves the old instance":         testNoPurge,
		"it returns after the cooldown":         testReturnAfterCooldown,
		"Divided replicas go to the others":     testEvictedReplicas,
		"a bad rollout that serves stays put":   testBadRollout,
	}
	for _, mode := range purgeModes {
		tests["with no other member it stays under "+mode] = func(e *framework.Env, r route, _ func()) {
			testNoReplacement(e, r, mode)
		}
	}
	scenarios := forEachRoute(tests, route{eu, us}, route{us, eu})
	maps.Copy(scenarios, map[string]framework.Scenario{
		"an image that fails everywhere stops at the cap": func(e *framework.Env, _ func()) { testFailoverIsCapped(e, m) },
		"and purges nothing under Gracefully":             testNothingHealthyPurgesNothing,
	})
	e.RunScenarios(scenarios)
	wantEvictionsCounted(e, m, "ApplicationFailure", "ClusterFailure", "Manual")
}

func testGracefulPurge(e *framework.Env, r route, _ func()) {
	m := newFailoverWorkload(e, r, "FROM, TO", "application: {tolerationSeconds: 2}")
	a, broken := e.StartAudit(), time.Now()
	m.BreakPods(r.from, r.to)
	eviction := m.awaitState("TO=Unhealthy FROM:Replacing").Evictions[0]
	if waited := eviction.Since.Sub(broken); waited < 2*time.Second {
		e.Errorf("the move began %v after the failure, within the toleration", waited)
	}
	e.WantEqual("reason", v1alpha1.EvictionApplicationFailure, eviction.Reason)
	e.Settle(eu)
	a.WantNoWritesFor(m.Workload, r.from)

	m.FixPods(r.to)
	m.awaitMoved()
	m.AwaitCondition("Scheduled", "Scheduled")
	m.AwaitEvents(1, "Evicted", r.from.Name, r.to.Name, "ApplicationFailure")
}

func testGracePeriod(e *framework.Env, r route, _ func()) {
	m := newFailoverWorkload(e, r, "FROM, TO", onAppFailure+", purgeMode: Graciously, gracePeriodSeconds: 1")
	m.BreakPods(r.from, r.to)
	m.awaitState("TO=Unhealthy FROM:Purged")
	m.WantAbsent(web, r.from)
}

func testImmediatePurge(e *framework.Env, r route, _ func()) {
	m := newFailoverWorkload(e, r, "FROM, TO", onAppFailure+", purgeMode: Immediately")
	a := e.StartAudit()
	m.HoldPods(r.from)
	m.BreakPods(r.from)
	m.awaitTerminating()
	e.Settle(eu)
	m.awaitState("FROM:Purging")
	m.AwaitCondition("Scheduled", "AwaitingPurge", r.from.Name)
	a.WantNoWritesFor(m.Workload, r.to)

	m.ReleasePods(r.from)
	m.awaitMoved()
	m.AwaitEvents(1, "Evicted")
}

func testForcedPurge(e *framework.Env, r route, _ func()) {
	m := newFailoverWorkload(e, r, "FROM, TO", onAppFailure+", purgeMode: Immediately")
	m.HoldPods(r.from)
	m.BreakPods(r.from)
	m.awaitTerminating()
	m.forceEviction()
	e.WantEqual("forced", true, m.awaitState("TO=Healthy FROM:Purging").Evictions[0].Forced)
	m.AwaitStatus("no request", func(w *v1alpha1.FederatedWorkload) bool { return len(w.Annotations) == 0 })
	m.ReleasePods(r.from)
	m.awaitMoved()
}

func testNoPurge(e *framework.Env, r route, _ func()) {
	m := newFailoverWorkload(e, r, "FROM, TO", onAppFailure+", purgeMode: Never")
	m.BreakPods(r.from)
	m.awaitKept()

	a := e.StartAudit()
	m.SetManifests(framework.DeploymentYAML("web", 2, framework.NextImage))
	m.AwaitImage(framework.NextImage, r.to)
	e.Settle(eu)
	a.WantNoWritesFor(m.Workload, r.from)
}

func testNoReplacement(e *framework.Env, r route, purgeMode string) {
	m := newFailoverWorkload(e, r, "FROM", onAppFailure+", purgeMode: "+purgeMode)
	a := e.StartAudit()
	m.BreakPods(r.from)
	m.awaitState("FROM=Unhealthy FROM:Waiting")
	m.AwaitCondition("Scheduled", "NoReplacement", r.from.Name)
	e.Settle(eu)

	m.FixPods(r.from)
	m.awaitState("FROM=Healthy")
	m.AwaitCondition("Scheduled", "Scheduled")
	a.WantNoWritesFor(m.Workload, eu, us, ap)
	m.AwaitEvents(0, "Evicted")
}

func testReturnAfterCooldown(e *framework.Env, r route, _ func()) {
	m := newFailoverWorkload(e, r, "FROM, TO", onAppFailure)
	m.BreakPods(r.from)
	left := m.awaitMoved().Since
	m.FixPods(r.from)
	m.BreakPods(r.to)
	m.AwaitCondition("Scheduled", "NoReplacement", "cooldown")

	// Shorten the cooldown so that it ends in about 3 s, however long the steps above took.
	cooldown := time.Since(left.Time).Truncate(time.Second) + 3*time.Second
	m.Patch(fmt.Sprintf("{spec: {failover: {cooldownSeconds: %.0f}}}", cooldown.Seconds()))
	returned := m.Object(r.from, web).AwaitField("status.readyReplicas", "2").GetCreationTimestamp()
	if away := returned.Sub(left.Time); away < cooldown {
		e.Errorf("it returned after %v, within the cooldown of %v", away, cooldown)
	}
	m.Object(r.to, web).AwaitGone()
	m.AwaitReplicas(r.expand("FROM=2/2"))
	m.AwaitEvents(2, "Evicted")
}

func testEvictedReplicas(e *framework.Env, r route, _ func()) {
	m := newDividedWorkload(e, r, onAppFailure)
	m.BreakPods(r.from)
	m.awaitMoved()
	m.AwaitReplicas(r.expand("TO=4/4"))
}

func testBadRollout(e *framework.Env, r route, _ func()) {
	m := newFailoverWorkload(e, r, "FROM, TO", "")
	a := e.StartAudit()
	m.Patch("{spec: {failover: {application: {tolerationSeconds: 0, startupSeconds: 0}}}}")
	m.SetManifests(framework.DeploymentYAML("web", 2, framework.BrokenImage))
	m.Object(r.from, web).AwaitField("status.replicas", "3")
	e.Settle(eu)
	m.awaitState("FROM=Degraded")
	a.WantNoWritesFor(m.Workload, r.to)
	m.AwaitEvents(0, "Evicted")
}

// failsEverywhere is an incomplete spec: the test adds the remaining fields of failover, and the closing brace.
const failsEverywhere = "placement: {clusterNames: [eu, us, ap]}, scheduling: {clusterCount: 1}, " +
	"failover: {application: {tolerationSeconds: 0, startupSeconds: 0}, cooldownSeconds: 0"

func testFailoverIsCapped(e *framework.Env, m *framework.Process) {
	w := e.CreateWebWorkload(failsEverywhere+", purgeMode: Immediately}",
		framework.DeploymentYAML("web", 1, framework.BrokenImage))
	for move := range int32(3) {
		w.AwaitStatus(fmt.Sprint("move ", move+1), func(live *v1alpha1.FederatedWorkload) bool {
			return live.Status.Moves > move
		})
	}
	status := w.AwaitCondition("Scheduled", "FailoverExhausted", "3 moves").Status
	m.AwaitMetric(`atoll_workloads_stuck{reason="FailoverExhausted"}`, 1, 1)
	a := e.StartAudit()
	e.Settle(eu)
	a.WantNoWritesFor(w, eu, us, ap)
	e.WantEqual("moves and instances", []int32{3, 1}, []int32{status.Moves, status.Placed})
	w.AwaitEvents(3, "Evicted")
	e.WantEqual("where three moves between the first two members end", "us", status.Clusters[0].Name)

	w.Patch("{spec: {failover: {application: {startupSeconds: 600}}, manifests: [" + framework.DeploymentYAML("web", 1,
		framework.GoodImage) + "]}}")
	w.AwaitCondition("Healthy", "Healthy")
	e.WantEqual("moves", int32(0), w.AwaitCondition("Scheduled", "Scheduled").Status.Moves)
}

func testNothingHealthyPurgesNothing(e *framework.Env, _ func()) {
	w := e.CreateWebWorkload(failsEverywhere+"}", framework.DeploymentYAML("web", 1, framework.BrokenImage))
	w.AwaitCondition("Scheduled", "NoReplacement")
	e.Settle(eu)
	w.AwaitState("ap=Unhealthy ap:Waiting eu:Replacing us:Replacing")
	for _, c := range fleet.Members {
		w.Object(c, web).AwaitField("metadata.deletionTimestamp", "<nil>")
	}
	w.AwaitEvents(2, "Evicted")
}

// route is the member in which a workload starts, and the member to which it may move.
type route struct{ from, to *testbed.Cluster }

// forEachRoute returns a scenario for each combination of a test and a route.
func forEachRoute(tests map[string]func(*framework.Env, route, func()), routes ...route) map[string]framework.Scenario {
	scenarios := map[string]framework.Scenario{}
	for name, test := range tests {
		for _, r := range routes {
			scenarios[name+"/"+r.from.Name+" to "+r.to.Name] = func(e *framework.Env, next func()) { test(e, r, next) }
		}
	}
	return scenarios
}
