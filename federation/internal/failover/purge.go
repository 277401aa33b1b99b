package failover

import (
	"slices"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/placement"
	"github.com/atoll-federation/atoll/util/text"
)

// advanceEvictions moves each eviction that has begun forward by at most one state.
func (d *decider) advanceEvictions() {
	for i := range d.Members {
		if member := &d.Members[i]; d.shouldForce(member) {
			d.force(member)
		}
	}
	for _, name := range sortedKeys(d.evictions) {
		e := d.evictions[name]
		member := d.members[name]
		switch e.State {
		case v1alpha1.EvictionWaiting:
			if d.instances[name] == nil {
				delete(d.evictions, name)
			}
		case v1alpha1.EvictionReplacing:
			d.advanceReplacing(e, member)
		case v1alpha1.EvictionPurging:
			d.advancePurging(e, member)
		case v1alpha1.EvictionMarking:
			d.advanceMarking(e, member)
		case v1alpha1.EvictionKept:
			continue // the entry stays, or the instance would count as deselected and get a removal
		case v1alpha1.EvictionPurged:
			if d.hasReached(e.Since.Add(d.Policy.Cooldown)) && !member.InLedger && !d.excludesUntilEdit(e) {
				delete(d.evictions, name)
			}
		}
	}
}

// awaitsPurge reports whether an eviction's instance still exists, and is going to be purged.
func awaitsPurge(e *v1alpha1.Eviction) bool {
	return e.State == v1alpha1.EvictionReplacing || e.State == v1alpha1.EvictionPurging
}

// blockingPurge returns a member whose purge must finish before a new instance starts, or "".
func (d *decider) blockingPurge() string {
	for _, name := range sortedKeys(d.evictions) {
		if Blocks(d.evictions[name]) {
			return name
		}
	}
	return ""
}

// finished returns an eviction in its final state, with only the fields that later decisions need.
func finished(e *v1alpha1.Eviction, state v1alpha1.EvictionState) *v1alpha1.Eviction {
	final := &v1alpha1.Eviction{
		Cluster:    e.Cluster,
		ClusterID:  e.ClusterID,
		Reason:     e.Reason,
		State:      state,
		Since:      e.Since,
		Generation: e.Generation,
		PurgeMode:  e.PurgeMode,
		Forced:     e.Forced,
	}
	if state == v1alpha1.EvictionKept {
		final.Jobs = e.Jobs
	}
	return final
}

func (d *decider) advanceMarking(e *v1alpha1.Eviction, member *Candidate) {
	e.Message = "the old instance will be annotated as evicted"
	// Nothing is ever written again in a member that the namespace has left, so there the annotation is skipped.
	if member.Instance.Done || member.Blocked && !member.isSelected() {
		d.evictions[e.Cluster] = finished(e, v1alpha1.EvictionKept)
	}
}

func (d *decider) advanceReplacing(e *v1alpha1.Eviction, member *Candidate) {
	replaced := d.checkReplaced(e, member)
	switch {
	case d.Policy.PurgeMode == v1alpha1.PurgeNever:
		e.PurgeMode = v1alpha1.PurgeNever
		e.State = v1alpha1.EvictionMarking
		e.GraceSince = nil
		e.ReplacedSince = nil
	case replaced && member.Paused:
		e.Message = messagePaused
	case replaced:
		e.State = v1alpha1.EvictionPurging
	}
}

// advancePurging checks again, in every decision, that the purge is still justified. A graceful purge whose replacement
// is no longer Healthy only waits. If it went back to Replacing, a restart would recreate an instance that is nearly gone.
func (d *decider) advancePurging(e *v1alpha1.Eviction, member *Candidate) {
	if member.Instance.Done {
		if Blocks(e) && d.Request.Count > 0 {
			d.justPurged = e.Cluster
		}
		d.evictions[e.Cluster] = finished(e, v1alpha1.EvictionPurged)
		return
	}

	var justified bool
	if e.PurgeMode == v1alpha1.PurgeImmediately {
		justified = d.checkReplaceable(e, member)
	} else {
		justified = d.checkReplaced(e, member)
	}
	if !justified {
		return
	}

	switch {
	case d.Policy.PurgeMode == v1alpha1.PurgeNever && !Blocks(e):
		e.Message = "the purge is cancelled, since purgeMode is now Never"
	case member.Paused:
		e.Message = messagePaused
	case !member.Ready && Blocks(e):
		e.Message = messagePodsMayExist
	case !member.Ready:
		e.Message = "the old instance is deleted once the member is Ready"
	default:
		e.Message = "the old instance is being deleted"
		d.Purge.Insert(e.Cluster)
	}
}

// checkReplaceable reports whether a purge under Immediately may go on: either some member can still take over, or none
// needs to. Otherwise it cancels the eviction, or records why the purge waits.
func (d *decider) checkReplaceable(e *v1alpha1.Eviction, member *Candidate) bool {
	next := d.findTakeover(e.Cluster)
	needsTakeover := len(d.instances) == 0 || !e.Forced && (d.Divided || len(d.instances) < d.Request.Count)
	if !needsTakeover || len(next.members) > 0 {
		return true
	}

	// Nothing has started elsewhere, so it is best to run the application where it was.
	canReturn := !e.Forced && member.isSelected() && member.Unavailable == placement.Placed
	if canReturn && !d.anyMember(func(c *Candidate) bool { return c.Pending }) {
		d.addInstance(member, "").PickedAt = e.PickedAt
		return false
	}
	d.waitReasons[e.Cluster] = v1alpha1.ReasonNoReplacement
	e.Message = "the purge waits, since no member can replace the instance any more: " + next.whyNone
	return false
}

// checkReplaced reports whether a graceful purge is justified now. It updates the eviction's ReplacedSince, and its
// message if the purge must wait.
func (d *decider) checkReplaced(e *v1alpha1.Eviction, member *Candidate) bool {
	hasGracePeriod := d.Policy.GracePeriod != nil && e.GraceSince != nil
	if hasGracePeriod && len(d.instances) > 0 && d.hasReached(e.GraceSince.Add(*d.Policy.GracePeriod)) {
		e.ReplacedSince = nil
		return true
	}

	successors := d.successorsOf(e)
	if slices.ContainsFunc(successors, d.hasStaleHealth) {
		return false
	}
	unhealthy := slices.DeleteFunc(slices.Clone(successors), func(name string) bool {
		return d.reportsHealthy(name) && d.members[name].mayKeepInstance()
	})
	replaced := len(successors) > 0 && len(unhealthy) == 0
	writable := member.Ready && !member.Paused
	e.ReplacedSince = d.updateTimer(e.ReplacedSince, replaced && writable)

	// A member that has just failed still seems Healthy. So each successor must be seen again before the purge.
	notSeenAgain := func(name string) bool { return !d.wasSeenSince(d.members[name], e.ReplacedSince.Time) }
	switch {
	case len(successors) == 0:
		e.Message = "the old instance stays until another has replicas, and is Healthy"
	case !replaced:
		e.Message = "the old instance stays until it is Healthy in " + text.List(unhealthy)
	case !writable:
		return true // nothing can be deleted yet, and this check is repeated once it can
	case slices.ContainsFunc(successors, notSeenAgain):
		e.Message = "the old instance stays until a probe or a heartbeat confirms that the replacement is still up"
	default:
		return true
	}
	return false
}

// successorsOf returns the members whose instances must be Healthy before an evicted one is purged. That is its
// replacement, or all remaining instances if it has none or the replicas are divided. An instance without replicas
// can't succeed one that had some.
func (d *decider) successorsOf(e *v1alpha1.Eviction) []string {
	isIdle := func(name string) bool {
		return e.Replicas > 0 && d.instances[name].Replicas == 0 && d.reportsHealthy(name)
	}
	if name := d.replacementOf(e.Cluster); name != "" && !d.Divided && !isIdle(name) {
		return []string{name}
	}
	return slices.DeleteFunc(sortedKeys(d.instances), isIdle)
}
