package failover

import (
	"cmp"
	"time"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
)

const messageNoResponse = "the member has not responded yet"

// observe updates the health and the timers of the instances and the evictions.
func (d *decider) observe() {
	timersStopped := d.timersStopped()
	for name, instance := range d.instances {
		member := d.members[name]
		stopped := timersStopped || member.Paused
		instance.ClusterID = cmp.Or(member.ClusterID, instance.ClusterID)
		instance.DownSince = d.updateTimer(instance.DownSince, member.IsDown() && !stopped)
		d.updateHealth(instance, member.Instance)
		updateCompleted(instance, member)
		d.updateHealthTimers(instance, member.Instance.Revision, stopped || member.Blocked)
	}
	for name, e := range d.evictions {
		member := d.members[name]
		d.updateMoveTimers(&e.Move, e.PurgeMode == v1alpha1.PurgeGracefully && awaitsPurge(e) && !member.Paused)
		stillApplied := e.State == v1alpha1.EvictionReplacing || e.State == v1alpha1.EvictionMarking
		if stillApplied && member.Instance.Jobs != nil {
			e.Jobs = member.Instance.Jobs
		}
	}
	for name, m := range d.pendingMoves {
		d.updateMoveTimers(&m.Move, !d.members[name].Paused)
	}
	if d.hasRecovered() {
		d.Moves = 0
	}
}

func (d *decider) updateMoveTimers(m *v1alpha1.Move, graceApplies bool) {
	m.GraceSince = d.updateTimer(m.GraceSince, graceApplies && d.Policy.GracePeriod != nil && !d.timersStopped())
	if d.Frozen {
		m.ReplacedSince = nil
	}
}

// updateCompleted must run before the instance's Revision is updated. Completed Jobs stay completed while their member
// is down, and after their namespace was removed from it.
func updateCompleted(instance *v1alpha1.WorkloadCluster, member *Candidate) {
	observed := member.Instance
	if observed.Health != nil && !member.Blocked {
		instance.Completed = observed.Health.Completed
	} else if observed.Revision != "" && observed.Revision != instance.Revision {
		instance.Completed = false
	}
}

// timersStopped reports whether no failure counts right now, in any member.
func (d *decider) timersStopped() bool {
	return d.Frozen || d.Fleet.AllDown || !d.hasReached(d.Fleet.SettledAt)
}

// updateHealth records what the member reports. While a response for the same revision is awaited, the last health stays.
func (d *decider) updateHealth(instance *v1alpha1.WorkloadCluster, observed Observation) {
	if observed.Jobs != nil || observed.Health != nil {
		instance.Jobs = observed.Jobs
	}
	switch {
	case observed.Health != nil:
		instance.Health = d.Policy.evaluate(observed.Health)
		instance.Message = observed.Health.Message
		instance.Replicas = observed.Health.Replicas
		instance.ReadyReplicas = observed.Health.ReadyReplicas
		instance.Sizes = observed.Health.Sizes
		instance.Reported = observed.Health.Reported
	case observed.WhyUnknown != "" || observed.Revision != instance.Revision:
		instance.Health = v1alpha1.HealthUnknown
		instance.Message = cmp.Or(observed.WhyUnknown, messageNoResponse)
		instance.ReadyReplicas = 0
	}
	if instance.Health == v1alpha1.HealthHealthy {
		instance.Message = ""
	}
}

// updateHealthTimers runs the startup period and the toleration of an application failure. The startup period begins with
// the member's first response for a revision. If it is interrupted, it later begins again in full.
func (d *decider) updateHealthTimers(instance *v1alpha1.WorkloadCluster, revision string, stopped bool) {
	interrupted := stopped || instance.Health == v1alpha1.HealthUnknown
	switch {
	case instance.Health == v1alpha1.HealthHealthy:
		instance.Revision = revision
		instance.StartingSince = nil
	case interrupted && instance.StartingSince != nil:
		instance.Revision = ""
		instance.StartingSince = nil
	case !interrupted && instance.Revision != revision:
		instance.Revision = revision
		instance.StartingSince = d.timestamp()
		instance.UnhealthySince = nil
	}
	unhealthy := instance.Health == v1alpha1.HealthUnhealthy
	instance.UnhealthySince = d.updateTimer(instance.UnhealthySince, unhealthy && !stopped)
}

// reportedHealth returns the health that a member reports now. It never falls back on the last State.
func (d *decider) reportedHealth(member string) v1alpha1.Health {
	return d.Policy.evaluate(d.members[member].Instance.Health)
}

func (d *decider) reportsHealthy(member string) bool {
	return d.reportedHealth(member) == v1alpha1.HealthHealthy
}

// hasStaleHealth reports whether an instance's health comes from the last State, because its member has not responded yet.
func (d *decider) hasStaleHealth(member string) bool {
	return d.members[member].Instance.Health == nil && d.instances[member].Health != v1alpha1.HealthUnknown
}

// isServing reports whether a member has a Healthy instance with at least one replica.
func (d *decider) isServing(member string) bool {
	return d.reportsHealthy(member) && d.members[member].Instance.Health.Replicas > 0
}

// hasRecovered reports whether some scheduled instance is serving, or all are Healthy because the workload has no pods.
func (d *decider) hasRecovered() bool {
	allHealthy := len(d.instances) > 0 && d.blockingPurge() == ""
	for name := range d.instances {
		if d.isServing(name) {
			return true
		}
		allHealthy = allHealthy && d.reportsHealthy(name)
	}
	return allHealthy
}

// ObserveHealth updates the health and the startup period of an instance that is never evicted, such as an add-on's.
func ObserveHealth(instance *v1alpha1.WorkloadCluster, observed Observation, paused bool, now time.Time) {
	d := &decider{Inputs: Inputs{Policy: PolicyOf(nil)}, now: now}
	d.updateHealth(instance, observed)
	d.updateHealthTimers(instance, observed.Revision, paused)
	instance.UnhealthySince = nil
	instance.Sizes = nil
	instance.Reported = nil
}
