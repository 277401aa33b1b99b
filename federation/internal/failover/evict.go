package failover

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/placement"
)

// answerRequests must see the last state: a request stays until what it led to is stored.
func (m *machine) answerRequests() {
	for i := range m.Members {
		member := &m.Members[i]
		e := m.evictions[member.Name] // one that blocks can still be taken back
		if member.EvictionRequest != "" && m.copies[member.Name] == nil && (e == nil || !Blocks(e)) && !m.isToBeForced(member) {
			m.HandledRequests = append(m.HandledRequests, member.Name)
		}
	}
}

// isToBeForced reports whether a new copy waits for the old one in a member, and is asked not to.
func (m *machine) isToBeForced(member *Candidate) bool {
	if member.EvictionRequest != v1alpha1.EvictByForce || m.copies[member.Name] != nil {
		return false
	}
	if e := m.evictions[member.Name]; e != nil {
		return Blocks(e)
	}
	if !member.InLedger || m.Policy.PurgeMode != v1alpha1.PurgeImmediately {
		return false
	}
	for i, verdict := range m.Request.Schedule(m.sites(replacing)) {
		if other := &m.Members[i]; verdict == placement.Placed && other != member && m.copies[other.Name] == nil {
			return true
		}
	}
	return false
}

// force makes an eviction of a removal that a new copy waits for.
func (m *machine) force(member *Candidate) {
	if m.evictions[member.Name] == nil {
		e := v1alpha1.Eviction{
			Cluster: member.Name, ClusterID: member.ClusterID, Reason: v1alpha1.EvictionManual, State: v1alpha1.EvictionPurging, Since: *m.stamp(),
			Generation: m.Generation, PurgeMode: v1alpha1.PurgeImmediately, Message: "the new copy no longer waits for its removal",
		}
		m.evictions[member.Name], m.Begun = &e, append(m.Begun, e)
	}
	m.evictions[member.Name].Forced = true
}

// evict begins the evictions that are due and can be made, and notes why the others wait.
func (m *machine) evict() {
	for _, name := range slices.Sorted(maps.Keys(m.copies)) {
		c, member, waiting := m.copies[name], m.members[name], m.evictions[name]
		reason, due := m.failure(c)
		if reason != "" {
			m.EvictionDue[name] = due
		}
		switch {
		case member.EvictionRequest != "":
			reason = v1alpha1.EvictionManual
		case reason == "" || !m.reached(due):
			delete(m.evictions, name)
			continue
		}

		e := &v1alpha1.Eviction{Cluster: name, ClusterID: member.ClusterID, Reason: reason, State: v1alpha1.EvictionWaiting, Since: *m.stamp()}
		if waiting != nil && waiting.Reason == reason {
			e.Since = waiting.Since
		}
		m.evictions[name] = e
		replacement, stuck, why := m.clearWay(e)
		if why != "" {
			m.stuck[name], e.Message = stuck, why
			continue
		}
		m.begin(e, replacement)
	}
}

// clearWay returns the member to move to, which is nil if the others are to take over its replicas, or else the
// reason for Scheduled and why the eviction must wait.
func (m *machine) clearWay(e *v1alpha1.Eviction) (replacement *Candidate, stuck, why string) {
	member, automatic := m.members[e.Cluster], e.Reason != v1alpha1.EvictionManual
	replacement, takers, whyNone := m.replacementFor(e.Cluster)
	returning := replacement != nil && m.serves(replacement.Name)
	waitsForPods := m.Policy.PurgeMode == v1alpha1.PurgeImmediately && member.EvictionRequest != v1alpha1.EvictByForce
	// A member that has died shows only a moment later. That matters if it may have gone down with this one, as
	// all do for a host that is cut off, and if this copy is to go before the new one has been seen.
	var since metav1.Time
	if down := m.copies[e.Cluster].DownSince; down != nil {
		since = *down
	} else if waitsForPods {
		since = e.Since
	}

	switch unready := m.unreadySharer(e.Cluster); {
	case member.Paused:
		return nil, v1alpha1.ReasonPaused, "the member is paused"
	case automatic && m.Moves >= maxMoves && !returning:
		return nil, v1alpha1.ReasonFailoverExhausted, fmt.Sprintf("%d moves have brought no Healthy copy, so it stays until its spec is changed", maxMoves)
	case len(takers) == 0:
		return nil, v1alpha1.ReasonNoReplacement, "the copy stays, since no member can replace it: " + whyNone
	case waitsForPods && m.CopiesMissing:
		return nil, v1alpha1.ReasonNoReplacement, "the copy stays, since purgeMode is Immediately and a new one would lack a ConfigMap or a Secret (see the condition Synced)"
	case waitsForPods && unready != nil:
		return nil, v1alpha1.ReasonNoReplacement, fmt.Sprintf("the copy stays, since its replicas could go to %s, which is %s", unready.Name, unready.Unavailable)
	case m.blocker() != "" || waitsForPods && m.awaited() != "":
		return nil, v1alpha1.ReasonAwaitingPurge, fmt.Sprintf("the copy in %s must be gone first", m.awaited())
	case waitsForPods && !member.Ready:
		return nil, v1alpha1.ReasonAwaitingPurge, outOfReach
	case waitsForPods && m.Divided && !slices.Equal(m.last.ReplicaHolders(), m.state().ReplicaHolders()):
		return nil, v1alpha1.ReasonProgressing, "the replicas are divided anew first"
	case e.Reason == v1alpha1.EvictionApplicationFailure && member.Instance.Health == nil:
		return nil, v1alpha1.ReasonProgressing, "the member has yet to say that the copy is still Unhealthy"
	case !slices.ContainsFunc(takers, func(taker *Candidate) bool { return m.heardSince(taker, since.Time) }):
		return nil, v1alpha1.ReasonProgressing, "it waits for a sign of life from the replacement"
	}
	if turn := m.Admit(); !turn.IsZero() {
		m.reached(turn)
		return nil, v1alpha1.ReasonProgressing, "it waits for its turn under --eviction-rate"
	}
	return replacement, "", ""
}

// unreadySharer returns a member beside old that would get replicas and could not start them, or nil.
func (m *machine) unreadySharer(old string) *Candidate {
	for i := range m.Members {
		if member := &m.Members[i]; m.Divided && member.Name != old && m.copies[member.Name] != nil && member.Unavailable != placement.Placed {
			return member
		}
	}
	return nil
}

const outOfReach = "purgeMode is Immediately, and the member is not Ready, so its pods may still run; if they are sure to be gone, use atollctl evict --force"

// replacementFor returns the member that would be picked in place of one, if any, and all that would take over
// its work. With none of those, it says why.
func (m *machine) replacementFor(old string) (replacement *Candidate, takers []*Candidate, whyNone string) {
	if m.everywhere() {
		return nil, nil, "without clusterCount or Divided, it is in every member that matches"
	}
	sites := m.sites(replacing)
	for i := range sites {
		if sites[i].Name == old {
			sites[i].Excluded = beingEvicted
		} else if sites[i].Scheduled {
			sites[i].Excluded = placement.Placed // which it may not be, if nothing matches
		}
	}
	passedOver := map[placement.Reason]int{}
	for i, verdict := range m.Request.Schedule(sites) {
		switch member := &m.Members[i]; {
		case member.Name == old:
		case verdict != placement.Placed:
			passedOver[verdict]++
		case !sites[i].Scheduled:
			replacement = cmp.Or(replacement, member)
		case m.Divided && member.Refused == placement.Placed && member.Unavailable == placement.Placed && member.EvictionRequest == "" && m.meritOf(member) > 0:
			takers = append(takers, member)
		default:
			passedOver["with a copy already"]++
		}
	}
	switch {
	case replacement != nil && (m.Request.Count > 0 || len(takers) == 0): // without a count, it can only be one that was left
		return replacement, []*Candidate{replacement}, ""
	case len(passedOver) == 0:
		return nil, takers, "there is no other"
	}
	return nil, takers, placement.Summarize(passedOver)
}

var firstStates = map[v1alpha1.PurgeMode]v1alpha1.EvictionState{
	v1alpha1.PurgeGracefully: v1alpha1.EvictionReplacing, v1alpha1.PurgeImmediately: v1alpha1.EvictionPurging, v1alpha1.PurgeNever: v1alpha1.EvictionMarking,
}

func (m *machine) begin(e *v1alpha1.Eviction, replacement *Candidate) {
	old, member := m.copies[e.Cluster], m.members[e.Cluster]
	e.PurgeMode, e.State, e.Since = m.Policy.PurgeMode, firstStates[m.Policy.PurgeMode], *m.stamp()
	e.Forced = e.PurgeMode == v1alpha1.PurgeImmediately && member.EvictionRequest == v1alpha1.EvictByForce
	e.Generation, e.PickedAt, e.Replicas, e.Shares, e.Jobs = m.Generation, old.PickedAt, old.Replicas, member.Instance.Shares, old.Jobs
	e.GraceSince = m.keepSince(nil, e.State == v1alpha1.EvictionReplacing && m.Policy.Grace != nil && !m.timersStopped())
	e.Message = "its replicas go to the other members"
	if e.Reason != v1alpha1.EvictionManual {
		m.Moves++
	}
	delete(m.copies, e.Cluster)
	delete(m.EvictionDue, e.Cluster)
	m.NotScheduled[e.Cluster] = beingEvicted
	if replacement != nil {
		e.Message = "it moves to " + replacement.Name
		if !Blocks(e) {
			m.add(replacement, e.Cluster)
		} else if earlier := m.evictions[replacement.Name]; earlier != nil {
			earlier.Generation = 0 // so that it doesn't stay out when its turn comes
		}
	}
	m.Begun = append(m.Begun, *e)
}
