package namespace

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/cluster"
	"github.com/atoll-federation/atoll/federation/internal/delivery"
	"github.com/atoll-federation/atoll/federation/internal/manifest"
	"github.com/atoll-federation/atoll/federation/internal/removal"
	"github.com/atoll-federation/atoll/federation/internal/shortway"
	"github.com/atoll-federation/atoll/federation/internal/text"
)

// decideRemovals moves the record's ledger on.
func (c *Controller) decideRemovals(r *record, source *v1alpha1.FederatedNamespace, faulty bool, targets []delivery.Target, now time.Time) removal.Decision {
	s := situation(source, nil, c.definition.Took(source))
	if s.Faulty = faulty; s.MayRemove() {
		s.Members = members(targets)
		for i, t := range targets {
			s.Members[i].Lane = laneState(t.Lane.Has(delivery.NewSource(kind, source.Name)))
		}
	}
	brake := removal.Brake{Delay: c.options.DeletionDelay, Crowded: func() bool { return c.crowded(source.Name, targets) }}
	decision := removal.Decide(r.ledger, s, brake, now)
	r.ledger = decision.Ledger
	if !decision.Wake.IsZero() {
		c.queue.DeliverAfter(source.Name, decision.Wake.Sub(now))
	}
	return decision
}

func situation(source *v1alpha1.FederatedNamespace, members []removal.Member, goesWithCRD bool) removal.Situation {
	s := removal.Situation{Source: source, Members: members, Incidental: shortway.Owns(source) || goesWithCRD}
	if s.MayRemove() {
		s.Rule, _ = ruleOf(source) // render reports the error
	}
	return s
}

func members(targets []delivery.Target) []removal.Member {
	members := make([]removal.Member, len(targets))
	for i, t := range targets {
		members[i] = removal.Member{Candidate: candidate(t), UID: t.UID, ClusterID: t.ID, Paused: t.Paused, Standby: t.Election == cluster.Standby}
	}
	return members
}

func laneState(bundle *delivery.Bundle, result delivery.Result) removal.LaneState {
	switch {
	case bundle == nil:
	case bundle.Removal == "":
		return removal.Serving
	case result.Synced():
		return removal.Removed
	case slices.ContainsFunc(result.Problems, func(p delivery.Problem) bool { return p.Reason == v1alpha1.ReasonDeletionHeld }):
		return removal.FoundClaims
	}
	return removal.Nothing
}

// crowded reports whether more sources wait than may, given that this one does. It works that out from the
// caches and not from their statuses alone, so the first source that a mistake reaches already sees the rest.
func (c *Controller) crowded(name string, targets []delivery.Target) bool {
	waiting, fleet := 1, members(targets)
	for _, other := range c.indexed(byRemoval, mayRemove) {
		if waiting > c.options.MaxPendingDeletions {
			break
		}
		if source, err := c.lister.Get(other); err == nil && other != name && removal.Waits(situation(source, fleet, c.definition.Took(source))) {
			waiting++
		}
	}
	if waiting <= c.options.MaxPendingDeletions {
		return false
	}
	c.backfill(byRemoval, hasPending) // so that they are held too, whatever becomes of this one
	return true
}

// newRemoval spares the host's namespaces that the federation itself rests on.
func (v *view) newRemoval(source *v1alpha1.FederatedNamespace, due *v1alpha1.Removal, t delivery.Target) *delivery.Bundle {
	h := delivery.Header{Owner: ownerOf(source, v.federation), Basis: basisOf(source, nil), Removal: delivery.Contents}
	switch {
	case v.isHost(t) && shortway.Owns(source):
		h.Spared = []manifest.Ref{{GroupKind: manifest.Namespace, Name: source.Name}}
	case v.isHost(t) && (source.Name == v.ownNamespace || slices.Contains(v.options.CredentialNamespaces, source.Name) || v.originsOf.AnyIn(source.Name)):
	case due.Policy != v1alpha1.DeletionPolicyDelete:
	case due.State == v1alpha1.RemovalReleasedWithClaims:
		h.Removal = delivery.NamespaceWithClaims
	default:
		h.Removal = delivery.NamespaceUnlessClaims
	}
	return delivery.NewRemoval(h)
}

// keepFinalizer reports whether the source has a newer version on the host by now.
func (c *Controller) keepFinalizer(ctx context.Context, r *record, source *v1alpha1.FederatedNamespace, wanted bool) (bool, error) {
	if wanted == slices.Contains(source.Finalizers, v1alpha1.FinalizerCleanup) {
		return false, nil
	}
	if r.patched == source.ResourceVersion {
		return true, nil
	}
	finalizers := slices.DeleteFunc(slices.Clone(source.Finalizers), func(f string) bool { return f == v1alpha1.FinalizerCleanup })
	if wanted {
		finalizers = append(finalizers, v1alpha1.FinalizerCleanup)
	}
	patch, err := json.Marshal(map[string]any{"metadata": map[string]any{"finalizers": finalizers, "resourceVersion": source.ResourceVersion}})
	if err != nil {
		return false, err
	}
	_, err = c.host.Client.FederationV1alpha1().FederatedNamespaces().
		Patch(ctx, source.Name, types.MergePatchType, patch, metav1.PatchOptions{FieldManager: v1alpha1.FieldManager})
	if err != nil && !apierrors.IsConflict(err) && !apierrors.IsNotFound(err) {
		err = fmt.Errorf("changing the finalizer %s: %w", v1alpha1.FinalizerCleanup, err)
		c.host.Events.Event(source, corev1.EventTypeWarning, "FinalizerFailed", text.Message(err.Error()))
		return false, err
	}
	r.patched = source.ResourceVersion
	return true, nil
}
