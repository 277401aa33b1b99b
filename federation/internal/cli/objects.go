package cli

import (
	"context"
	"slices"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"
)

// The resource names of Atoll's kinds.
const (
	Clusters            = "clusters"
	FederatedAddons     = "federatedaddons"
	FederatedNamespaces = "federatednamespaces"
	FederatedWorkloads  = "federatedworkloads"
	NamespaceProfiles   = "namespaceprofiles"
	RolloutStrategies   = "rolloutstrategies"
)

// Describe returns an object's kind and name for a message, for example "Secret atoll-system/eu-1".
func Describe(kind string, object metav1.Object) string {
	return kind + " " + cache.MetaObjectToName(object).String()
}

// IgnoreNotFound returns nil for a NotFound error, and any other error unchanged.
func IgnoreNotFound(err error) error {
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

// Find reads an object with a client's Get method. It returns nil and no error if the object does not exist.
func Find[T any](
	ctx context.Context, get func(context.Context, string, metav1.GetOptions) (*T, error), name string,
) (*T, error) {
	object, err := get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return nil, IgnoreNotFound(err)
	}
	return object, nil
}

// FindContainer returns the pod's container with a name, or nil.
func FindContainer(pod *corev1.PodSpec, name string) *corev1.Container {
	if i := slices.IndexFunc(pod.Containers, func(c corev1.Container) bool { return c.Name == name }); i >= 0 {
		return &pod.Containers[i]
	}
	return nil
}

// GroupBy groups items by a key. It returns the keys in the order in which they first appear.
func GroupBy[T any, K comparable](items []T, keyOf func(T) K) (keys []K, lists map[K][]T) {
	lists = map[K][]T{}
	for _, item := range items {
		key := keyOf(item)
		if lists[key] == nil {
			keys = append(keys, key)
		}
		lists[key] = append(lists[key], item)
	}
	return keys, lists
}

// ForEach calls work for every item, with at most limit concurrent calls. It returns when all calls have returned.
func ForEach[T any](items []T, limit int, work func(i int, item T)) {
	var group errgroup.Group
	group.SetLimit(limit)
	for i, item := range items {
		group.Go(func() error {
			work(i, item)
			return nil
		})
	}
	_ = group.Wait() // no function returns an error
}
