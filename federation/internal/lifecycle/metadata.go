package lifecycle

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/record"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/text"
)

// Source is a FederatedNamespace or a FederatedWorkload.
type Source interface {
	metav1.Object
	runtime.Object
}

// Patcher is the part of a generated client that patches.
type Patcher[T Source] interface {
	Patch(ctx context.Context, name string, kind types.PatchType, data []byte, options metav1.PatchOptions, subresources ...string) (T, error)
}

// MetadataWriter changes the metadata of one source, each version of it once. Its zero value is ready to use.
// Its methods report whether the source has a newer version on the host by now.
type MetadataWriter[T Source] struct {
	patched string
}

// KeepFinalizer puts Atoll's finalizer on the source, or takes it off.
func (w *MetadataWriter[T]) KeepFinalizer(ctx context.Context, client Patcher[T], events record.EventRecorder, source T, wanted bool) (bool, error) {
	if wanted == slices.Contains(source.GetFinalizers(), v1alpha1.FinalizerCleanup) {
		return false, nil
	}
	finalizers := slices.DeleteFunc(slices.Clone(source.GetFinalizers()), func(f string) bool { return f == v1alpha1.FinalizerCleanup })
	if wanted {
		finalizers = append(finalizers, v1alpha1.FinalizerCleanup)
	}
	outdated, err := w.patch(ctx, client, source, "finalizers", finalizers)
	if err != nil {
		err = fmt.Errorf("changing the finalizer %s: %w", v1alpha1.FinalizerCleanup, err)
		events.Event(source, corev1.EventTypeWarning, "FinalizerFailed", text.Message(err.Error()))
	}
	return outdated, err
}

// DropAnnotations takes some annotations off the source.
func (w *MetadataWriter[T]) DropAnnotations(ctx context.Context, client Patcher[T], source T, keys []string) (bool, error) {
	if len(keys) == 0 {
		return false, nil
	}
	nulls := map[string]*string{}
	for _, key := range keys {
		nulls[key] = nil
	}
	outdated, err := w.patch(ctx, client, source, "annotations", nulls)
	if err != nil {
		err = fmt.Errorf("taking off the annotation %s: %w", text.List(keys), err)
	}
	return outdated, err
}

func (w *MetadataWriter[T]) patch(ctx context.Context, client Patcher[T], source T, field string, value any) (bool, error) {
	if w.patched == source.GetResourceVersion() {
		return true, nil
	}
	patch, err := json.Marshal(map[string]any{"metadata": map[string]any{field: value, "resourceVersion": source.GetResourceVersion()}})
	if err != nil {
		return false, err
	}
	_, err = client.Patch(ctx, source.GetName(), types.MergePatchType, patch, metav1.PatchOptions{FieldManager: v1alpha1.FieldManager})
	if err != nil && !apierrors.IsConflict(err) && !apierrors.IsNotFound(err) {
		return false, err
	}
	w.patched = source.GetResourceVersion()
	return true, nil
}
