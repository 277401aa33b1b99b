package harness

import (
	"context"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
)

// Federate creates a FederatedNamespace for each name, Concurrency at once. It returns the time from the first
// request until the host's watch has shown each one Synced in that many members.
func (r *Harness) Federate(ctx context.Context, names []string, members int) (time.Duration, error) {
	synced, began := r.ExpectSynced(names, members), time.Now()
	err := Each(ctx, Concurrency, names, func(ctx context.Context, name string) error {
		_, err := r.CreateSource(ctx, name)
		return err
	})
	if err != nil {
		return 0, err
	}
	ended, err := synced.Wait(ctx)
	return ended.Sub(began), err
}

// CreateSource creates a FederatedNamespace for every member, with a label, an annotation and no contents.
func (r *Harness) CreateSource(ctx context.Context, name string) (*v1alpha1.FederatedNamespace, error) {
	source, err := r.Atoll.FederationV1alpha1().FederatedNamespaces().Create(ctx, &v1alpha1.FederatedNamespace{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec: v1alpha1.FederatedNamespaceSpec{
			Labels:      map[string]string{"team": name},
			Annotations: map[string]string{"owner": name + "@example.com"},
		},
	}, metav1.CreateOptions{})
	if err != nil {
		return nil, fmt.Errorf("creating FederatedNamespace %s: %w", name, err)
	}
	return source, nil
}

// ExpectSynced expects each FederatedNamespace to be Synced in that many members, at its current generation.
func (r *Harness) ExpectSynced(names []string, members int) *Expectation[*v1alpha1.FederatedNamespace] {
	return r.Sources.Expect(fmt.Sprintf("Synced in %d members", members), names, func(s *v1alpha1.FederatedNamespace) bool {
		return s.Status.ObservedGeneration == s.Generation && int(s.Status.Synced) == members &&
			meta.IsStatusConditionTrue(s.Status.Conditions, v1alpha1.ConditionSynced)
	})
}
