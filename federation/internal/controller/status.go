package controller

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
)

// StatusClient is the part of a generated client that writes status.
type StatusClient[T metav1.Object] interface {
	UpdateStatus(ctx context.Context, obj T, opts metav1.UpdateOptions) (T, error)
}

// StatusWriter writes the status of one object. It skips a write that is certain to conflict because the cached object
// is stale. The zero value is ready to use.
type StatusWriter[T metav1.Object] struct {
	// staleVersion is a resource version that is known not to be the latest.
	staleVersion string
}

// IsBehind reports whether the host is known to have a newer version of obj, which the informer will deliver.
func (w *StatusWriter[T]) IsBehind(obj T) bool {
	return obj.GetResourceVersion() == w.staleVersion
}

// Write stores obj's status, and reports whether it did. False without an error means that obj was stale. The informer
// will then deliver the newer version or the deletion.
func (w *StatusWriter[T]) Write(ctx context.Context, client StatusClient[T], obj T) (bool, error) {
	version := obj.GetResourceVersion()
	if w.IsBehind(obj) {
		return false, nil
	}
	stored, err := client.UpdateStatus(ctx, obj, metav1.UpdateOptions{FieldManager: v1alpha1.FieldManager})
	switch {
	case apierrors.IsConflict(err), apierrors.IsNotFound(err):
		w.staleVersion = version
		return false, nil
	case err != nil:
		return false, fmt.Errorf("writing status: %w", err)
	case stored.GetResourceVersion() != version:
		w.staleVersion = version
	}
	return true, nil
}
