//go:build pods

package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/atoll-federation/atoll/test/internal/testbed"
)

func TestPodsInstalledByAtollctl(t *testing.T) { testInstall(newEnv(t), installByAtollctl) }

func TestPodsInstalledByHelm(t *testing.T) { testInstall(newEnv(t), installByHelm) }

func testInstall(e *env, install installer) {
	e.installAsPods(install)

	e.run("two replicas are ready, with the restricted level, a read-only root and in-cluster configuration", func(e *env) {
		e.wantEqual("the Pod Security level", "restricted", e.namespace(host, systemNamespace).Labels[podSecurityLabel])
		e.wantEqual("ready replicas", int32(replicaCount), e.deployment().Status.ReadyReplicas)
		for _, pod := range e.pods() {
			container := pod.Spec.Containers[0]
			e.wantEqual("readOnlyRootFilesystem", new(true), container.SecurityContext.ReadOnlyRootFilesystem)
			e.wantEqual("a kubeconfig is given", false, strings.Contains(strings.Join(container.Args, " "), "kubeconfig"))
			e.wantEqual("restarts", int32(0), pod.Status.ContainerStatuses[0].RestartCount)
		}
	})
	e.joinPushForPods(fleet.Members...)

	e.run("killing the leader's pod loses no change", func(e *env) {
		killed := e.leadingPod()
		e.killLeaderAmidChanges(func() { e.check(host.KillPod(killed)) })
		e.wantEqual("restarts of "+killed, int32(1), e.restartsIn(host)[killed])
		e.inspectPodLogs(host)
	})

	e.run("rolling to a new image loses no change", func(e *env) {
		e.wantVersionOfLeader(testbed.AtollVersion)
		e.amidChanges(func(change func()) { e.rollAmid(install, change) })
		e.awaitRollout(host, controllerName)
		e.wantVersionOfLeader(testbed.NextAtollVersion)
		e.inspectPodLogs(host)
	})

	e.run("a proxy for the members is not used for the host", func(e *env) {
		e.succeeds(e.kubectl(host, "", "--namespace", systemNamespace, "set", "env", "deployment", controllerName, "HTTPS_PROXY=http://127.0.0.1:1"))
		e.awaitRollout(host, controllerName)
		e.awaitMember(eu.Name, "Unreachable")
	})
}

// rollAmid upgrades to the next image. It calls change whenever a pod has come or gone, or the leader has changed.
func (e *env) rollAmid(install installer, change func()) {
	e.Helper()
	done := make(chan struct{})
	defer func() { <-done }()
	go func() {
		defer close(done)
		e.run("upgrade", func(e *env) { install(e, images.Atoll(testbed.NextAtollVersion)) })
	}()

	seen := ""
	e.eventually("a pod of the new image to lead", func() error {
		pods, leader := e.pods(), e.leadingPod()
		if now := fmt.Sprint(len(pods), leader); now != seen {
			seen = now
			change()
		}
		leadsWithNewImage := func(pod corev1.Pod) bool {
			return pod.Name == leader && pod.Spec.Containers[0].Image == images.Atoll(testbed.NextAtollVersion)
		}
		return unless(slices.ContainsFunc(pods, leadsWithNewImage), "the leader is %q", leader)
	})
}

// wantVersionOfLeader asks the running binary.
func (e *env) wantVersionOfLeader(version string) {
	e.Helper()
	metrics, err := host.Client.CoreV1().Pods(systemNamespace).ProxyGet("http", e.leadingPod(), "10253", "/metrics", nil).DoRaw(e.ctx)
	e.check(err)
	for _, want := range []string{fmt.Sprintf(`,version=%q} 1`, version), "\natoll_leader 1\n"} {
		if !strings.Contains(string(metrics), want) {
			e.Errorf("the leader's metrics lack %q", want)
		}
	}
}

func TestPodsAreNotReadyWithoutTheCRDs(t *testing.T) {
	e := newEnv(t)
	e.installAsPods(installByAtollctl)
	before := e.restartsIn(host)
	awaitReady := func(want int32) {
		e.Helper()
		e.eventually(fmt.Sprint(want, " ready replicas"), func() error {
			status := e.deployment().Status
			return unless(status.ReadyReplicas == want, "the Deployment's status is %+v", status)
		})
	}

	e.succeeds(e.kubectl(host, "", "delete", "-f", "deploy/crds"))
	awaitReady(0)
	e.atollctl("init", "--crds-only").want(0)
	awaitReady(replicaCount)

	e.joinPushForPods(eu)
	e.federated(spec{}, 1)
	e.wantEqual("pods and their restarts", before, e.restartsIn(host))
}
