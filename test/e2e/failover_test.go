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
)

const (
	// unpaced keeps scenarios from waiting for one another's evictions.
	unpaced = "--eviction-rate=1000"
	// A new copy's start-up allowance outlasts the test, so only one that has been Healthy fails.
	onAppFailure     = "application: {tolerationSeconds: 0}"
	onClusterFailure = "cluster: {tolerationSeconds: 1}"
)

var purgeModes = []string{"Gracefully", "Immediately", "Never"}

// spell puts the members' names in the place of FROM and TO.
func (r route) spell(text string) string {
	return strings.NewReplacer("FROM", r.from.Name, "TO", r.to.Name).Replace(text)
}

// mover is a workload with failover on a route.
type mover struct {
	workload
	route
}

// mover creates one that is Healthy in the route's first member, and picks one of those in order, such as "FROM, TO".
func (e *env) mover(r route, order, failover string) mover {
	e.Helper()
	m := mover{e.webIn(r.spell("placement: {clusterNames: [" + order + "]}, scheduling: {clusterCount: 1}, failover: {" + failover + "}")), r}
	m.reach("FROM=Healthy")
	return m
}

// divided creates a mover that has four replicas, half in each member.
func (e *env) divided(r route, failover string) mover {
	e.Helper()
	m := mover{e.webIn(r.spell("placement: {clusterNames: [FROM, TO]}, scheduling: {replicaMode: Divided}, failover: {"+failover+"}"), deploymentOf("web", 4, goodImage)), r}
	m.awaitCondition("Healthy", "Healthy")
	m.object(r.from, web).await("status.readyReplicas", "2")
	m.object(r.to, web).await("status.readyReplicas", "2")
	return m
}

// reach is await with FROM and TO.
func (m mover) reach(standing string) v1alpha1.FederatedWorkloadStatus {
	m.e.Helper()
	return m.await(m.spell(standing)).Status
}

func (m mover) force() {
	m.e.Helper()
	m.patch(m.spell("{metadata: {annotations: {evict.atoll.dev/FROM: force}}}"))
}

// awaitMoved waits for the end of a move with a purge.
func (m mover) awaitMoved() v1alpha1.Eviction {
	m.e.Helper()
	eviction := m.reach("TO=Healthy FROM:Purged").Evictions[0]
	m.wantAbsent(web, m.from)
	m.e.wantEqual("pods in "+m.from.Name, 0, len(m.podsIn(m.from)))
	return eviction
}

// awaitKept waits for the end of a move under Never.
func (m mover) awaitKept() {
	m.e.Helper()
	m.reach("TO=Healthy FROM:Kept")
	old := m.object(m.from, web).await("spec.replicas", "2")
	m.e.wantEqual("the old copy's mark", "true", old.GetAnnotations()["atoll.dev/evicted"])
}

// awaitTerminating waits for every pod of the old copy to have been deleted, and to linger.
func (m mover) awaitTerminating() {
	m.e.Helper()
	m.e.eventually("the old pods to be terminating", func() error {
		pods := m.podsIn(m.from)
		running := slices.ContainsFunc(pods, func(pod corev1.Pod) bool { return pod.DeletionTimestamp == nil })
		return unless(len(pods) > 0 && !running, "of %d, not all are", len(pods))
	})
}

// wantEvictionsCounted compares the metric with the events of the workloads that there are.
func (e *env) wantEvictionsCounted(m *manager, reasons ...string) {
	e.Helper()
	list, err := workloads(metav1.NamespaceAll).List(e.ctx, metav1.ListOptions{})
	e.check(err)
	var messages []string
	for _, w := range list.Items {
		messages = append(messages, workload{e, w.Namespace, w.Name}.events("Evicted")...)
	}
	for _, reason := range reasons {
		want := float64(strings.Count(strings.Join(messages, "\n"), reason))
		m.awaitMetric(fmt.Sprintf("atoll_evictions_total{reason=%q}", reason), want, want)
	}
}

func TestApplicationFailover(t *testing.T) {
	e := newEnv(t)
	m := e.start(noDelay, noCrowd, unpaced)
	e.joinMixed()

	tests := map[string]func(*env, route, func()){
		"Gracefully waits for the new copy":   testGracefulPurge,
		"the grace period ends the wait":      testGracePeriod,
		"Immediately waits for the old pods":  testImmediatePurge,
		"force ends the wait":                 testForcedPurge,
		"Never leaves the old copy":           testNoPurge,
		"it returns after the cooldown":       testReturnAfterCooldown,
		"Divided replicas go to the others":   testEvictedReplicas,
		"a bad rollout that serves stays put": testBadRollout,
	}
	for _, mode := range purgeModes {
		tests["with no other member it stays under "+mode] = func(e *env, r route, _ func()) { testNoReplacement(e, r, mode) }
	}
	scenarios := along(tests, route{eu, us}, route{us, eu})
	maps.Copy(scenarios, map[string]scenario{
		"an image that fails everywhere stops at the cap": func(e *env, _ func()) { testFailoverIsCapped(e, m) },
		"and purges nothing under Gracefully":             testNothingHealthyPurgesNothing,
	})
	e.sideBySide(scenarios)
	e.wantEvictionsCounted(m, "ApplicationFailure", "ClusterFailure", "Manual")
}

func testGracefulPurge(e *env, r route, _ func()) {
	m := e.mover(r, "FROM, TO", "application: {tolerationSeconds: 2}")
	a, broken := e.audit(), time.Now()
	m.breakIn(r.from, r.to)
	eviction := m.reach("TO=Unhealthy FROM:Replacing").Evictions[0]
	if waited := eviction.Since.Sub(broken); waited < 2*time.Second {
		e.Errorf("the move began %v after the failure, within the toleration", waited)
	}
	e.wantEqual("reason", v1alpha1.EvictionApplicationFailure, eviction.Reason)
	e.settle(eu)
	a.wantNoWritesFor(m.workload, r.from)

	m.mendIn(r.to)
	m.awaitMoved()
	m.awaitCondition("Scheduled", "Scheduled")
	m.awaitEvents(1, "Evicted", r.from.Name, r.to.Name, "ApplicationFailure")
}

func testGracePeriod(e *env, r route, _ func()) {
	m := e.mover(r, "FROM, TO", onAppFailure+", purgeMode: Graciously, gracePeriodSeconds: 1")
	m.breakIn(r.from, r.to)
	m.reach("TO=Unhealthy FROM:Purged")
	m.wantAbsent(web, r.from)
}

func testImmediatePurge(e *env, r route, _ func()) {
	m := e.mover(r, "FROM, TO", onAppFailure+", purgeMode: Immediately")
	a := e.audit()
	m.holdPodsIn(r.from)
	m.breakIn(r.from)
	m.awaitTerminating()
	e.settle(eu)
	m.reach("FROM:Purging")
	m.awaitCondition("Scheduled", "AwaitingPurge", r.from.Name)
	a.wantNoWritesFor(m.workload, r.to)

	m.releasePodsIn(r.from)
	m.awaitMoved()
	m.awaitEvents(1, "Evicted")
}

func testForcedPurge(e *env, r route, _ func()) {
	m := e.mover(r, "FROM, TO", onAppFailure+", purgeMode: Immediately")
	m.holdPodsIn(r.from)
	m.breakIn(r.from)
	m.awaitTerminating()
	m.force()
	e.wantEqual("forced", true, m.reach("TO=Healthy FROM:Purging").Evictions[0].Forced)
	m.awaitStatus("no request", func(w *v1alpha1.FederatedWorkload) bool { return len(w.Annotations) == 0 })
	m.releasePodsIn(r.from)
	m.awaitMoved()
}

func testNoPurge(e *env, r route, _ func()) {
	m := e.mover(r, "FROM, TO", onAppFailure+", purgeMode: Never")
	m.breakIn(r.from)
	m.awaitKept()

	a := e.audit()
	m.setManifests(deploymentOf("web", 2, nextImage))
	m.awaitImage(nextImage, r.to)
	e.settle(eu)
	a.wantNoWritesFor(m.workload, r.from)
}

func testNoReplacement(e *env, r route, purgeMode string) {
	m := e.mover(r, "FROM", onAppFailure+", purgeMode: "+purgeMode)
	a := e.audit()
	m.breakIn(r.from)
	m.reach("FROM=Unhealthy FROM:Waiting")
	m.awaitCondition("Scheduled", "NoReplacement", r.from.Name)
	e.settle(eu)

	m.mendIn(r.from)
	m.reach("FROM=Healthy")
	m.awaitCondition("Scheduled", "Scheduled")
	a.wantNoWritesFor(m.workload, eu, us, ap)
	m.awaitEvents(0, "Evicted")
}

func testReturnAfterCooldown(e *env, r route, _ func()) {
	m := e.mover(r, "FROM, TO", onAppFailure)
	m.breakIn(r.from)
	left := m.awaitMoved().Since
	m.mendIn(r.from)
	m.breakIn(r.to)
	m.awaitCondition("Scheduled", "NoReplacement", "cooldown")

	// The cooldown is cut to one that has yet to end, however long all that took.
	cooldown := time.Since(left.Time).Truncate(time.Second) + 3*time.Second
	m.patch(fmt.Sprintf("{spec: {failover: {cooldownSeconds: %.0f}}}", cooldown.Seconds()))
	returned := m.object(r.from, web).await("status.readyReplicas", "2").GetCreationTimestamp()
	if away := returned.Sub(left.Time); away < cooldown {
		e.Errorf("it returned after %v, within the cooldown of %v", away, cooldown)
	}
	m.object(r.to, web).awaitGone()
	m.awaitReplicas(r.spell("FROM=2/2"))
	m.awaitEvents(2, "Evicted")
}

func testEvictedReplicas(e *env, r route, _ func()) {
	m := e.divided(r, onAppFailure)
	m.breakIn(r.from)
	m.awaitMoved()
	m.awaitReplicas(r.spell("TO=4/4"))
}

func testBadRollout(e *env, r route, _ func()) {
	m := e.mover(r, "FROM, TO", "")
	a := e.audit()
	m.patch("{spec: {failover: {application: {tolerationSeconds: 0, startupSeconds: 0}}}}")
	m.setManifests(deploymentOf("web", 2, brokenImage))
	m.object(r.from, web).await("status.replicas", "3")
	e.settle(eu)
	m.reach("FROM=Degraded")
	a.wantNoWritesFor(m.workload, r.to)
	m.awaitEvents(0, "Evicted")
}

// failsEverywhere lacks the end of its failover.
const failsEverywhere = "placement: {clusterNames: [eu, us, ap]}, scheduling: {clusterCount: 1}, " +
	"failover: {application: {tolerationSeconds: 0, startupSeconds: 0}, cooldownSeconds: 0"

func testFailoverIsCapped(e *env, m *manager) {
	w := e.webIn(failsEverywhere+", purgeMode: Immediately}", deploymentOf("web", 1, brokenImage))
	for move := range int32(3) {
		w.awaitStatus(fmt.Sprint("move ", move+1), func(live *v1alpha1.FederatedWorkload) bool { return live.Status.Moves > move })
	}
	status := w.awaitCondition("Scheduled", "FailoverExhausted", "3 moves").Status
	m.awaitMetric(`atoll_workloads_stuck{reason="FailoverExhausted"}`, 1, 1)
	a := e.audit()
	e.settle(eu)
	a.wantNoWritesFor(w, eu, us, ap)
	e.wantEqual("moves and copies", []int32{3, 1}, []int32{status.Moves, status.Placed})
	w.awaitEvents(3, "Evicted")
	e.wantEqual("where three moves between the first two members end", "us", status.Clusters[0].Name)

	w.patch("{spec: {failover: {application: {startupSeconds: 600}}, manifests: [" + deploymentOf("web", 1, goodImage) + "]}}")
	w.awaitCondition("Healthy", "Healthy")
	e.wantEqual("moves", int32(0), w.awaitCondition("Scheduled", "Scheduled").Status.Moves)
}

func testNothingHealthyPurgesNothing(e *env, _ func()) {
	w := e.webIn(failsEverywhere+"}", deploymentOf("web", 1, brokenImage))
	w.awaitCondition("Scheduled", "NoReplacement")
	e.settle(eu)
	w.await("ap=Unhealthy ap:Waiting eu:Replacing us:Replacing")
	for _, c := range fleet.Members {
		w.object(c, web).await("metadata.deletionTimestamp", "<nil>")
	}
	w.awaitEvents(2, "Evicted")
}
