package cluster

import (
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/text"
)

// Election is where a host stands with a member's agent, by that agent's last word.
type Election int

const (
	// Undecided is also every Push member.
	Undecided Election = iota
	// Elected is the host that the agent follows.
	Elected
	// Returning is a host that the agent prefers to the one it follows, and will soon elect.
	Returning
	// Standby is a host that the agent follows only if a better one fails.
	Standby
)

// Objection is in the message of ImportsResources if the agent would not elect this host even if no other
// answered. atollctl looks for it, so it can't be changed.
const Objection = "will never follow this one"

// Elsewhere reports whether the agent follows another host.
func (e Election) Elsewhere() bool {
	return e == Returning || e == Standby
}

// ElectionOf returns the Election that a Cluster's status shows.
func ElectionOf(status v1alpha1.ClusterStatus) Election {
	switch reason := verdictOf(status, v1alpha1.ConditionImportsResources, verdict{}).reason; {
	case status.Standby:
		return Standby
	case reason == v1alpha1.ReasonElectedLeader:
		return Elected
	case reason == v1alpha1.ReasonNotElectedLeader:
		return Returning
	}
	return Undecided
}

// electionIn returns what an announce means for a host, and the ImportsResources of a member that is connected.
func electionIn(announce v1alpha1.MemberClusterAnnounceSpec, hostID string) (Election, verdict) {
	passedOver := func(why string) verdict {
		if announce.Objection != "" {
			why = "and " + Objection + ": " + announce.Objection
		}
		return verdict{metav1.ConditionFalse, v1alpha1.ReasonNotElectedLeader, text.Message(fmt.Sprintf("the agent follows the host %s, %s", announce.LeaderClusterID, why))}
	}
	switch {
	case announce.LeaderClusterID == hostID:
		return Elected, verdict{metav1.ConditionTrue, v1alpha1.ReasonElectedLeader, "the agent applies this host's Works"}
	case announce.LeaderClusterID == "" && announce.Objection != "":
		return Undecided, verdict{metav1.ConditionUnknown, v1alpha1.ReasonNoLeaderElected, text.Message("the agent follows no host, and " + Objection + ": " + announce.Objection)}
	case announce.LeaderClusterID == "":
		return Undecided, verdict{metav1.ConditionUnknown, v1alpha1.ReasonNoLeaderElected, "the agent follows no host: none has accepted it yet, or it waits for one that it prefers"}
	case announce.Standby:
		return Standby, passedOver("so this one stands by")
	}
	return Returning, passedOver("until this one has accepted 3 heartbeats in a row")
}
