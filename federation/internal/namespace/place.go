package namespace

import (
	"time"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/delivery"
	"github.com/atoll-federation/atoll/federation/internal/placement"
	"github.com/atoll-federation/atoll/federation/internal/removal"
)

// place gives each lane the source's bundle, its removal if that is due, or nothing, and notes in o how
// they stand. lastAnswer is the latest sign of life from a lane that still owes its answer.
func (c *Controller) place(o *overview, r *record, source *v1alpha1.FederatedNamespace, decision removal.Decision, targets []delivery.Target) (lastAnswer time.Time) {
	bundles := c.choose(o, r.good, targets)
	sameWish := r.why == resumed && o.digest() == source.Status.PlacementDigest
	name, placed := delivery.NewSource(kind, source.Name), o.placed
	for i, t := range targets {
		order := delivery.Order{Bundle: bundles[i], Paused: source.Spec.Paused, Urgent: r.why == edited}
		var s *standing
		if order.Bundle != nil {
			s, placed = &placed[0], placed[1:]
			if r.why == resumed {
				order.Before = new(recall(source, t.Name, sameWish))
			}
		} else if pending := decision.Of(t.Name); pending != nil {
			o.leaving = append(o.leaving, leaving{standingOf(t), *pending, t.Paused || source.Spec.Paused})
			s = &o.leaving[len(o.leaving)-1].standing
			if decision.IsDue(t.Name, source.Status.Ledger) {
				order.Bundle = c.newRemoval(source, pending, t)
			}
		}
		switch {
		case order.Bundle != nil:
			s.result = t.Lane.Put(order)
		case r.good == nil && s == nil && source.DeletionTimestamp == nil:
			t.Lane.Freeze(ownerOf(source, c.federation), source.Spec.Paused)
		default:
			t.Lane.Drop(name)
		}
		if order.Bundle != nil && s.awaited() {
			o.awaitsAnswer = true
			if t := t.Lane.LastAnswer(); t.After(lastAnswer) {
				lastAnswer = t
			}
		}
	}
	return lastAnswer
}

// choose returns, for each target, its bundle of w or nil, and notes in o what the placement has found.
func (v *view) choose(o *overview, w *wish, targets []delivery.Target) []*delivery.Bundle {
	bundles := make([]*delivery.Bundle, len(targets))
	if w == nil {
		return bundles
	}
	candidates := make([]placement.Candidate, len(targets))
	o.passedOver = map[placement.Verdict]int{}
	for i, t := range targets {
		candidates[i] = candidate(t)
		if verdict := w.rule.Judge(candidates[i]); verdict != placement.Placed {
			o.passedOver[verdict]++
		} else if bundle, err := w.bundleFor(candidates[i], v.isHost(t)); err == nil { // else the source has a fault
			s := standingOf(t)
			s.overrides = w.baseline.Variant(candidates[i])
			bundles[i], o.placed = bundle, append(o.placed, s)
		}
	}
	o.unregistered, o.idleOverrides = w.rule.Unregistered(candidates), w.baseline.Idle(candidates)
	o.references, o.unusableCopies = w.references(), w.unusableCopies()
	return bundles
}

func standingOf(t delivery.Target) standing {
	return standing{member: t.Name, clusterID: t.ID, readyReason: t.Reason, elsewhere: t.Election.Elsewhere()}
}
