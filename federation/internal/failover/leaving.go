package failover

import (
	"maps"
	"slices"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/placement"
)

// This file is about old copies that are on their way out, and the picks that stand in for them or wait for them.

// leaving returns the members whose copy is no longer kept, and waits for its removal.
func (m *machine) leaving() (members []*Candidate) {
	for i := range m.Members {
		if member := &m.Members[i]; member.InLedger && m.copies[member.Name] == nil && m.evictions[member.Name] == nil {
			members = append(members, member)
		}
	}
	return members
}

// keepLastCopies takes back the copies that are leaving, if nothing else runs or can.
func (m *machine) keepLastCopies() {
	if len(m.copies) > 0 {
		return
	}
	for _, member := range m.leaving() {
		if !member.RemovalReleased {
			m.add(member, "")
		}
	}
}

// reclaim picks a member again that matches again before its copy is removed, in place of its stand-in if it has
// one. So a label that is mistyped and restored deletes nothing that was there before.
func (m *machine) reclaim() {
	for _, member := range m.leaving() {
		if member.Excluded != placement.Placed {
			continue
		}
		if standIn := m.replacementOf(member.Name); standIn != "" && member.Ready && !member.RemovalReleased && !m.hasRoom(0) && m.hasRoom(1) {
			m.drop(standIn)
		}
		if m.hasRoom(0) {
			m.add(member, "")
		}
	}
}

// hasRoom reports whether a place is free, once so many copies are dropped.
func (m *machine) hasRoom(dropped int) bool {
	taken := -dropped
	for name := range m.copies {
		if member := m.members[name]; member.Excluded == placement.Placed || member.Uncertain {
			taken++
		}
	}
	return m.Request.Count == 0 || taken < m.Request.Count && m.blocker() == ""
}

// unreplaced returns a member that this decision has found excluded, and that has no stand-in yet. Only a Healthy
// copy is worth giving a stand-in up for.
func (m *machine) unreplaced() string {
	if m.Request.Count == 0 {
		return ""
	}
	for _, member := range m.leaving() {
		last := m.last.Instance(member.Name)
		if last != nil && last.Health == v1alpha1.HealthHealthy && member.Excluded != placement.Placed && m.replacementOf(member.Name) == "" {
			return member.Name
		}
	}
	return ""
}

func (m *machine) replacementOf(member string) string {
	for _, name := range slices.Sorted(maps.Keys(m.copies)) {
		if m.copies[name].Replaces == member {
			return name
		}
	}
	return ""
}

// forgetReplaced clears Replaces where there is no copy left to wait for or to return to.
func (m *machine) forgetReplaced() {
	for _, c := range m.copies {
		if c.Replaces == "" {
			continue
		}
		e := m.evictions[c.Replaces]
		purging := e != nil && (e.State == v1alpha1.EvictionReplacing || e.State == v1alpha1.EvictionPurging)
		if !purging && !slices.Contains(m.leaving(), m.members[c.Replaces]) {
			c.Replaces = ""
		}
	}
}

// blocker returns a member whose purge must end before a new copy starts.
func (m *machine) blocker() string {
	for _, name := range slices.Sorted(maps.Keys(m.evictions)) {
		if Blocks(m.evictions[name]) {
			return name
		}
	}
	return ""
}

// awaited is blocker, or under Immediately a member that a change of the placement has left a copy in.
func (m *machine) awaited() string {
	if blocker := m.blocker(); blocker != "" || m.Policy.PurgeMode != v1alpha1.PurgeImmediately {
		return blocker
	}
	if leaving := m.leaving(); len(leaving) > 0 {
		return leaving[0].Name
	}
	return ""
}
