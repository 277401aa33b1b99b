//go:build pods

package e2e

import (
	"errors"
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/atoll-federation/atoll/test/e2e/framework"
	"github.com/atoll-federation/atoll/test/internal/testbed"
)

const (
	shortDeletionDelay = time.Second
	// slowStart is how long new pods stay unready. A deletion that waited only for the delay would happen meanwhile.
	slowStart       = shortDeletionDelay + 4*time.Second
	versionReplicas = 2
)

// TestPodsServeThroughChanges makes ordinary changes to an application while a client polls it. The application moves
// between the Push member eu and the Pull member us in both directions, so each change is made in both modes.
func TestPodsServeThroughChanges(t *testing.T) {
	e := framework.NewEnv(t)
	installAsPods(e, func(e *framework.Env, image string) {
		delay := "--deletion-delay=" + shortDeletionDelay.String()
		e.Atollctl("init", "--image", image, "--controller-arg="+delay, "--wait").Want(0)
	})
	joinPushForPods(e, eu)
	joinPullAsPods(e, us)
	e.RunConcurrently(map[string]func(*framework.Env){
		"from eu to us": func(e *framework.Env) { testServesThroughChanges(e, eu, us) },
		"from us to eu": func(e *framework.Env) { testServesThroughChanges(e, us, eu) },
	})
}

func testServesThroughChanges(e *framework.Env, from, to *testbed.Cluster) {
	placedIn := func(c *testbed.Cluster) string { return "placement: {clusterNames: [" + c.Name + "]}" }
	first := appVersion{deployment: "web", configMap: "settings-5f7b9c"}
	w := e.CreateWorkload(e.NewWorkloadNamespace(spec{}, 2), "web", placedIn(from), first.manifests()...)
	first.rollOut(w, from)
	awaitService(w, from)
	w.AwaitState(from.Name + "=Healthy")
	stop := pollService(w, from, to)

	e.Log("Changing the placement")
	w.Patch("{spec: {" + placedIn(to) + "}}")
	first.awaitSlowStart(w, to)
	first.rollOut(w, to)
	w.Object(from, web).AwaitGone()

	e.Log("Renaming the FederatedWorkload")
	old := w
	w = e.CreateWorkload(old.Namespace, "shop", placedIn(to), first.manifests()...)
	old.Delete()
	old.AwaitGone()
	w.AwaitCondition("Synced", "Synced")
	first.rollOut(w, to)

	e.Log("Renaming the Deployment")
	renamed := appVersion{deployment: "shop", configMap: first.configMap}
	w.SetManifests(renamed.manifests()...)
	renamed.awaitSlowStart(w, to)
	renamed.rollOut(w, to)
	w.Object(to, web).AwaitGone()

	e.Log("Releasing a new ConfigMap")
	released := appVersion{deployment: renamed.deployment, configMap: "settings-8d2c4h"}
	w.SetManifests(released.manifests()...)
	released.awaitSlowStart(w, to)
	// The old ReplicaSet replaces this pod, and the replacement can't start without the old ConfigMap.
	restarted := renamed.pods(w, to)[0].Name
	e.NoError(to.Client.CoreV1().Pods(w.Namespace).Delete(e.Ctx, restarted, metav1.DeleteOptions{}))
	e.Eventually("the old pod to be replaced", func() error { return renamed.makeReady(w, to) })
	released.rollOut(w, to)
	w.Object(to, "ConfigMap/"+renamed.configMap).AwaitGone()
	w.AwaitCondition("Synced", "Synced")
	stop()
}

// appVersion is a version of test/app whose pods mount a ConfigMap. They stay unready until the test makes them ready.
type appVersion struct {
	deployment, configMap string
}

func (v appVersion) manifests() []string {
	return []string{
		fmt.Sprintf(`{apiVersion: apps/v1, kind: Deployment, metadata: {name: %[1]s}, spec: {
  replicas: %[3]d, selector: {matchLabels: {deployment: %[1]s}},
  strategy: {rollingUpdate: {maxSurge: 100%%, maxUnavailable: 0}},
  template: {metadata: {labels: {app: web, deployment: %[1]s, config: %[2]s}}, spec: {
    volumes: [{name: settings, projected: {sources: [{configMap: {name: %[2]s}}]}}],
    containers: [{
      name: app, image: %[4]q, args: [-start-unready, -shutdown-delay=10s],
      volumeMounts: [{name: settings, mountPath: /settings}],
      readinessProbe: {httpGet: {path: /ready, port: 8080}, periodSeconds: 1, timeoutSeconds: 10}}]}}}}`,
			v.deployment, v.configMap, versionReplicas, images.App()),
		fmt.Sprintf(`{apiVersion: v1, kind: ConfigMap, metadata: {name: %[1]s}, data: {version: %[1]s}}`, v.configMap),
		appService,
	}
}

// pods returns the version's pods in c that are not terminating.
func (v appVersion) pods(w framework.Workload, c *testbed.Cluster) (pods []corev1.Pod) {
	w.Env.Helper()
	for _, pod := range w.Env.ListPods(c, w.Namespace, fmt.Sprintf("deployment=%s,config=%s", v.deployment, v.configMap)) {
		if pod.DeletionTimestamp == nil {
			pods = append(pods, pod)
		}
	}
	return pods
}

// awaitSlowStart waits until one of the version's pods in c has been running, unready, for slowStart.
func (v appVersion) awaitSlowStart(w framework.Workload, c *testbed.Cluster) {
	w.Env.Helper()
	w.Env.Eventually(fmt.Sprintf("a pod of %v in %s to have run for %v", v, c.Name, slowStart), func() error {
		pods := v.pods(w, c)
		if len(pods) == 0 {
			return errors.New("there is none")
		}
		response, err := requestPod(w, c, pods[0].Name)
		if err != nil {
			return err
		}
		age := response.Now.Sub(response.Started)
		return framework.ErrorUnless(age >= slowStart, "it has run for %v", age)
	})
}

// makeReady makes the version's pods in c pass their readiness probe. It fails unless all replicas are running.
func (v appVersion) makeReady(w framework.Workload, c *testbed.Cluster) error {
	pods := v.pods(w, c)
	for _, pod := range pods {
		if err := postToPod(w, c, pod.Name, "pass"); err != nil {
			return fmt.Errorf("the pod %s, whose containers are %s: %w",
				pod.Name, w.Env.ToJSON(pod.Status.ContainerStatuses), err)
		}
	}
	return framework.ErrorUnless(len(pods) == versionReplicas, "there are %d pods", len(pods))
}

// rollOut makes the version's pods in c ready, and waits until the Deployment has rolled out.
func (v appVersion) rollOut(w framework.Workload, c *testbed.Cluster) {
	e := w.Env
	e.Helper()
	e.Eventually(fmt.Sprintf("the pods of %v in %s to run", v, c.Name), func() error { return v.makeReady(w, c) })
	e.KubectlIn(c.Name, "--namespace", w.Namespace, "rollout", "status", "deployment", v.deployment,
		"--timeout", framework.Timeout.String())
}
