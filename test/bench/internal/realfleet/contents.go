package realfleet

import (
	"context"
	"fmt"
	"maps"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/test/bench/internal/harness"
)

// federationName returns the controller-manager's default for --federation-name.
func federationName(ctx context.Context, r *harness.Harness) (string, error) {
	system, err := r.Host.Client.CoreV1().Namespaces().Get(ctx, metav1.NamespaceSystem, metav1.GetOptions{})
	if err != nil {
		return "", fmt.Errorf("reading the host's ID: %w", err)
	}
	return string(system.UID), nil
}

// desiredMetadata returns the labels and annotations of a source's Namespace in a member, including the ownership
// metadata.
func desiredMetadata(federation string, source *v1alpha1.FederatedNamespace) (labels, annotations map[string]string) {
	labels = map[string]string{v1alpha1.LabelFederation: federation}
	maps.Copy(labels, source.Spec.Labels)
	annotations = map[string]string{
		v1alpha1.AnnotationSource:    "FederatedNamespace/" + source.Name,
		v1alpha1.AnnotationSourceUID: string(source.UID),
		v1alpha1.AnnotationCreated:   "true",
	}
	maps.Copy(annotations, source.Spec.Annotations)
	return labels, annotations
}

// checkContents returns an error unless every member has exactly the desired state of the sources. Both sides must pass
// it, which shows that Synced was true, and that the baseline writes what Atoll does.
func checkContents(ctx context.Context, r *harness.Harness, names []string) error {
	federation, err := federationName(ctx, r)
	if err != nil {
		return err
	}
	for _, member := range r.Members {
		list, err := member.Client.CoreV1().Namespaces().List(ctx, metav1.ListOptions{})
		if err != nil {
			return fmt.Errorf("listing the namespaces of %s: %w", member.Name, err)
		}
		held := map[string]metav1.ObjectMeta{}
		for _, namespace := range list.Items {
			delete(namespace.Labels, corev1.LabelMetadataName)
			held[namespace.Name] = namespace.ObjectMeta
		}
		for _, name := range names {
			source, ok := r.Sources.Get(name)
			if !ok {
				return fmt.Errorf("FederatedNamespace %s is gone from the host", name)
			}
			labels, annotations := desiredMetadata(federation, source)
			if got := held[name]; !maps.Equal(got.Labels, labels) || !maps.Equal(got.Annotations, annotations) {
				return fmt.Errorf("in %s, Namespace %s has the labels %v and annotations %v, but should have %v and %v",
					member.Name, name, got.Labels, got.Annotations, labels, annotations)
			}
		}
	}
	return nil
}
