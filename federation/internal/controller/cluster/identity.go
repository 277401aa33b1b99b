package cluster

import (
	"slices"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/member"
	"github.com/atoll-federation/atoll/federation/internal/model"
)

// This file applies the rules of model.Registration, which decide which cluster a Cluster object is, and which of several
// with the same cluster ID is the primary. Controller.mu must be held for all of it.

// updateIdentity suspends a member that is not accepted, and updates the record's pin, cluster ID and info. It returns
// the name of the primary for that ID, which is r's own unless r is a duplicate.
func (c *Controller) updateIdentity(r *record, spec v1alpha1.ClusterSpec) (primary string) {
	r.pin = spec.ClusterID
	if !isAccepted(spec) {
		r.ready = notAccepted
		r.disconnect()
		if c.primaryFor(r, r.clusterID()) != r.name {
			// The status won't say DuplicateCluster any more. With an ID, it would look like the primary's after a restart.
			r.clearInfo()
		}
	}
	r.updateInfo(c.registrations)
	return c.primaryFor(r, r.clusterID())
}

// primaryFor returns the name of the primary for an ID that r claims.
func (c *Controller) primaryFor(r *record, id string) string {
	return r.registration().PrimaryFor(id, c.registrations)
}

// registrations iterates over all Clusters.
func (c *Controller) registrations(yield func(model.Registration) bool) {
	for _, r := range c.records {
		if !yield(r.registration()) {
			return
		}
	}
}

func (r *record) registration() model.Registration {
	return model.Registration{
		Name:      r.name,
		Created:   r.created,
		Pull:      r.pull,
		Pin:       r.pin,
		ClusterID: r.clusterID(),
		Address:   r.info.address,
		Holder:    r.primary,
	}
}

// commitIdentity records whether r is the primary. If its registration differs from the old one, it queues the Clusters
// that this can affect.
func (c *Controller) commitIdentity(r *record, primary string, old model.Registration) {
	r.duplicate = primary != r.name
	r.primary = !r.duplicate && r.clusterID() != "" && (r.primary || r.isIDConfirmed())
	if r.registration() != old {
		c.enqueueRivals(r, old)
	}
}

// enqueueRivals queues the other Clusters that have, pin or observe an ID that r claims or has claimed.
func (c *Controller) enqueueRivals(r *record, old model.Registration) {
	ids := []string{r.clusterID(), r.pin, old.ClusterID, old.Pin}
	isClaimed := func(id string) bool { return id != "" && slices.Contains(ids, id) }
	for _, other := range c.records {
		if other != r && (isClaimed(other.clusterID()) || isClaimed(other.pin) || isClaimed(other.observedID)) {
			c.queue.Deliver(other.name)
		}
	}
}

// hasOlderUnprobed reports whether an older Cluster has not been probed yet, and so might be the same cluster as r.
func (c *Controller) hasOlderUnprobed(r *record) bool {
	for _, other := range c.records {
		if other.created.Before(r.created) && other.clusterID() == "" && other.ready == member.NeverConnected {
			return true
		}
	}
	return false
}
