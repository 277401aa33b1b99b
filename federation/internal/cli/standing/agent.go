package standing

import (
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
)

// Agent is how a Pull member's agent stands with this host.
type Agent struct {
	Version string `json:"version,omitempty"`
	// Connected and Elected are its conditions Connected and ImportsResources.
	Connected bool `json:"connected"`
	Elected   bool `json:"elected"`
	// Standby is set while it follows a host that it prefers to this one.
	Standby bool `json:"standby"`
	// Reason and Message are those of the first of Provisioned, Connected and ImportsResources that is not
	// True, or else of the last.
	Reason    string `json:"reason"`
	Message   string `json:"message,omitempty"`
	Objection string `json:"-"`
}

// AgentOf returns nil for a Push member.
func AgentOf(c *v1alpha1.Cluster) *Agent {
	if c.Spec.Mode != v1alpha1.ClusterModePull {
		return nil
	}
	conditions := c.Status.Conditions
	a := &Agent{
		Version: c.Status.AgentVersion, Standby: c.Status.Standby, Objection: c.Status.Objection,
		Connected: meta.IsStatusConditionTrue(conditions, v1alpha1.ConditionConnected),
		Elected:   meta.IsStatusConditionTrue(conditions, v1alpha1.ConditionImportsResources),
		Reason:    v1alpha1.ReasonNeverConnected, Message: "no controller-manager has reported on it yet",
	}
	for _, kind := range []string{v1alpha1.ConditionProvisioned, v1alpha1.ConditionConnected, v1alpha1.ConditionImportsResources} {
		if found := meta.FindStatusCondition(conditions, kind); found != nil {
			if a.Reason, a.Message = found.Reason, found.Message; found.Status != metav1.ConditionTrue {
				break
			}
		}
	}
	return a
}

// IsTroubled is false for no agent, and for one that beats and follows the host that it should.
func (a *Agent) IsTroubled() bool {
	return a != nil && a.Reason != v1alpha1.ReasonElectedLeader && (a.Reason != v1alpha1.ReasonNotElectedLeader || !a.Standby || a.HasObjection())
}

// HasObjection reports whether the agent would not elect this host even if no other answered.
func (a *Agent) HasObjection() bool {
	return a != nil && a.Objection != ""
}

// FollowsAnother reports whether the agent, when last heard, applied the Works of another host.
func (a *Agent) FollowsAnother() bool {
	return a != nil && (a.Standby || a.Reason == v1alpha1.ReasonNotElectedLeader)
}

// Obstacle says why the agent doesn't act on this host's word now. It is empty if it does, or there is none.
func (a *Agent) Obstacle() string {
	switch {
	case a == nil, a.Connected && a.Elected:
		return ""
	case !a.Connected:
		return "the member's agent is not connected"
	case a.Reason == v1alpha1.ReasonNoLeaderElected:
		return "the member follows no host"
	}
	return "the member follows another host"
}
