package failover

import (
	"fmt"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/placement"
	"github.com/atoll-federation/atoll/util/text"
)

// waitReasonsByUrgency puts the reasons that need a person before those that may pass with time.
var waitReasonsByUrgency = []string{
	v1alpha1.ReasonFailoverExhausted,
	v1alpha1.ReasonNoReplacement,
	v1alpha1.ReasonAwaitingPurge,
	v1alpha1.ReasonPaused,
	v1alpha1.ReasonProgressing,
}

// setCondition sets the reason and the message of the Scheduled condition.
func (d *decider) setCondition() {
	d.Reason = v1alpha1.ReasonScheduled
	d.Message = "placed in no member"
	if len(d.instances) > 0 {
		d.Message = "placed in " + text.List(sortedKeys(d.instances))
	}
	for _, name := range sortedKeys(d.instances) {
		if d.staysCompleted(name) && !d.members[name].mayKeepInstance() {
			d.Message += "; it doesn't leave " + name + " until its manifests change, since its Jobs have completed"
		}
	}
	if reason, message := d.mostUrgentProblem(); reason != "" {
		d.Reason = reason
		d.Message += "; " + message
	}
}

// mostUrgentProblem returns empty strings if the workload is scheduled as its spec asks.
func (d *decider) mostUrgentProblem() (reason, message string) {
	for _, reason := range waitReasonsByUrgency {
		for _, name := range sortedKeys(d.waitReasons) {
			if e := d.evictions[name]; e != nil && d.waitReasons[name] == reason {
				return reason, describeEviction(e)
			}
		}
	}
	if member := d.blockingPurge(); member != "" {
		return v1alpha1.ReasonAwaitingPurge, describeEviction(d.evictions[member])
	}

	rejected := map[placement.Reason]int{}
	for _, reason := range d.NotScheduled {
		rejected[reason]++
	}
	switch {
	case rejected[awaitingOldInstance] > 0:
		return v1alpha1.ReasonAwaitingPurge, fmt.Sprintf("purgeMode is Immediately, so the new instance waits for the "+
			"removal from %s, unless atollctl evict --force is given for that member", d.blockingMember())
	case d.Waiting:
		return v1alpha1.ReasonProgressing, "scheduling waits for members to respond"
	case len(d.Members) == 0:
		return v1alpha1.ReasonNoClusters, "no member is registered"
	case len(d.instances) == 0:
		return v1alpha1.ReasonNoClusters, "no member can take it: " + placement.Summarize(rejected)
	case !d.anyMember((*Candidate).isSelected):
		return v1alpha1.ReasonNoClusters, "the placement selects no member, and nothing is removed until it selects one"
	case d.noFeasibleMember:
		return v1alpha1.ReasonNoReplacement,
			"it stays where the placement no longer wants it, since no member can take it: " + placement.Summarize(rejected)
	case len(d.instances) < d.Request.Count && len(rejected) == 0:
		return v1alpha1.ReasonNotEnoughClusters, fmt.Sprintf("clusterCount is %d, and there is no other member", d.Request.Count)
	case len(d.instances) < d.Request.Count:
		return v1alpha1.ReasonNotEnoughClusters, fmt.Sprintf(
			"clusterCount is %d, and no other member can take it: %s", d.Request.Count, placement.Summarize(rejected))
	}
	// The wait of a deselected instance is among the problems of the condition Synced, with the rest of its removal.
	for _, name := range sortedKeys(d.pendingMoves) {
		m := d.pendingMoves[name]
		if m.Reason == v1alpha1.MoveRebalanced {
			return v1alpha1.ReasonProgressing, fmt.Sprintf("the share of %s has shrunk: %s", name, m.Message)
		}
	}
	return "", ""
}

func describeEviction(e *v1alpha1.Eviction) string {
	return fmt.Sprintf("the eviction from %s (%s): %s", e.Cluster, e.Reason, e.Message)
}
