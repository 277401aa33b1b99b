package orphans

import (
	"context"
	"encoding/json"
	"errors"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/ctl/internal/cli"
	"github.com/atoll-federation/atoll/federation/internal/delivery"
)

// release takes Atoll's marks off an object, unless it has changed since it was judged. Its fields stay, and
// become nobody's: as Atoll's, a later adoption would remove them.
func release(ctx context.Context, object delivery.Marked) error {
	annotations := map[string]any{}
	for key := range object.Metadata.Annotations {
		if delivery.IsMark(key) {
			annotations[key] = nil
		}
	}
	managers := slices.DeleteFunc(slices.Clone(object.Metadata.ManagedFields), func(entry metav1.ManagedFieldsEntry) bool { return entry.Manager == v1alpha1.FieldManager })
	if len(managers) == 0 {
		managers = []metav1.ManagedFieldsEntry{{}} // an empty list would mean "as they are"
	}
	patch, err := json.Marshal(map[string]any{"metadata": map[string]any{
		"uid":             object.Metadata.UID,
		"resourceVersion": object.Metadata.ResourceVersion,
		"labels":          map[string]any{v1alpha1.LabelFederation: nil},
		"annotations":     annotations,
		"managedFields":   managers,
	}})
	if err != nil {
		return err
	}
	_, err = object.Client.Patch(ctx, object.Name, types.MergePatchType, patch, metav1.PatchOptions{FieldManager: cli.FieldManager})
	if apierrors.IsConflict(err) || apierrors.IsNotFound(err) {
		return errors.New("it has changed meanwhile; run the command again")
	}
	return err
}
