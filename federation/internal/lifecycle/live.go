package lifecycle

import (
	"context"
	"errors"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/controller"
	"github.com/atoll-federation/atoll/federation/internal/delivery"
	"github.com/atoll-federation/atoll/util/freshread"
)

// ErrOutdated refuses a delete that the live host no longer asks for.
var ErrOutdated = errors.New("its cause has changed")

// ReadLive gets an object by a request that begins after the call, and that other callers may share. The key is
// the name unless the object has a namespace.
func ReadLive[T any](ctx context.Context, reads *freshread.Group[T], get func(context.Context, string, metav1.GetOptions) (T, error), key, name string) (T, error) {
	return reads.Get(ctx, key, func(ctx context.Context) (T, error) { return get(ctx, name, metav1.GetOptions{}) })
}

// LiveMembers reads Clusters before a delete. Its zero value is ready to use.
type LiveMembers struct {
	reads freshread.Group[*v1alpha1.Cluster]
}

// Check fails unless the member may still be deleted from. It returns the member with the labels that it has now.
func (l *LiveMembers) Check(ctx context.Context, host controller.Host, t delivery.Target) (delivery.Target, error) {
	cluster, err := ReadLive(ctx, &l.reads, host.BulkClient.FederationV1alpha1().Clusters().Get, t.Name, t.Name)
	if err != nil {
		return t, err
	}
	if cluster.UID != t.UID || cluster.DeletionTimestamp != nil || cluster.Spec.Paused || !ptr.Deref(cluster.Spec.Accepted, true) {
		return t, errors.New("the member has left, or is paused or suspended")
	}
	t.Labels = cluster.Labels
	return t, nil
}

// Among returns a copy of targets that has t in place of the one with its lane.
func Among(targets []delivery.Target, t delivery.Target) []delivery.Target {
	targets = slices.Clone(targets)
	if i := slices.IndexFunc(targets, func(other delivery.Target) bool { return other.Lane == t.Lane }); i >= 0 {
		targets[i] = t
	}
	return targets
}
