package removal

import (
	"slices"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/model"
	"github.com/atoll-federation/atoll/federation/internal/placement"
)

// entry is a ledger entry that is being decided on. Its Removal is its own copy.
type entry struct {
	v1alpha1.LedgerEntry
	lane LaneState
	// stopped is set while the removal must not move towards its release.
	stopped bool
	// changed is set if the removal is not the one that the last ledger has.
	changed bool
}

// standing is what the placement says of a member.
type standing int

const (
	// unsure is a verdict that rests on something missing.
	unsure standing = iota
	placed
	deselected
)

func (s Inputs) standings() []standing {
	standings := make([]standing, len(s.Members))
	if s.Scheduled != nil {
		for i, m := range s.Members {
			if standings[i] = deselected; s.Scheduled.Has(m.Name) {
				standings[i] = placed
			}
		}
	}
	if s.Rule == nil {
		return standings
	}
	for i, m := range s.Members {
		switch verdict := s.Rule.Evaluate(m); {
		case verdict == placement.Placed:
			standings[i] = placed
		case !verdict.IsUncertain(m):
			standings[i] = deselected
		}
	}
	if !slices.Contains(standings, placed) {
		clear(standings) // an empty match is far more often a typo than a wish
	}
	return standings
}

// unplaceable reports whether the source's placement is invalid.
func (s Inputs) unplaceable() bool {
	return s.Rule == nil && s.Scheduled == nil
}

// phase is how far the source's deletion has come.
type phase int

const (
	// open is a source that is not being deleted, or whose deletion waits for a valid placement.
	open phase = iota
	// sealing is the decision that settles which members the deletion reaches.
	sealing
	sealed
)

func (s Inputs) phase(last v1alpha1.Ledger) phase {
	switch {
	case !s.deleting():
		return open
	case last.Sealed:
		return sealed
	case s.unplaceable() && s.MayRemove():
		return open
	}
	return sealing
}

// enter returns the members that belong in the ledger, by name, each with the removal that it has a cause
// for. It moves no removal on.
func (s Inputs) enter(last v1alpha1.Ledger) (entries []entry) {
	if !s.MayRemove() {
		return nil
	}
	p := s.phase(last)
	for i, stands := range s.standings() {
		m := s.Members[i]
		e, listed := entryOf(m, last)
		if s.Lanes != nil {
			e.lane = s.Lanes[i]
		}
		// The host that a Standby member prefers decides what leaves it. A removal that waited here would be carried out on
		// the day when that host fails.
		if m.IsDuplicate() || m.Election == model.Standby || !listed && !s.admits(m, e.lane, stands, p) {
			continue
		}
		cause := s.cause(e.Removal, stands, p)
		policy := s.policyFor(cause)
		if policy == v1alpha1.DeletionPolicyRetain {
			continue // forgotten, so that no later policy reaches it
		}
		e.want(cause, policy)
		e.stopped = s.stops(m, stands, p)
		entries = append(entries, e)
	}
	slices.SortFunc(entries, func(a, b entry) int { return byName(a.LedgerEntry, b.Name) })
	return entries[:min(len(entries), maxEntries)]
}

// entryOf returns the member's entry in the last ledger, or else a new one. A member that joined again or
// was rebuilt is not the one that is listed; one whose ID is unknown may still be.
func entryOf(m model.Member, last v1alpha1.Ledger) (e entry, listed bool) {
	if old := find(last, m.Name); old != nil && old.UID == m.UID && (old.ClusterID == m.ClusterID || m.ClusterID == "") {
		return entry{LedgerEntry: *old.DeepCopy()}, true
	}
	return entry{LedgerEntry: v1alpha1.LedgerEntry{Name: m.Name, UID: m.UID, ClusterID: m.ClusterID}}, false
}

// admits reports whether a member that the ledger doesn't list enters it.
func (s Inputs) admits(m model.Member, lane LaneState, stands standing, p phase) bool {
	switch {
	case p == sealed, m.ClusterID == "":
		return false
	case lane == Serving:
		// It was not left behind, even if the edit that deselects it is the one that ends Retain.
		return true
	case s.SpecInvalid && p == open:
		// Nothing is delivered by the placement of a faulty source.
		return false
	}
	return stands == placed
}

const noCause v1alpha1.RemovalCause = ""

// cause returns why something is to be removed from a member of the ledger, whose removal so far is old.
func (s Inputs) cause(old *v1alpha1.Removal, stands standing, p phase) v1alpha1.RemovalCause {
	switch {
	case p == sealed && old != nil && (old.Cause == v1alpha1.RemovalCauseDeselected || s.unplaceable()):
		// A sealed removal never grows, and an invalid placement says nothing against it.
		return old.Cause
	case p != open && stands == placed:
		return v1alpha1.RemovalCauseSourceDeleted
	case p != open:
		// Placed or not, the deletion allows the milder policy. This holds after the seal too, which may
		// have been set on labels that were out of date.
		return v1alpha1.RemovalCauseDeselected
	case stands == placed:
		return noCause
	case old != nil, stands == deselected && !s.SpecInvalid:
		// Doubt neither starts a removal nor cancels one.
		return v1alpha1.RemovalCauseDeselected
	}
	return noCause
}

// stops reports whether something keeps the member's removal from moving towards its release.
func (s Inputs) stops(m model.Member, stands standing, p phase) bool {
	inDoubt := p == open && (s.SpecInvalid || stands == unsure)
	return inDoubt || m.ClusterID == "" || m.Paused || s.Source.Paused
}

// want starts the wait anew unless the entry has just this removal. A crowd's hold stays.
func (e *entry) want(cause v1alpha1.RemovalCause, policy v1alpha1.DeletionPolicy) {
	switch old := e.Removal; {
	case cause == noCause:
		e.Removal = nil
	case old != nil && old.Cause == cause && old.Policy == policy:
	case old != nil && old.State == v1alpha1.RemovalHeld:
		e.Removal, e.changed = &v1alpha1.Removal{Cause: cause, Policy: policy, State: v1alpha1.RemovalHeld}, true
	default:
		e.Removal, e.changed = &v1alpha1.Removal{Cause: cause, Policy: policy, State: v1alpha1.RemovalPending}, true
	}
}
