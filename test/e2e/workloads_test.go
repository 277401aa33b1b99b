package e2e

import (
	"fmt"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/atoll-federation/atoll/test/e2e/framework"
	"github.com/atoll-federation/atoll/test/internal/testbed"
)

const (
	// web is the Deployment of CreateWebWorkload.
	web = "Deployment/web"
	// inBoth places a workload in a Push member and a Pull member. bothHealthy is its state once it runs there.
	inBoth      = "placement: {clusterNames: [eu, us]}"
	bothHealthy = "eu=Healthy us=Healthy"
)

// Each scenario has converged when it calls next, which restarts the controller-manager and the agent.
func TestWorkloads(t *testing.T) {
	e := framework.NewEnv(t)
	e.AddNode(eu, nil)
	e.AddNode(us, nil)
	m := e.StartManagerNoElection(framework.NoDeletionDelay, framework.LargeDeletionBudget)
	pullAgent := e.JoinMixed()

	e.RunScenarios(map[string]framework.Scenario{
		"health is gathered":                   testHealthIsGathered,
		"a failed Job is Unhealthy":            testFailedJob,
		"a Job runs once":                      testJobRunsOnce,
		"Divided replicas add up":              testDividedReplicas,
		"Unmanaged replicas are the member's":  testUnmanagedReplicas,
		"overrides, drift and pruning":         testWorkloadEdits,
		"what members fill in survives":        testFilledInFieldsSurvive,
		"dependencies follow":                  testDependenciesFollow,
		"a dependency that stays is warned of": testStayingDependency,
		"a Secret is shared":                   testSharedSecret,
	}, func() {
		e.Settle(eu)
		a := e.StartAudit()
		e.AwaitProbes(eu, 5)
		m.Kill()
		pullAgent.Kill()
		m = e.StartManagerNoElection(framework.NoDeletionDelay, framework.LargeDeletionBudget)
		e.RestartAgent(pullAgent)
		e.Eventually("the agent to watch", func() error {
			return framework.ErrorUnless(a.Count(us, "watch", "jobs") > 0, "it doesn't")
		})
		e.Settle(eu)
		a.WantNoWrites()
	})
}

func testHealthIsGathered(e *framework.Env, next func()) {
	daemons := fmt.Sprintf(`{apiVersion: apps/v1, kind: DaemonSet, metadata: {name: logs}, spec: {selector: {matchLabels: {app: logs}}, template: %s}}`,
		framework.PodTemplateYAML("logs", framework.GoodImage, "tolerations: [{operator: Exists}]"))
	w := e.CreateWebWorkload(inBoth, framework.DeploymentYAML("web", 2, framework.GoodImage), framework.SettingsConfigMap)
	all := map[string]framework.Workload{
		web:              w,
		"StatefulSet/db": e.CreateWorkload(w.Namespace, "db", inBoth, framework.StatefulSetYAML("db", 3, framework.GoodImage)),
		"DaemonSet/logs": e.CreateWorkload(w.Namespace, "logs", inBoth, daemons),
	}
	for _, each := range all {
		each.AwaitState(bothHealthy)
	}
	w.AwaitReplicas("eu=2/2 us=2/2")
	all["StatefulSet/db"].AwaitReplicas("eu=3/3 us=3/3")
	w.AwaitCondition("Scheduled", "Scheduled")
	w.AwaitCondition("Synced", "Synced")
	live := w.AwaitCondition("Healthy", "Healthy")
	e.WantEqual("placed, synced and healthy", []int32{2, 2, 2},
		[]int32{live.Status.Placed, live.Status.Synced, live.Status.Healthy})
	w.WantAbsent(web, ap)
	for _, c := range []*testbed.Cluster{eu, us} {
		ownership := w.Object(c, web).Get().GetAnnotations()
		e.WantEqual("ownership annotations in "+c.Name, []string{"FederatedWorkload/" + w.Namespace + "/web", string(live.UID)},
			[]string{ownership["atoll.dev/source"], ownership["atoll.dev/source-uid"]})
	}

	w.BreakPods(us)
	for kindAndName, each := range all {
		each.AwaitState("eu=Healthy us=Unhealthy")
		each.AwaitCondition("Healthy", "Unhealthy", "us", kindAndName)
	}
	w.AwaitReplicas("eu=2/2 us=0/2")
	all["StatefulSet/db"].AwaitReplicas("eu=3/3 us=0/3")

	next()
	w.FixPods(us)
	w.BreakPods(eu)
	for _, each := range all {
		status := each.AwaitState("eu=Unhealthy us=Healthy").Status
		e.WantEqual("which have unhealthySince", []bool{true, false},
			[]bool{status.Clusters[0].UnhealthySince != nil, status.Clusters[1].UnhealthySince != nil})
	}
}

func testFailedJob(e *framework.Env, next func()) {
	w := e.CreateWebWorkload(inBoth, framework.JobYAML("good", framework.GoodImage))
	w.AwaitState(bothHealthy)
	w.SetManifests(framework.JobYAML("bad", framework.BrokenImage))
	for _, c := range []*testbed.Cluster{eu, us} {
		w.Object(c, "Job/bad").AwaitField("status.failed", "1")
		w.Object(c, "Job/good").AwaitGone()
		e.Eventually("the dropped Job's pod to go", func() error {
			return framework.ErrorUnless(len(w.Pods(c)) == 1, "it is there")
		})
	}
	w.AwaitState("eu=Unhealthy us=Unhealthy")
	w.AwaitCondition("Healthy", "Unhealthy", "Job/bad")
	next()
}

func testJobRunsOnce(e *framework.Env, next func()) {
	const ttl = "ttlSecondsAfterFinished: 0"
	a := e.StartAudit()
	w := e.CreateWebWorkload(inBoth, framework.JobYAML("migrate", framework.GoodImage, ttl))
	awaitRuns := func(want int) {
		e.Helper()
		w.AwaitState(bothHealthy)
		for _, c := range []*testbed.Cluster{eu, us} {
			w.Object(c, "Job/migrate").AwaitGone()
			// Each run changes the member's record once. The Job itself is written twice, and again after a conflict.
			e.WantEqual("runs in "+c.Name, want, strings.Count(fmt.Sprint(a.WritesIn(c, w.Namespace)), "atoll-jobs-web"))
		}
	}
	awaitRuns(1)

	next()
	restarted := e.StartAudit()
	w.SetManifests(framework.JobYAML("migrate", framework.GoodImage, ttl), framework.SettingsConfigMap)
	w.AwaitCondition("Synced", "Synced")
	awaitRuns(1)
	for _, c := range []*testbed.Cluster{eu, us} {
		e.WantEqual("writes in "+c.Name, []string{"patch configmaps settings"}, restarted.WritesIn(c, w.Namespace))
	}

	w.SetManifests(framework.JobYAML("migrate", framework.NextImage, ttl), framework.SettingsConfigMap)
	w.AwaitCondition("Synced", "Synced")
	awaitRuns(2)
}

func testDividedReplicas(e *framework.Env, next func()) {
	w := e.CreateWebWorkload("scheduling: {replicaMode: Divided, weights: [{placement: {clusterNames: [us]}, weight: 2}]}",
		framework.DeploymentYAML("web", 4, framework.GoodImage))
	w.AwaitReplicas("ap=1/1 eu=1/1 us=2/2")
	w.AwaitState("ap=Healthy " + bothHealthy)

	next()
	// Five replicas can't be divided exactly by these weights, so one member gets the remainder.
	w.SetManifests(framework.DeploymentYAML("web", 5, framework.GoodImage))
	w.AwaitCondition("Synced", "Synced")
	var sum int32
	for _, c := range w.AwaitState("ap=Healthy " + bothHealthy).Status.Clusters {
		sum += c.ReadyReplicas
	}
	e.WantEqual("ready replicas", int32(5), sum)

	w.SetManifests(framework.DeploymentYAML("web", 3, framework.GoodImage))
	w.Patch("{spec: {" + inBoth + "}}")
	w.AwaitReplicas("eu=1/1 us=2/2")
	w.Object(ap, web).AwaitGone()
}

func testUnmanagedReplicas(e *framework.Env, next func()) {
	const unmanaged = "scheduling: {replicaMode: Unmanaged}"
	w := e.CreateWebWorkload(inBoth + ", " + unmanaged)
	switched := e.CreateWorkload(w.Namespace, "switched", inBoth, framework.DeploymentYAML("switched", 2, framework.GoodImage))
	w.AwaitReplicas("eu=2/2 us=2/2")
	for c, replicas := range map[*testbed.Cluster]int{eu: 3, us: 1} {
		scale := fmt.Appendf(nil, `{"spec":{"replicas":%d}}`, replicas)
		e.Succeeds(c.Client.AppsV1().Deployments(w.Namespace).
			Patch(e.Ctx, "web", types.MergePatchType, scale, metav1.PatchOptions{FieldManager: "autoscaler"}, "scale"))
	}
	w.AwaitReplicas("eu=3/3 us=1/1")
	w.AwaitState(bothHealthy)
	switched.AwaitState(bothHealthy)
	switched.Patch("{spec: {" + unmanaged + "}}")
	switched.AwaitCondition("Synced", "Synced")

	next()
	for each, want := range map[framework.Workload]string{w: "eu=3/3 us=1/1", switched: "eu=2/2 us=2/2"} {
		each.SetManifests(framework.DeploymentYAML(each.Name, 4, framework.NextImage))
		each.AwaitImage(framework.NextImage, eu, us)
		each.AwaitState(bothHealthy)
		each.AwaitReplicas(want)
	}
}

func testWorkloadEdits(e *framework.Env, next func()) {
	w := e.CreateWebWorkload(inBoth+`, overrides: [
  {placement: {clusterNames: [us]}, target: {kind: Deployment, name: web}, patch: {spec: {template: {spec: {containers: [{name: app, image: "`+framework.NextImage+`"}]}}}}},
  {placement: {clusterNames: [eu]}, target: {kind: Deployment, name: web}, patch: {spec: {replicas: 1}}}]`,
		framework.DeploymentYAML("web", 2, framework.GoodImage), framework.SettingsConfigMap)
	w.AwaitReplicas("eu=1/1 us=2/2")
	w.AwaitImage(framework.GoodImage, eu)
	w.AwaitImage(framework.NextImage, us)
	w.AwaitState(bothHealthy)

	next()
	for c, replicas := range map[*testbed.Cluster]string{eu: "1", us: "2"} {
		w.Object(c, web).Patch(`{"spec":{"replicas":0}}`)
		w.Object(c, web).AwaitField("spec.replicas", replicas)
	}
	w.Patch("{spec: {overrides: null, manifests: [" + framework.DeploymentYAML("web", 2, framework.GoodImage) + "]}}")
	w.AwaitImage(framework.GoodImage, us)
	w.AwaitReplicas("eu=2/2 us=2/2")
	w.Object(eu, "ConfigMap/settings").AwaitGone()
	w.Object(us, "ConfigMap/settings").AwaitGone()
}

const dataPVC = `{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}`

func testFilledInFieldsSurvive(e *framework.Env, next func()) {
	version := func(v string) []string {
		manifests := []string{
			`{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {selector: {app: web}, ports: [{port: 80, targetPort: ` + v + `}]}}`, dataPVC, robotAccount,
		}
		for i := range manifests {
			manifests[i] = strings.Replace(manifests[i], "metadata: {", "metadata: {labels: {version: "+v+"}, ", 1)
		}
		return manifests
	}
	w := e.CreateWebWorkload(inBoth, version("one")...)
	w.AwaitCondition("Synced", "Synced")
	addresses := map[*testbed.Cluster]string{}
	for _, c := range []*testbed.Cluster{eu, us} {
		service, err := c.Client.CoreV1().Services(w.Namespace).Get(e.Ctx, "web", metav1.GetOptions{})
		e.NoError(err)
		addresses[c] = service.Spec.ClusterIP
		w.Object(c, "PersistentVolumeClaim/data").Patch(`{"spec":{"volumeName":"disk-1"}}`)
		w.Object(c, "ServiceAccount/robot").Patch(`{"secrets":[{"name":"added"}]}`)
	}

	next()
	w.SetManifests(version("two")...)
	w.AwaitCondition("Synced", "Synced")
	for c, address := range addresses {
		for kindAndName, kept := range map[string][2]string{
			"Service/web":                {"spec.clusterIP", address},
			"PersistentVolumeClaim/data": {"spec.volumeName", "disk-1"},
			"ServiceAccount/robot":       {"secrets", "[map[name:added]]"},
		} {
			w.Object(c, kindAndName).AwaitField("metadata.labels.version", "two")
			w.Object(c, kindAndName).AwaitField(kept[0], kept[1])
		}
	}
}
