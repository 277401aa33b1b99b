package removal

import (
	"slices"
	"strings"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/model"
	"github.com/atoll-federation/atoll/federation/internal/placement"
)

// This file decides which members the ledger lists, and which of them have a cause for a removal.

// entry is a ledger entry during a decision. Its Removal is a copy, so it may be modified.
type entry struct {
	v1alpha1.LedgerEntry
	lane LaneState
	// stopped is true while the removal must not advance towards its release.
	stopped bool
	// changed is true if the removal's cause or policy differs from the last ledger's.
	changed bool
	// preapproved is true if the change that deselected the member came with an approval of this removal.
	preapproved bool
}

// selection says whether the placement selects a member.
type selection int

const (
	// uncertain means that the placement is invalid or selects no member, or that it needs a region that is unknown.
	uncertain selection = iota
	selected
	deselected
)

// selections returns the selection of each of Members.
func (in Inputs) selections() []selection {
	selections := make([]selection, len(in.Members))
	switch {
	case in.Scheduled != nil:
		for i, member := range in.Members {
			selections[i] = deselected
			if in.Scheduled.Has(member.Name) {
				selections[i] = selected
			}
		}
	case in.Rule != nil:
		for i, member := range in.Members {
			if reason := in.Rule.Evaluate(member); reason == placement.Placed {
				selections[i] = selected
			} else if !reason.IsUncertain(member) {
				selections[i] = deselected
			}
		}
		// A placement that selects no member is probably a typo, so it deselects none.
		if !slices.Contains(selections, selected) {
			clear(selections)
		}
	}
	return selections
}

func (in Inputs) isPlacementInvalid() bool {
	return in.Rule == nil && in.Scheduled == nil
}

// phase says how far the source's deletion has progressed.
type phase int

const (
	// unsealed means that the source is not being deleted, or that its deletion waits for a valid placement.
	unsealed phase = iota
	// sealing means that this decision fixes the set of members that the deletion applies to.
	sealing
	// sealed means that an earlier decision has fixed that set. It can only shrink.
	sealed
)

func (in Inputs) phase(last v1alpha1.Ledger) phase {
	switch {
	case !in.isDeleting():
		return unsealed
	case last.Sealed:
		return sealed
	case in.isPlacementInvalid() && in.MayRemove():
		return unsealed
	}
	return sealing
}

// entries returns the members that belong in the ledger, sorted by name, each with the removal that it has a cause for.
// It advances no removal.
func (in Inputs) entries(last v1alpha1.Ledger) []entry {
	if !in.MayRemove() {
		return nil
	}
	var entries []entry
	p := in.phase(last)
	for i, s := range in.selections() {
		member := in.Members[i]
		// The host that a Standby member prefers decides what is removed from it. A removal that waited here would be
		// carried out on the day when that host fails.
		if member.IsDuplicate() || member.Election == model.Standby {
			continue
		}
		e, listed := entryOf(member, last)
		if in.Lanes != nil {
			e.lane = in.Lanes[i]
		}
		if !listed && !in.shouldList(member, e.lane, s, p) {
			continue
		}
		cause := in.cause(e.Removal, s, p)
		policy := in.policyFor(cause)
		if policy == v1alpha1.DeletionPolicyRetain {
			continue // the member is forgotten, so that no later policy applies to it
		}
		e.setRemoval(cause, policy)
		e.stopped = in.isStopped(member, s, p)
		if cause == v1alpha1.RemovalCauseDeselected && p == unsealed && in.IsPreapproved != nil {
			e.preapproved = in.IsPreapproved(member, policy)
		}
		entries = append(entries, e)
	}
	slices.SortFunc(entries, func(a, b entry) int { return strings.Compare(a.Name, b.Name) })
	return entries[:min(len(entries), maxEntries)]
}

// entryOf returns a member's entry in the last ledger, or else a new one. A member that has joined again or was rebuilt
// gets a new entry. One whose cluster ID is unknown keeps its entry, since it may still be the same cluster.
func entryOf(member model.Member, last v1alpha1.Ledger) (e entry, listed bool) {
	old := FindEntry(last, member.Name)
	if old != nil && old.UID == member.UID && (old.ClusterID == member.ClusterID || member.ClusterID == "") {
		return entry{LedgerEntry: *old.DeepCopy()}, true
	}
	return entry{LedgerEntry: v1alpha1.LedgerEntry{Name: member.Name, UID: member.UID, ClusterID: member.ClusterID}}, false
}

// shouldList reports whether to add a member that the ledger doesn't list yet.
func (in Inputs) shouldList(member model.Member, lane LaneState, s selection, p phase) bool {
	switch {
	case p == sealed, member.ClusterID == "":
		return false
	case lane == Serving:
		// The member was not left under Retain, even if one edit both deselects it and replaces Retain. If that edit is made
		// while no controller runs, the lane is empty afterwards, and the member is retained.
		return true
	case in.SpecInvalid && p == unsealed:
		// Nothing is delivered to the members that an invalid spec selects.
		return false
	}
	return s == selected
}

const noCause v1alpha1.RemovalCause = ""

// cause returns why a listed member has a removal, or noCause. old is its removal in the last ledger, or nil.
func (in Inputs) cause(old *v1alpha1.Removal, s selection, p phase) v1alpha1.RemovalCause {
	switch {
	case p == sealed && old != nil && (old.Cause == v1alpha1.RemovalCauseDeselected || in.isPlacementInvalid()):
		// After the seal, a removal never grows. An invalid placement is no reason to reduce it either.
		return old.Cause
	case p != unsealed && s == selected:
		return v1alpha1.RemovalCauseSourceDeleted
	case p != unsealed:
		// Whether or not the member is really selected, the deletion allows the less destructive of the two policies. This
		// also applies after the seal, which may have been based on outdated labels.
		return v1alpha1.RemovalCauseDeselected
	case s == selected:
		return noCause
	case old != nil, s == deselected && !in.SpecInvalid:
		// An uncertain placement or an invalid spec neither starts a removal nor cancels one.
		return v1alpha1.RemovalCauseDeselected
	}
	return noCause
}

// isStopped reports whether something keeps a member's removal from advancing towards its release.
func (in Inputs) isStopped(member model.Member, s selection, p phase) bool {
	causeIsUncertain := p == unsealed && (in.SpecInvalid || s == uncertain)
	return causeIsUncertain || member.ClusterID == "" || member.Paused || in.Source.Paused
}

// setRemoval gives the entry the removal for a cause. If the cause or the policy changes, the deletion delay restarts,
// but a hold for exceeding the deletion budget stays.
func (e *entry) setRemoval(cause v1alpha1.RemovalCause, policy v1alpha1.DeletionPolicy) {
	if cause == noCause {
		e.Removal = nil
		return
	}
	old := e.Removal
	if old != nil && old.Cause == cause && old.Policy == policy {
		return
	}
	state := v1alpha1.RemovalPending
	if old != nil && old.State == v1alpha1.RemovalHeld {
		state = v1alpha1.RemovalHeld
	}
	e.Removal = &v1alpha1.Removal{Cause: cause, Policy: policy, State: state}
	e.changed = true
}
