package cluster

import (
	"time"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/member"
	"github.com/atoll-federation/atoll/federation/internal/model"
)

// This file decides which cluster a Cluster object is, and which of several with the same cluster ID is the primary.
// Controller.mu must be held for all of it.

// updateIdentity suspends a member that is not accepted, and updates the record's cluster ID and info. It returns the
// primary for that ID, which is r unless r is a duplicate.
func (c *Controller) updateIdentity(r *record, spec v1alpha1.ClusterSpec) (primary *record) {
	if !isAccepted(spec) {
		r.ready = notAccepted
		r.disconnect()
		if c.primaryFor(r) != r {
			// The status won't say DuplicateCluster any more. With an ID, it would look like the primary's after a restart.
			r.clearInfo()
		}
	}
	if delay := c.newIDDelay(r); delay > 0 {
		c.queue.DeliverAfter(r.name, delay)
	} else {
		r.updateInfo(spec.ClusterID)
	}
	return c.primaryFor(r)
}

// primaryFor returns the record that represents r's member.
func (c *Controller) primaryFor(r *record) *record {
	primary := r
	if r.clusterID() == "" {
		return primary
	}
	for _, other := range c.records {
		if other.clusterID() == r.clusterID() && other.registration().Outranks(primary.registration()) {
			primary = other
		}
	}
	return primary
}

func (r *record) registration() model.Registration {
	return model.Registration{
		Name:    r.name,
		Created: r.created,
		Primary: r.primary,
		Pull:    r.pull,
		Pinned:  r.mode.pinnedID() == r.clusterID(),
	}
}

// newIDDelay returns how much longer a duplicate that observes a new cluster ID must keep the old one. If the member
// was rebuilt, the delay lets the primary see the new ID in its next probe, and so remain the primary.
func (c *Controller) newIDDelay(r *record) time.Duration {
	if r.observedID == "" || r.observedID == r.clusterID() || c.primaryFor(r) == r {
		r.newIDSince = time.Time{}
		return 0
	}
	now := c.host.Clock.Now()
	if r.newIDSince.IsZero() {
		r.newIDSince = now
	}
	longestProbeInterval := c.config.ClusterMonitorPeriod + c.config.ClusterHealthTimeout + member.FirstInfoWait
	return r.newIDSince.Add(longestProbeInterval).Sub(now)
}

// identity is the part of a record that decides whether other Clusters are duplicates.
type identity struct {
	clusterID string
	primary   bool
}

func (r *record) identity() identity {
	return identity{clusterID: r.clusterID(), primary: r.primary}
}

// commitIdentity records whether r is the primary. If its identity differs from the old one, it queues the Clusters
// that this can affect.
func (c *Controller) commitIdentity(r, primary *record, old identity) {
	r.primary = primary == r && r.clusterID() != ""
	if r.identity() != old {
		c.enqueueDuplicates(r, old.clusterID)
	}
}

// enqueueDuplicates queues the other Clusters that have r's current or old cluster ID.
func (c *Controller) enqueueDuplicates(r *record, oldID string) {
	for _, other := range c.records {
		id := other.clusterID()
		if other != r && id != "" && (id == oldID || id == r.clusterID()) {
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
