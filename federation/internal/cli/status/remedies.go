package status

import (
	"cmp"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/cli/standing"
	"github.com/atoll-federation/atoll/federation/internal/config"
)

// remedies are for the reasons of Ready.
var remedies = map[string]string{
	v1alpha1.ReasonNeverConnected:     "wait for its first probes",
	v1alpha1.ReasonUnreachable:        "check its address, the network from the controller-manager to it, and its API server",
	v1alpha1.ReasonUnhealthy:          "check its control plane",
	v1alpha1.ReasonUnauthorized:       "renew its credential and rights, which joining it again does",
	v1alpha1.ReasonInvalidCredentials: "correct its Secret, or join it again",
	v1alpha1.ReasonNotAccepted:        "set spec.accepted to true",
	v1alpha1.ReasonDuplicateCluster:   "delete this Cluster, since an older one stands for the same member",
	v1alpha1.ReasonIdentityMismatch:   "correct its address, or spec.clusterID if it was rebuilt",
}

const checkAgent = "check that its agent runs, can reach the host and has a good credential"

// pullRemedies are for the reasons that only a Pull member has, or that mean something else for one.
var pullRemedies = map[string]string{
	v1alpha1.ReasonNeverConnected:     "is the agent running? If it is, its log says why it can't reach the host",
	v1alpha1.ReasonDisconnected:       checkAgent,
	v1alpha1.ReasonLeaseUpdateStopped: checkAgent,
	v1alpha1.ReasonUnreachable:        "check its API server, which its own agent can't reach",
	v1alpha1.ReasonUnauthorized:       "renew the agent's rights in the member, which joining it again does",
	v1alpha1.ReasonInvalidCredentials: "correct the agent's credential for the member",
	v1alpha1.ReasonDuplicateCluster:   "delete this Cluster, since another stands for the same member",
	v1alpha1.ReasonIdentityMismatch:   "stop the agent that runs in the wrong cluster, or correct spec.clusterID if the member was rebuilt",
	v1alpha1.ReasonProvisioningFailed: "mend on the host what the message names; after an upgrade, install the new CRDs and rights",
	v1alpha1.ReasonNotElectedLeader:   "wait: the agent returns to this host after 3 answered heartbeats",
	v1alpha1.ReasonNoLeaderElected:    "wait for the agent to elect a host; if that lasts, its log says why none will do",
}

// ailment returns the reason and the message of what is wrong with a member itself, or nothing.
func ailment(m *standing.Member) (reason, message string) {
	switch a := m.Agent; {
	// A member that can't be set up, or whose agent has never called, is not Ready only because of that.
	case a.IsTroubled() && (m.Ready || a.Reason == v1alpha1.ReasonProvisioningFailed || a.Reason == v1alpha1.ReasonNeverConnected):
		return a.Reason, a.Message
	case !m.Ready:
		return m.Reason, m.Message
	}
	return "", ""
}

func remedy(m *standing.Member) string {
	reason, _ := ailment(m)
	if m.Agent == nil {
		return remedies[reason]
	}
	if m.Ready && m.Agent.HasObjection() {
		return "give all hosts of the member one --federation-name: as it is, this one can't take over"
	}
	return cmp.Or(pullRemedies[reason], remedies[reason])
}

// drawRemedy leaves out the agent's log if the agent has no part in the trouble.
func (p *page) drawRemedy(m *standing.Member) {
	p.fact("What to do", remedy(m))
	switch reason, _ := ailment(m); reason {
	case "", v1alpha1.ReasonProvisioningFailed, v1alpha1.ReasonNotAccepted, v1alpha1.ReasonDuplicateCluster:
	default:
		if m.Agent != nil {
			p.command("The agent's log, in the member", "kubectl -n atoll-system logs deployment/%s", config.AgentName(m.Name))
		}
	}
}
