package namespace

import (
	"time"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/delivery"
	"github.com/atoll-federation/atoll/federation/internal/placement"
)

// cause is why a source is being placed.
type cause int

const (
	unchanged cause = iota
	// edited is a generation that no controller-manager has reported on.
	edited
	// resumed is the first sight of a source that an earlier controller-manager has reported on.
	resumed
)

// update renders the source if it has changed.
func (r *record) update(source *v1alpha1.FederatedNamespace, federation, ownNamespace string) cause {
	if r.generation == source.Generation {
		return unchanged
	}
	first := r.generation == 0
	r.generation = source.Generation
	var w wish
	if w, r.invalid = render(source, federation, ownNamespace); r.invalid == nil {
		r.wish = w
	}
	if first && source.Status.ObservedGeneration != 0 {
		return resumed
	}
	return edited
}

// place gives the bundle to the lanes of the placed members and takes it from the others. lastAnswer is
// the latest sign of life from a lane that still owes its answer.
func (c *Controller) place(source *v1alpha1.FederatedNamespace, w wish, why cause) (o overview, lastAnswer time.Time) {
	targets := c.dispatcher.Targets()
	candidates := make([]placement.Candidate, len(targets))
	var lanes []*delivery.Lane
	o.passedOver = map[placement.Verdict]int{}
	for i, t := range targets {
		candidates[i] = placement.Candidate{Name: t.Name, Labels: t.Labels, Region: t.Region, Duplicate: t.Reason == v1alpha1.ReasonDuplicateCluster}
		if verdict := w.rule.Judge(candidates[i]); verdict != placement.Placed {
			o.passedOver[verdict]++
			t.Lane.Drop(w.bundle.Source())
			continue
		}
		o.placed = append(o.placed, standing{member: t.Name, clusterID: t.ID, readyReason: t.Reason})
		lanes = append(lanes, t.Lane)
	}
	o.unregistered = w.rule.Unregistered(candidates)

	sameMembers := why == resumed && o.digest() == source.Status.PlacementDigest
	for i, lane := range lanes {
		s, order := &o.placed[i], delivery.Order{Bundle: w.bundle, Urgent: why == edited}
		if why == resumed {
			order.Before = new(recall(source, s.member, sameMembers))
		}
		if s.result = lane.Put(order); s.awaited() {
			if t := lane.LastAnswer(); t.After(lastAnswer) {
				lastAnswer = t
			}
		}
	}
	return o, lastAnswer
}
