package e2e

import (
	"fmt"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/atoll-federation/atoll/test/internal/testbed"
)

// Each scenario has converged when it calls next, which restarts the controller-manager and the agent.
func TestWorkloads(t *testing.T) {
	e := newEnv(t)
	e.addNode(eu, nil)
	e.addNode(us, nil)
	m := e.startAlone(noDelay, noCrowd)
	pulling := e.joinMixed()

	e.sideBySide(map[string]scenario{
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
		e.settle(eu)
		a := e.audit()
		e.awaitProbes(eu, 5)
		m.Kill()
		pulling.Kill()
		m = e.startAlone(noDelay, noCrowd)
		e.reviveAgent(pulling)
		e.eventually("the agent to watch", func() error { return unless(a.count(us, "watch", "jobs") > 0, "it doesn't") })
		e.settle(eu)
		a.wantNoWrites()
	})
}

func testHealthIsGathered(e *env, next func()) {
	daemons := fmt.Sprintf(`{apiVersion: apps/v1, kind: DaemonSet, metadata: {name: logs}, spec: {selector: {matchLabels: {app: logs}}, template: %s}}`,
		podsOf("logs", goodImage, "tolerations: [{operator: Exists}]"))
	w := e.webIn(inBoth, deploymentOf("web", 2, goodImage), settings)
	all := map[string]workload{
		web:              w,
		"StatefulSet/db": e.createWorkload(w.namespace, "db", inBoth, statefulSetOf("db", 3, goodImage)),
		"DaemonSet/logs": e.createWorkload(w.namespace, "logs", inBoth, daemons),
	}
	for _, each := range all {
		each.await(bothHealthy)
	}
	w.awaitReplicas("eu=2/2 us=2/2")
	all["StatefulSet/db"].awaitReplicas("eu=3/3 us=3/3")
	w.awaitCondition("Scheduled", "Scheduled")
	w.awaitCondition("Synced", "Synced")
	live := w.awaitCondition("Healthy", "Healthy")
	e.wantEqual("placed, synced and healthy", []int32{2, 2, 2}, []int32{live.Status.Placed, live.Status.Synced, live.Status.Healthy})
	w.wantAbsent(web, ap)
	for _, c := range []*testbed.Cluster{eu, us} {
		marks := w.object(c, web).get().GetAnnotations()
		e.wantEqual("marks in "+c.Name, []string{"FederatedWorkload/" + w.namespace + "/web", string(live.UID)}, []string{marks["atoll.dev/source"], marks["atoll.dev/source-uid"]})
	}

	w.breakIn(us)
	for kindAndName, each := range all {
		each.await("eu=Healthy us=Unhealthy")
		each.awaitCondition("Healthy", "Unhealthy", "us", kindAndName)
	}
	w.awaitReplicas("eu=2/2 us=0/2")
	all["StatefulSet/db"].awaitReplicas("eu=3/3 us=0/3")

	next()
	w.mendIn(us)
	w.breakIn(eu)
	for _, each := range all {
		status := each.await("eu=Unhealthy us=Healthy").Status
		e.wantEqual("which have unhealthySince", []bool{true, false}, []bool{status.Clusters[0].UnhealthySince != nil, status.Clusters[1].UnhealthySince != nil})
	}
}

func testFailedJob(e *env, next func()) {
	w := e.webIn(inBoth, jobOf("good", goodImage))
	w.await(bothHealthy)
	w.setManifests(jobOf("bad", brokenImage))
	for _, c := range []*testbed.Cluster{eu, us} {
		w.object(c, "Job/bad").await("status.failed", "1")
		w.object(c, "Job/good").awaitGone()
		e.eventually("the dropped Job's pod to go", func() error { return unless(len(w.podsIn(c)) == 1, "it is there") })
	}
	w.await("eu=Unhealthy us=Unhealthy")
	w.awaitCondition("Healthy", "Unhealthy", "Job/bad")
	next()
}

func testJobRunsOnce(e *env, next func()) {
	const ttl = "ttlSecondsAfterFinished: 0"
	a := e.audit()
	w := e.webIn(inBoth, jobOf("migrate", goodImage, ttl))
	awaitRuns := func(want int) {
		e.Helper()
		w.await(bothHealthy)
		for _, c := range []*testbed.Cluster{eu, us} {
			w.object(c, "Job/migrate").awaitGone()
			e.wantEqual("runs in "+c.Name, want, strings.Count(fmt.Sprint(a.writesInside(c, w.namespace)), "patch jobs migrate"))
		}
	}
	awaitRuns(1)

	next()
	w.setManifests(jobOf("migrate", goodImage, ttl), settings)
	w.awaitCondition("Synced", "Synced")
	awaitRuns(1)

	w.setManifests(jobOf("migrate", nextImage, ttl), settings)
	w.awaitCondition("Synced", "Synced")
	awaitRuns(2)
}

func testDividedReplicas(e *env, next func()) {
	w := e.webIn("scheduling: {replicaMode: Divided, weights: [{placement: {clusterNames: [us]}, weight: 2}]}", deploymentOf("web", 4, goodImage))
	w.awaitReplicas("ap=1/1 eu=1/1 us=2/2")
	w.await("ap=Healthy " + bothHealthy)

	next()
	// No weight divides five, so one member gets the rest.
	w.setManifests(deploymentOf("web", 5, goodImage))
	w.awaitCondition("Synced", "Synced")
	var sum int32
	for _, c := range w.await("ap=Healthy " + bothHealthy).Status.Clusters {
		sum += c.ReadyReplicas
	}
	e.wantEqual("ready replicas", int32(5), sum)

	w.setManifests(deploymentOf("web", 3, goodImage))
	w.patch("{spec: {" + inBoth + "}}")
	w.awaitReplicas("eu=1/1 us=2/2")
	w.object(ap, web).awaitGone()
}

func testUnmanagedReplicas(e *env, next func()) {
	const unmanaged = "scheduling: {replicaMode: Unmanaged}"
	w := e.webIn(inBoth + ", " + unmanaged)
	switched := e.createWorkload(w.namespace, "switched", inBoth, deploymentOf("switched", 2, goodImage))
	w.awaitReplicas("eu=2/2 us=2/2")
	for c, replicas := range map[*testbed.Cluster]int{eu: 3, us: 1} {
		scale := fmt.Appendf(nil, `{"spec":{"replicas":%d}}`, replicas)
		e.succeeds(c.Client.AppsV1().Deployments(w.namespace).Patch(e.ctx, "web", types.MergePatchType, scale, metav1.PatchOptions{FieldManager: "autoscaler"}, "scale"))
	}
	w.awaitReplicas("eu=3/3 us=1/1")
	w.await(bothHealthy)
	switched.await(bothHealthy)
	switched.patch("{spec: {" + unmanaged + "}}")
	switched.awaitCondition("Synced", "Synced")

	next()
	for each, want := range map[workload]string{w: "eu=3/3 us=1/1", switched: "eu=2/2 us=2/2"} {
		each.setManifests(deploymentOf(each.name, 4, nextImage))
		each.awaitImage(nextImage, eu, us)
		each.await(bothHealthy)
		each.awaitReplicas(want)
	}
}

// awaitImage is about the Deployment of the workload's name.
func (w workload) awaitImage(want string, members ...*testbed.Cluster) {
	w.e.Helper()
	for _, c := range members {
		w.e.eventually(fmt.Sprintf("the image %s in %s", want, c.Name), func() error {
			d, err := c.Client.AppsV1().Deployments(w.namespace).Get(w.e.ctx, w.name, metav1.GetOptions{})
			if err != nil {
				return err
			}
			got := d.Spec.Template.Spec.Containers[0].Image
			return unless(got == want, "it is %s", got)
		})
	}
}

func testWorkloadEdits(e *env, next func()) {
	w := e.webIn(inBoth+`, overrides: [
  {placement: {clusterNames: [us]}, target: {kind: Deployment, name: web}, patch: {spec: {template: {spec: {containers: [{name: app, image: "`+nextImage+`"}]}}}}},
  {placement: {clusterNames: [eu]}, target: {kind: Deployment, name: web}, patch: {spec: {replicas: 1}}}]`,
		deploymentOf("web", 2, goodImage), settings)
	w.awaitReplicas("eu=1/1 us=2/2")
	w.awaitImage(goodImage, eu)
	w.awaitImage(nextImage, us)
	w.await(bothHealthy)

	next()
	for c, replicas := range map[*testbed.Cluster]string{eu: "1", us: "2"} {
		w.object(c, web).patch(`{"spec":{"replicas":0}}`)
		w.object(c, web).await("spec.replicas", replicas)
	}
	w.patch("{spec: {overrides: null, manifests: [" + deploymentOf("web", 2, goodImage) + "]}}")
	w.awaitImage(goodImage, us)
	w.awaitReplicas("eu=2/2 us=2/2")
	w.object(eu, "ConfigMap/settings").awaitGone()
	w.object(us, "ConfigMap/settings").awaitGone()
}

const dataClaim = `{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}`

func testFilledInFieldsSurvive(e *env, next func()) {
	version := func(v string) []string {
		manifests := []string{`{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {selector: {app: web}, ports: [{port: 80, targetPort: ` + v + `}]}}`, dataClaim, robotAccount}
		for i := range manifests {
			manifests[i] = strings.Replace(manifests[i], "metadata: {", "metadata: {labels: {version: "+v+"}, ", 1)
		}
		return manifests
	}
	w := e.webIn(inBoth, version("one")...)
	w.awaitCondition("Synced", "Synced")
	addresses := map[*testbed.Cluster]string{}
	for _, c := range []*testbed.Cluster{eu, us} {
		service, err := c.Client.CoreV1().Services(w.namespace).Get(e.ctx, "web", metav1.GetOptions{})
		e.check(err)
		addresses[c] = service.Spec.ClusterIP
		w.object(c, "PersistentVolumeClaim/data").patch(`{"spec":{"volumeName":"disk-1"}}`)
		w.object(c, "ServiceAccount/robot").patch(`{"secrets":[{"name":"added"}]}`)
	}

	next()
	w.setManifests(version("two")...)
	w.awaitCondition("Synced", "Synced")
	for c, address := range addresses {
		for kindAndName, kept := range map[string][2]string{
			"Service/web":                {"spec.clusterIP", address},
			"PersistentVolumeClaim/data": {"spec.volumeName", "disk-1"},
			"ServiceAccount/robot":       {"secrets", "[map[name:added]]"},
		} {
			w.object(c, kindAndName).await("metadata.labels.version", "two")
			w.object(c, kindAndName).await(kept[0], kept[1])
		}
	}
}
