package namespace

import (
	"slices"
	"time"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/controller/autofederate"
	"github.com/atoll-federation/atoll/federation/internal/delivery"
	"github.com/atoll-federation/atoll/federation/internal/lifecycle"
	"github.com/atoll-federation/atoll/federation/internal/manifest"
	"github.com/atoll-federation/atoll/federation/internal/removal"
)

// decideRemovals moves the record's ledger on.
func (c *Controller) decideRemovals(r *record, source *v1alpha1.FederatedNamespace, faulty bool, targets []delivery.Target, now time.Time) removal.Decision {
	s := situation(source, nil, c.definition.Took(source))
	if s.Faulty = faulty; s.MayRemove() {
		s.Members = lifecycle.Members(targets)
		for i, t := range targets {
			s.Members[i].Lane = lifecycle.LaneState(t.Lane.Has(Source(source.Name)))
		}
	}
	brake := removal.Brake{Delay: c.options.DeletionDelay, Crowded: func() bool { return c.crowd.Crowded(Source(source.Name), targets) }}
	decision := removal.Decide(r.ledger, s, brake, now)
	r.ledger = decision.Ledger
	if !decision.Wake.IsZero() {
		c.queue.DeliverAfter(source.Name, decision.Wake.Sub(now))
	}
	return decision
}

func situation(source *v1alpha1.FederatedNamespace, members []removal.Member, goesWithCRD bool) removal.Situation {
	s := removal.Situation{Source: removal.OfNamespace(source), Members: members, Incidental: autofederate.Owns(source) || goesWithCRD}
	if s.MayRemove() {
		s.Rule, _ = ruleOf(source) // render reports the error
	}
	return s
}

// waits is removal.Waits for a source in the cache.
func (c *Controller) waits(name string, fleet []removal.Member) bool {
	source, err := c.lister.Get(name)
	return err == nil && removal.Waits(situation(source, fleet, c.definition.Took(source)))
}

// newRemoval spares the host's namespaces that the federation itself rests on.
func (v *view) newRemoval(source *v1alpha1.FederatedNamespace, due *v1alpha1.Removal, t delivery.Target) *delivery.Bundle {
	h := delivery.Header{Owner: ownerOf(source, v.federation), Basis: basisOf(source, nil), Removal: delivery.Contents}
	switch {
	case v.isHost(t) && autofederate.Owns(source):
		h.Spared = []manifest.Ref{{GroupKind: manifest.Namespace, Name: source.Name}}
	case v.isHost(t) && (source.Name == v.ownNamespace || slices.Contains(v.options.CredentialNamespaces, source.Name) || v.originsOf.AnyIn(source.Name) || v.holdsWorkloads(source.Name)):
	case due.Policy != v1alpha1.DeletionPolicyDelete:
	case due.State == v1alpha1.RemovalReleasedWithClaims:
		h.Removal = delivery.NamespaceWithClaims
	default:
		h.Removal = delivery.NamespaceUnlessClaims
	}
	return delivery.NewRemoval(h)
}
