package logs

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/pager"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/cli/fanout"
)

// maxContainers limits what is kept of one member's pods.
const maxContainers = 10000

var errTooManyContainers = fmt.Errorf("the workload has more than %d containers there: give -l or -c", maxContainers)

// pod is what is kept of a pod. It has no containers once it is deleted.
type pod struct {
	uid        types.UID
	containers []container
}

// container is the state of one container of a pod.
type container struct {
	pod, name string
	// run is the number of the latest run that has started, from 0.
	run                           int32
	started, running, hasPrevious bool
}

func (c container) explain(err error) error {
	return fmt.Errorf("the log of %s/%s: %s", c.pod, c.name, fanout.Describe(err))
}

// podFinder finds a workload's pods in one member. It is not safe for concurrent use.
type podFinder struct {
	*options
	owners
	pods typedcorev1.PodInterface
}

func (o *options) newPodFinder(connection *fanout.Connection, workload *v1alpha1.FederatedWorkload) *podFinder {
	return &podFinder{options: o, owners: newOwners(connection, workload), pods: connection.Kube.CoreV1().Pods(workload.Namespace)}
}

// list returns the workload's pods, and the resource version from which to watch them.
func (f *podFinder) list(ctx context.Context) (pods []pod, version string, err error) {
	ctx, cancel := context.WithTimeout(ctx, f.env.RequestTimeout)
	defer cancel()
	f.forget()
	pages := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		page, err := f.pods.List(ctx, options)
		if err == nil {
			version = page.ResourceVersion
		}
		return page, err
	})
	pages.PageBufferSize = 0
	count := 0
	err = pages.EachListItem(ctx, metav1.ListOptions{LabelSelector: f.selector}, func(item runtime.Object) error {
		p, err := f.summarize(ctx, item.(*corev1.Pod))
		if len(p.containers) > 0 {
			pods = append(pods, p)
		}
		count += len(p.containers)
		if count > maxContainers {
			return errTooManyContainers
		}
		return err
	})
	if err != nil {
		return nil, "", fmt.Errorf("listing the pods: %w", err)
	}
	return pods, version, nil
}

// watch reports the changes after a resource version, until the watch ends for any reason.
func (f *podFinder) watch(ctx context.Context, version string, changed func(pod)) {
	watcher, err := f.pods.Watch(ctx, metav1.ListOptions{LabelSelector: f.selector, ResourceVersion: version})
	if apierrors.IsForbidden(err) {
		sleep(ctx, probePeriod) // each list that takes the place of a watch also reads every owner
	}
	if err != nil {
		return
	}
	defer watcher.Stop()
	for event := range watcher.ResultChan() {
		live, isPod := event.Object.(*corev1.Pod)
		if !isPod {
			return
		}
		p := pod{uid: live.UID}
		if event.Type != watch.Deleted {
			p, err = f.summarize(ctx, live)
		}
		if err != nil {
			return
		}
		changed(p)
	}
}

// summarize returns a pod with the containers that the user has asked for. A pod of something else has none.
func (f *podFinder) summarize(ctx context.Context, live *corev1.Pod) (pod, error) {
	p := pod{uid: live.UID}
	belongs, err := f.belongs(ctx, live, maxOwnerDepth)
	if !belongs {
		return p, err
	}
	status := &live.Status
	for _, s := range slices.Concat(status.InitContainerStatuses, status.ContainerStatuses, status.EphemeralContainerStatuses) {
		if f.container != "" && s.Name != f.container {
			continue
		}
		hasPrevious := hasExited(s.LastTerminationState)
		running := s.State.Running != nil
		p.containers = append(p.containers, container{
			pod: live.Name, name: s.Name, run: s.RestartCount,
			started: running || hasExited(s.State) || hasPrevious, running: running, hasPrevious: hasPrevious,
		})
	}
	return p, nil
}

// hasExited reports whether a state is that of a run that has ended. A kubelet also reports a container that it can't find
// as terminated, as in an evicted pod. That state has no time, and the kubelet refuses requests for its log.
func hasExited(state corev1.ContainerState) bool {
	return state.Terminated != nil && !state.Terminated.FinishedAt.IsZero()
}
