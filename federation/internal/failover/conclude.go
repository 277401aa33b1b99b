package failover

import (
	"fmt"
	"maps"
	"slices"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/placement"
	"github.com/atoll-federation/atoll/util/text"
)

// byUrgency puts the reasons that need a person first.
var byUrgency = []string{
	v1alpha1.ReasonFailoverExhausted, v1alpha1.ReasonNoReplacement, v1alpha1.ReasonAwaitingPurge, v1alpha1.ReasonPaused, v1alpha1.ReasonProgressing,
}

// conclude words the condition Scheduled.
func (m *machine) conclude() {
	m.Reason, m.Message = m.shortcoming()
	picks := "placed in no member"
	if len(m.copies) > 0 {
		picks = "placed in " + text.List(slices.Sorted(maps.Keys(m.copies)))
	}
	if m.Reason == "" {
		m.Reason, m.Message = v1alpha1.ReasonScheduled, picks
	} else {
		m.Message = picks + "; " + m.Message
	}
}

func (m *machine) shortcoming() (reason, message string) {
	for _, reason := range byUrgency {
		for _, name := range slices.Sorted(maps.Keys(m.stuck)) {
			if e := m.evictions[name]; m.stuck[name] == reason && e != nil {
				return reason, fmt.Sprintf("the eviction from %s (%s): %s", name, e.Reason, e.Message)
			}
		}
	}
	passedOver := map[placement.Reason]int{}
	for _, verdict := range m.NotScheduled {
		passedOver[verdict]++
	}
	switch blocker := m.blocker(); {
	case blocker != "":
		return v1alpha1.ReasonAwaitingPurge, fmt.Sprintf("the eviction from %s (%s): %s", blocker, m.evictions[blocker].Reason, m.evictions[blocker].Message)
	case passedOver[awaitingOld] > 0:
		return v1alpha1.ReasonAwaitingPurge, fmt.Sprintf("purgeMode is Immediately, so the new copy waits for the removal from %s, unless atollctl evict --force is given for that member", m.awaited())
	case m.Waiting:
		return v1alpha1.ReasonProgressing, "the picks wait for members to answer"
	case len(m.Members) == 0:
		return v1alpha1.ReasonNoClusters, "no member is registered"
	case len(m.copies) == 0:
		return v1alpha1.ReasonNoClusters, "no member can take it: " + placement.Summarize(passedOver)
	case !slices.ContainsFunc(m.Members, func(member Candidate) bool { return member.Excluded == placement.Placed }):
		return v1alpha1.ReasonNoClusters, "the placement selects no member, and nothing is removed until it selects one"
	case m.marooned:
		return v1alpha1.ReasonNoReplacement, "it stays where the placement no longer wants it, since no member can take it: " + placement.Summarize(passedOver)
	case len(m.copies) < m.Request.Count && len(passedOver) == 0:
		return v1alpha1.ReasonNotEnoughClusters, fmt.Sprintf("clusterCount is %d, and there is no other member", m.Request.Count)
	case len(m.copies) < m.Request.Count:
		return v1alpha1.ReasonNotEnoughClusters, fmt.Sprintf("clusterCount is %d, and no other member can take it: %s", m.Request.Count, placement.Summarize(passedOver))
	}
	return "", ""
}
