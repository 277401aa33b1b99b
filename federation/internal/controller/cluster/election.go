package cluster

import (
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/model"
	"github.com/atoll-federation/atoll/util/text"
)

// Objection is in the message of ImportsResources if the agent would not elect this host even if no other
// answered. atollctl looks for it, so it can't be changed.
const Objection = "will never follow this one"

// electionIn returns what an announce means for a host, and the ImportsResources of a member that is connected.
func electionIn(announce v1alpha1.MemberClusterAnnounceSpec, hostID string) (model.Election, verdict) {
	passedOver := func(why string) verdict {
		if announce.Objection != "" {
			why = "and " + Objection + ": " + announce.Objection
		}
		return verdict{metav1.ConditionFalse, v1alpha1.ReasonNotElectedLeader, text.Message(fmt.Sprintf("the agent follows the host %s, %s", announce.LeaderClusterID, why))}
	}
	switch {
	case announce.LeaderClusterID == hostID:
		return model.Elected, verdict{metav1.ConditionTrue, v1alpha1.ReasonElectedLeader, "the agent applies this host's Works"}
	case announce.LeaderClusterID == "" && announce.Objection != "":
		return model.Undecided, verdict{metav1.ConditionUnknown, v1alpha1.ReasonNoLeaderElected, text.Message("the agent follows no host, and " + Objection + ": " + announce.Objection)}
	case announce.LeaderClusterID == "":
		return model.Undecided, verdict{metav1.ConditionUnknown, v1alpha1.ReasonNoLeaderElected, "the agent follows no host: none has accepted it yet, or it waits for one that it prefers"}
	case announce.Standby:
		return model.Standby, passedOver("so this one stands by")
	}
	return model.Returning, passedOver("until this one has accepted 3 heartbeats in a row")
}
