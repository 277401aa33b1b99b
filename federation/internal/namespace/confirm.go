package namespace

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/delivery"
	"github.com/atoll-federation/atoll/federation/internal/lifecycle"
	"github.com/atoll-federation/atoll/federation/internal/placement"
	"github.com/atoll-federation/atoll/federation/internal/removal"
	"github.com/atoll-federation/atoll/util/freshread"
)

// liveReads are shared, since one object that is dropped from a profile has every lane confirm every source.
type liveReads struct {
	members  lifecycle.LiveMembers
	sources  freshread.Group[*v1alpha1.FederatedNamespace]
	profiles freshread.Group[*v1alpha1.NamespaceProfile]
}

// Confirm implements delivery.Listener. It trusts no cache for what makes up the cause: the source and the
// member's Cluster, with the profiles for pruning or the CRD for a removal. Any of them may be the one that
// a person has just put right.
func (c *Controller) Confirm(ctx context.Context, bundle *delivery.Bundle, t delivery.Target) error {
	api := c.host.BulkClient.FederationV1alpha1()
	source, err := lifecycle.ReadLive(ctx, &c.live.sources, api.FederatedNamespaces().Get, bundle.Source.Key(), bundle.Source.Key())
	if err != nil {
		return err
	}
	if t, err = c.live.members.Check(ctx, c.host, t); err != nil {
		return err
	}
	if bundle.Removal != "" {
		return c.confirmRemoval(ctx, bundle, source, t)
	}
	return c.confirmPruning(ctx, bundle, source, t)
}

// confirmPruning finds a pause and a deletion too, since either makes a new generation.
func (c *Controller) confirmPruning(ctx context.Context, bundle *delivery.Bundle, source *v1alpha1.FederatedNamespace, t delivery.Target) error {
	profiles := make([]profile, len(source.Spec.Profiles))
	for i, name := range source.Spec.Profiles {
		live, err := lifecycle.ReadLive(ctx, &c.live.profiles, c.host.BulkClient.FederationV1alpha1().NamespaceProfiles().Get, name, name)
		if err != nil {
			return err
		}
		profiles[i].version = specVersion(live)
	}
	if rule, _ := ruleOf(source); basisOf(source, profiles) != bundle.Basis || rule == nil || rule.Judge(lifecycle.Candidate(t)) != placement.Placed {
		return lifecycle.ErrOutdated
	}
	return nil
}

// confirmRemoval decides again, on the stored ledger.
func (c *Controller) confirmRemoval(ctx context.Context, bundle *delivery.Bundle, source *v1alpha1.FederatedNamespace, t delivery.Target) error {
	goesWithCRD, err := c.definition.TookNow(ctx, source)
	if err != nil {
		return err
	}
	targets := lifecycle.Among(c.dispatcher.Targets(), t)
	stored := source.Status.Ledger
	// The brake has no say over a removal that is released already.
	brake := removal.Brake{Crowded: func() bool { return true }}
	decision := removal.Decide(stored, situation(source, lifecycle.Members(targets), goesWithCRD), brake, c.host.Clock.Now())
	if basisOf(source, nil) != bundle.Basis || !decision.IsDue(t.Name, stored) || c.newRemoval(source, decision.Of(t.Name), t).Removal != bundle.Removal {
		return lifecycle.ErrOutdated
	}

	if c.isHost(t) && bundle.Removal != delivery.Contents {
		return c.confirmVacant(ctx, source.Name)
	}
	return nil
}

// confirmVacant fails if a namespace of the host holds something that the federation rests on.
func (c *Controller) confirmVacant(ctx context.Context, namespace string) error {
	holdsOrigins, err := c.origins.AnyInNow(ctx, namespace)
	if err != nil {
		return fmt.Errorf("looking for the origins of copies: %w", err)
	}
	workloads, err := c.host.BulkClient.FederationV1alpha1().FederatedWorkloads(namespace).List(ctx, metav1.ListOptions{Limit: 1})
	if err != nil && !apierrors.IsNotFound(err) && c.workloads.Served() {
		return fmt.Errorf("looking for workloads: %w", err)
	}
	if holdsOrigins || err == nil && len(workloads.Items) > 0 {
		return lifecycle.ErrOutdated
	}
	return nil
}
