package namespace

import (
	"fmt"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/delivery"
	"github.com/atoll-federation/atoll/federation/internal/lifecycle"
	"github.com/atoll-federation/atoll/federation/internal/placement"
	"github.com/atoll-federation/atoll/federation/internal/synced"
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

// rendering is what has been made of a source.
type rendering struct {
	generation int64
	// why is the cause of the present sync.
	why cause

	// latest and fault, of which one is nil, are what became of basis.
	basis  string
	latest *wish
	fault  *synced.Fault
	// good is the last wish that held for all its members, if this process has seen one.
	good *wish
}

func (r *rendering) see(source *v1alpha1.FederatedNamespace) {
	switch {
	case r.generation == source.Generation:
		r.why = unchanged
	case r.generation == 0 && source.Status.ObservedGeneration != 0:
		r.why = resumed
	default:
		r.why = edited
	}
	r.generation = source.Generation
}

// render brings the record's good wish up to date, or returns why the last one stays. A source that is
// being deleted wishes nothing, so it can go although its profiles went first.
func (v *view) render(r *record, source *v1alpha1.FederatedNamespace, targets []delivery.Target) *synced.Fault {
	r.see(source)
	if source.DeletionTimestamp != nil {
		r.latest, r.good = nil, nil
		if _, err := ruleOf(source); err != nil && !r.ledger.Sealed {
			return synced.Invalid(fmt.Errorf("its deletion waits until it is clear which members it is in, or deletionPolicy is Retain: %w", err))
		}
		return nil
	}

	profiles := v.profilesOf(source)
	if basis := basisOf(source, profiles); basis != r.basis {
		r.basis = basis
		r.latest, r.fault = newWish(source, profiles, v.options.Kinds, v.federation, v.ownNamespace)
	}
	if r.good != nil && r.good != r.latest {
		r.good.refresh(v.originsOf.Get)
	}
	if r.fault != nil {
		return r.fault
	}
	r.latest.refresh(v.originsOf.Get)
	for _, t := range targets {
		if member := lifecycle.Candidate(t); r.latest.rule.Judge(member) == placement.Placed {
			if _, err := r.latest.bundleFor(member, v.isHost(t)); err != nil {
				return synced.Invalid(fmt.Errorf("for member %s: %w", t.Name, err))
			}
		}
	}
	r.good = r.latest
	return nil
}

func (v *view) isHost(t delivery.Target) bool {
	return t.ID == v.hostID
}
