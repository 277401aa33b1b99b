package realfleet

import (
	"context"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coreapply "k8s.io/client-go/applyconfigurations/core/v1"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/client/clientset"
	"github.com/atoll-federation/atoll/test/bench/internal/harness"
	"github.com/atoll-federation/atoll/test/localfleet"
)

// baselineWorkers is how many sources the baseline delivers at once, each to all members at once. That keeps the
// servers busy. Many more would only lengthen their queues, and so the baseline's edit under load.
const baselineWorkers = 8

// baseline makes the unavoidable writes and no other request: the source, an apply in each member, and a status.
// It has no watch, no retry and no rate limit.
type baseline struct {
	harness    *harness.Harness
	federation string
	// These clients use Atoll's user, so that the servers write the same audit log for both sides.
	host       clientset.Interface
	namespaces map[string]coreclient.NamespaceInterface
}

func newBaseline(ctx context.Context, r *harness.Harness) (*baseline, error) {
	federation, err := federationName(ctx, r)
	if err != nil {
		return nil, err
	}
	b := &baseline{harness: r, federation: federation, namespaces: map[string]coreclient.NamespaceInterface{}}
	for _, member := range r.Members {
		client, err := coreclient.NewForConfig(asAtoll(member))
		if err != nil {
			return nil, err
		}
		b.namespaces[member.Name] = client.Namespaces()
	}
	b.host, err = clientset.NewForConfig(asAtoll(r.Host))
	return b, err
}

func asAtoll(c *localfleet.Cluster) *rest.Config {
	config := rest.CopyConfig(c.Config)
	config.BearerToken = c.Token(localfleet.AtollUser)
	return config
}

func (b *baseline) federate(ctx context.Context, names []string) (time.Duration, error) {
	synced, began := b.harness.ExpectSynced(names, len(members)), time.Now()
	// As with Atoll, creating sources never waits for their delivery.
	created := make(chan *v1alpha1.FederatedNamespace, len(names))
	group, working := errgroup.WithContext(ctx)
	group.Go(func() error {
		defer close(created)
		return harness.Each(working, harness.Concurrency, names, func(ctx context.Context, name string) error {
			source, err := b.harness.CreateSource(ctx, name)
			if err == nil {
				created <- source
			}
			return err
		})
	})
	for range baselineWorkers {
		group.Go(func() error {
			for source := range created {
				if err := b.deliver(working, source); err != nil {
					return err
				}
			}
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		return 0, err
	}
	ended, err := synced.Wait(ctx)
	return ended.Sub(began), err
}

func (b *baseline) edit(ctx context.Context, name string, revision int64) error {
	source, err := editSource(ctx, b.harness, name, revision)
	if err != nil {
		return err
	}
	return b.deliver(ctx, source)
}

func (b *baseline) deliver(ctx context.Context, source *v1alpha1.FederatedNamespace) error {
	labels, annotations := desiredMetadata(b.federation, source)
	namespace := coreapply.Namespace(source.Name).WithLabels(labels).WithAnnotations(annotations)
	err := harness.Each(ctx, len(members), members, func(ctx context.Context, member string) error {
		if _, err := b.namespaces[member].Apply(ctx, namespace,
			metav1.ApplyOptions{FieldManager: v1alpha1.FieldManager, Force: true}); err != nil {
			return fmt.Errorf("applying Namespace %s in %s: %w", source.Name, member, err)
		}
		return nil
	})
	if err != nil {
		return err
	}
	status, count := &source.Status, int32(len(members))
	status.ObservedGeneration, status.Placed, status.Synced = source.Generation, count, count
	meta.SetStatusCondition(&status.Conditions, metav1.Condition{
		Type: v1alpha1.ConditionSynced, Status: metav1.ConditionTrue, Reason: v1alpha1.ReasonSynced,
		Message: fmt.Sprintf("%d of %[1]d members in sync", count), ObservedGeneration: source.Generation,
	})
	if _, err := b.host.FederationV1alpha1().FederatedNamespaces().
		UpdateStatus(ctx, source, metav1.UpdateOptions{FieldManager: v1alpha1.FieldManager}); err != nil {
		return fmt.Errorf("writing the status of FederatedNamespace %s: %w", source.Name, err)
	}
	return nil
}
