package autofederate

import (
	"context"
	"encoding/json"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	v1alpha1client "github.com/atoll-federation/atoll/federation/client/clientset/typed/apis/v1alpha1"
)

// write carries out a decision, unless the source has changed since it was read.
func write(ctx context.Context, client v1alpha1client.FederatedNamespaceInterface, p pair, d decision) error {
	switch d.action {
	case create:
		_, err := client.Create(ctx, newSource(p.namespace, d.wish), metav1.CreateOptions{FieldManager: v1alpha1.FieldManager})
		return failed("creating", err)
	case update:
		patch, err := mergePatch(p.source, d.wish)
		if err == nil {
			_, err = client.Patch(ctx, p.source.Name, types.MergePatchType, patch, metav1.PatchOptions{FieldManager: v1alpha1.FieldManager})
		}
		return failed("updating", unlessOvertaken(err))
	case remove:
		unchanged := &metav1.Preconditions{UID: &p.source.UID, ResourceVersion: &p.source.ResourceVersion}
		err := client.Delete(ctx, p.source.Name, metav1.DeleteOptions{Preconditions: unchanged})
		return failed("deleting", unlessOvertaken(err))
	default:
		return nil
	}
}

func newSource(namespace *corev1.Namespace, w wish) *v1alpha1.FederatedNamespace {
	return &v1alpha1.FederatedNamespace{
		ObjectMeta: metav1.ObjectMeta{Name: namespace.Name, OwnerReferences: []metav1.OwnerReference{ownerReference(namespace)}},
		Spec:       v1alpha1.FederatedNamespaceSpec{Labels: w.labels, Annotations: w.annotations, Profiles: w.profiles},
	}
}

// mergePatch names only the fields of the wish, so all others survive, even those that this version doesn't know.
func mergePatch(source *v1alpha1.FederatedNamespace, w wish) ([]byte, error) {
	return json.Marshal(map[string]any{
		"metadata": map[string]any{"resourceVersion": source.ResourceVersion},
		"spec": map[string]any{
			"labels":      replacing(source.Spec.Labels, w.labels),
			"annotations": replacing(source.Spec.Annotations, w.annotations),
			"profiles":    w.profiles,
		},
	})
}

// replacing returns the merge patch that turns one map into another. In it, nil removes a key or the whole map.
func replacing(from, to map[string]string) map[string]any {
	if len(to) == 0 {
		return nil
	}
	patch := map[string]any{}
	for key := range from {
		patch[key] = nil
	}
	for key, value := range to {
		patch[key] = value
	}
	return patch
}

// unlessOvertaken drops the error of a write that another came before: the informer will bring that one.
func unlessOvertaken(err error) error {
	if apierrors.IsConflict(err) || apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

func failed(doing string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s its FederatedNamespace: %w", doing, err)
}
