package namespace

import (
	"context"
	"errors"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/delivery"
	"github.com/atoll-federation/atoll/federation/internal/placement"
	"github.com/atoll-federation/atoll/federation/internal/removal"
	"github.com/atoll-federation/atoll/util/freshread"
)

var errOutdated = errors.New("its cause has changed")

// liveReads are shared, since one object that is dropped from a profile has every lane confirm every source.
type liveReads struct {
	clusters freshread.Group[*v1alpha1.Cluster]
	sources  freshread.Group[*v1alpha1.FederatedNamespace]
	profiles freshread.Group[*v1alpha1.NamespaceProfile]
}

func readLive[T any](ctx context.Context, reads *freshread.Group[T], get func(context.Context, string, metav1.GetOptions) (T, error), name string) (T, error) {
	return reads.Get(ctx, name, func(ctx context.Context) (T, error) { return get(ctx, name, metav1.GetOptions{}) })
}

// Confirm implements delivery.Listener. It trusts no cache for what makes up the cause: the source and the
// member's Cluster, with the profiles for pruning or the CRD for a removal. Any of them may be the one that
// a person has just put right.
func (c *Controller) Confirm(ctx context.Context, bundle *delivery.Bundle, t delivery.Target) error {
	api := c.host.BulkClient.FederationV1alpha1()
	source, err := readLive(ctx, &c.live.sources, api.FederatedNamespaces().Get, bundle.Source.Key())
	if err != nil {
		return err
	}
	cluster, err := readLive(ctx, &c.live.clusters, api.Clusters().Get, t.Name)
	if err != nil {
		return err
	}
	if cluster.UID != t.UID || cluster.DeletionTimestamp != nil || cluster.Spec.Paused || !ptr.Deref(cluster.Spec.Accepted, true) {
		return errors.New("the member has left, or is paused or suspended")
	}
	t.Labels = cluster.Labels

	if bundle.Removal != "" {
		return c.confirmRemoval(ctx, bundle, source, t)
	}
	return c.confirmPruning(ctx, bundle, source, t)
}

// confirmPruning finds a pause and a deletion too, since either makes a new generation.
func (c *Controller) confirmPruning(ctx context.Context, bundle *delivery.Bundle, source *v1alpha1.FederatedNamespace, t delivery.Target) error {
	profiles := make([]profile, len(source.Spec.Profiles))
	for i, name := range source.Spec.Profiles {
		live, err := readLive(ctx, &c.live.profiles, c.host.BulkClient.FederationV1alpha1().NamespaceProfiles().Get, name)
		if err != nil {
			return err
		}
		profiles[i].version = specVersion(live)
	}
	if rule, _ := ruleOf(source); basisOf(source, profiles) != bundle.Basis || rule == nil || rule.Judge(candidate(t)) != placement.Placed {
		return errOutdated
	}
	return nil
}

// confirmRemoval decides again, on the stored ledger.
func (c *Controller) confirmRemoval(ctx context.Context, bundle *delivery.Bundle, source *v1alpha1.FederatedNamespace, t delivery.Target) error {
	goesWithCRD, err := c.definition.TookNow(ctx, source)
	if err != nil {
		return err
	}
	targets := slices.Clone(c.dispatcher.Targets())
	if i := slices.IndexFunc(targets, func(other delivery.Target) bool { return other.Lane == t.Lane }); i >= 0 {
		targets[i] = t
	}
	stored := source.Status.Ledger
	// The brake has no say over a removal that is released already.
	brake := removal.Brake{Crowded: func() bool { return true }}
	decision := removal.Decide(stored, situation(source, members(targets), goesWithCRD), brake, c.host.Clock.Now())
	if basisOf(source, nil) != bundle.Basis || !decision.IsDue(t.Name, stored) || c.newRemoval(source, decision.Of(t.Name), t).Removal != bundle.Removal {
		return errOutdated
	}

	if c.isHost(t) && bundle.Removal != delivery.Contents {
		switch holds, err := c.origins.AnyInNow(ctx, source.Name); {
		case err != nil:
			return fmt.Errorf("looking for the origins of copies: %w", err)
		case holds:
			return errOutdated
		}
	}
	return nil
}
