//go:build pods

package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/atoll-federation/atoll/test/e2e/framework"
	"github.com/atoll-federation/atoll/test/internal/testbed"
)

func TestPodsInstalledByAtollctl(t *testing.T) { testInstall(framework.NewEnv(t), installByAtollctl) }

func TestPodsInstalledByHelm(t *testing.T) { testInstall(framework.NewEnv(t), installByHelm) }

func testInstall(e *framework.Env, install installer) {
	installAsPods(e, install)

	e.Run("two replicas are ready, with the restricted level, a read-only root and in-cluster configuration",
		func(e *framework.Env) {
			e.WantEqual("the Pod Security level", "restricted",
				e.GetNamespace(host, framework.SystemNamespace).Labels[podSecurityLabel])
			e.WantEqual("ready replicas", int32(replicaCount), e.ManagerDeployment().Status.ReadyReplicas)
			for _, pod := range e.ManagerPods() {
				container := pod.Spec.Containers[0]
				e.WantEqual("readOnlyRootFilesystem", new(true), container.SecurityContext.ReadOnlyRootFilesystem)
				e.WantEqual("a kubeconfig is given", false, strings.Contains(strings.Join(container.Args, " "), "kubeconfig"))
				e.WantEqual("restarts", int32(0), pod.Status.ContainerStatuses[0].RestartCount)
			}
		})
	joinPushForPods(e, fleet.Members...)

	e.Run("killing the leader's pod loses no change", func(e *framework.Env) {
		killed := leadingPod(e)
		killLeaderDuringChanges(e, func() { e.NoError(host.KillPod(killed)) })
		e.WantEqual("restarts of "+killed, int32(1), restartsIn(e, host)[killed])
		inspectPodLogs(e, host)
	})

	e.Run("rolling to a new image loses no change", func(e *framework.Env) {
		wantVersionOfLeader(e, testbed.VersionOf(images.Atoll()))
		duringChanges(e, func(change func()) { rollDuringChanges(e, install, change) })
		awaitRollout(e, host, framework.ControllerName)
		wantVersionOfLeader(e, testbed.VersionOf(images.NextAtoll()))
		inspectPodLogs(e, host)
	})

	e.Run("a proxy for the members is not used for the host", func(e *framework.Env) {
		e.Succeeds(e.Kubectl(host, "", "--namespace", framework.SystemNamespace, "set", "env", "deployment",
			framework.ControllerName, "HTTPS_PROXY=http://127.0.0.1:1"))
		awaitRollout(e, host, framework.ControllerName)
		e.AwaitMember(eu.Name, "Unreachable")
	})
}

// rollDuringChanges upgrades to the next image. It calls change whenever the number of pods or the leader changes.
func rollDuringChanges(e *framework.Env, install installer, change func()) {
	e.Helper()
	done := make(chan struct{})
	defer func() { <-done }()
	go func() {
		defer close(done)
		e.Run("upgrade", func(e *framework.Env) { install(e, images.NextAtoll()) })
	}()

	seen := ""
	e.Eventually("a pod of the new image to lead", func() error {
		pods, leader := e.ManagerPods(), leadingPod(e)
		if now := fmt.Sprint(len(pods), leader); now != seen {
			seen = now
			change()
		}
		leadsWithNewImage := func(pod corev1.Pod) bool {
			return pod.Name == leader && pod.Spec.Containers[0].Image == images.NextAtoll()
		}
		return framework.ErrorUnless(slices.ContainsFunc(pods, leadsWithNewImage), "the leader is %q", leader)
	})
}

// wantVersionOfLeader checks the version that the leader reports in its metrics.
func wantVersionOfLeader(e *framework.Env, version string) {
	e.Helper()
	metrics, err := host.Client.CoreV1().Pods(framework.SystemNamespace).
		ProxyGet("http", leadingPod(e), "10253", "/metrics", nil).DoRaw(e.Ctx)
	e.NoError(err)
	for _, want := range []string{fmt.Sprintf(`,version=%q} 1`, version), "\natoll_leader 1\n"} {
		if !strings.Contains(string(metrics), want) {
			e.Errorf("the leader's metrics lack %q", want)
		}
	}
}

func TestPodsAreNotReadyWithoutTheCRDs(t *testing.T) {
	e := framework.NewEnv(t)
	installAsPods(e, installByAtollctl)
	before := restartsIn(e, host)
	awaitReady := func(want int32) {
		e.Helper()
		e.Eventually(fmt.Sprint(want, " ready replicas"), func() error {
			status := e.ManagerDeployment().Status
			return framework.ErrorUnless(status.ReadyReplicas == want, "the Deployment's status is %+v", status)
		})
	}

	e.Succeeds(e.Kubectl(host, "", "delete", "-f", "deploy/crds"))
	awaitReady(0)
	e.Atollctl("init", "--crds-only").Want(0)
	awaitReady(replicaCount)

	joinPushForPods(e, eu)
	e.FederateAndWait(spec{}, 1)
	e.WantEqual("pods and their restarts", before, restartsIn(e, host))
}
