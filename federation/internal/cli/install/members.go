package install

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/cli"
)

// derived are the resources whose objects Atoll makes by itself, so that nobody loses anything with them.
var derived = []string{"memberclusterannounces", "works"}

// memberNamespaces returns those that the controller has made for Pull members, whose Clusters may be gone.
func (s *site) memberNamespaces(ctx context.Context) ([]corev1.Namespace, error) {
	labelled, err := s.host.Kube.CoreV1().Namespaces().List(ctx, metav1.ListOptions{LabelSelector: v1alpha1.LabelMember})
	if err != nil {
		return nil, fmt.Errorf("listing the Pull members' namespaces: %w", s.host.Explain(err))
	}
	return slices.DeleteFunc(labelled.Items, func(namespace corev1.Namespace) bool {
		return !slices.ContainsFunc(namespace.OwnerReferences, func(owner metav1.OwnerReference) bool {
			return owner.APIVersion == v1alpha1.SchemeGroupVersion.String() && owner.Kind == "Cluster" && v1alpha1.MemberNamespace(owner.Name) == namespace.Name
		})
	}), nil
}

// removeMemberNamespaces takes the agents' credentials and the copies with them. The garbage collector can't be
// left to it: it never collects for an owner whose kind the host has stopped serving.
func (u *uninstalling) removeMemberNamespaces(ctx context.Context) error {
	err := u.env.Await(ctx, "the Pull members' namespaces to go", u.timeout, func() error {
		left, err := u.memberNamespaces(ctx)
		if err != nil || len(left) == 0 {
			return err
		}
		for _, namespace := range left {
			if namespace.DeletionTimestamp != nil {
				continue
			}
			if err := u.host.Kube.CoreV1().Namespaces().Delete(ctx, namespace.Name, cli.Exactly(&namespace)); cli.IgnoreNotFound(err) != nil {
				return fmt.Errorf("deleting %s: %w", cli.Describe(kindNamespace, &namespace), u.host.Explain(err))
			}
		}
		return lingering(&left[0])
	})
	if err != nil {
		return err
	}
	for _, namespace := range u.namespaces {
		u.env.Say("%s %s", cli.Describe(kindNamespace, &namespace), cli.Deleted)
	}
	return nil
}

// lingering says why a namespace that was deleted is still there.
func lingering(namespace *corev1.Namespace) error {
	for _, c := range slices.Backward(namespace.Status.Conditions) {
		if c.Status == corev1.ConditionTrue {
			return fmt.Errorf("%s: %s", namespace.Name, cli.Line(c.Message))
		}
	}
	return fmt.Errorf("the host has not emptied %s yet", namespace.Name)
}
