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
	"github.com/atoll-federation/atoll/federation/internal/member"
	"github.com/atoll-federation/atoll/federation/internal/model"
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
	// pull is nil for a Push member. A Pull member has no conn, and its listener stands in for the monitor.
	pull *pull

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
	published    member.Handle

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
		ready:     verdictOf(cluster.Status, v1alpha1.ConditionReady, neverConnected),
		facts:     *cluster.Status.DeepCopy(),
	}
	r.facts.Conditions = nil
	r.nodesProblem = verdictOf(cluster.Status, v1alpha1.ConditionNodesListed, verdict{}).message
	r.health = health{verdict: r.ready}
	r.holds = r.id() != "" && r.ready.reason != v1alpha1.ReasonDuplicateCluster
	return r
}

func verdictOf(status v1alpha1.ClusterStatus, conditionType string, otherwise verdict) verdict {
	if c := meta.FindStatusCondition(status.Conditions, conditionType); c != nil {
		return verdict{c.Status, c.Reason, c.Message}
	}
	return otherwise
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
	if r.pull != nil {
		r.learnAnnounce()
	} else if s := r.survey; s.id == r.id() {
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
	if r.isUnvouched() != other.isUnvouched() {
		return other.isUnvouched()
	}
	if !r.created.Equal(other.created) {
		return r.created.Before(other.created)
	}
	if r.holds != other.holds {
		return r.holds
	}
	return r.name < other.name
}

// isUnvouched reports whether r's claim to its ID rests on an agent's word alone, which displaces nobody.
func (r *record) isUnvouched() bool {
	return r.pull != nil && !r.holds && r.pull.pin != r.id()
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
		return notReady(v1alpha1.ReasonIdentityMismatch, "%s is cluster %s, but spec.clusterID pins %s; if the member was rebuilt, update the pin", r.witness(), r.seenID, spec.ClusterID)
	}
	return r.health.verdict
}

// witness names what seenID came from.
func (r *record) witness() string {
	if r.pull != nil {
		return "the agent's member"
	}
	return "the server"
}

func isAccepted(spec v1alpha1.ClusterSpec) bool {
	return spec.Accepted == nil || *spec.Accepted
}

// member returns the snapshot to publish. The session lasts as long as what it stands for.
func (r *record) member(cluster *v1alpha1.Cluster) member.Handle {
	m := member.Handle{Member: model.Member{
		Name: r.name, UID: r.uid, ClusterID: r.id(), Labels: cluster.Labels, Region: r.facts.Region,
		Paused: cluster.Spec.Paused, Unschedulable: cluster.Spec.Unschedulable, ReadyReason: r.ready.reason,
	}}
	if r.pull != nil {
		m.Pull, m.WorksAllowed, m.Election, m.MultipleHosts = true, r.isServed(), r.pull.election, r.facts.MultipleHosts
	} else if r.ready.ready() && r.seenID != "" && r.seenID == r.id() {
		session := Session{conn: r.conn, id: r.seenID}
		m.Session = &session
		if last, ok := r.published.Session.(*Session); ok && *last == session {
			m.Session = last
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
	setProblem := func(conditionType, reason, problem string) {
		if problem == "" {
			meta.RemoveStatusCondition(&status.Conditions, conditionType)
		} else {
			set(conditionType, verdict{metav1.ConditionFalse, reason, problem})
		}
	}
	set(v1alpha1.ConditionReady, r.ready)
	if p := r.pull; p != nil {
		set(v1alpha1.ConditionConnected, p.connected)
		set(v1alpha1.ConditionImportsResources, p.imports)
		setProblem(v1alpha1.ConditionProvisioned, v1alpha1.ReasonProvisioningFailed, p.problem)
		status.Standby = p.election == model.Standby
	}
	setProblem(v1alpha1.ConditionNodesListed, v1alpha1.ReasonListFailed, r.nodesProblem)
	return status
}
