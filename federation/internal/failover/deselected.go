package failover

import (
	"slices"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
)

// This file handles deselected instances: those that the State has dropped without an eviction, and whose removal has
// not finished. Until it has, they can be restored.

// deselected returns the members that have a deselected instance.
func (d *decider) deselected() []*Candidate {
	var members []*Candidate
	for i := range d.Members {
		member := &d.Members[i]
		if member.InLedger && d.instances[member.Name] == nil && d.evictions[member.Name] == nil {
			members = append(members, member)
		}
	}
	return members
}

// restoreLastInstances restores the deselected instances of a workload that would otherwise run nowhere.
func (d *decider) restoreLastInstances() {
	if len(d.instances) > 0 {
		return
	}
	for _, member := range d.deselected() {
		if !member.RemovalReleased {
			d.addInstance(member, "")
		}
	}
}

// restoreReselected restores the deselected instances whose members are selected again, and drops their replacements if
// that makes room. So a label that is mistyped and then corrected deletes nothing that existed before.
func (d *decider) restoreReselected() {
	for _, member := range d.deselected() {
		if !member.isSelected() {
			continue
		}
		replacement := d.replacementOf(member.Name)
		intact := member.Ready && !member.RemovalReleased
		if replacement != "" && intact && !d.hasVacancyWithout(0) && d.hasVacancyWithout(1) {
			d.dropInstance(replacement)
		}
		if d.hasVacancyWithout(0) {
			d.addInstance(member, "")
		}
	}
}

// hasVacancyWithout reports whether there would be room for another instance after dropping the given number of them.
func (d *decider) hasVacancyWithout(dropped int) bool {
	if d.Request.Count == 0 {
		return true
	}
	kept := 0
	for name := range d.instances {
		if d.members[name].mayKeepInstance() {
			kept++
		}
	}
	return kept-dropped < d.Request.Count && d.blockingPurge() == ""
}

// nextToReplace returns a member that this decision has deselected and that has no replacement yet, or "". It considers
// only Healthy instances, because only those are worth dropping a replacement for if their member is selected again.
func (d *decider) nextToReplace() string {
	if d.Request.Count == 0 {
		return ""
	}
	for _, member := range d.deselected() {
		last := d.last.Instance(member.Name)
		wasHealthy := last != nil && last.Health == v1alpha1.HealthHealthy
		if wasHealthy && !member.isSelected() && d.replacementOf(member.Name) == "" {
			return member.Name
		}
	}
	return ""
}

// replacementOf returns the member whose instance replaces the one in the given member, or "".
func (d *decider) replacementOf(member string) string {
	for _, name := range sortedKeys(d.instances) {
		if d.instances[name].Replaces == member {
			return name
		}
	}
	return ""
}

// clearReplaces clears an instance's Replaces once the old instance can neither be purged nor restored any more.
func (d *decider) clearReplaces() {
	for _, instance := range d.instances {
		old := instance.Replaces
		if old == "" {
			continue
		}
		beingPurged := d.evictions[old] != nil && awaitsPurge(d.evictions[old])
		if !beingPurged && !slices.Contains(d.deselected(), d.members[old]) {
			instance.Replaces = ""
		}
	}
}

// blockingMember returns a member whose old instance must be gone before a new one starts, or "". Under Immediately, that
// includes the deselected instances.
func (d *decider) blockingMember() string {
	if member := d.blockingPurge(); member != "" {
		return member
	}
	if d.Policy.PurgeMode != v1alpha1.PurgeImmediately {
		return ""
	}
	if deselected := d.deselected(); len(deselected) > 0 {
		return deselected[0].Name
	}
	return ""
}
