package cluster

import (
	"cmp"
	"context"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/controller"
)

// record is what the controller knows of one Cluster. The controller's lock guards it.
type record struct {
	name      string
	uid       types.UID
	created   time.Time
	firstSeen time.Time

	access      access
	conn        *connection
	stopMonitor context.CancelFunc // nil while no monitor runs

	health health
	// seenID is the cluster that answered through conn, if any has.
	seenID string
	survey survey
	// movedAt is when a duplicate first saw another cluster than the one whose ID it has.
	movedAt time.Time

	// holds is whether this Cluster, of all that have its ID, is the one that stands for the member.
	holds bool
	// ready, facts and nodesProblem are the wished status. facts has no conditions.
	ready        verdict
	facts        v1alpha1.ClusterStatus
	nodesProblem string
	published    Member

	// Only the Cluster's own sync uses this, and it does so without the lock.
	writer controller.StatusWriter[*v1alpha1.Cluster]
}

// newRecord takes over from the Cluster's status, so that a restart changes nothing by itself.
func newRecord(cluster *v1alpha1.Cluster, now time.Time) *record {
	r := &record{
		name:      cluster.Name,
		uid:       cluster.UID,
		created:   cluster.CreationTimestamp.Time,
		firstSeen: now,
		ready:     neverConnected,
		facts:     *cluster.Status.DeepCopy(),
	}
	r.facts.Conditions = nil
	if c := meta.FindStatusCondition(cluster.Status.Conditions, v1alpha1.ConditionReady); c != nil {
		r.ready = verdict{c.Status, c.Reason, c.Message}
	}
	if c := meta.FindStatusCondition(cluster.Status.Conditions, v1alpha1.ConditionNodesListed); c != nil {
		r.nodesProblem = c.Message
	}
	r.health = health{verdict: r.ready}
	r.holds = r.id() != "" && r.ready.reason != v1alpha1.ReasonDuplicateCluster
	return r
}

func (r *record) id() string {
	return r.facts.ClusterID
}

// learn folds in what the monitor has seen, unless it saw a cluster other than the pinned one. A new ID
// drops all that was known of the old one.
func (r *record) learn(pin string) {
	if r.seenID != "" && r.seenID != r.id() && (pin == "" || pin == r.seenID) {
		r.facts, r.nodesProblem, r.holds = v1alpha1.ClusterStatus{ClusterID: r.seenID}, "", false
	}
	if s := r.survey; s.id == r.id() {
		r.facts.KubernetesVersion = cmp.Or(s.version, r.facts.KubernetesVersion)
		r.nodesProblem = cmp.Or(s.refusal, r.nodesProblem)
		if r.facts.NodeCount == nil {
			// With no values to keep, a passing failure matters too: placements by region wait on it.
			r.nodesProblem = cmp.Or(r.nodesProblem, s.failure)
		}
		if s.nodes != nil {
			r.facts.Region = s.nodes.region(r.facts.Region)
			r.facts.Zones, r.facts.NodeCount, r.nodesProblem = s.nodes.sortedZones(), new(s.nodes.count), ""
		}
	}
}

// outranks orders Clusters that have one ID: the older first. Creation times are in whole seconds, so
// among equals the one that holds the member keeps it.
func (r *record) outranks(other *record) bool {
	if !r.created.Equal(other.created) {
		return r.created.Before(other.created)
	}
	if r.holds != other.holds {
		return r.holds
	}
	return r.name < other.name
}

// judge returns the Ready verdict. holder is the Cluster that stands for r's member, which may be r.
func (r *record) judge(spec v1alpha1.ClusterSpec, holder *record) verdict {
	switch {
	case !isAccepted(spec):
		return notAccepted
	case holder != r:
		return notReady(v1alpha1.ReasonDuplicateCluster, "cluster %s is already registered as %s; delete this Cluster, which changes nothing in the member", r.id(), holder.name)
	case r.health.verdict.status == metav1.ConditionFalse && !r.health.last.ready():
		return r.health.verdict
	case spec.ClusterID != "" && r.seenID != "" && r.seenID != spec.ClusterID:
		return notReady(v1alpha1.ReasonIdentityMismatch, "the server is cluster %s, but spec.clusterID pins %s; if the member was rebuilt, update the pin", r.seenID, spec.ClusterID)
	}
	return r.health.verdict
}

func isAccepted(spec v1alpha1.ClusterSpec) bool {
	return spec.Accepted == nil || *spec.Accepted
}

// member returns the snapshot to publish. The session lasts as long as what it stands for.
func (r *record) member(cluster *v1alpha1.Cluster) Member {
	m := Member{Name: r.name, UID: r.uid, ID: r.id(), Labels: cluster.Labels, Region: r.facts.Region, Paused: cluster.Spec.Paused, Reason: r.ready.reason}
	if r.ready.ready() && r.seenID != "" && r.seenID == r.id() {
		session := Session{conn: r.conn, id: r.seenID}
		if m.Session = r.published.Session; m.Session == nil || *m.Session != session {
			m.Session = &session
		}
	}
	return m
}

// status returns the wished status. It keeps conditions that others set.
func (r *record) status(cluster *v1alpha1.Cluster, now time.Time) v1alpha1.ClusterStatus {
	status := *r.facts.DeepCopy()
	status.Conditions = cluster.Status.DeepCopy().Conditions
	set := func(conditionType string, v verdict) {
		meta.SetStatusCondition(&status.Conditions, metav1.Condition{
			Type: conditionType, Status: v.status, Reason: v.reason, Message: v.message,
			ObservedGeneration: cluster.Generation, LastTransitionTime: metav1.NewTime(now),
		})
	}
	set(v1alpha1.ConditionReady, r.ready)
	if r.nodesProblem == "" {
		meta.RemoveStatusCondition(&status.Conditions, v1alpha1.ConditionNodesListed)
	} else {
		set(v1alpha1.ConditionNodesListed, verdict{metav1.ConditionFalse, v1alpha1.ReasonListFailed, r.nodesProblem})
	}
	return status
}
