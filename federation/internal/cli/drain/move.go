package drain

import (
	"cmp"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/cli/batch"
	"github.com/atoll-federation/atoll/federation/internal/cli/ref"
	"github.com/atoll-federation/atoll/federation/internal/failover"
	"github.com/atoll-federation/atoll/federation/internal/model"
	"github.com/atoll-federation/atoll/federation/internal/report"
	"github.com/atoll-federation/atoll/util/text"
)

// move is the departure of one workload from one member, as the workload last showed it.
type move struct {
	ref  ref.Ref
	from string
	// force is true if the command doesn't wait for the old pods to go.
	force bool
	// workload is nil once it has been deleted. Only update, progress and finalResult may then be called.
	workload *v1alpha1.FederatedWorkload
	// scheduledAt tells the instance that is to leave from a later one in the same member.
	scheduledAt *metav1.Time

	result batch.Result
	// err is why the request could not be written, or why the move has not completed.
	err error
}

func newMove(workload *v1alpha1.FederatedWorkload, from string) *move {
	r := ref.Workload.In(workload.Namespace, workload.Name)
	m := &move{ref: r, from: from, workload: workload, result: batch.NewResult(r)}
	m.scheduledAt = m.instance().PickedAt
	return m
}

// update records the workload's current version, or nil if it is gone. A workload with another UID counts as gone.
func (m *move) update(workload *v1alpha1.FederatedWorkload) {
	if workload == nil || m.workload == nil || workload.UID != m.workload.UID {
		workload = nil
	}
	m.workload = workload
}

func (m *move) finalResult() batch.Result {
	result := m.result
	result.From = m.from
	if m.err != nil {
		result.Error = m.err.Error()
	}
	if m.workload != nil {
		result.Eviction = m.eviction().State
	}
	return result
}

func (m *move) annotation() string {
	return v1alpha1.AnnotationEvictPrefix + m.from
}

// request returns the value of the annotation that requests the move, or "".
func (m *move) request() string {
	return m.workload.Annotations[m.annotation()]
}

// instance returns the member's entry in status.clusters, or the zero value.
func (m *move) instance() v1alpha1.WorkloadCluster {
	return ptr.Deref(failover.StateOf(m.workload.Status).Instance(m.from), v1alpha1.WorkloadCluster{})
}

// eviction returns the member's entry in status.evictions, or the zero value.
func (m *move) eviction() v1alpha1.Eviction {
	return ptr.Deref(failover.StateOf(m.workload.Status).Eviction(m.from), v1alpha1.Eviction{})
}

// isPlaced reports whether the workload is still scheduled to the member.
func (m *move) isPlaced() bool {
	return m.instance().Name != ""
}

// hasInstance reports whether the member has an instance, even one that is leaving or was kept.
func (m *move) hasInstance() bool {
	state := m.eviction().State
	return m.isPlaced() || m.awaitsRemoval() || state != "" && state != v1alpha1.EvictionPurged
}

// awaitsRemoval reports whether the instance leaves by a removal instead of an eviction, because the workload was
// deleted or the member was deselected.
func (m *move) awaitsRemoval() bool {
	if m.isPlaced() {
		return m.workload.DeletionTimestamp != nil
	}
	return m.eviction().State == "" && slices.ContainsFunc(m.workload.Status.Ledger.Members,
		func(entry v1alpha1.LedgerEntry) bool { return entry.Name == m.from && entry.Removal != nil })
}

// blocksReplacement reports whether the new instance waits for the old one to go. That wait is all that --force ends.
func (m *move) blocksReplacement() bool {
	if m.awaitsRemoval() {
		return m.workload.DeletionTimestamp == nil && m.purgesImmediately()
	}
	return failover.Blocks(new(m.eviction()))
}

func (m *move) purgesImmediately() bool {
	f := m.workload.Spec.Failover
	return f != nil && f.PurgeMode == v1alpha1.PurgeImmediately
}

// describePlacement says where the workload is placed, and how healthy it is there.
func (m *move) describePlacement() string {
	var instances []string
	for _, c := range m.workload.Status.Clusters {
		instances = append(instances, fmt.Sprintf("%s (%s)", c.Name, c.Health))
	}
	return "it is placed in " + cmp.Or(text.List(instances), "no member")
}

// specObstacle says what in the workload's spec keeps it from moving. It is empty if nothing does.
func (m *move) specObstacle() string {
	if m.workload.Spec.Paused {
		return "it is paused; resume it"
	}
	return m.whyNeverMoves()
}

// whyNeverMoves says why the instance is one that no eviction moves. It is empty for any other.
func (m *move) whyNeverMoves() string {
	scheduling := m.workload.Spec.Scheduling
	inEveryMember := scheduling.ClusterCount == nil && scheduling.ReplicaMode != v1alpha1.ReplicaModeDivided
	switch {
	case m.isPlaced() && inEveryMember:
		return "it runs in every member that matches, so none can replace this one; change its placement, or set clusterCount"
	case m.instance().Completed:
		return "its Jobs have completed, and a move would run them again"
	}
	return ""
}

// phase says how far a move has come.
type phase int

const (
	inProgress phase = iota
	// stuck means that the move needs a person, or the return of a member.
	stuck
	done
)

// progress returns the move's phase, and a description that continues a sentence which begins with the workload's name.
// cluster is nil if the member is not known.
func (m *move) progress(cluster *v1alpha1.Cluster) (phase, string) {
	if m.workload == nil {
		return done, "was deleted meanwhile"
	}
	if m.awaitsRemoval() {
		if m.request() != v1alpha1.EvictByForce {
			const format = "still has an instance in %s, which has left its placement; atollctl explain says why it waits"
			return stuck, fmt.Sprintf(format, m.from)
		}
	} else if description, isDone := m.completion(); isDone {
		return done, description
	}

	location := "still has its old instance in " + m.from
	if m.isPlaced() {
		location = "is still in " + m.from
	}
	p, why := m.waitsFor(cluster)
	return p, location + ": " + why
}

// completion reports whether the workload has left the member, and if so, describes how.
func (m *move) completion() (description string, isDone bool) {
	if m.isPlaced() {
		hasReturned := m.request() == "" && !m.instance().PickedAt.Equal(m.scheduledAt)
		return fmt.Sprintf("has left %s, and was scheduled there again, since its cooldown is over", m.from), hasReturned
	}
	var how string
	switch e := m.eviction(); {
	case e.State == v1alpha1.EvictionKept:
		how = ", where its old instance is kept, since purgeMode is Never"
	case e.State == v1alpha1.EvictionPurged, e.State == "":
		how = ""
	case m.force && e.Forced:
		how = " by force, and its old pods may still run there"
	default:
		return "", false
	}
	return fmt.Sprintf("has left %s%s; %s", m.from, how, m.describePlacement()), true
}

// waitsFor says why a move has not completed, and whether it can be expected to complete by itself.
func (m *move) waitsFor(cluster *v1alpha1.Cluster) (phase, string) {
	var scheduled metav1.Condition
	if m.workload.Status.ObservedGeneration == m.workload.Generation {
		scheduled = ptr.Deref(meta.FindStatusCondition(m.workload.Status.Conditions, v1alpha1.ConditionScheduled), scheduled)
	}
	reason := scheduled.Reason
	e := m.eviction()

	isSpecError := reason == v1alpha1.ReasonInvalid || reason == v1alpha1.ReasonMissingReference
	cannotReplace := reason == v1alpha1.ReasonNoReplacement || reason == v1alpha1.ReasonPaused
	needsMember := e.State == v1alpha1.EvictionPurging || e.State == v1alpha1.EvictionMarking || e.WaitsFor == v1alpha1.WaitJobs
	if m.isPlaced() {
		needsMember = e.State == v1alpha1.EvictionWaiting && reason == v1alpha1.ReasonAwaitingPurge
	}
	switch {
	case m.isPlaced() && m.request() == "":
		return stuck, "the request was withdrawn"
	case m.specObstacle() != "":
		return stuck, m.specObstacle()
	case isSpecError && e.State == v1alpha1.EvictionWaiting:
		return stuck, cmp.Or(e.Message, reason) // the last valid revision moves, but the condition doesn't say whether it can
	case (isSpecError || reason == v1alpha1.ReasonPaused) && e.State == "":
		return stuck, reason + ": " + scheduled.Message
	case e.State == "":
		return inProgress, "no controller-manager has handled the request yet"
	case cannotReplace && (m.isPlaced() || m.blocksReplacement()), needsMember && isUnwritable(cluster),
		e.WaitsFor == v1alpha1.WaitClaims:
		return stuck, cmp.Or(e.Message, reason)
	}
	return inProgress, cmp.Or(e.Message, string(e.State))
}

// isUnwritable reports whether a member is known to take no writes now.
func isUnwritable(c *v1alpha1.Cluster) bool {
	return c != nil && (c.Spec.Paused || !model.MemberFromCluster(c).IsReady() || report.AgentOf(c).Obstacle() != "")
}
