package failover

import (
	"cmp"
	"time"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
)

// observe brings each copy's health and timers up to date.
func (m *machine) observe() {
	stopped := m.timersStopped()
	for name, c := range m.copies {
		member := m.members[name]
		stopped := stopped || member.Paused
		c.ClusterID = cmp.Or(member.ClusterID, c.ClusterID)
		c.DownSince = m.keepSince(c.DownSince, member.IsDown() && !stopped)
		m.observeCopy(c, member.Instance, stopped || member.Blocked)
	}
	for name, e := range m.evictions {
		graceful := e.PurgeMode == v1alpha1.PurgeGracefully && (e.State == v1alpha1.EvictionReplacing || e.State == v1alpha1.EvictionPurging)
		e.GraceSince = m.keepSince(e.GraceSince, graceful && m.Policy.Grace != nil && !stopped && !m.members[name].Paused)
		if seen := m.members[name].Instance; seen.Jobs != nil && (e.State == v1alpha1.EvictionReplacing || e.State == v1alpha1.EvictionMarking) {
			e.Jobs = seen.Jobs
		}
		if m.Frozen {
			e.ReplacedSince = nil
		}
	}
	if m.isWell() {
		m.Moves = 0
	}
}

func (m *machine) timersStopped() bool {
	return m.Frozen || m.Fleet.AllDown || !m.reached(m.Fleet.SettledAt)
}

func (m *machine) observeCopy(c *v1alpha1.WorkloadCluster, seen Observation, stopped bool) {
	if seen.Jobs != nil || seen.Health != nil {
		c.Jobs = seen.Jobs
	}
	switch {
	case seen.Health != nil:
		c.Health, c.Message = m.Policy.judge(seen.Health), seen.Health.Message
		c.Replicas, c.ReadyReplicas = seen.Health.Replicas, seen.Health.ReadyReplicas
	case seen.WhyUnknown != "" || seen.Revision != c.Revision:
		c.Health, c.Message, c.ReadyReplicas = v1alpha1.HealthUnknown, cmp.Or(seen.WhyUnknown, unanswered), 0
	}

	// The allowance runs from the member's first answer for a revision. One that is interrupted is given anew.
	interrupted := stopped || c.Health == v1alpha1.HealthUnknown
	switch {
	case c.Health == v1alpha1.HealthHealthy:
		c.Revision, c.StartingSince, c.Message = seen.Revision, nil, ""
	case interrupted && c.StartingSince != nil:
		c.Revision, c.StartingSince = "", nil
	case !interrupted && c.Revision != seen.Revision:
		c.Revision, c.StartingSince, c.UnhealthySince = seen.Revision, m.stamp(), nil
	}
	c.UnhealthySince = m.keepSince(c.UnhealthySince, c.Health == v1alpha1.HealthUnhealthy && !stopped)
}

const unanswered = "the member has not answered yet"

// healthNow is a copy's health by a present answer alone.
func (m *machine) healthNow(member string) v1alpha1.Health {
	return m.Policy.judge(m.members[member].Instance.Health)
}

// isOutstanding reports whether a copy's entry stands only because its member has yet to answer again.
func (m *machine) isOutstanding(member string) bool {
	return m.members[member].Instance.Health == nil && m.copies[member].Health != v1alpha1.HealthUnknown
}

// serves reports whether a member has a Healthy copy with replicas.
func (m *machine) serves(member string) bool {
	return m.healthNow(member) == v1alpha1.HealthHealthy && m.members[member].Instance.Health.Replicas > 0
}

// isWell reports whether a picked copy serves, or else all are Healthy because the workload wants no pods.
func (m *machine) isWell() bool {
	all := len(m.copies) > 0 && m.blocker() == ""
	for name := range m.copies {
		if m.serves(name) {
			return true
		}
		all = all && m.healthNow(name) == v1alpha1.HealthHealthy
	}
	return all
}

// failure returns why a copy is to be evicted and when, if a toleration runs.
func (m *machine) failure(c *v1alpha1.WorkloadCluster) (reason v1alpha1.EvictionReason, due time.Time) {
	switch p := m.Policy; {
	case c.DownSince != nil && p.ClusterToleration != nil:
		return v1alpha1.EvictionClusterFailure, c.DownSince.Add(*p.ClusterToleration)
	case c.UnhealthySince != nil && p.ApplicationToleration != nil:
		from := c.UnhealthySince.Time
		if c.StartingSince != nil && c.StartingSince.Add(p.Startup).After(from) {
			from = c.StartingSince.Add(p.Startup)
		}
		return v1alpha1.EvictionApplicationFailure, from.Add(*p.ApplicationToleration)
	}
	return "", time.Time{}
}
