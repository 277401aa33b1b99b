// Package kubelet stands in for a cluster's kubelets. It runs nothing: it writes the status that pods would have.
//
// A pod is ready at once, or has succeeded if it is one that ends, as a Job's does. A broken pod is never ready, or
// has failed. No pod is bound to a node, so one that is deleted goes at once, unless it is held.
//
// What is broken or held is kept in memory, so it can be set while the cluster is down, and outlasts a rebuild.
package kubelet

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes"
)

const (
	// SchedulerName, in a pod's spec, keeps a real scheduler and so the real kubelets away from it.
	SchedulerName = "stand-in"
	// Finalizer is on the pods that are held.
	Finalizer = "example.com/held"

	// retryPeriod is why there is no informer here: one backs off for up to a minute from a cluster that is down.
	retryPeriod = 200 * time.Millisecond
)

// Match selects the pods of a namespace that have a container with an image. An empty field matches any.
type Match struct {
	Namespace, Image string
}

func (m Match) selects(pod *corev1.Pod) bool {
	return (m.Namespace == "" || m.Namespace == pod.Namespace) &&
		(m.Image == "" || slices.ContainsFunc(pod.Spec.Containers, func(c corev1.Container) bool { return c.Image == m.Image }))
}

// Kubelet tends the pods of one cluster. Its methods are safe for concurrent use, and don't wait for the cluster.
type Kubelet struct {
	client   kubernetes.Interface
	selector string
	changed  chan struct{}

	mu           sync.Mutex
	broken, held map[Match]bool
}

// New returns a Kubelet for every pod of a cluster, or only for those with SchedulerName if it has real kubelets.
func New(client kubernetes.Interface, hasKubelets bool) *Kubelet {
	k := &Kubelet{client: client, changed: make(chan struct{}, 1), broken: map[Match]bool{}, held: map[Match]bool{}}
	if hasKubelets {
		k.selector = "spec.schedulerName=" + SchedulerName
	}
	return k
}

// Break makes pods fail, those that come later too.
func (k *Kubelet) Break(m Match) { k.change(func() { k.broken[m] = true }) }

// Fix undoes the Break of the same Match. A pod that has ended stays as it is.
func (k *Kubelet) Fix(m Match) { k.change(func() { delete(k.broken, m) }) }

// Hold puts Finalizer on pods, so that they stay terminating once they are deleted.
func (k *Kubelet) Hold(m Match) { k.change(func() { k.held[m] = true }) }

// Release undoes the Hold of the same Match.
func (k *Kubelet) Release(m Match) { k.change(func() { delete(k.held, m) }) }

func (k *Kubelet) change(edit func()) {
	k.mu.Lock()
	defer k.mu.Unlock()
	edit()
	select {
	case k.changed <- struct{}{}:
	default:
	}
}

func (k *Kubelet) fateOf(pod *corev1.Pod) (broken, held bool) {
	k.mu.Lock()
	defer k.mu.Unlock()
	anyOf := func(matches map[Match]bool) bool {
		return slices.ContainsFunc(slices.Collect(maps.Keys(matches)), func(m Match) bool { return m.selects(pod) })
	}
	return anyOf(k.broken), anyOf(k.held)
}

// Run returns when ctx has ended. It outlasts whatever happens to the cluster.
func (k *Kubelet) Run(ctx context.Context) {
	for ctx.Err() == nil {
		if k.follow(ctx) {
			continue
		}
		select {
		case <-ctx.Done():
		case <-time.After(retryPeriod):
		}
	}
}

// follow tends every pod, and then each that changes. It returns true when the rules change, and false on a failure.
func (k *Kubelet) follow(ctx context.Context) bool {
	pods := k.client.CoreV1().Pods(metav1.NamespaceAll)
	list, err := pods.List(ctx, metav1.ListOptions{FieldSelector: k.selector})
	if err != nil {
		return false
	}
	for i := range list.Items {
		if !k.tend(ctx, &list.Items[i]) {
			return false
		}
	}
	changes, err := pods.Watch(ctx, metav1.ListOptions{FieldSelector: k.selector, ResourceVersion: list.ResourceVersion})
	if err != nil {
		return false
	}
	defer changes.Stop()
	for {
		select {
		case <-k.changed:
			return true
		case event := <-changes.ResultChan():
			pod, ok := event.Object.(*corev1.Pod)
			if !ok || event.Type != watch.Deleted && !k.tend(ctx, pod) {
				return false
			}
		}
	}
}

// tend makes one write at most, whose event brings the pod back. So does the write that it has lost to.
func (k *Kubelet) tend(ctx context.Context, pod *corev1.Pod) (ok bool) {
	broken, held := k.fateOf(pod)
	pods, holds, terminating := k.client.CoreV1().Pods(pod.Namespace), slices.Contains(pod.Finalizers, Finalizer), pod.DeletionTimestamp != nil
	var err error
	switch {
	case held && !holds && !terminating:
		pod.Finalizers = append(pod.Finalizers, Finalizer)
		_, err = pods.Update(ctx, pod, metav1.UpdateOptions{})
	case holds && !held:
		pod.Finalizers = slices.DeleteFunc(pod.Finalizers, func(f string) bool { return f == Finalizer })
		_, err = pods.Update(ctx, pod, metav1.UpdateOptions{})
	case !terminating && advance(pod, broken):
		_, err = pods.UpdateStatus(ctx, pod, metav1.UpdateOptions{})
	}
	return err == nil || apierrors.IsConflict(err) || apierrors.IsNotFound(err)
}
