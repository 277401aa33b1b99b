package controller

import (
	"context"
	"encoding/json"
	"fmt"
	"hash/maphash"
	"reflect"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/util/rewrite"
)

// StatusClient is the part of a generated client that writes status.
type StatusClient[T metav1.Object] interface {
	UpdateStatus(ctx context.Context, obj T, opts metav1.UpdateOptions) (T, error)
}

// StatusWriter writes the status of one object. It skips a write that is certain to conflict because the cached object
// is stale. T is a pointer to a struct with a field Status. The zero value is ready to use.
type StatusWriter[T metav1.Object] struct {
	// staleVersion is a resource version that is known not to be the latest.
	staleVersion string
	// written is the digest of the status that the last write stored. It is zero if there is none to compare with.
	written uint64
	// rewrites is nil until someone else has replaced a status that this writer stored.
	rewrites *rewrite.Backoff[int64]
}

// Delay returns how long to wait before replacing the status of cached. Call it before each Write.
//
// The delay is zero unless another process keeps replacing this writer's statuses for one generation. Statuses that
// disagree contain times, so they are recognized by who wrote them and not by repeated content.
func (w *StatusWriter[T]) Delay(cached T, now time.Time) time.Duration {
	if w.written == 0 || w.IsBehind(cached) || statusDigest(cached) == w.written {
		return 0
	}
	if w.rewrites == nil {
		w.rewrites = &rewrite.Backoff[int64]{}
	}
	delay := w.rewrites.Delay(cached.GetGeneration(), now)
	if delay == 0 {
		object := reflect.TypeFor[T]().Elem().Name() + " " + cache.MetaObjectToName(cached).String()
		w.rewrites.Wrote("The status of "+object, cached.GetGeneration(), now)
		w.written = 0 // the retry of a failed write doesn't count again
	}
	return delay
}

var statusSeed = maphash.MakeSeed()

func statusDigest(obj metav1.Object) uint64 {
	status := reflect.ValueOf(obj).Elem().FieldByName("Status").Interface()
	encoded, _ := json.Marshal(status) // a status that was decoded from JSON can be encoded
	return maphash.Bytes(statusSeed, encoded)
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
	w.written = statusDigest(stored)
	return true, nil
}
