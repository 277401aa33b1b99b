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
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/discovery"
	"k8s.io/utils/ptr"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/cli"
	"github.com/atoll-federation/atoll/federation/internal/config"
)

// resourceDefinedBy returns the resource of one of Atoll's CRDs.
func resourceDefinedBy(definition *object) string {
	resource, _, _ := strings.Cut(definition.GetName(), ".")
	return resource
}

// servedResources returns the names of the resources that the host serves in one API group.
func (s *site) servedResources(ctx context.Context, version schema.GroupVersion) (sets.Set[string], error) {
	list, err := discovery.NewDiscoveryClient(s.host.Kube.CoreV1().RESTClient()).ServerResourcesForGroupVersionWithContext(ctx, version.String())
	if err != nil {
		return nil, err
	}
	names := sets.New[string]()
	for _, resource := range list.APIResources {
		names.Insert(resource.Name)
	}
	return names, nil
}

// awaitDefinitions goes by discovery, which lists a CRD once it is established, and which clients ask.
func (s *site) awaitDefinitions(ctx context.Context, definitions []*object, timeout time.Duration) error {
	return s.env.Await(ctx, "the CRDs", timeout, func() error {
		resources, err := s.servedResources(ctx, v1alpha1.SchemeGroupVersion)
		if cli.IgnoreNotFound(err) != nil {
			return err
		}
		for _, d := range definitions {
			if !resources.Has(resourceDefinedBy(d)) {
				return fmt.Errorf("the host doesn't serve %s yet; see kubectl describe crd %[1]s", d.GetName())
			}
		}
		return nil
	})
}

func (s *site) awaitRollout(ctx context.Context, timeout time.Duration) error {
	return s.env.Await(ctx, "the controller-manager", timeout, func() error {
		deployment, err := s.host.Kube.AppsV1().Deployments(s.env.Namespace).Get(ctx, config.ManagerName, metav1.GetOptions{})
		if err != nil {
			return err
		}
		pods, err := s.host.Kube.CoreV1().Pods(s.env.Namespace).List(ctx, metav1.ListOptions{LabelSelector: metav1.FormatLabelSelector(deployment.Spec.Selector)})
		if err != nil {
			return err
		}
		return rolloutObstacle(deployment, pods.Items)
	})
}

// rolloutObstacle returns the most telling reason why a rollout is not complete, or nil.
func rolloutObstacle(deployment *appsv1.Deployment, pods []corev1.Pod) error {
	want, status := ptr.Deref(deployment.Spec.Replicas, 1), deployment.Status
	switch {
	case want == 0:
		return errors.New("the Deployment is scaled to 0: scale it up with kubectl")
	case status.ObservedGeneration < deployment.Generation:
		return errors.New("the host's Deployment controller has not seen the change")
	case status.UpdatedReplicas == want && status.Replicas == want && status.AvailableReplicas == want:
		return nil
	}
	for _, c := range status.Conditions {
		if c.Type == appsv1.DeploymentReplicaFailure && c.Status == corev1.ConditionTrue {
			return fmt.Errorf("no pod can be created: %s", cli.Line(c.Message))
		}
	}
	for _, pod := range pods {
		if trouble := podTrouble(&pod); trouble != "" && pod.DeletionTimestamp == nil {
			return fmt.Errorf("pod %s %s", pod.Name, cli.Line(trouble))
		}
	}
	return fmt.Errorf("of %d pods, %d are up to date and %d available", want, status.UpdatedReplicas, status.AvailableReplicas)
}

func podTrouble(pod *corev1.Pod) string {
	for _, c := range pod.Status.Conditions {
		if c.Type == corev1.PodScheduled && c.Status == corev1.ConditionFalse {
			return "can't be scheduled: " + c.Message
		}
	}
	for _, c := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		waiting, ended := c.State.Waiting, cmp.Or(c.State.Terminated, c.LastTerminationState.Terminated)
		switch {
		case c.Ready:
		case waiting != nil && strings.Contains(waiting.Reason, "Image"):
			return fmt.Sprintf("can't get the image %s; check --image, and that the nodes may pull it: %s: %s", c.Image, waiting.Reason, waiting.Message)
		case ended != nil && ended.ExitCode != 0:
			// The message is the log's end, whose last line has the cause.
			lines := strings.Split(strings.TrimSpace(ended.Message), "\n")
			return fmt.Sprintf("exited with status %d: %s", ended.ExitCode, cmp.Or(lines[len(lines)-1], ended.Reason))
		case waiting != nil && waiting.Message != "":
			return fmt.Sprintf("can't start: %s: %s", waiting.Reason, waiting.Message)
		}
	}
	return ""
}
