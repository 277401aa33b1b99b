package failover

import (
	"cmp"
	"slices"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/placement"
)

// The reasons for not scheduling to a member that come from the State. Each completes the sentence "the member is ...".
const (
	beingEvicted        placement.Reason = "being evicted"
	coolingDown         placement.Reason = "in the cooldown after an eviction, until "
	applicationFailed   placement.Reason = "left out until the spec changes, since the application failed there"
	lacksCopies         placement.Reason = "unable to start it while a ConfigMap or a Secret is missing"
	awaitingOldInstance placement.Reason = "waiting for the old instance to be deleted"
	awaitingResponses   placement.Reason = "waiting for other members to respond"
	hasInstance         placement.Reason = "already running an instance"
)

// purpose says why a member is needed. It decides whether the workload may return to a member that it was evicted from.
type purpose int

const (
	// fillVacancy adds an instance because the workload has too few.
	fillVacancy purpose = iota
	// replaceInstance finds the replacement for an eviction. It may return to an evicted instance that still exists.
	replaceInstance
	// lastResort is for a workload that would otherwise run nowhere. It ignores the cooldown.
	lastResort
)

// schedule drops the instances that are excluded or surplus, and adds instances where the workload has too few.
func (d *decider) schedule() {
	// A placement that selects no member is probably a typo, so every instance stays.
	if !d.anyMember((*Candidate).isSelected) {
		for _, member := range d.Members {
			if d.instances[member.Name] == nil {
				d.NotScheduled[member.Name] = member.Excluded
			}
		}
		return
	}
	d.restoreReselected()

	// postponed is the reason, if there is one, why no instance may be added yet.
	var postponed placement.Reason
	if len(d.instances) == 0 && len(d.evictions) == 0 {
		d.Waiting = d.shouldWaitForMembers()
		if d.Waiting {
			postponed = awaitingResponses
		} else {
			d.rebuildState()
		}
	}

	reasons := d.chooseMembers()
	d.noFeasibleMember = !slices.Contains(reasons, placement.Placed)
	if d.noFeasibleMember {
		d.restoreLastInstances()
	} else {
		for i, reason := range reasons {
			if name := d.Members[i].Name; reason != placement.Placed && d.instances[name] != nil {
				d.dropInstance(name)
			}
		}
	}

	if d.blockingMember() != "" {
		postponed = awaitingOldInstance
	}
	for i := range d.Members {
		member := &d.Members[i]
		if d.instances[member.Name] != nil {
			continue
		}
		if reason := cmp.Or(reasons[i], postponed); reason != placement.Placed {
			d.NotScheduled[member.Name] = reason
		} else {
			d.addInstance(member, d.nextToReplace())
		}
	}
}

// chooseMembers returns a reason for each of Members, which is Placed for those that should have an instance.
func (d *decider) chooseMembers() []placement.Reason {
	reasons := d.Request.Schedule(d.candidatesFor(fillVacancy))
	if slices.Contains(reasons, placement.Placed) {
		return reasons
	}
	d.Waiting = len(d.instances) == 0 && d.shouldWaitForMembers()
	if d.Waiting {
		return reasons
	}
	return d.Request.Schedule(d.candidatesFor(lastResort))
}

// shouldWaitForMembers reports whether a selected member is about to respond. Scheduling is sticky, so without the wait
// the instances and the replicas would go to whichever members respond first.
func (d *decider) shouldWaitForMembers() bool {
	return d.WaitForMembers && !d.runsEverywhere() && d.anyMember(func(c *Candidate) bool { return c.Pending && c.isSelected() })
}

// runsEverywhere reports whether every selected member gets a full instance, whether or not it can start one right now.
func (d *decider) runsEverywhere() bool {
	return d.Request.Count == 0 && !d.Divided
}

// rebuildState recovers from a lost status: it schedules the workload to the selected members that already run it.
func (d *decider) rebuildState() {
	for i := range d.Members {
		if member := &d.Members[i]; member.RunsWorkload && member.isSelected() {
			// Divided replicas may have been in the middle of a move, in any direction.
			d.recoversShares = d.Divided
			d.addInstance(member, "").Recovered = d.Divided
		}
	}
}

// candidatesFor returns Members as package placement needs them.
func (d *decider) candidatesFor(p purpose) []placement.Candidate {
	// Under Immediately, a running instance must not be deleted for a new one that would be unable to start.
	copiesRequired := d.Policy.PurgeMode == v1alpha1.PurgeImmediately && p != replaceInstance
	blockedByCopies := d.CopiesMissing && copiesRequired && len(d.instances)+len(d.deselected()) > 0

	candidates := make([]placement.Candidate, len(d.Members))
	for i := range d.Members {
		member := &d.Members[i]
		c := placement.Candidate{
			Member:    member.Member,
			Excluded:  member.Excluded,
			Scheduled: d.instances[member.Name] != nil,
			Score:     d.score(member),
		}
		if c.Scheduled && (member.Uncertain || d.staysCompleted(member.Name)) {
			c.Excluded = placement.Placed
		}
		if !c.Scheduled && member.isSelected() {
			c.Infeasible = d.whyInfeasible(member, p, blockedByCopies)
		}
		candidates[i] = c
	}
	return candidates
}

// staysCompleted reports whether an instance stays whatever the placement says, since its replacement would run its
// completed Jobs again.
func (d *decider) staysCompleted(member string) bool {
	return d.instances[member].Completed && !d.runsEverywhere()
}

// whyInfeasible returns why a selected member can't take a new instance now, or Placed if it can.
func (d *decider) whyInfeasible(member *Candidate, p purpose, blockedByCopies bool) placement.Reason {
	if reason := cmp.Or(d.whyNoReturn(member.Name, p), member.Refused); reason != placement.Placed {
		return reason
	}
	switch {
	case member.Unavailable != placement.Placed && !d.runsEverywhere():
		return member.Unavailable
	case blockedByCopies:
		return lacksCopies
	case p == fillVacancy && member.EvictionRequest != "":
		return beingEvicted
	}
	return placement.Placed
}

// whyNoReturn returns why an eviction from a member keeps the workload from being scheduled there, or Placed.
func (d *decider) whyNoReturn(member string, p purpose) placement.Reason {
	e := d.evictions[member]
	switch {
	case e == nil:
		return placement.Placed
	case !d.mayEndEviction(e, p):
		return beingEvicted
	case p == fillVacancy && d.excludesUntilEdit(e):
		return applicationFailed
	case p != lastResort && d.isCoolingDown(e):
		return coolingDown + placement.Reason(d.cooldownEnd(e))
	}
	return placement.Placed
}

// mayEndEviction reports whether an eviction's state allows the workload to return to its member.
func (d *decider) mayEndEviction(e *v1alpha1.Eviction, p purpose) bool {
	switch e.State {
	case v1alpha1.EvictionReplacing:
		return p == lastResort || p == replaceInstance && d.reportsHealthy(e.Cluster)
	case v1alpha1.EvictionPurging:
		return p != fillVacancy && e.PurgeMode != v1alpha1.PurgeImmediately
	case v1alpha1.EvictionMarking:
		return p != fillVacancy
	default:
		// Even if a purge took longer than the cooldown, the vacancy that it leaves is meant for another member.
		return p != fillVacancy || e.Cluster != d.justPurged
	}
}

// excludesUntilEdit reports whether an evicted member gets its share of the replicas back only after the spec changes.
// Otherwise, if the application still fails there, those replicas would be out of service after every cooldown.
func (d *decider) excludesUntilEdit(e *v1alpha1.Eviction) bool {
	edited := e.Generation != d.Generation && !d.SpecInvalid
	return d.Divided && d.Request.Count == 0 && e.Reason == v1alpha1.EvictionApplicationFailure && !edited
}

// scoreByHealth ranks the members. Unknown health, and so a member without an instance, scores 0.
var scoreByHealth = map[v1alpha1.Health]int{
	v1alpha1.HealthHealthy:   2,
	v1alpha1.HealthDegraded:  1,
	v1alpha1.HealthUnhealthy: -1,
}

// scoreEvicted ranks a member that the workload was evicted from below all others.
const scoreEvicted = -2

// score returns a member's placement.Candidate.Score. While its response is awaited, as after an edit, the last known
// health counts. An evicted instance that is serving again is scored like any other, so it is the first choice for the
// next move once its cooldown has ended.
func (d *decider) score(member *Candidate) int {
	if d.instances[member.Name] == nil && d.evictions[member.Name] != nil && !d.isServing(member.Name) {
		return scoreEvicted
	}
	awaited := member.Instance.Health == nil && member.Instance.WhyUnknown == ""
	if last := d.last.Instance(member.Name); last != nil && awaited {
		return scoreByHealth[last.Health]
	}
	return scoreByHealth[d.reportedHealth(member.Name)]
}

// addInstance schedules the workload to a member, which ends any eviction from it. replaces may name another member.
func (d *decider) addInstance(member *Candidate, replaces string) *v1alpha1.WorkloadCluster {
	instance := &v1alpha1.WorkloadCluster{
		Name:      member.Name,
		ClusterID: member.ClusterID,
		Health:    v1alpha1.HealthUnknown,
		Message:   messageNoResponse,
		Replaces:  replaces,
		PickedAt:  d.timestamp(),
		// The instances of the first scheduling replace nothing.
		Incoming:     len(d.last.Clusters)+len(d.last.Evictions)+len(d.last.PendingMoves) > 0 || d.recoversShares,
		InitialSizes: d.initialSizes(),
	}
	// An old instance that still exists continues as it was.
	var old v1alpha1.Move
	if e := d.evictions[member.Name]; e != nil {
		old = e.Move
	} else if m := d.pendingMoves[member.Name]; m != nil {
		old = m.Move
		instance.PickedAt = cmp.Or(m.PickedAt, instance.PickedAt)
	}
	instance.Replicas = old.Replicas
	instance.Shares = old.Shares
	// The member may have replicas that the State doesn't know of, as after a restore. Its share must not scale them down.
	instance.Recovered = d.Divided && old.Shares == nil && len(d.last.Clusters) > 0
	instance.Reported = old.Reported
	instance.Jobs = old.Jobs
	d.instances[member.Name] = instance
	delete(d.evictions, member.Name)
	delete(d.pendingMoves, member.Name)
	delete(d.NotScheduled, member.Name)
	return instance
}

// dropInstance takes a member out of the State. Package removal then decides whether its objects are deleted.
func (d *decider) dropInstance(member string) {
	d.addPendingMove(d.instances[member])
	delete(d.instances, member)
	delete(d.evictions, member)
}
