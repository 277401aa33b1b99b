//go:build pods

// The tests named TestPods need clusters that run pods, so only make e2e-docker and make e2e-kind build them. Atoll
// runs there as it does for a user: from the image, with the chart's flags.

package e2e

import (
	"flag"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/atoll-federation/atoll/test/internal/testbed"
)

const (
	podSecurityLabel = "pod-security.kubernetes.io/enforce"
	atollPods        = "app.kubernetes.io/name=atoll"
)

var images testbed.Images

func init() {
	flag.StringVar((*string)(&images), "images", "", "The repository for which test/tools/images.sh has built the images that the clusters have.")
}

// installer installs or upgrades Atoll on the host, and returns once the pods of the image are ready.
type installer func(e *env, image string)

func installByAtollctl(e *env, image string) {
	e.Helper()
	e.atollctl("init", "--image", image, "--wait").want(0)
}

func installByHelm(e *env, image string) {
	e.Helper()
	namespace := fmt.Sprintf("{apiVersion: v1, kind: Namespace, metadata: {name: %s, labels: {%s: restricted}}}", systemNamespace, podSecurityLabel)
	e.succeeds(e.kubectl(host, namespace, "apply", "-f", "-"))
	e.helm("upgrade", "--install", "--namespace", systemNamespace, "--set", "image="+image, "--wait", "--timeout", waitLimit.String())
}

// installAsPods replaces the suite's install, which has no replicas, until the test ends.
func (e *env) installAsPods(install installer) {
	e.Helper()
	if !fleet.RunsPods || images == "" {
		e.Fatal("this test needs clusters that run pods, and -images: run it with make e2e-docker or make e2e-kind")
	}
	e.uninstall()
	e.Cleanup(func() {
		defer e.prepare()
		defer e.uninstall()
		e.inspectPodLogs(host)
	})
	install(e, images.Atoll(testbed.AtollVersion))
}

// uninstall leaves the host as if it had never had Atoll.
func (e *env) uninstall() {
	e.Helper()
	prepared = false
	e.helmOn(host, "uninstall", "atoll", "--namespace", systemNamespace, "--ignore-not-found")
	e.atollctl("uninstall", "--yes").want(0)
	e.succeeds(e.kubectl(host, "", "delete", "namespace", systemNamespace))
}

// restartsIn maps the name of each of Atoll's pods in c to the number of its restarts.
func (e *env) restartsIn(c *testbed.Cluster) map[string]int32 {
	e.Helper()
	restarts := map[string]int32{}
	for _, pod := range e.listPods(c, systemNamespace, atollPods) {
		for _, status := range pod.Status.ContainerStatuses {
			restarts[pod.Name] += status.RestartCount
		}
	}
	return restarts
}

func (e *env) inspectPodLogs(c *testbed.Cluster) {
	e.Helper()
	for _, pod := range e.listPods(c, systemNamespace, atollPods) {
		log, err := c.Client.CoreV1().Pods(systemNamespace).GetLogs(pod.Name, &corev1.PodLogOptions{}).DoRaw(e.ctx)
		if err != nil {
			e.Errorf("the log of the pod %s, whose status is %+v: %v", pod.Name, pod.Status, err)
		}
		e.inspectLogOf("the pod "+pod.Name, string(log), false)
	}
}

// leadingPod returns the name of the controller-manager's pod that has the Lease. An identity begins with the hostname.
func (e *env) leadingPod() string {
	e.Helper()
	pod, _, _ := strings.Cut(e.leader(), "_")
	return pod
}

func (e *env) podEndpoint(c *testbed.Cluster) string {
	e.Helper()
	endpoint, err := c.PodEndpoint(e.ctx)
	e.check(err)
	return endpoint
}

// joinPushForPods joins members at the addresses at which the host's pods reach them.
func (e *env) joinPushForPods(members ...*testbed.Cluster) {
	e.Helper()
	for _, c := range members {
		e.joinByAtollctl(c, "--member-endpoint", e.podEndpoint(c))
	}
}

// joinPullAsPods joins a Pull member whose agent runs as pods, until the test ends.
func (e *env) joinPullAsPods(c *testbed.Cluster) {
	e.Helper()
	e.Cleanup(func() {
		e.inspectPodLogs(c)
		e.atollctl("unjoin", c.Name, "--member-context", c.Name).want(0)
		e.succeeds(e.kubectl(c, "", "delete", "namespace", systemNamespace, "--ignore-not-found"))
	})
	e.atollctl("join", c.Name, "--mode", "pull", "--member-context", c.Name,
		"--host-endpoint", e.podEndpoint(host), "--lease-duration", "3s", "--wait").want(0)
	e.awaitRollout(c, agentName(c.Name))
}

// awaitRollout waits until one of Atoll's Deployments has only pods that are current and ready.
func (e *env) awaitRollout(c *testbed.Cluster, deployment string) {
	e.Helper()
	e.succeeds(e.kubectl(c, "", "--namespace", systemNamespace, "rollout", "status", "deployment", deployment, "--timeout", waitLimit.String()))
	e.eventually("the old pods to go", func() error {
		pods := e.listPods(c, systemNamespace, atollPods)
		return unless(len(pods) == replicaCount, "there are %d pods", len(pods))
	})
}
