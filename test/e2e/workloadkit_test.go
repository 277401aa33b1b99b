package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/test/internal/kubelet"
	"github.com/atoll-federation/atoll/test/internal/testbed"
)

// No image is ever pulled. That of brokenImage fails in every member.
const (
	goodImage   = "registry.example.com/app:1"
	nextImage   = "registry.example.com/app:2"
	brokenImage = "registry.example.com/app:broken"
)

// podsOf is a template whose pods are the stand-in's on any cluster. The fields go into its spec.
func podsOf(name, image string, fields ...string) string {
	return fmt.Sprintf(`{metadata: {labels: {app: %s}}, spec: {schedulerName: %s, containers: [{name: app, image: %q}], %s}}`,
		name, kubelet.SchedulerName, image, strings.Join(fields, ", "))
}

func deploymentOf(name string, replicas int, image string, podFields ...string) string {
	return fmt.Sprintf(`{apiVersion: apps/v1, kind: Deployment, metadata: {name: %s},
  spec: {replicas: %d, selector: {matchLabels: {app: %[1]s}}, template: %[3]s}}`, name, replicas, podsOf(name, image, podFields...))
}

func statefulSetOf(name string, replicas int, image string) string {
	return strings.Replace(deploymentOf(name, replicas, image), "Deployment", "StatefulSet", 1)
}

// jobOf fails with its first pod. The fields go into its spec.
func jobOf(name, image string, fields ...string) string {
	return fmt.Sprintf(`{apiVersion: batch/v1, kind: Job, metadata: {name: %s}, spec: {backoffLimit: 0, template: %s, %s}}`,
		name, podsOf(name, image, "restartPolicy: Never"), strings.Join(fields, ", "))
}

// runPods has a stand-in for the kubelets tend the pods of some members until the test ends.
func (e *env) runPods(members ...*testbed.Cluster) {
	for _, c := range members {
		k := kubelet.New(c.Client, fleet.RunsPods)
		k.Break(kubelet.Match{Image: brokenImage})
		e.kubelets[c] = k
		ctx, stop := context.WithCancel(e.ctx)
		ended := make(chan struct{})
		go func() {
			defer close(ended)
			k.Run(ctx)
		}()
		e.Cleanup(func() {
			stop()
			<-ended
		})
	}
}

// joinMixed joins eu and ap as Push members and us as a Pull member, whose agent it returns, and runs pods in all
// three. It needs a running controller-manager.
func (e *env) joinMixed() *agent {
	e.Helper()
	e.runPods(eu, us, ap)
	e.join(eu, ap)
	return e.joinPull(us, alone)
}

// teamNamespace makes a namespace on the host, for workloads, and federates it to n members.
func (e *env) teamNamespace(s spec, n int32) string {
	e.Helper()
	name := e.hostNamespace("team")
	e.federate(name, s)
	e.awaitSource(name, "Synced", n, n)
	return name
}

// workload names a FederatedWorkload.
type workload struct {
	e               *env
	namespace, name string
}

// workloadOf takes the spec but for its manifests as the inside of a YAML mapping: `scheduling: {clusterCount: 1}, paused: true`.
func (e *env) workloadOf(name, fields string, manifests ...string) *v1alpha1.FederatedWorkload {
	e.Helper()
	w := &v1alpha1.FederatedWorkload{ObjectMeta: metav1.ObjectMeta{Name: name}}
	e.check(yaml.UnmarshalStrict([]byte("{"+fields+"}"), &w.Spec))
	w.Spec.Manifests = e.manifests(manifests...)
	return w
}

// createWorkload creates a workloadOf, and waits for nothing.
func (e *env) createWorkload(namespace, name, fields string, manifests ...string) workload {
	e.Helper()
	e.succeeds(workloads(namespace).Create(e.ctx, e.workloadOf(name, fields, manifests...), metav1.CreateOptions{}))
	return workload{e, namespace, name}
}

// dropWorkloads removes every workload from the host, whatever its finalizers.
func (e *env) dropWorkloads() {
	e.Helper()
	list, err := workloads(metav1.NamespaceAll).List(e.ctx, metav1.ListOptions{})
	e.check(err)
	for _, w := range list.Items {
		api := workloads(w.Namespace)
		if err = api.Delete(e.ctx, w.Name, metav1.DeleteOptions{}); err == nil {
			_, err = api.Patch(e.ctx, w.Name, types.MergePatchType, []byte(`{"metadata":{"finalizers":null}}`), metav1.PatchOptions{})
		}
		if !apierrors.IsNotFound(err) {
			e.check(err)
		}
	}
}

// in returns w for use in another subtest.
func (w workload) in(e *env) workload {
	w.e = e
	return w
}

func (w workload) get() *v1alpha1.FederatedWorkload {
	w.e.Helper()
	live, err := workloads(w.namespace).Get(w.e.ctx, w.name, metav1.GetOptions{})
	w.e.check(err)
	return live
}

// patch takes a merge patch in YAML.
func (w workload) patch(patch string, subresource ...string) {
	w.e.Helper()
	w.e.succeeds(workloads(w.namespace).Patch(w.e.ctx, w.name, types.MergePatchType, w.e.manifests(patch)[0].Raw, metav1.PatchOptions{}, subresource...))
}

func (w workload) setManifests(documents ...string) {
	w.e.Helper()
	w.patch("{spec: {manifests: [" + strings.Join(documents, ", ") + "]}}")
}

// awaitStatus waits for a status that is about the latest generation, and holds.
func (w workload) awaitStatus(what string, holds func(*v1alpha1.FederatedWorkload) bool) (live *v1alpha1.FederatedWorkload) {
	w.e.Helper()
	w.e.eventually(fmt.Sprintf("workload %s/%s to have %s", w.namespace, w.name, what), func() (err error) {
		if live, err = workloads(w.namespace).Get(w.e.ctx, w.name, metav1.GetOptions{}); err != nil {
			return err
		}
		if live.Status.ObservedGeneration == live.Generation && holds(live) {
			return nil
		}
		status, _ := json.Marshal(live.Status)
		return fmt.Errorf("at generation %d it has %q: %s", live.Generation, standingOf(live), status)
	})
	return live
}

// standingOf gives each member's health, and then each eviction's state: "ap=Healthy us=Degraded eu:Replacing".
func standingOf(w *v1alpha1.FederatedWorkload) string {
	var words []string
	for _, c := range w.Status.Clusters {
		words = append(words, c.Name+"="+string(c.Health))
	}
	for _, eviction := range w.Status.Evictions {
		words = append(words, eviction.Cluster+":"+string(eviction.State))
	}
	return strings.Join(words, " ")
}

// await waits for a standingOf.
func (w workload) await(standing string) *v1alpha1.FederatedWorkload {
	w.e.Helper()
	return w.awaitStatus(fmt.Sprintf("%q", standing), func(live *v1alpha1.FederatedWorkload) bool { return standingOf(live) == standing })
}

// awaitCondition waits for Scheduled, Synced or Healthy to have a reason, and a message that mentions some words.
func (w workload) awaitCondition(condition, reason string, mentions ...string) *v1alpha1.FederatedWorkload {
	w.e.Helper()
	return w.awaitStatus(fmt.Sprintf("%s with the reason %s %q", condition, reason, mentions), func(live *v1alpha1.FederatedWorkload) bool {
		return slices.ContainsFunc(live.Status.Conditions, func(c metav1.Condition) bool {
			return c.Type == condition && c.Reason == reason && (c.Status == metav1.ConditionTrue) == (reason == condition) &&
				!slices.ContainsFunc(mentions, func(words string) bool { return !strings.Contains(c.Message, words) })
		})
	})
}

// awaitGone waits for a deleted workload to lose its finalizer.
func (w workload) awaitGone() {
	w.e.Helper()
	w.e.object(host, w.namespace, "FederatedWorkload/"+w.name).awaitGone()
}

// object returns Kind/name in the workload's namespace of a member.
func (w workload) object(c *testbed.Cluster, kindAndName string) object {
	return w.e.object(c, w.namespace, kindAndName)
}

// breakIn makes every pod of the workload's namespace fail in some members, until mendIn.
func (w workload) breakIn(members ...*testbed.Cluster) {
	for _, c := range members {
		w.e.kubelets[c].Break(kubelet.Match{Namespace: w.namespace})
	}
}

func (w workload) mendIn(members ...*testbed.Cluster) {
	for _, c := range members {
		w.e.kubelets[c].Mend(kubelet.Match{Namespace: w.namespace})
	}
}

// podsIn returns the pods of the workload's namespace, terminating ones too.
func (w workload) podsIn(c *testbed.Cluster) []corev1.Pod {
	w.e.Helper()
	return w.e.listPods(c, w.namespace, "")
}

// holdPodsIn returns once the namespace has pods in c, and each would stay terminating until releasePodsIn.
func (w workload) holdPodsIn(c *testbed.Cluster) {
	w.e.Helper()
	w.e.kubelets[c].Hold(kubelet.Match{Namespace: w.namespace})
	w.e.eventually("the pods in "+c.Name+" to be held", func() error {
		pods := w.podsIn(c)
		free := slices.ContainsFunc(pods, func(pod corev1.Pod) bool { return !slices.Contains(pod.Finalizers, kubelet.Finalizer) })
		return unless(len(pods) > 0 && !free, "of %d, not all are", len(pods))
	})
}

func (w workload) releasePodsIn(c *testbed.Cluster) {
	w.e.kubelets[c].Release(kubelet.Match{Namespace: w.namespace})
}
