package e2e

import (
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/atoll-federation/atoll/test/internal/testbed"
)

// replicaCount is the chart's.
const replicaCount = 2

// deploy runs stand-ins for the installed Deployment's pods until the test ends, and returns once all are ready.
func (e *env) deploy() *standIns {
	e.Helper()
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

// scaleToZero leaves the host to the controller-managers that tests start themselves.
func (e *env) scaleToZero() {
	e.Helper()
	patch := []byte(`{"spec":{"replicas":0}}`)
	e.succeeds(host.Client.AppsV1().Deployments(systemNamespace).Patch(e.ctx, controllerName, types.MergePatchType, patch, metav1.PatchOptions{}, "scale"))
	e.eventually("the Deployment's pods to go", func() error {
		d, left := e.deployment(), len(e.pods())
		seen := !fleet.RunsPods || d.Status.ObservedGeneration == d.Generation
		return unless(seen && left == 0, "%d are left, and its status is %+v", left, d.Status)
	})
}

func (e *env) pods() []corev1.Pod {
	e.Helper()
	return e.listPods(host, systemNamespace, metav1.FormatLabelSelector(e.deployment().Spec.Selector))
}

// listPods returns the pods of a namespace that match a label selector, terminating ones too.
func (e *env) listPods(c *testbed.Cluster, namespace, selector string) []corev1.Pod {
	e.Helper()
	list, err := c.Client.CoreV1().Pods(namespace).List(e.ctx, metav1.ListOptions{LabelSelector: selector})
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

// killLeader sends SIGKILL to the one that has the Lease, and starts it again as a kubelet would.
func (s *standIns) killLeader(e *env) {
	e.Helper()
	i := slices.IndexFunc(s.running, func(m *manager) bool { return m.mustMetric("atoll_leader") == 1 })
	if i < 0 {
		e.Fatal("no replica leads")
	}
	s.running[i].Kill()
	s.running[i] = s.start()
}
