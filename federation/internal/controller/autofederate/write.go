package autofederate

import (
	"context"
	"encoding/json"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	v1alpha1client "github.com/atoll-federation/atoll/federation/client/clientset/typed/apis/v1alpha1"
)

// write turns the current source into the desired one, unless it has changed since it was read. One of the two may be nil.
func write(ctx context.Context, client v1alpha1client.FederatedNamespaceInterface, current, desired *v1alpha1.FederatedNamespace) error {
	if current == nil {
		_, err := client.Create(ctx, desired, metav1.CreateOptions{FieldManager: v1alpha1.FieldManager})
		return failed("creating", err)
	}
	if desired == nil {
		unchanged := &metav1.Preconditions{UID: &current.UID, ResourceVersion: &current.ResourceVersion}
		err := client.Delete(ctx, current.Name, metav1.DeleteOptions{Preconditions: unchanged})
		return failed("deleting", unlessOvertaken(err))
	}
	patch, err := mergePatch(current, desired)
	if err == nil {
		_, err = client.Patch(ctx, current.Name, types.MergePatchType, patch, metav1.PatchOptions{FieldManager: v1alpha1.FieldManager})
	}
	return failed("updating", unlessOvertaken(err))
}

// mergePatch names only the fields of the wish, so all others survive, even those that this version doesn't know.
func mergePatch(source, desired *v1alpha1.FederatedNamespace) ([]byte, error) {
	return json.Marshal(map[string]any{
		"metadata": map[string]any{"resourceVersion": source.ResourceVersion},
		"spec": map[string]any{
			"labels":      replacing(source.Spec.Labels, desired.Spec.Labels),
			"annotations": replacing(source.Spec.Annotations, desired.Spec.Annotations),
			"profiles":    desired.Spec.Profiles,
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
