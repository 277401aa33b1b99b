package orphans

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/bundle"
	"github.com/atoll-federation/atoll/federation/internal/cli"
	"github.com/atoll-federation/atoll/federation/internal/delivery"
)

// releaseAll judges once more after a person has answered, since that can take long. A source that selects a
// member again writes nothing there, so no precondition would notice it.
func (o *options) releaseAll(ctx context.Context, host *cli.Host, all []*holdings, count int) error {
	if !o.yes {
		if err := o.env.Confirm(ctx, fmt.Sprintf("Take Atoll's marks off %d objects? That can't be undone.", count)); err != nil {
			return err
		}
		if _, err := o.judgeAll(ctx, host, all); err != nil {
			return err
		}
	}
	o.each(all, "Releasing", func(h *holdings) { h.release(ctx) })
	return nil
}

// release goes through each namespace's contents before the Namespace, and stops at a failure there, so that what
// is still marked can still be managed.
func (h *holdings) release(ctx context.Context) {
	if h.paused && len(h.orphans) > 0 {
		h.errs = append(h.errs, errors.New("it is paused, so nothing was released there"))
		return
	}
	failed := sets.New[string]()
	for i := range slices.Backward(h.orphans) {
		o := &h.orphans[i]
		if failed.Has(o.Namespace) {
			continue
		}
		err := release(ctx, h.objects[i])
		if o.Released = err == nil; o.Released {
			continue
		}
		failed.Insert(o.Namespace)
		h.errs = append(h.errs, fmt.Errorf("%s in %s was not released: %s", o.Object, o.Namespace, h.api.Describe(err)))
		if _, isSilent := errors.AsType[*url.Error](err); isSilent {
			return
		}
	}
}

// release takes Atoll's marks off an object, unless it has changed since it was judged. Its fields stay, and
// become nobody's: as Atoll's, a later adoption would remove them.
func release(ctx context.Context, object delivery.Marked) error {
	annotations := map[string]any{}
	for key := range object.Metadata.Annotations {
		if bundle.IsOwnershipAnnotation(key) {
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
