package source

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	eventrecord "k8s.io/client-go/tools/record"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/plan"
	"github.com/atoll-federation/atoll/util/text"
)

// errPatchDropped is the error for a patch that the host accepted without changing the object.
var errPatchDropped = errors.New(
	"the host accepted the patch but changed nothing; check its mutating admission policies and webhooks")

// patcher is the part of a generated client that patches.
type patcher[T object] interface {
	Patch(
		ctx context.Context, name string, pt types.PatchType, data []byte, options metav1.PatchOptions, subresources ...string,
	) (T, error)
}

// metadataWriter patches the metadata of one source. Its zero value is ready to use.
type metadataWriter[T object] struct {
	// outdated is a resource version that the host is known to have replaced. A patch of it would be refused.
	outdated string
}

// update gives a source the finalizer and the annotations that its plan asks for. It sends at most one patch. If it
// reports the source as outdated, the informer will bring a newer version or the deletion.
func (w *metadataWriter[T]) update(
	ctx context.Context, client patcher[T], events eventrecord.EventRecorder, obj T, p *plan.Plan,
) (outdated bool, err error) {
	if p.Finalizer != slices.Contains(obj.GetFinalizers(), v1alpha1.FinalizerCleanup) {
		finalizers := slices.DeleteFunc(slices.Clone(obj.GetFinalizers()), func(f string) bool {
			return f == v1alpha1.FinalizerCleanup
		})
		if p.Finalizer {
			finalizers = append(finalizers, v1alpha1.FinalizerCleanup)
		}
		if err := w.patch(ctx, client, obj, "finalizers", finalizers); err != nil {
			err = fmt.Errorf("changing the finalizer %s: %w", v1alpha1.FinalizerCleanup, err)
			events.Event(obj, corev1.EventTypeWarning, "FinalizerFailed", text.Message(err.Error()))
			return false, err
		}
		return true, nil
	}

	if len(p.RemoveAnnotations) == 0 {
		return false, nil
	}
	nulls := map[string]*string{}
	for _, key := range p.RemoveAnnotations {
		nulls[key] = nil
	}
	if err := w.patch(ctx, client, obj, "annotations", nulls); err != nil {
		return false, fmt.Errorf("removing the annotation %s: %w", text.List(p.RemoveAnnotations), err)
	}
	return true, nil
}

// patch sets one field of the metadata. It returns nil only if the host no longer has this version of the object.
func (w *metadataWriter[T]) patch(ctx context.Context, client patcher[T], obj T, field string, value any) error {
	version := obj.GetResourceVersion()
	if w.outdated == version {
		return nil
	}
	patch, err := json.Marshal(map[string]any{"metadata": map[string]any{field: value, "resourceVersion": version}})
	if err != nil {
		return err
	}
	options := metav1.PatchOptions{FieldManager: v1alpha1.FieldManager}
	patched, err := client.Patch(ctx, obj.GetName(), types.MergePatchType, patch, options)
	if err != nil && !apierrors.IsConflict(err) && !apierrors.IsNotFound(err) {
		return err
	}
	// Removing the last finalizer deletes the object. The response then has the patched metadata and the old version.
	deleted := obj.GetDeletionTimestamp() != nil && err == nil && len(patched.GetFinalizers()) == 0
	if err == nil && patched.GetResourceVersion() == version && !deleted {
		return errPatchDropped
	}
	w.outdated = version
	return nil
}
