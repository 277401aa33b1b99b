package standing

import (
	"bytes"
	"cmp"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/model"
)

// startTime is how long a new Pull member's agent may take to start, its image's pull included.
const startTime = 2 * time.Minute

// Member is how a member stands.
type Member struct {
	Name   string               `json:"name"`
	Labels map[string]string    `json:"labels,omitempty"`
	Mode   v1alpha1.ClusterMode `json:"mode"`
	// Ready, Reason and Message are those of its condition.
	Ready             bool   `json:"ready"`
	Reason            string `json:"reason"`
	Message           string `json:"message,omitempty"`
	Paused            bool   `json:"paused"`
	Unschedulable     bool   `json:"unschedulable,omitempty"`
	KubernetesVersion string `json:"kubernetesVersion,omitempty"`
	Region            string `json:"region,omitempty"`
	NodeCount         *int32 `json:"nodeCount,omitempty"`
	// Agent is unset for a Push member.
	Agent *Agent `json:"agent,omitempty"`
	Counts

	// Worst is the most urgent problem that any source has in this member in particular, or Synced.
	Worst  State             `json:"-"`
	Object *v1alpha1.Cluster `json:"-"`
	// Expected is set if it has never connected, and is likely to at any moment.
	Expected bool `json:"-"`
	// labelled is the latest time at which a label may have been set.
	labelled time.Time
}

func newMember(c *v1alpha1.Cluster, now time.Time) Member {
	m := Member{
		Name: c.Name, Labels: c.Labels, Paused: c.Spec.Paused, Unschedulable: c.Spec.Unschedulable, Object: c,
		Mode: cmp.Or(c.Spec.Mode, v1alpha1.ClusterModePush), Agent: AgentOf(c),
		Reason: v1alpha1.ReasonNeverConnected, Message: "no controller-manager has probed it yet",
		KubernetesVersion: c.Status.KubernetesVersion, Region: c.Status.Region, NodeCount: c.Status.NodeCount,
	}
	if m.Agent != nil {
		m.Message = m.Agent.Message
	}
	if ready := meta.FindStatusCondition(c.Status.Conditions, v1alpha1.ConditionReady); ready != nil {
		m.Ready, m.Reason, m.Message = meta.IsStatusConditionTrue(c.Status.Conditions, v1alpha1.ConditionReady), ready.Reason, ready.Message
	}
	m.Expected = m.Reason == v1alpha1.ReasonNeverConnected && (m.Agent == nil || m.Agent.Connected || now.Sub(c.CreationTimestamp.Time) < startTime)
	for _, write := range c.ManagedFields {
		if write.Time != nil && write.Time.After(m.labelled) && write.FieldsV1 != nil && bytes.Contains(write.FieldsV1.GetRawBytes(), []byte(`"f:labels"`)) {
			m.labelled = write.Time.Time
		}
	}
	return m
}

// IsStandby reports whether the member follows a host that it prefers to this one.
func (m *Member) IsStandby() bool {
	return m.Agent != nil && m.Agent.Standby
}

func (m *Member) lastSeenInSync() string {
	return fmt.Sprintf("the member is not Ready (%s), and was in sync when it was last seen", m.Reason)
}

// Candidate is the member as a placement sees it.
func (m *Member) Candidate() model.Member {
	return model.Member{Name: m.Name, Labels: m.Labels, Region: m.Region, ReadyReason: m.Reason}
}
