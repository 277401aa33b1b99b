package cluster

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
)

const (
	// firstVerdictWait is how long a new Cluster may go without a status, to spare the write of
	// NeverConnected, and to let an older Cluster show that it is the same member.
	firstVerdictWait = time.Second
	firstVerdictPoll = 50 * time.Millisecond
)

// reconcile brings the Cluster's record up to date, publishes the member, and returns the wished status.
func (c *Controller) reconcile(cluster *v1alpha1.Cluster, a access) (*record, v1alpha1.ClusterStatus) {
	c.mu.Lock()
	defer c.mu.Unlock()
	r := c.recordFor(cluster)
	oldID, held := r.id(), r.holds
	if r.pull != nil {
		c.hear(r, cluster, a.namespace)
	} else if isAccepted(cluster.Spec) {
		c.connect(r, a)
	}
	if !isAccepted(cluster.Spec) {
		r.ready = notAccepted
		r.disconnect()
		if c.holder(r) != r {
			// Its status no longer says that it is a duplicate, so the ID would pass for a claim.
			r.facts = v1alpha1.ClusterStatus{}
		}
	}
	now := c.host.Clock.Now()
	if wait := c.waitForHolder(r, now); wait > 0 {
		c.queue.DeliverAfter(r.name, wait)
	} else {
		r.learn(cluster.Spec.ClusterID)
	}

	holder := c.holder(r)
	if r.pull == nil && holder == r && !held && r.id() == oldID && oldID != "" && r.ready.reason == v1alpha1.ReasonDuplicateCluster && isAccepted(cluster.Spec) {
		// Its holder may have left because the member is another cluster by now.
		c.probeAnew(r)
	}
	ready := r.judge(cluster.Spec, holder)
	if r.ready == neverConnected && now.Sub(r.firstSeen) < firstVerdictWait && (ready == neverConnected || ready.ready() && c.hasUnprobedElder(r)) {
		c.queue.DeliverAfter(r.name, firstVerdictPoll)
		c.publish(r, cluster)
		return r, cluster.Status
	}
	r.ready, r.holds = ready, holder == r && r.id() != ""
	if r.pull == nil && a.credentials == nil && r.ready.status == metav1.ConditionFalse {
		r.closeConnection()
	}
	if r.id() != oldID || r.holds != held {
		c.wakeRivals(r, oldID)
	}
	c.publish(r, cluster)
	return r, r.status(cluster, now)
}

// Everything below needs the controller's lock held.

func (c *Controller) recordFor(cluster *v1alpha1.Cluster) *record {
	r := c.records[cluster.Name]
	if r == nil || r.uid != cluster.UID {
		c.forget(cluster.Name)
		r = newRecord(cluster, c.host.Clock.Now())
		if cluster.Spec.Mode == v1alpha1.ClusterModePull {
			r.pull, r.ready = newPull(cluster, c.host.Clock), verdictOf(cluster.Status, v1alpha1.ConditionReady, unannounced)
			r.health.verdict = r.ready
		}
		c.records[cluster.Name] = r
	}
	return r
}

func (c *Controller) forget(name string) {
	r := c.records[name]
	if r == nil {
		return
	}
	delete(c.records, name)
	c.heard.Delete(name)
	c.observer.MemberRemoved(name)
	r.disconnect()
	c.metrics.forget(name)
	c.wakeRivals(r, r.id())
}

func (c *Controller) publish(r *record, cluster *v1alpha1.Cluster) {
	c.metrics.setReady(r.name, r.ready.ready())
	if m := r.member(cluster); !sameHandle(m, r.published) {
		r.published = m
		c.observer.MemberChanged(m)
	}
}

// holder returns the Cluster that stands for r's member, which is r unless r is a duplicate.
func (c *Controller) holder(r *record) *record {
	holder := r
	for _, other := range c.records {
		if r.id() != "" && other.id() == r.id() && other.outranks(holder) {
			holder = other
		}
	}
	return holder
}

// waitForHolder returns how long a duplicate that sees a new ID must keep the old one. If the member was
// rebuilt, its holder sees the same ID by its next probe, and goes on standing for it.
func (c *Controller) waitForHolder(r *record, now time.Time) time.Duration {
	if r.seenID == "" || r.seenID == r.id() || c.holder(r) == r {
		r.movedAt = time.Time{}
		return 0
	}
	if r.movedAt.IsZero() {
		r.movedAt = now
	}
	return r.movedAt.Add(c.options.MonitorPeriod + c.options.HealthTimeout + firstSurveyWait).Sub(now)
}

// hasUnprobedElder reports whether an older Cluster might yet turn out to be r's member.
func (c *Controller) hasUnprobedElder(r *record) bool {
	for _, other := range c.records {
		if other.created.Before(r.created) && other.id() == "" && other.ready == neverConnected {
			return true
		}
	}
	return false
}

// wakeRivals syncs the other Clusters whose standing depends on r's.
func (c *Controller) wakeRivals(r *record, oldID string) {
	for _, other := range c.records {
		if id := other.id(); other != r && id != "" && (id == oldID || id == r.id()) {
			c.queue.Deliver(other.name)
		}
	}
}
