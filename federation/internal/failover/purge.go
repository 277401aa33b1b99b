package failover

import (
	"slices"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/placement"
)

const messageOwnsClaims = "the old instance stays, since one of its custom resources owns a PersistentVolumeClaim, " +
	"which would be deleted too"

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
			if !d.isCoolingDown(e) && !member.InLedger && !d.excludesUntilEdit(e) {
				delete(d.evictions, name)
			}
		}
	}
}

// isCoolingDown reports whether an eviction's cooldown is running. That of a drain ends with the cordon.
func (d *decider) isCoolingDown(e *v1alpha1.Eviction) bool {
	isUncordoned := e.Drain && !d.members[e.Cluster].Unschedulable
	return !isUncordoned && !d.hasReached(e.Since.Add(d.Policy.Cooldown))
}

// cooldownEnd completes the sentence "the cooldown lasts until ...".
func (d *decider) cooldownEnd(e *v1alpha1.Eviction) string {
	end := formatTime(e.Since.Add(d.Policy.Cooldown))
	if e.Drain {
		return end + " or the uncordon"
	}
	return end
}

// describeCooldowns gives the finished evictions their messages.
func (d *decider) describeCooldowns() {
	for _, e := range d.evictions {
		if e.State != v1alpha1.EvictionPurged && e.State != v1alpha1.EvictionKept {
			continue
		}
		e.Message = ""
		if d.isCoolingDown(e) {
			e.Message = "the cooldown lasts until " + d.cooldownEnd(e)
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
		Drain:      e.Drain,
	}
	if Blocks(e) {
		final.Sizes = e.Sizes // the replacement has yet to be scheduled
	}
	if state == v1alpha1.EvictionKept {
		final.Jobs = e.Jobs
		final.Shares = e.Shares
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
	if d.Policy.PurgeMode == v1alpha1.PurgeNever {
		e.PurgeMode = v1alpha1.PurgeNever
		e.State = v1alpha1.EvictionMarking
		e.Move = v1alpha1.Move{Shares: e.Shares, Jobs: e.Jobs}
		return
	}
	successors := d.successorsOf(e)
	if !d.checkReplaced(&e.Move, member, successors) || !d.checkJobsFinished(&e.Move, member) ||
		!d.confirmReplaced(&e.Move, member, successors) {
		return
	}
	if member.Paused {
		e.Message = messagePaused
	} else {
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

	if !d.isPurgeJustified(e, member) {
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
	// The member holds the purge itself. Its report is lost in a restart, and the hold must outlast that.
	if member.Instance.HeldForClaims || e.WaitsFor == v1alpha1.WaitClaims {
		Await(&e.Move, e.Cluster, v1alpha1.WaitClaims, messageOwnsClaims, d.Approvals)
	}
}

func (d *decider) isPurgeJustified(e *v1alpha1.Eviction, member *Candidate) bool {
	if e.PurgeMode == v1alpha1.PurgeImmediately {
		return d.checkReplaceable(e, member)
	}
	successors := d.successorsOf(e)
	if !d.checkReplaced(&e.Move, member, successors) {
		return false
	}
	// While the member holds the purge, it deletes nothing more. The confirmation follows the approval.
	return e.WaitsFor == v1alpha1.WaitClaims || d.confirmReplaced(&e.Move, member, successors)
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

// successorsOf returns the members whose instances must be Healthy before an evicted one is purged. That is its
// replacement, or all remaining instances if it has none or the replicas are divided.
func (d *decider) successorsOf(e *v1alpha1.Eviction) []string {
	if name := d.replacementOf(e.Cluster); name != "" && !d.Divided && d.canSucceed(name, &e.Move) {
		return []string{name}
	}
	return slices.DeleteFunc(sortedKeys(d.instances), func(name string) bool { return !d.canSucceed(name, &e.Move) })
}
