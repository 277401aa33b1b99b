//go:build pods

// The tests named TestPods need clusters that run pods, so only make e2e-docker and make e2e-kind build them. Atoll
// runs there as it does for a user: from the image, with the chart's flags.

package e2e

import (
	"flag"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/atoll-federation/atoll/test/e2e/framework"
	"github.com/atoll-federation/atoll/test/internal/testbed"
)

const (
	podSecurityLabel = "pod-security.kubernetes.io/enforce"
	atollPods        = "app.kubernetes.io/name=atoll"
)

var images testbed.Images

func init() {
	flag.StringVar((*string)(&images), "images", "",
		"The repository for which test/tools/images.sh has built the images that the clusters have.")
}

// installer installs or upgrades Atoll on the host, and returns once the pods of the image are ready.
type installer func(e *framework.Env, image string)

func installByAtollctl(e *framework.Env, image string) {
	e.Helper()
	e.Atollctl("init", "--image", image, "--wait").Want(0)
}

func installByHelm(e *framework.Env, image string) {
	e.Helper()
	namespace := fmt.Sprintf("{apiVersion: v1, kind: Namespace, metadata: {name: %s, labels: {%s: restricted}}}",
		framework.SystemNamespace, podSecurityLabel)
	e.Succeeds(e.Kubectl(host, namespace, "apply", "-f", "-"))
	e.Helm("upgrade", "--install", "--namespace", framework.SystemNamespace, "--set", "image="+image, "--wait",
		"--timeout", framework.Timeout.String())
}

// installAsPods replaces the suite's install, which has no replicas, until the test ends.
func installAsPods(e *framework.Env, install installer) {
	e.Helper()
	if !fleet.RunsPods || images == "" {
		e.Fatal("this test needs clusters that run pods, and -images: run it with make e2e-docker or make e2e-kind")
	}
	e.Uninstall()
	e.Cleanup(func() {
		defer e.EnsureInstalled()
		defer e.Uninstall()
		inspectPodLogs(e, host)
	})
	install(e, images.Atoll())
}

// restartsIn maps the name of each of Atoll's pods in c to the number of its restarts.
func restartsIn(e *framework.Env, c *testbed.Cluster) map[string]int32 {
	e.Helper()
	restarts := map[string]int32{}
	for _, pod := range e.ListPods(c, framework.SystemNamespace, atollPods) {
		for _, status := range pod.Status.ContainerStatuses {
			restarts[pod.Name] += status.RestartCount
		}
	}
	return restarts
}

func inspectPodLogs(e *framework.Env, c *testbed.Cluster) {
	e.Helper()
	for _, pod := range e.ListPods(c, framework.SystemNamespace, atollPods) {
		log, err := c.Client.CoreV1().Pods(framework.SystemNamespace).GetLogs(pod.Name, &corev1.PodLogOptions{}).DoRaw(e.Ctx)
		if err != nil {
			e.Errorf("the log of the pod %s, whose status is %+v: %v", pod.Name, pod.Status, err)
		}
		e.CheckLog("the pod "+pod.Name, string(log))
	}
}

// leadingPod returns the name of the controller-manager's pod that has the Lease. An identity begins with the hostname.
func leadingPod(e *framework.Env) string {
	e.Helper()
	pod, _, _ := strings.Cut(e.Leader(), "_")
	return pod
}

func podEndpoint(e *framework.Env, c *testbed.Cluster) string {
	e.Helper()
	endpoint, err := c.PodEndpoint(e.Ctx)
	e.NoError(err)
	return endpoint
}

// joinPushForPods joins members at the addresses at which the host's pods reach them.
func joinPushForPods(e *framework.Env, members ...*testbed.Cluster) {
	e.Helper()
	for _, c := range members {
		e.JoinWithAtollctl(c, "--member-endpoint", podEndpoint(e, c))
	}
}

// joinPullAsPods joins a Pull member whose agent runs as pods, until the test ends.
func joinPullAsPods(e *framework.Env, c *testbed.Cluster, flags ...string) {
	e.Helper()
	e.Cleanup(func() {
		inspectPodLogs(e, c)
		e.Atollctl("unjoin", c.Name, "--member-context", c.Name).Want(0)
		e.Succeeds(e.Kubectl(c, "", "delete", "namespace", framework.SystemNamespace, "--ignore-not-found"))
	})
	e.Atollctl(append([]string{
		"join", c.Name, "--mode", "pull", "--member-context", c.Name,
		"--host-endpoint", podEndpoint(e, host), "--lease-duration", "3s", "--wait",
	}, flags...)...).Want(0)
	awaitRollout(e, c, framework.AgentName(c.Name))
}

// awaitRollout waits until one of Atoll's Deployments has only pods that are current and ready.
func awaitRollout(e *framework.Env, c *testbed.Cluster, deployment string) {
	e.Helper()
	e.Succeeds(e.Kubectl(c, "", "--namespace", framework.SystemNamespace, "rollout", "status", "deployment",
		deployment, "--timeout", framework.Timeout.String()))
	e.Eventually("the old pods to go", func() error {
		pods := e.ListPods(c, framework.SystemNamespace, atollPods)
		return framework.ErrorUnless(len(pods) == replicaCount, "there are %d pods", len(pods))
	})
}
