package namespace

import (
	"time"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/baseline"
	"github.com/atoll-federation/atoll/federation/internal/delivery"
	"github.com/atoll-federation/atoll/federation/internal/lifecycle"
	"github.com/atoll-federation/atoll/federation/internal/placement"
	"github.com/atoll-federation/atoll/federation/internal/removal"
	"github.com/atoll-federation/atoll/federation/internal/synced"
)

// place gives each lane the source's bundle, its removal if that is due, or nothing, and notes in o how
// they stand. lastAnswer is the latest sign of life from a lane that still owes its answer.
func (c *Controller) place(o *overview, r *record, source *v1alpha1.FederatedNamespace, decision removal.Decision, targets []delivery.Target) (lastAnswer time.Time) {
	bundles := c.choose(o, r.good, targets)
	sameWish := r.why == resumed && o.digest() == source.Status.PlacementDigest
	name, placed := Source(source.Name), o.Placed
	for i, t := range targets {
		order := delivery.Order{Bundle: bundles[i], Paused: source.Spec.Paused, Urgent: r.why == edited}
		var s *synced.Standing
		if order.Bundle != nil {
			s, placed = &placed[0], placed[1:]
			if r.why == resumed {
				order.Before = new(recall(source, t.Name, sameWish))
			}
		} else if pending := decision.Of(t.Name); pending != nil {
			o.Leaving = append(o.Leaving, synced.Leaving{Standing: synced.StandingOf(t), Removal: *pending, Paused: t.Paused || source.Spec.Paused})
			s = &o.Leaving[len(o.Leaving)-1].Standing
			if decision.IsDue(t.Name, source.Status.Ledger) {
				order.Bundle = c.newRemoval(source, pending, t)
			}
		}
		switch {
		case order.Bundle != nil:
			s.Result = t.Lane.Put(order)
		case r.good == nil && s == nil && source.DeletionTimestamp == nil:
			t.Lane.Freeze(ownerOf(source, c.federation), source.Spec.Paused)
		default:
			t.Lane.Drop(name)
		}
		if order.Bundle != nil && s.Awaited() {
			o.awaited++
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
	o.Placed = make([]synced.Standing, 0, len(targets))
	o.passedOver, o.variants = map[placement.Verdict]int{}, map[string]baseline.Variant{}
	for i, t := range targets {
		candidates[i] = lifecycle.Candidate(t)
		if verdict := w.rule.Judge(candidates[i]); verdict != placement.Placed {
			o.passedOver[verdict]++
		} else if bundle, err := w.bundleFor(candidates[i], v.isHost(t)); err == nil { // else the source has a fault
			bundles[i], o.Placed = bundle, append(o.Placed, synced.StandingOf(t))
			if variant := w.baseline.Variant(candidates[i]); variant != "" {
				o.variants[t.Name] = variant
			}
		}
	}
	o.Remarks = synced.Slips(w.rule.Unregistered(candidates), w.baseline.Idle(candidates))
	o.references, o.UnusableCopies = w.references(), w.unusableCopies()
	return bundles
}
