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

// StatusWriter writes the status of one object, and sends nothing that is sure to be refused because the
// cache is behind. Its zero value is ready to use.
type StatusWriter[T metav1.Object] struct {
	// outdated is a resource version that the host is known to have left behind.
	outdated string
}

// IsBehind reports whether the host is known to have a newer version of obj, which the informer will bring.
func (w *StatusWriter[T]) IsBehind(obj T) bool {
	return obj.GetResourceVersion() == w.outdated
}

// Write reports whether it stored obj's status. When it didn't and there is no error, obj was stale, and
// the informer will bring the newer version or the deletion.
func (w *StatusWriter[T]) Write(ctx context.Context, client StatusClient[T], obj T) (bool, error) {
	version := obj.GetResourceVersion()
	if w.IsBehind(obj) {
		return false, nil
	}
	stored, err := client.UpdateStatus(ctx, obj, metav1.UpdateOptions{FieldManager: v1alpha1.FieldManager})
	switch {
	case apierrors.IsConflict(err), apierrors.IsNotFound(err):
		w.outdated = version
		return false, nil
	case err != nil:
		return false, fmt.Errorf("writing status: %w", err)
	case stored.GetResourceVersion() != version:
		w.outdated = version
	}
	return true, nil
}
