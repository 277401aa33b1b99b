package e2e

import (
	"fmt"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/test/e2e/framework"
	"github.com/atoll-federation/atoll/test/internal/testbed"
)

const oneOfBoth = "placement: {clusterNames: [FROM, TO]}, scheduling: {clusterCount: 1}"

// Every old instance here could be deleted at once, as far as the deletion brake is concerned. The step is a crash of the
// controller-manager, in the middle of every move.
func TestMoves(t *testing.T) {
	e := framework.NewEnv(t)
	flags := []string{
		framework.NoDeletionDelay, framework.LargeDeletionBudget, fastEvictions,
		"--workload-kinds=Deployment.apps,StatefulSet.apps,Job.batch,CronJob.batch,HorizontalPodAutoscaler.autoscaling,Gadget.example.com",
	}
	for _, c := range []*testbed.Cluster{eu, us} {
		e.Apply(c, strings.Replace(gadgetDefinition, "        properties:\n", gadgetStatus, 1))
		e.AwaitServed(c, "example.com/v1", "gadgets")
	}
	m := e.StartManagerNoElection(flags...)
	e.RunFakeKubelets(eu, us)
	e.Join(ap)
	e.JoinWithAtollctl(eu)
	e.JoinPull(us, framework.NoLeaderElection)

	tests := map[string]func(*framework.Env, route, func()){
		"the new member has no ready pod":        testMoveToBrokenPods,
		"the new member refuses the Deployment":  testRefusedMove,
		"a new Divided share":                    testNewShare,
		"an Unmanaged instance keeps its size":   testUnmanagedMove,
		"an autoscaler keeps its replicas":       testAutoscaledMove,
		"a CronJob's run outlasts an eviction":   testCronJobEviction,
		"a CronJob's run outlasts a placement":   testCronJobPlacement,
		"completed Jobs stay":                    testCompletedJobsStay,
		"a custom resource needs its controller": testCustomResourceMove,
		"the namespace leaves last":              testNamespaceLeavesLast,
	}
	e.RunScenarios(forEachRoute(tests, route{eu, us}, route{us, eu}), func() {
		m.Kill()
		m = e.StartManagerNoElection(flags...)
		e.Settle(eu)
	})
}

// The Push member eu hangs and the agent of us dies. Both return in the second step.
func TestMoveToAnUnreachableMember(t *testing.T) {
	e := framework.NewEnv(t)
	e.StartManager(framework.NoDeletionDelay, framework.LargeDeletionBudget)
	pullAgent := e.JoinMixed()

	test := func(e *framework.Env, r route, next func()) {
		m := newMovingWorkload(e, r, "placement: {clusterNames: [FROM]}")
		next()
		a := e.StartAudit()
		m.placeIn("TO")
		m.awaitWait(v1alpha1.WaitReplacement, "Healthy in TO")
		e.AwaitDisconnected("us")
		e.AwaitMember("eu", "Unreachable")
		a.WantNoWritesFor(m.Workload, r.from)
		next()
		m.awaitReplaced(web)
	}
	tests := map[string]func(*framework.Env, route, func()){"the old instance stays": test}
	e.RunScenarios(forEachRoute(tests, route{ap, eu}, route{ap, us}), func() {
		e.Hang(eu)
		pullAgent.Kill()
	}, func() {
		e.NoError(eu.Resume())
		e.RestartAgent(pullAgent)
	})
}

const gadgetStatus = `        properties:
          status: {type: object, x-kubernetes-preserve-unknown-fields: true}
`

// newMovingWorkload creates a workload, and waits until it is Healthy in FROM.
func newMovingWorkload(e *framework.Env, r route, fields string, manifests ...string) failoverWorkload {
	e.Helper()
	m := failoverWorkload{e.CreateWebWorkload(r.expand(fields), manifests...), r}
	m.awaitState("FROM=Healthy")
	return m
}

func (m failoverWorkload) placeIn(members string) {
	m.Env.Helper()
	m.Patch(m.expand("{spec: {placement: {clusterNames: [" + members + "]}}}"))
}

func (m failoverWorkload) evict() {
	m.Env.Helper()
	m.Patch(m.expand(`{metadata: {annotations: {evict.atoll.dev/FROM: "true"}}}`))
}

// awaitWait waits until an eviction or a pending move has a wait whose message mentions some words, and returns its hold.
func (m failoverWorkload) awaitWait(wait v1alpha1.MoveWait, mentions string) string {
	m.Env.Helper()
	var move v1alpha1.Move
	m.AwaitStatus(fmt.Sprintf("a wait for %s that mentions %q", wait, mentions), func(w *v1alpha1.FederatedWorkload) bool {
		for _, eviction := range w.Status.Evictions {
			move = eviction.Move
		}
		for _, pending := range w.Status.PendingMoves {
			move = pending.Move
		}
		return move.WaitsFor == wait && strings.Contains(move.Message, m.expand(mentions))
	})
	return move.Hold
}

// awaitReplaced waits until an object is gone from FROM, and the status has no pending move.
func (m failoverWorkload) awaitReplaced(kindAndName string) {
	m.Env.Helper()
	m.Object(m.from, kindAndName).AwaitGone()
	m.AwaitStatus("no pending move", func(w *v1alpha1.FederatedWorkload) bool { return len(w.Status.PendingMoves) == 0 })
	m.AwaitCondition("Synced", "Synced")
}

// scale scales the Deployment in a member as an autoscaler would.
func (m failoverWorkload) scale(c *testbed.Cluster, replicas int) {
	m.Env.Helper()
	patch := fmt.Appendf(nil, `{"spec":{"replicas":%d}}`, replicas)
	m.Env.Succeeds(m.Object(c, web).API.
		Patch(m.Env.Ctx, "web", types.MergePatchType, patch, metav1.PatchOptions{FieldManager: "autoscaler"}, "scale"))
}

func testMoveToBrokenPods(e *framework.Env, r route, next func()) {
	m := newMovingWorkload(e, r, "placement: {clusterNames: [FROM]}, scheduling: {clusterCount: 1}")
	a := e.StartAudit()
	m.BreakPods(r.to)
	m.placeIn("TO")
	m.awaitState("TO=Unhealthy")
	m.AwaitCondition("Synced", "DeletionPending", "Healthy in "+r.to.Name, "atoll.dev/approve-deletion")
	next()
	a.WantNoWritesFor(m.Workload, r.from)

	m.FixPods(r.to)
	m.awaitReplaced(web)
}

func testRefusedMove(e *framework.Env, r route, next func()) {
	m := newMovingWorkload(e, r, "placement: {clusterNames: [FROM]}")
	a := e.StartAudit()
	m.Patch(r.expand(`{spec: {placement: {clusterNames: [TO]}, overrides: [
  {placement: {clusterNames: [TO]}, target: {kind: Deployment, name: web}, patch: {spec: {minReadySeconds: -1}}}]}}`))
	m.AwaitProblem("ApplyFailed", web, "minReadySeconds", r.to)
	hold := m.awaitWait(v1alpha1.WaitReplacement, "Healthy in TO")
	next()
	a.WantNoWritesFor(m.Workload, r.from)

	m.Patch(fmt.Sprintf("{metadata: {annotations: {atoll.dev/approve-deletion: %q}}}", hold))
	m.Object(r.from, web).AwaitGone()
}

func testNewShare(e *framework.Env, r route, next func()) {
	set := strings.Replace(framework.StatefulSetYAML("db", 4, framework.GoodImage),
		"spec: {", "spec: {persistentVolumeClaimRetentionPolicy: {whenScaled: Delete}, ", 1)
	m := newMovingWorkload(e, r, "placement: {clusterNames: [FROM]}, scheduling: {replicaMode: Divided}", set)
	m.Object(r.from, "StatefulSet/db").AwaitField("spec.persistentVolumeClaimRetentionPolicy.whenScaled", "Retain")
	a := e.StartAudit()
	m.BreakPods(r.to)
	m.placeIn("FROM, TO")
	m.Object(r.to, "StatefulSet/db").AwaitField("spec.replicas", "2")
	m.awaitWait(v1alpha1.WaitReplacement, "Healthy in TO")
	next()
	a.WantNoWritesFor(m.Workload, r.from)

	m.FixPods(r.to)
	m.AwaitReplicas("eu=2/2 us=2/2")
	m.AwaitCondition("Scheduled", "Scheduled")
}

func testUnmanagedMove(e *framework.Env, r route, next func()) {
	m := newMovingWorkload(e, r, "placement: {clusterNames: [FROM, TO]}, scheduling: {clusterCount: 1, replicaMode: Unmanaged}")
	m.scale(r.from, 5)
	m.AwaitReplicas(r.expand("FROM=5/5"))
	next()
	m.evict()
	m.awaitMoved()
	m.AwaitReplicas(r.expand("TO=5/5"))
}

func testAutoscaledMove(e *framework.Env, r route, next func()) {
	const scaler = `{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: web},
  spec: {maxReplicas: 9, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}}}`
	m := newMovingWorkload(e, r, "placement: {clusterNames: [FROM]}", scaler, framework.DeploymentYAML("web", 1, framework.GoodImage))
	m.scale(r.from, 3)
	m.AwaitReplicas(r.expand("FROM=3/3"))
	next()
	m.placeIn("TO")
	m.awaitReplaced(web)
	m.AwaitReplicas(r.expand("TO=3/3"))
}

func testCronJobEviction(e *framework.Env, r route, next func()) {
	testCronJobMove(e, r, next, failoverWorkload.evict)
}

func testCronJobPlacement(e *framework.Env, r route, next func()) {
	testCronJobMove(e, r, next, func(m failoverWorkload) { m.placeIn("TO") })
}

// The test takes the place of the CronJob controller, which would start a run only once a minute.
func testCronJobMove(e *framework.Env, r route, next func(), move func(failoverWorkload)) {
	const billing = "CronJob/billing"
	cronJob := fmt.Sprintf(`{apiVersion: batch/v1, kind: CronJob, metadata: {name: billing},
  spec: {schedule: "@yearly", jobTemplate: {spec: {template: %s}}}}`,
		framework.PodTemplateYAML("billing", framework.GoodImage, "restartPolicy: Never"))
	m := newMovingWorkload(e, r, oneOfBoth, cronJob)
	old := m.Object(r.from, billing)
	setActive := func(jobs string) {
		patch := []byte(`{"status":{"active":` + jobs + `}}`)
		e.Succeeds(old.API.Patch(e.Ctx, old.Name, types.MergePatchType, patch, metav1.PatchOptions{}, "status"))
	}
	setActive(`[{"kind":"Job","name":"billing-1"}]`)
	move(m)
	old.AwaitField("spec.suspend", "true")
	m.Object(r.to, billing).AwaitField("spec.suspend", "false")
	m.awaitWait(v1alpha1.WaitJobs, "running Jobs have until")
	next()
	e.WantEqual("the old CronJob's deletionTimestamp", (*metav1.Time)(nil), old.Get().GetDeletionTimestamp())

	setActive("null")
	m.awaitReplaced(billing)
}

func testCompletedJobsStay(e *framework.Env, r route, next func()) {
	m := newMovingWorkload(e, r, oneOfBoth, framework.JobYAML("migrate", framework.GoodImage, "ttlSecondsAfterFinished: 1"))
	m.Object(r.from, "Job/migrate").AwaitGone()
	a := e.StartAudit()
	m.placeIn("TO")
	m.AwaitCondition("Scheduled", "Scheduled", "its Jobs have completed")
	m.evict()
	m.AwaitCondition("Scheduled", "NoReplacement", "its Jobs have completed")
	next()
	a.WantNoWritesFor(m.Workload, r.from, r.to)
}

func testCustomResourceMove(e *framework.Env, r route, next func()) {
	const gadget = "Gadget/one"
	m := newMovingWorkload(e, r, oneOfBoth, gadgetWith("size: 1"))
	setReady := func(c *testbed.Cluster, status string) {
		m.Object(c, gadget).Patch(`{"status":{"conditions":[{"type":"Ready","status":"` + status + `"}]}}`)
	}
	setReady(r.from, "True")
	m.AwaitStatus("the old status", func(w *v1alpha1.FederatedWorkload) bool { return w.Status.Clusters[0].Reported[gadget] })
	m.evict()
	m.awaitWait(v1alpha1.WaitReplacement, "the status of Gadget/one in TO")
	next()
	setReady(r.to, "False")
	m.awaitState("TO=Unhealthy FROM:Replacing")

	setReady(r.to, "True")
	m.awaitReplaced(gadget)
}

func testNamespaceLeavesLast(e *framework.Env, r route, next func()) {
	namespace := e.NewWorkloadNamespace(e.SampleSpec("", "Delete", "eu", "us"), 2)
	deployment := framework.DeploymentYAML("web", 1, framework.GoodImage)
	m := failoverWorkload{e.CreateWorkload(namespace, "web", r.expand(oneOfBoth), deployment), r}
	m.awaitState("FROM=Healthy")
	a := e.StartAudit()
	m.BreakPods(r.to)
	e.PlaceOnlyIn(namespace, r.to.Name)
	m.awaitState("TO=Unhealthy")
	e.AwaitSourceReason(namespace, "DeletionPending", "Healthy in another member: web", "atoll.dev/approve-deletion")
	next()
	e.WantEqual("writes in the old member", []string(nil), a.WritesIn(r.from, namespace))

	m.FixPods(r.to)
	e.AwaitSource(namespace, "Synced", 1, 1)
	e.WantNoNamespace(r.from, namespace)
	m.AwaitCondition("Synced", "Synced")
}
