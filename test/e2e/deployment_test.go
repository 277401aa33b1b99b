package e2e

import (
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
)

// replicaCount is the chart's.
const replicaCount = 2

// replicas are those of the installed Deployment.
type replicas interface {
	// killLeader sends SIGKILL to the one that has the Lease, which is then started again as a kubelet would.
	killLeader(*env)
}

// deploy runs the installed Deployment until the test ends, and returns once all its replicas are ready.
func (e *env) deploy() replicas {
	e.Helper()
	if fleet.RunsPods {
		e.startPods()
		return pods{}
	}
	s := &standIns{owner: e, pod: e.deployment().Spec.Template.Spec}
	for range replicaCount {
		s.running = append(s.running, s.start())
	}
	return s
}

func (e *env) deployment() *appsv1.Deployment {
	e.Helper()
	deployment, err := host.Client.AppsV1().Deployments(systemNamespace).Get(e.ctx, controllerName, metav1.GetOptions{})
	e.check(err)
	return deployment
}

func (e *env) scale(count int) {
	e.Helper()
	patch := fmt.Appendf(nil, `{"spec":{"replicas":%d}}`, count)
	e.succeeds(host.Client.AppsV1().Deployments(systemNamespace).Patch(e.ctx, controllerName, types.MergePatchType, patch, metav1.PatchOptions{}, "scale"))
}

// scaleToZero leaves the host to the controller-managers that tests start themselves.
func (e *env) scaleToZero() {
	e.Helper()
	e.scale(0)
	e.eventually("the Deployment's pods to go", func() error {
		d, left := e.deployment(), len(e.pods())
		seen := !fleet.RunsPods || d.Status.ObservedGeneration == d.Generation
		return unless(seen && left == 0, "%d are left, and its status is %+v", left, d.Status)
	})
}

func (e *env) pods() []corev1.Pod {
	e.Helper()
	selector := metav1.FormatLabelSelector(e.deployment().Spec.Selector)
	list, err := host.Client.CoreV1().Pods(systemNamespace).List(e.ctx, metav1.ListOptions{LabelSelector: selector})
	e.check(err)
	return list.Items
}

// leader returns the identity that is on the Lease.
func (e *env) leader() string {
	e.Helper()
	lease, err := host.Client.CoordinationV1().Leases(systemNamespace).Get(e.ctx, controllerName, metav1.GetOptions{})
	e.check(err)
	return ptr.Deref(lease.Spec.HolderIdentity, "")
}

type pods struct{}

func (e *env) startPods() {
	e.Helper()
	e.Cleanup(func() {
		defer e.scaleToZero()
		for _, pod := range e.pods() {
			for _, previous := range []bool{true, false} {
				log, err := host.Client.CoreV1().Pods(systemNamespace).GetLogs(pod.Name, &corev1.PodLogOptions{Previous: previous}).DoRaw(e.ctx)
				if err == nil {
					e.inspectLog(string(log))
				} else if !previous {
					e.Errorf("the log of %s: %v", pod.Name, err)
				}
			}
		}
	})
	e.scale(replicaCount)
	e.eventually("the Deployment's pods to be ready", func() error {
		status := e.deployment().Status
		return unless(status.ReadyReplicas == replicaCount, "its status is %+v", status)
	})
}

// An identity begins with the hostname, which is the pod's name.
func (pods) killLeader(e *env) {
	e.Helper()
	pod, _, _ := strings.Cut(e.leader(), "_")
	e.check(host.KillPod(pod))
}

// standIns are local processes with the arguments, the account and the probes of the Deployment's pods.
type standIns struct {
	// owner is the test at whose end they stop.
	owner   *env
	pod     corev1.PodSpec
	running []*manager
}

func (s *standIns) start() *manager {
	e, container := s.owner, s.pod.Containers[0]
	m := e.launchWith(slices.Concat(container.Args, []string{e.asAccount(systemNamespace, s.pod.ServiceAccountName)}), nil)
	for _, probe := range []*corev1.Probe{container.LivenessProbe, container.ReadinessProbe} {
		e.eventually(probe.HTTPGet.Path, func() error { _, err := m.get(probe.HTTPGet.Path); return err })
	}
	return m
}

func (s *standIns) killLeader(e *env) {
	e.Helper()
	i := slices.IndexFunc(s.running, func(m *manager) bool { return m.mustMetric("atoll_leader") == 1 })
	if i < 0 {
		e.Fatal("no replica leads")
	}
	s.running[i].Kill()
	s.running[i] = s.start()
}
