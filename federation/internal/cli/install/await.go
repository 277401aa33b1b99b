package install

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/discovery"
	"k8s.io/utils/ptr"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/cli"
	"github.com/atoll-federation/atoll/federation/internal/config"
)

// servedResources returns the names of the resources that the host serves in one API group and version.
func servedResources(ctx context.Context, host *cli.Host, version schema.GroupVersion) (sets.Set[string], error) {
	client := discovery.NewDiscoveryClient(host.Kube.CoreV1().RESTClient())
	list, err := client.ServerResourcesForGroupVersionWithContext(ctx, version.String())
	if err != nil {
		return nil, cli.IgnoreNotFound(err)
	}
	names := sets.New[string]()
	for _, resource := range list.APIResources {
		names.Insert(resource.Name)
	}
	return names, nil
}

// awaitCRDs waits until discovery lists the CRDs. They are then established, and clients can find them.
func (h *hostClient) awaitCRDs(ctx context.Context, crds []*unstructured.Unstructured, timeout time.Duration) error {
	return h.env.Await(ctx, "the CRDs", timeout, func() error {
		resources, err := servedResources(ctx, h.Host, v1alpha1.SchemeGroupVersion)
		if err != nil {
			return err
		}
		for _, crd := range crds {
			if !resources.Has(resourceDefinedBy(crd)) {
				return fmt.Errorf("the host doesn't serve %s yet; see kubectl describe crd %[1]s", crd.GetName())
			}
		}
		return nil
	})
}

// awaitRollout waits until every pod of the controller-manager is up to date and available.
func (h *hostClient) awaitRollout(ctx context.Context, timeout time.Duration) error {
	return h.env.Await(ctx, "the controller-manager", timeout, func() error {
		deployment, err := h.Kube.AppsV1().Deployments(h.env.Namespace).Get(ctx, config.ManagerName, metav1.GetOptions{})
		if err != nil {
			return err
		}
		selected := metav1.ListOptions{LabelSelector: metav1.FormatLabelSelector(deployment.Spec.Selector)}
		pods, err := h.Kube.CoreV1().Pods(h.env.Namespace).List(ctx, selected)
		if err != nil {
			return err
		}
		return checkRollout(deployment, pods.Items)
	})
}

// checkRollout returns the most specific reason why a rollout is not complete, or nil.
func checkRollout(deployment *appsv1.Deployment, pods []corev1.Pod) error {
	desired := ptr.Deref(deployment.Spec.Replicas, 1)
	status := deployment.Status
	switch {
	case desired == 0:
		return errors.New("the Deployment is scaled to 0: scale it up with kubectl")
	case status.ObservedGeneration < deployment.Generation:
		return errors.New("the host's Deployment controller has not seen the change")
	case status.UpdatedReplicas == desired && status.Replicas == desired && status.AvailableReplicas == desired:
		return nil
	}
	for _, c := range status.Conditions {
		if c.Type == appsv1.DeploymentReplicaFailure && c.Status == corev1.ConditionTrue {
			return fmt.Errorf("no pod can be created: %s", cli.Line(c.Message))
		}
	}
	for _, pod := range pods {
		if problem := podProblem(&pod); problem != "" && pod.DeletionTimestamp == nil {
			return fmt.Errorf("pod %s %s", pod.Name, cli.Line(problem))
		}
	}
	return fmt.Errorf("of %d pods, %d are up to date and %d available",
		desired, status.UpdatedReplicas, status.AvailableReplicas)
}

// podProblem returns why a pod is not running, or the empty string.
func podProblem(pod *corev1.Pod) string {
	for _, c := range pod.Status.Conditions {
		if c.Type == corev1.PodScheduled && c.Status == corev1.ConditionFalse {
			return "can't be scheduled: " + c.Message
		}
	}
	for _, c := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		if c.Ready {
			continue
		}
		waiting := c.State.Waiting
		terminated := cmp.Or(c.State.Terminated, c.LastTerminationState.Terminated)
		switch {
		case waiting != nil && strings.Contains(waiting.Reason, "Image"):
			return fmt.Sprintf("can't get the image %s; check --image, and that the nodes may pull it: %s: %s",
				c.Image, waiting.Reason, waiting.Message)
		case terminated != nil && terminated.ExitCode != 0:
			// The message is the end of the log, and its last line has the cause.
			lines := strings.Split(strings.TrimSpace(terminated.Message), "\n")
			cause := cmp.Or(lines[len(lines)-1], terminated.Reason)
			return fmt.Sprintf("exited with status %d: %s", terminated.ExitCode, cause)
		case waiting != nil && waiting.Message != "":
			return fmt.Sprintf("can't start: %s: %s", waiting.Reason, waiting.Message)
		}
	}
	return ""
}
