// Package kubelet is a fake kubelet for all pods of a cluster. It runs nothing, and only writes the status that the
// pods would have.
//
// A pod becomes ready at once, or succeeds if it runs to completion, as a Job's pod does. A broken pod never becomes
// ready, or fails. No pod is bound to a node, so a deleted pod disappears at once, unless it is held.
//
// Which pods are broken or held is kept in memory, so it can be set while the cluster is down, and survives a rebuild.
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

	// retryPeriod is the wait after a failed request. An informer is not used, because it backs off for up to a minute
	// from a cluster that is down.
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

// Kubelet updates the pods of one cluster. Its methods are safe for concurrent use, and don't wait for the cluster.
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

// Break makes the matching pods fail, including those that are created later.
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

func (k *Kubelet) rulesFor(pod *corev1.Pod) (broken, held bool) {
	k.mu.Lock()
	defer k.mu.Unlock()
	anyOf := func(matches map[Match]bool) bool {
		return slices.ContainsFunc(slices.Collect(maps.Keys(matches)), func(m Match) bool { return m.selects(pod) })
	}
	return anyOf(k.broken), anyOf(k.held)
}

// Run syncs pods until ctx ends. It keeps retrying while the cluster is down.
func (k *Kubelet) Run(ctx context.Context) {
	for ctx.Err() == nil {
		if k.listAndWatch(ctx) {
			continue
		}
		select {
		case <-ctx.Done():
		case <-time.After(retryPeriod):
		}
	}
}

// listAndWatch syncs every pod, and then each pod that changes. It returns true when the rules change, and false after
// a failure.
func (k *Kubelet) listAndWatch(ctx context.Context) bool {
	pods := k.client.CoreV1().Pods(metav1.NamespaceAll)
	list, err := pods.List(ctx, metav1.ListOptions{FieldSelector: k.selector})
	if err != nil {
		return false
	}
	for i := range list.Items {
		if !k.syncPod(ctx, &list.Items[i]) {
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
			if !ok || event.Type != watch.Deleted && !k.syncPod(ctx, pod) {
				return false
			}
		}
	}
}

// syncPod makes at most one write. The watch event of that write, or of the write that it conflicted with, brings the
// pod back for the next step.
func (k *Kubelet) syncPod(ctx context.Context, pod *corev1.Pod) (ok bool) {
	broken, held := k.rulesFor(pod)
	pods := k.client.CoreV1().Pods(pod.Namespace)
	hasFinalizer := slices.Contains(pod.Finalizers, Finalizer)
	terminating := pod.DeletionTimestamp != nil
	var err error
	switch {
	case held && !hasFinalizer && !terminating:
		pod.Finalizers = append(pod.Finalizers, Finalizer)
		_, err = pods.Update(ctx, pod, metav1.UpdateOptions{})
	case hasFinalizer && !held:
		pod.Finalizers = slices.DeleteFunc(pod.Finalizers, func(f string) bool { return f == Finalizer })
		_, err = pods.Update(ctx, pod, metav1.UpdateOptions{})
	case !terminating && advance(pod, broken):
		_, err = pods.UpdateStatus(ctx, pod, metav1.UpdateOptions{})
	}
	return err == nil || apierrors.IsConflict(err) || apierrors.IsNotFound(err)
}
