package failover

import (
	"slices"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
)

// This file handles deselected instances: those that the State has dropped without an eviction, and whose removal has
// not finished. Until it has, they can be restored. Each has a pending move, which its removal waits for.

const messageAwaitsReplacement = "the old instance keeps its replicas until its replacement is Healthy"

// advanceDeselected decides which deselected instances may be deleted.
func (d *decider) advanceDeselected() {
	for name, m := range d.pendingMoves {
		if m.Reason != v1alpha1.MoveDeselected {
			continue
		}
		successors := d.successorsOfDeselected(m)
		if d.isReplaced(m, successors) {
			m.Replaced = true
			m.Message = ""
			m.WaitsFor = ""
			m.Hold = ""
			d.Removable.Insert(name)
		} else if !slices.ContainsFunc(successors, d.hasStaleHealth) {
			m.Replaced = false
		}
	}
}

func (d *decider) isReplaced(m *v1alpha1.PendingMove, successors []string) bool {
	if d.Policy.PurgeMode == v1alpha1.PurgeImmediately {
		return true
	}
	member := d.members[m.Cluster]
	if m.Idle && d.vacancy() == "" {
		m.Sizes = nil // no new instance needs them, and none of these pods serves
	}
	if d.needsReplacement(m, successors) && !d.checkReplaced(&m.Move, member, successors) {
		return false
	}
	endWait(&m.Move, v1alpha1.WaitReplacement)
	// Where nothing takes over the CronJobs, a mistake that is undone in time must not cost a run.
	maySuspend := member.RemovalReleased || len(d.incomingFor(m)) > 0 || m.SuspendedSince != nil
	jobsHaveFinished := m.Replaced && m.SuspendedSince != nil
	if maySuspend && !jobsHaveFinished && !d.checkJobsFinished(&m.Move, member) {
		return false
	}
	if !member.RemovalReleased {
		m.ReplacedSince = nil
		m.Message = "the old instance stays until its removal has passed the deletion brake"
		return false
	}
	return d.confirmReplaced(&m.Move, member, successors)
}

// needsReplacement is false if the spec asks for no instance in place of a deselected one, and that is not the last to serve.
func (d *decider) needsReplacement(m *v1alpha1.PendingMove, successors []string) bool {
	isWanted := len(d.incomingFor(m)) > 0 || d.vacancy() != ""
	return isWanted || !m.Idle && !slices.ContainsFunc(successors, d.hasReadyPods)
}

// hasReadyPods reports whether a member has an instance that serves, if perhaps not at full size, and that may stay.
func (d *decider) hasReadyPods(name string) bool {
	member := d.members[name]
	isReady := member.Instance.Health != nil && member.Instance.Health.ReadyReplicas > 0
	return isReady && d.reportedHealth(name) != v1alpha1.HealthUnhealthy && member.mayKeepInstance()
}

// successorsOfDeselected returns the members whose instances must work before a deselected one is deleted. Those are the
// incoming ones. If there are none, any one instance will do, so that the last that serves is never deleted.
func (d *decider) successorsOfDeselected(m *v1alpha1.PendingMove) []string {
	incoming := d.incomingFor(m)
	if len(incoming) > 0 || m.Idle {
		return incoming
	}
	others := slices.DeleteFunc(sortedKeys(d.instances), func(name string) bool { return !d.canSucceed(name, &m.Move) })
	i := slices.IndexFunc(others, func(name string) bool {
		return d.hasReadyPods(name) || d.reportsHealthy(name) && d.members[name].mayKeepInstance()
	})
	if i < 0 {
		return others
	}
	return others[i : i+1]
}

// incomingFor returns the members whose instances may be taking over from that of a pending move.
func (d *decider) incomingFor(m *v1alpha1.PendingMove) []string {
	return slices.DeleteFunc(sortedKeys(d.instances), func(name string) bool {
		instance := d.instances[name]
		hasNoShare := d.Divided && sum(d.members[name].Instance.Target) == 0
		isIncoming := instance.Incoming || instance.Replaces == m.Cluster
		return name == m.Cluster || !isIncoming || hasNoShare || !d.canSucceed(name, &m.Move)
	})
}

// addPendingMove records that the instance in a member is deselected.
func (d *decider) addPendingMove(instance *v1alpha1.WorkloadCluster) {
	hasNoReadyPods := instance.Health == v1alpha1.HealthUnhealthy && instance.Replicas > 0 && instance.ReadyReplicas == 0
	m := &v1alpha1.PendingMove{
		Cluster:  instance.Name,
		Reason:   v1alpha1.MoveDeselected,
		Idle:     hasNoReadyPods || instance.Shares != nil && sum(instance.Shares) == 0,
		PickedAt: instance.PickedAt,
		Move:     moveOf(instance),
	}
	m.Message = messageAwaitsReplacement
	d.pendingMoves[instance.Name] = m
}

// updatePendingMoves keeps a pending move for each deselected instance that a removal could delete.
func (d *decider) updatePendingMoves() {
	for _, member := range d.deselected() {
		if d.pendingMoves[member.Name] == nil {
			d.addPendingMove(&v1alpha1.WorkloadCluster{Name: member.Name})
		}
	}
	for name, m := range d.pendingMoves {
		member := d.members[name]
		mayBeDeleted := d.evictions[name] == nil && (member.InLedger || member.LosesNamespace)
		// Under Immediately, the old instance is gone before the one that needs its sizes is scheduled.
		hasSizesToPass := m.Sizes != nil && m.Replaced && (len(d.instances) == 0 || d.vacancy() != "")
		if d.instances[name] == nil && !mayBeDeleted && !hasSizesToPass {
			delete(d.pendingMoves, name)
		}
	}
}

// isBeingRemoved reports whether the removal of a deselected instance may have begun.
func (d *decider) isBeingRemoved(member *Candidate) bool {
	m := d.last.PendingMove(member.Name)
	return member.RemovalReleased && (m == nil || m.Replaced)
}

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
		if !d.isBeingRemoved(member) {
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
		intact := member.Ready && !d.isBeingRemoved(member)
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
