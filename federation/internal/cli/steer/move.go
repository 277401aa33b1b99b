package steer

import (
	"cmp"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/cli/ref"
	"github.com/atoll-federation/atoll/federation/internal/cli/standing"
	"github.com/atoll-federation/atoll/federation/internal/failover"
	"github.com/atoll-federation/atoll/util/text"
)

// A move is one workload's leaving one member, as the workload last showed it.
type move struct {
	result
	Ref ref.Ref
	// w is nil once the workload is gone.
	w *v1alpha1.FederatedWorkload
	// pickedAt tells the copy that is to leave from a later one in the same member.
	pickedAt *metav1.Time
	// err is why the request could not be made.
	err error
	// forces is set if the command doesn't wait for the old pods either.
	forces bool
}

func newMove(w *v1alpha1.FederatedWorkload, from string) *move {
	r := ref.Workload.In(w.Namespace, w.Name)
	m := &move{result: resultOf(r), Ref: r, w: w}
	m.From = from
	m.pickedAt = m.entry().PickedAt
	return m
}

// see takes in the workload as it is now, or nil. One that was made anew counts as gone.
func (m *move) see(w *v1alpha1.FederatedWorkload) {
	if w == nil || m.w == nil || w.UID != m.w.UID {
		w = nil
	}
	m.w = w
}

func (m *move) request() string {
	return m.w.Annotations[v1alpha1.AnnotationEvictPrefix+m.From]
}

// entry returns the zero value unless the member is picked.
func (m *move) entry() v1alpha1.WorkloadCluster {
	return ptr.Deref(failover.StateOf(m.w.Status).Instance(m.From), v1alpha1.WorkloadCluster{})
}

func (m *move) isPlaced() bool {
	return m.entry().Name != ""
}

// eviction returns the zero value if there is none.
func (m *move) eviction() v1alpha1.Eviction {
	return ptr.Deref(failover.StateOf(m.w.Status).Eviction(m.From), v1alpha1.Eviction{})
}

// hasCopy reports whether the member has a copy, be it one that is on its way out or was kept.
func (m *move) hasCopy() bool {
	state := m.eviction().State
	return m.isPlaced() || m.awaitsRemoval() || state != "" && state != v1alpha1.EvictionPurged
}

// holdsUp reports whether the new copy waits for the old one to go, which is all that force changes.
func (m *move) holdsUp() bool {
	e := m.eviction()
	if m.awaitsRemoval() {
		return m.w.DeletionTimestamp == nil && m.purgesImmediately()
	}
	return failover.Blocks(&e)
}

func (m *move) purgesImmediately() bool {
	return m.w.Spec.Failover != nil && m.w.Spec.Failover.PurgeMode == v1alpha1.PurgeImmediately
}

// awaitsRemoval reports whether the copy goes by the ledger, since the workload was deleted or the member deselected.
func (m *move) awaitsRemoval() bool {
	if m.w.DeletionTimestamp != nil && m.isPlaced() {
		return true
	}
	return !m.isPlaced() && m.eviction().State == "" && slices.ContainsFunc(m.w.Status.Ledger.Members, func(entry v1alpha1.LedgerEntry) bool {
		return entry.Name == m.From && entry.Removal != nil
	})
}

// whereabouts says where the workload is placed, and how it is there.
func (m *move) whereabouts() string {
	var copies []string
	for _, c := range m.w.Status.Clusters {
		copies = append(copies, fmt.Sprintf("%s (%s)", c.Name, c.Health))
	}
	return "it is placed in " + cmp.Or(text.List(copies), "no member")
}

// foreseenObstacle says what, by the spec alone, keeps the workload from moving. It is empty if nothing does.
func (m *move) foreseenObstacle() string {
	switch spec := m.w.Spec; {
	case spec.Paused:
		return "it is paused; resume it"
	case m.isPlaced() && spec.Scheduling.ClusterCount == nil && spec.Scheduling.ReplicaMode != v1alpha1.ReplicaModeDivided:
		return "it runs in every member that matches, so none can replace this one; narrow its placement, or set clusterCount"
	}
	return ""
}

type phase int

const (
	underWay phase = iota
	// stuck needs a person, or a member that returns.
	stuck
	over
)

// judge says how far the move has come, in words that follow the workload's name. member is nil if it is not known.
func (m *move) judge(member *v1alpha1.Cluster) (phase, string) {
	if m.w == nil {
		return over, "was deleted meanwhile"
	}
	e, scheduled := m.eviction(), meta.FindStatusCondition(m.w.Status.Conditions, v1alpha1.ConditionScheduled)
	var reason string
	if scheduled != nil && m.w.Status.ObservedGeneration == m.w.Generation {
		reason = scheduled.Reason
	}
	left := func(oldCopy string) (phase, string) {
		return over, fmt.Sprintf("has left %s%s; %s", m.From, oldCopy, m.whereabouts())
	}
	switch {
	case m.awaitsRemoval() && m.request() == v1alpha1.EvictByForce:
	case m.awaitsRemoval():
		return stuck, fmt.Sprintf("still has a copy in %s, which goes as its deletionPolicy says, and not by a move", m.From)
	case m.isPlaced() && m.request() == "" && !m.entry().PickedAt.Equal(m.pickedAt):
		return over, fmt.Sprintf("has left %s, and was picked there again, since its cooldown is over", m.From)
	case m.isPlaced():
	case e.State == v1alpha1.EvictionKept:
		return left(", where its old copy is kept, since purgeMode is Never")
	case e.State == v1alpha1.EvictionPurged, e.State == "":
		return left("")
	case m.forces && e.Forced:
		return left(" by force, and its old pods may still run there")
	}

	start, awaitsMember := "is still in "+m.From, e.State == v1alpha1.EvictionPurging || e.State == v1alpha1.EvictionMarking
	if m.isPlaced() {
		awaitsMember = e.State == v1alpha1.EvictionWaiting && reason == v1alpha1.ReasonAwaitingPurge
	} else {
		start = "still has its old copy in " + m.From
	}
	switch why := m.foreseenObstacle(); {
	case m.isPlaced() && m.request() == "":
		return stuck, start + ": the request was withdrawn"
	case why != "":
		return stuck, start + ": " + why
	case reason == v1alpha1.ReasonInvalid, reason == v1alpha1.ReasonMissingReference, reason == v1alpha1.ReasonPaused && e.State == "":
		return stuck, fmt.Sprintf("%s: %s: %s", start, reason, scheduled.Message)
	case e.State == "":
		return underWay, start + ": no controller-manager has taken up the request yet"
	case (reason == v1alpha1.ReasonNoReplacement || reason == v1alpha1.ReasonPaused) && (m.isPlaced() || m.holdsUp()), awaitsMember && isOutOfReach(member):
		return stuck, start + ": " + cmp.Or(e.Message, reason)
	}
	return underWay, start + ": " + cmp.Or(e.Message, string(e.State))
}

func isOutOfReach(c *v1alpha1.Cluster) bool {
	return c != nil && (c.Spec.Paused || !meta.IsStatusConditionTrue(c.Status.Conditions, v1alpha1.ConditionReady) || standing.AgentOf(c).Obstacle() != "")
}

func resultsOf(moves []*move) (results []result) {
	for _, m := range moves {
		if m.err != nil {
			m.Error = m.err.Error()
		}
		if m.w != nil {
			m.Eviction = m.eviction().State
		}
		results = append(results, m.result)
	}
	return results
}
