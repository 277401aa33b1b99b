package removal

import (
	"slices"
	"strings"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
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

func byName(e v1alpha1.LedgerEntry, name string) int {
	return strings.Compare(e.Name, name)
}

// standing is what the placement says of a member.
type standing int

const (
	// unsure is a verdict that rests on something missing.
	unsure standing = iota
	placed
	deselected
)

func (s Situation) standings() []standing {
	standings := make([]standing, len(s.Members))
	if s.Rule == nil {
		return standings
	}
	for i, m := range s.Members {
		switch verdict := s.Rule.Judge(m.Candidate); {
		case verdict == placement.Placed:
			standings[i] = placed
		case verdict != placement.NotInRegions || m.Region != "":
			standings[i] = deselected
		}
	}
	if !slices.Contains(standings, placed) {
		clear(standings) // an empty match is far more often a typo than a wish
	}
	return standings
}

func (s Situation) deleting() bool {
	return s.Source.DeletionTimestamp != nil
}

func (s Situation) deletionPolicy() v1alpha1.DeletionPolicy {
	// Whoever takes the finalizer off a source that is being deleted calls the cleanup off.
	if s.Incidental || s.deleting() && !slices.Contains(s.Source.Finalizers, v1alpha1.FinalizerCleanup) {
		return v1alpha1.DeletionPolicyRetain
	}
	return milder(s.Source.Spec.DeletionPolicy, v1alpha1.DeletionPolicyDelete)
}

var bySeverity = []v1alpha1.DeletionPolicy{v1alpha1.DeletionPolicyRetain, v1alpha1.DeletionPolicyDeleteContents, v1alpha1.DeletionPolicyDelete}

// milder takes a policy that it doesn't know for Retain.
func milder(a, b v1alpha1.DeletionPolicy) v1alpha1.DeletionPolicy {
	return bySeverity[max(0, min(slices.Index(bySeverity, a), slices.Index(bySeverity, b)))]
}

// policyFor returns what a cause removes. While a source is being deleted, neither of its policies is
// exceeded in a member that it no longer selects.
func (s Situation) policyFor(cause v1alpha1.RemovalCause) v1alpha1.DeletionPolicy {
	switch {
	case cause == v1alpha1.RemovalCauseSourceDeleted:
		return s.deletionPolicy()
	case s.deleting():
		return milder(s.Source.Spec.DeselectPolicy, s.deletionPolicy())
	}
	return milder(s.Source.Spec.DeselectPolicy, v1alpha1.DeletionPolicyDelete)
}

// MayRemove reports whether the source's policies allow any removal now. If not, Members and Rule don't
// matter.
func (s Situation) MayRemove() bool {
	if s.deleting() {
		return s.deletionPolicy() != v1alpha1.DeletionPolicyRetain
	}
	return s.policyFor(v1alpha1.RemovalCauseDeselected) != v1alpha1.DeletionPolicyRetain
}

// enter returns the members that belong in the ledger, by name, each with the removal that it has a cause
// for. It moves no removal on.
func (s Situation) enter(last v1alpha1.Ledger) (entries []entry, sealed bool) {
	if !s.MayRemove() {
		return nil, s.deleting()
	}
	wasSealed := s.deleting() && last.Sealed
	sealed = wasSealed || s.deleting() && s.Rule != nil
	for i, stands := range s.standings() {
		m := s.Members[i]
		old := find(last, m.Name)
		if old != nil && (old.UID != m.UID || m.ClusterID != "" && old.ClusterID != m.ClusterID) {
			old = nil // it joined again, or was rebuilt
		}
		isManaged := m.Lane == Serving || stands == placed && (!s.Faulty || s.deleting())
		if m.Duplicate || old == nil && (wasSealed || !isManaged || m.ClusterID == "") {
			continue
		}

		e := entry{LedgerEntry: v1alpha1.LedgerEntry{Name: m.Name, UID: m.UID, ClusterID: m.ClusterID}, lane: m.Lane}
		if old != nil {
			e.LedgerEntry = *old.DeepCopy()
		}
		isSure := sealed || !s.deleting() && !s.Faulty && stands != unsure
		e.stopped = !isSure || m.ClusterID == "" || m.Paused || s.Source.Spec.Paused

		cause := v1alpha1.RemovalCauseDeselected
		switch {
		case wasSealed && e.Removal != nil:
			cause = e.Removal.Cause
		case stands == placed && sealed:
			cause = v1alpha1.RemovalCauseSourceDeleted
		case stands == placed:
			e.Removal = nil
		}
		policy := s.policyFor(cause)
		if policy == v1alpha1.DeletionPolicyRetain {
			continue
		}
		if e.Removal != nil || sealed || isSure && stands == deselected {
			e.want(cause, policy)
		}
		entries = append(entries, e)
	}
	slices.SortFunc(entries, func(a, b entry) int { return byName(a.LedgerEntry, b.Name) })
	return entries[:min(len(entries), maxEntries)], sealed
}

// want starts the wait anew unless the entry has just this removal. A crowd's hold stays.
func (e *entry) want(cause v1alpha1.RemovalCause, policy v1alpha1.DeletionPolicy) {
	old := e.Removal
	if old != nil && old.Cause == cause && old.Policy == policy {
		return
	}
	e.Removal, e.changed = &v1alpha1.Removal{Cause: cause, Policy: policy, State: v1alpha1.RemovalPending}, true
	if old != nil && old.State == v1alpha1.RemovalHeld {
		e.Removal.State = v1alpha1.RemovalHeld
	}
}
