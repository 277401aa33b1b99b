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

// write creates, updates or deletes a source, unless it has changed since it was read. current or desired may be nil.
func write(
	ctx context.Context, client v1alpha1client.FederatedNamespaceInterface, current, desired *v1alpha1.FederatedNamespace,
) error {
	if current == nil {
		_, err := client.Create(ctx, desired, metav1.CreateOptions{FieldManager: v1alpha1.FieldManager})
		return wrapError("creating", err)
	}
	if desired == nil {
		unchanged := &metav1.Preconditions{UID: &current.UID, ResourceVersion: &current.ResourceVersion}
		err := client.Delete(ctx, current.Name, metav1.DeleteOptions{Preconditions: unchanged})
		return wrapError("deleting", ignoreStale(err))
	}
	patch, err := mergePatch(current, desired)
	if err != nil {
		return wrapError("updating", err)
	}
	options := metav1.PatchOptions{FieldManager: v1alpha1.FieldManager}
	_, err = client.Patch(ctx, current.Name, types.MergePatchType, patch, options)
	return wrapError("updating", ignoreStale(err))
}

// mergePatch sets only the fields that auto-federation owns. All others survive, even those of a newer schema.
func mergePatch(source, desired *v1alpha1.FederatedNamespace) ([]byte, error) {
	return json.Marshal(map[string]any{
		"metadata": map[string]any{
			"resourceVersion": source.ResourceVersion,
			"annotations":     mapPatch(source.Annotations, desired.Annotations),
		},
		"spec": map[string]any{
			"labels":      mapPatch(source.Spec.Labels, desired.Spec.Labels),
			"annotations": mapPatch(source.Spec.Annotations, desired.Spec.Annotations),
			"profiles":    desired.Spec.Profiles,
		},
	})
}

// mapPatch returns the merge patch that turns one map into another. In it, nil removes a key or the whole map.
func mapPatch(from, to map[string]string) map[string]any {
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

// ignoreStale ignores the error of a write to an object that has changed or is gone. The informer delivers that change.
func ignoreStale(err error) error {
	if apierrors.IsConflict(err) || apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

func wrapError(action string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s its FederatedNamespace: %w", action, err)
}
