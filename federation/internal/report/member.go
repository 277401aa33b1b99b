package report

import (
	"cmp"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/model"
)

// agentStartTime is how long the agent of a new Pull member may take to start, including the pull of its image.
const agentStartTime = 2 * time.Minute

// MemberView is a member as a report shows it.
type MemberView struct {
	Name   string               `json:"name"`
	Labels map[string]string    `json:"labels,omitempty"`
	Mode   v1alpha1.ClusterMode `json:"mode"`
	// Ready, Reason and Message come from the Ready condition.
	Ready             bool     `json:"ready"`
	Reason            string   `json:"reason"`
	Message           string   `json:"message,omitempty"`
	Paused            bool     `json:"paused"`
	Unschedulable     bool     `json:"unschedulable,omitempty"`
	KubernetesVersion string   `json:"kubernetesVersion,omitempty"`
	Region            string   `json:"region,omitempty"`
	Zones             []string `json:"zones,omitempty"`
	NodeCount         *int32   `json:"nodeCount,omitempty"`
	// CredentialExpiry is nil unless the credential is known to expire.
	CredentialExpiry *metav1.Time `json:"credentialExpiry,omitempty"`
	// RenewalProblem is the message of the TokenRenewed condition.
	RenewalProblem string `json:"renewalProblem,omitempty"`
	// Agent is nil for a Push member.
	Agent *AgentView `json:"agent,omitempty"`
	Counts

	Cluster *v1alpha1.Cluster `json:"-"`
	Model   model.Member      `json:"-"`
	// Worst is the most urgent problem that a namespace or an add-on has here, apart from spec errors, or else Synced.
	Worst State `json:"-"`
	// Connecting is true if the member has never connected, but is expected to do so at any moment.
	Connecting bool `json:"-"`

	// labelledAt is the latest time at which a label of the Cluster may have been set.
	labelledAt time.Time
	// credentialExpired is true if CredentialExpiry has passed.
	credentialExpired bool
}

func newMemberView(c *v1alpha1.Cluster, now time.Time) MemberView {
	member := model.MemberFromCluster(c)
	m := MemberView{
		Name:              member.Name,
		Labels:            member.Labels,
		Mode:              cmp.Or(c.Spec.Mode, v1alpha1.ClusterModePush),
		Ready:             member.IsReady(),
		Reason:            member.ReadyReason,
		Message:           "no controller-manager has probed it yet",
		Paused:            member.Paused,
		Unschedulable:     member.Unschedulable,
		KubernetesVersion: c.Status.KubernetesVersion,
		Region:            member.Region,
		Zones:             c.Status.Zones,
		NodeCount:         c.Status.NodeCount,
		CredentialExpiry:  c.Status.CredentialExpiry,
		Agent:             AgentOf(c),
		Cluster:           c,
		Model:             member,
		labelledAt:        labelledAt(c),
		credentialExpired: c.Status.CredentialExpiry != nil && now.After(c.Status.CredentialExpiry.Time),
	}
	if failure := meta.FindStatusCondition(c.Status.Conditions, v1alpha1.ConditionTokenRenewed); failure != nil {
		m.RenewalProblem = failure.Message
	}
	if ready := meta.FindStatusCondition(c.Status.Conditions, v1alpha1.ConditionReady); ready != nil {
		m.Message = ready.Message
	} else if m.Agent != nil {
		m.Message = m.Agent.Message
	}
	if m.Reason == v1alpha1.ReasonNeverConnected {
		m.Connecting = m.Agent == nil || m.Agent.Connected || now.Sub(c.CreationTimestamp.Time) < agentStartTime
	}
	return m
}

// IsStandby reports whether this host is the member's standby host.
func (m *MemberView) IsStandby() bool {
	return m.Agent != nil && m.Agent.Standby
}

// HasProblem reports whether the member should be Ready and is not, or its agent or its token has a problem.
func (m *MemberView) HasProblem() bool {
	return !m.Ready && !m.Model.AwaitsAcceptance || m.Agent.HasProblem() || m.RenewalProblem != ""
}

// Problem returns the reason and the message of what is wrong with the member itself. Both are empty if nothing is.
func (m *MemberView) Problem() (reason, message string) {
	if a := m.Agent; a.HasProblem() {
		// These two are the root cause if the member is not Ready. For the others, the Ready condition says more.
		isRootCause := a.Reason == v1alpha1.ReasonProvisioningFailed || a.Reason == v1alpha1.ReasonNeverConnected
		if m.Ready || isRootCause {
			return a.Reason, a.Message
		}
	}
	if !m.Ready {
		return m.Reason, m.Message
	}
	if m.RenewalProblem != "" {
		return v1alpha1.ReasonRenewalFailed, m.RenewalProblem
	}
	return "", ""
}

// AgentView is the state of a Pull member's agent, as this host sees it. Its methods may be called on nil, which is the
// value for a Push member.
type AgentView struct {
	Version string `json:"version,omitempty"`
	// Connected and Elected are true if the conditions Connected and ImportsResources are.
	Connected bool `json:"connected"`
	Elected   bool `json:"elected"`
	// Standby is true while the agent follows a host that it prefers to this one.
	Standby bool `json:"standby"`
	// Reason and Message come from the first of Provisioned, Connected and ImportsResources that is not True, or else
	// from the last of them.
	Reason  string `json:"reason"`
	Message string `json:"message,omitempty"`

	// RejectsHost is true if the agent would not follow this host even if no other host responded.
	RejectsHost bool `json:"-"`
}

// AgentOf returns the state of a Cluster's agent, or nil for a Push member.
func AgentOf(c *v1alpha1.Cluster) *AgentView {
	if c.Spec.Mode != v1alpha1.ClusterModePull {
		return nil
	}
	conditions := c.Status.Conditions
	a := &AgentView{
		Version:     c.Status.AgentVersion,
		Connected:   meta.IsStatusConditionTrue(conditions, v1alpha1.ConditionConnected),
		Elected:     meta.IsStatusConditionTrue(conditions, v1alpha1.ConditionImportsResources),
		Standby:     c.Status.Standby,
		Reason:      v1alpha1.ReasonNeverConnected,
		Message:     notReported,
		RejectsHost: c.Status.Objection != "",
	}
	inOrder := []string{v1alpha1.ConditionProvisioned, v1alpha1.ConditionConnected, v1alpha1.ConditionImportsResources}
	for _, conditionType := range inOrder {
		condition := meta.FindStatusCondition(conditions, conditionType)
		if condition == nil {
			continue
		}
		a.Reason = condition.Reason
		a.Message = condition.Message
		if condition.Status != metav1.ConditionTrue {
			break
		}
	}
	return a
}

// HasProblem reports whether there is an agent that neither follows this host nor could fall back on it as a standby.
func (a *AgentView) HasProblem() bool {
	if a == nil || a.Reason == v1alpha1.ReasonElectedLeader {
		return false
	}
	isUsableStandby := a.Reason == v1alpha1.ReasonNotElectedLeader && a.Standby && !a.RejectsHost
	return !isUsableStandby
}

// Obstacle says why the agent doesn't act on this host's changes now. It is empty if it does, or if there is no agent.
func (a *AgentView) Obstacle() string {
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
