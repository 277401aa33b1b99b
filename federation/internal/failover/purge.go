package failover

import (
	"maps"
	"slices"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/placement"
	"github.com/atoll-federation/atoll/util/text"
)

// carryOn moves each eviction that has begun on by at most one state.
func (m *machine) carryOn() {
	for i := range m.Members {
		if m.isToBeForced(&m.Members[i]) {
			m.force(&m.Members[i])
		}
	}
	for _, name := range slices.Sorted(maps.Keys(m.evictions)) {
		switch e, member := m.evictions[name], m.members[name]; e.State {
		case v1alpha1.EvictionWaiting:
			if m.copies[name] == nil {
				delete(m.evictions, name)
			}
		case v1alpha1.EvictionReplacing:
			m.awaitReplacement(e, member)
		case v1alpha1.EvictionPurging:
			m.purge(e, member)
		case v1alpha1.EvictionMarking:
			// A member that the namespace has left is never written to again.
			if e.Message = "the old copy is to be marked as evicted"; member.Instance.Done || member.Blocked && member.Excluded != placement.Placed {
				m.evictions[name] = ended(e, v1alpha1.EvictionKept)
			}
		case v1alpha1.EvictionKept:
			// Its entry is what keeps it from the ledger's removal.
		case v1alpha1.EvictionPurged:
			if m.reached(e.Since.Add(m.Policy.Cooldown)) && !member.InLedger && !m.staysOut(e) {
				delete(m.evictions, name)
			}
		}
	}
}

// ended returns what is kept of an eviction that is done.
func ended(e *v1alpha1.Eviction, state v1alpha1.EvictionState) *v1alpha1.Eviction {
	kept := &v1alpha1.Eviction{
		Cluster: e.Cluster, ClusterID: e.ClusterID, Reason: e.Reason, State: state, Since: e.Since,
		Generation: e.Generation, PurgeMode: e.PurgeMode, Forced: e.Forced,
	}
	if state == v1alpha1.EvictionKept {
		kept.Jobs = e.Jobs
	}
	return kept
}

func (m *machine) awaitReplacement(e *v1alpha1.Eviction, member *Candidate) {
	switch replaced := m.isReplaced(e, member); {
	case m.Policy.PurgeMode == v1alpha1.PurgeNever:
		e.PurgeMode, e.State, e.GraceSince, e.ReplacedSince = v1alpha1.PurgeNever, v1alpha1.EvictionMarking, nil, nil
	case replaced && member.Paused:
		e.Message = "the member is paused"
	case replaced:
		e.State = v1alpha1.EvictionPurging
	}
}

// purge leaves a graceful purge that has lost its cause where it is. To put the old copy back would undo, over a restart,
// a purge that was nearly done.
func (m *machine) purge(e *v1alpha1.Eviction, member *Candidate) {
	if member.Instance.Done {
		if Blocks(e) && m.Request.Count > 0 {
			m.vacated = e.Cluster
		}
		m.evictions[e.Cluster] = ended(e, v1alpha1.EvictionPurged)
		return
	}
	if e.PurgeMode == v1alpha1.PurgeImmediately {
		missed := len(m.copies) == 0 || !e.Forced && (m.Divided || len(m.copies) < m.Request.Count)
		if _, takers, whyNone := m.replacementFor(e.Cluster); missed && len(takers) == 0 {
			if m.mayTakeBack(e, member) {
				m.add(member, "")
				m.copies[e.Cluster].PickedAt = e.PickedAt
				return
			}
			m.stuck[e.Cluster], e.Message = v1alpha1.ReasonNoReplacement, "the purge waits, since no member can replace the copy any more: "+whyNone
			return
		}
	} else if !m.isReplaced(e, member) {
		return
	}
	switch {
	case m.Policy.PurgeMode == v1alpha1.PurgeNever && !Blocks(e):
		e.Message = "the purge is called off, since purgeMode is Never now"
	case member.Paused:
		e.Message = "the member is paused"
	case !member.Ready && Blocks(e):
		e.Message = outOfReach
	case !member.Ready:
		e.Message = "the old copy is deleted once the member is Ready"
	default:
		e.Message = "the old copy is being deleted"
		m.Purge.Insert(e.Cluster)
	}
}

// mayTakeBack reports whether a purge under Immediately that has lost its replacement is to be called off. Nothing
// has started elsewhere, so the application is better off where it was.
func (m *machine) mayTakeBack(e *v1alpha1.Eviction, member *Candidate) bool {
	return !e.Forced && member.Excluded == placement.Placed && member.Unavailable == placement.Placed &&
		!slices.ContainsFunc(m.Members, func(other Candidate) bool { return other.Pending })
}

// isReplaced reports whether a graceful purge has its cause now, and otherwise says in e what it waits for.
func (m *machine) isReplaced(e *v1alpha1.Eviction, member *Candidate) bool {
	if m.Policy.Grace != nil && len(m.copies) > 0 && e.GraceSince != nil && m.reached(e.GraceSince.Add(*m.Policy.Grace)) {
		e.ReplacedSince = nil
		return true
	}
	successors := m.successorsOf(e)
	if slices.ContainsFunc(successors, m.isOutstanding) {
		return false
	}
	unhealthy := slices.DeleteFunc(slices.Clone(successors), func(name string) bool {
		return m.healthNow(name) == v1alpha1.HealthHealthy && (m.members[name].Excluded == placement.Placed || m.members[name].Uncertain)
	})
	healthy := len(successors) > 0 && len(unhealthy) == 0
	e.ReplacedSince = m.keepSince(e.ReplacedSince, healthy && member.Ready && !member.Paused)
	switch {
	case len(successors) == 0:
		e.Message = "the old copy stays until another has replicas, and is Healthy"
	case !healthy:
		e.Message = "the old copy stays until it is Healthy in " + text.List(unhealthy)
	case !member.Ready, member.Paused:
		return true // and is asked anew once the member can be written to
	case slices.ContainsFunc(successors, func(name string) bool { return !m.heardSince(m.members[name], e.ReplacedSince.Time) }):
		e.Message = "the old copy stays until the replacement gives another sign of life"
	default:
		return true
	}
	return false
}

// successorsOf returns the members whose copies must be Healthy for an evicted one to go: its replacement, or all
// that are left if it has none or its replicas were divided among them. A copy with no replicas doesn't replace one that had some.
func (m *machine) successorsOf(e *v1alpha1.Eviction) []string {
	idle := func(name string) bool {
		return e.Replicas > 0 && m.copies[name].Replicas == 0 && m.healthNow(name) == v1alpha1.HealthHealthy
	}
	if name := m.replacementOf(e.Cluster); name != "" && !m.Divided && !idle(name) {
		return []string{name}
	}
	return slices.DeleteFunc(slices.Sorted(maps.Keys(m.copies)), idle)
}
