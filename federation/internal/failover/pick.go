package failover

import (
	"cmp"
	"slices"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/placement"
)

// The verdicts that come of the state. Like placement's, they read as the end of a sentence about members.
const (
	beingEvicted placement.Reason = "being evicted"
	coolingDown  placement.Reason = "in the cooldown after an eviction"
	failedThere  placement.Reason = "left out until the spec changes, since the application failed there"
	incomplete   placement.Reason = "unable to start it while a ConfigMap or a Secret is missing"
	awaitingOld  placement.Reason = "waiting for the old copy to go"
	awaitingWord placement.Reason = "waiting for members to answer"
)

// purpose is what members are picked for.
type purpose int

const (
	// filling is for a place that is free.
	filling purpose = iota
	// replacing may return to a copy that an eviction has yet to remove.
	replacing
	// rescuing is for a workload that is left with no pick at all, which no cooldown justifies.
	rescuing
)

// pick drops the copies that are excluded or too many, and fills the places that are free.
func (m *machine) pick() {
	if !slices.ContainsFunc(m.Members, func(member Candidate) bool { return member.Excluded == placement.Placed }) {
		// An empty match is far more often a typo than a wish, so every copy stays.
		for _, member := range m.Members {
			if m.copies[member.Name] == nil {
				m.NotScheduled[member.Name] = member.Excluded
			}
		}
		return
	}
	m.reclaim()
	held := placement.Placed
	if len(m.copies) == 0 && len(m.evictions) == 0 {
		if m.Waiting = m.awaitsAnswers(); m.Waiting {
			held = awaitingWord
		} else {
			m.rebuild()
		}
	}

	verdicts := m.choose()
	if m.marooned = !slices.Contains(verdicts, placement.Placed); m.marooned {
		m.keepLastCopies()
	}
	for i, verdict := range verdicts {
		if member := &m.Members[i]; verdict != placement.Placed && m.copies[member.Name] != nil && !m.marooned {
			m.drop(member.Name)
		}
	}
	if m.awaited() != "" {
		held = awaitingOld
	}
	for i, verdict := range verdicts {
		switch member := &m.Members[i]; {
		case m.copies[member.Name] != nil:
		case verdict != placement.Placed || held != placement.Placed:
			m.NotScheduled[member.Name] = cmp.Or(verdict, held)
		default:
			m.add(member, m.unreplaced())
		}
	}
}

// choose returns a verdict for each member.
func (m *machine) choose() []placement.Reason {
	verdicts := m.Request.Schedule(m.sites(filling))
	if slices.Contains(verdicts, placement.Placed) {
		return verdicts
	}
	if m.Waiting = len(m.copies) == 0 && m.awaitsAnswers(); m.Waiting {
		return verdicts
	}
	return m.Request.Schedule(m.sites(rescuing))
}

// awaitsAnswers keeps a sticky pick, or a share, from going to whichever member answers first.
func (m *machine) awaitsAnswers() bool {
	return m.WaitForMembers && !m.everywhere() &&
		slices.ContainsFunc(m.Members, func(member Candidate) bool { return member.Pending && member.Excluded == placement.Placed })
}

// everywhere reports whether every member that matches gets a whole copy, so that none needs to be able to start it.
func (m *machine) everywhere() bool {
	return m.Request.Count == 0 && !m.Divided
}

// rebuild takes up the copies that a lost state had.
func (m *machine) rebuild() {
	for i := range m.Members {
		if member := &m.Members[i]; member.RunsWorkload && member.Excluded == placement.Placed {
			m.add(member, "")
		}
	}
}

func (m *machine) sites(p purpose) []placement.Candidate {
	sites := make([]placement.Candidate, len(m.Members))
	// A pick that can't start must not be what a running copy is removed for.
	stalled := m.CopiesMissing && m.Policy.PurgeMode == v1alpha1.PurgeImmediately && p != replacing && len(m.copies)+len(m.leaving()) > 0
	for i := range m.Members {
		member, s := &m.Members[i], &sites[i]
		s.Member, s.Excluded, s.Score = member.Member, member.Excluded, m.meritOf(member)
		if s.Scheduled = m.copies[member.Name] != nil; s.Scheduled && member.Uncertain {
			s.Excluded = placement.Placed
		}
		if s.Scheduled || s.Excluded != placement.Placed {
			continue
		}
		if s.Infeasible = cmp.Or(m.evicted(member.Name, p), member.Refused); !m.everywhere() {
			s.Infeasible = cmp.Or(s.Infeasible, member.Unavailable)
		}
		switch {
		case stalled:
			s.Infeasible = cmp.Or(s.Infeasible, incomplete)
		case p == filling && member.EvictionRequest != "":
			s.Infeasible = cmp.Or(s.Infeasible, beingEvicted)
		}
	}
	return sites
}

var merits = map[v1alpha1.Health]int{v1alpha1.HealthHealthy: 2, v1alpha1.HealthDegraded: 1, v1alpha1.HealthUnhealthy: -1}

// meritOf goes by the last state while an answer is outstanding, as after an edit. A member that the workload has
// left comes last, unless the old copy serves again.
func (m *machine) meritOf(member *Candidate) int {
	last := m.last.Instance(member.Name)
	switch {
	case m.copies[member.Name] == nil && m.evictions[member.Name] != nil && !m.serves(member.Name):
		return -2
	case last != nil && member.Instance.Health == nil && member.Instance.WhyUnknown == "":
		return merits[last.Health]
	}
	return merits[m.healthNow(member.Name)]
}

// staysOut reports whether a member is not to get its share back by itself. If the application still fails there,
// those replicas would be out of service after each cooldown.
func (m *machine) staysOut(e *v1alpha1.Eviction) bool {
	return m.Divided && m.Request.Count == 0 && e.Reason == v1alpha1.EvictionApplicationFailure && e.Generation == m.Generation
}

// evicted returns why an eviction from a member keeps it from being picked.
func (m *machine) evicted(member string, p purpose) placement.Reason {
	e := m.evictions[member]
	if e == nil {
		return placement.Placed
	}
	var mayReturn bool
	switch e.State {
	case v1alpha1.EvictionReplacing:
		mayReturn = p == rescuing || p == replacing && m.healthNow(member) == v1alpha1.HealthHealthy
	case v1alpha1.EvictionPurging:
		mayReturn = p != filling && e.PurgeMode != v1alpha1.PurgeImmediately
	case v1alpha1.EvictionMarking:
		mayReturn = p != filling
	default:
		// A purge can outlast the cooldown, and the place that it frees is still for another member.
		mayReturn = p != filling || member != m.vacated
	}
	switch {
	case !mayReturn:
		return beingEvicted
	case p == filling && m.staysOut(e):
		return failedThere
	case p != rescuing && !m.reached(e.Since.Add(m.Policy.Cooldown)):
		return coolingDown
	}
	return placement.Placed
}

// add picks a member, which ends any eviction from it.
func (m *machine) add(member *Candidate, replaces string) {
	c := &v1alpha1.WorkloadCluster{Name: member.Name, ClusterID: member.ClusterID, Health: v1alpha1.HealthUnknown, Message: unanswered, Replaces: replaces, PickedAt: m.stamp()}
	if e := m.evictions[member.Name]; e != nil {
		c.Jobs = e.Jobs
	}
	m.copies[member.Name] = c
	delete(m.evictions, member.Name)
	delete(m.NotScheduled, member.Name)
}

// drop leaves a copy to the ledger.
func (m *machine) drop(member string) {
	delete(m.copies, member)
	delete(m.evictions, member)
}
