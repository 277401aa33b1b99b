package report

import (
	"bytes"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/model"
	"github.com/atoll-federation/atoll/federation/internal/placement"
	"github.com/atoll-federation/atoll/federation/internal/plan"
)

// A namespace's status counts its members, but names only those that have a problem. So a report evaluates the
// placement itself, and concludes that a member is in sync only if the status was written for exactly the members that
// are placed now, and its counts leave no member unaccounted for.

// reactionTime is how long a running controller-manager usually takes to reflect a changed Cluster in a status.
const reactionTime = 3 * time.Second

func (b builder) namespaceView(namespace *v1alpha1.FederatedNamespace) SourceView {
	s := newSourceView(plan.NamespaceSource(namespace))
	s.specInvalid = s.Reason.IsSpecError() && namespace.Status.Placed == 0
	s.WorkloadKinds = namespace.Status.WorkloadKinds
	s.rule = compilePlacement(namespace.Spec.Placement)

	members := b.fleet.Members
	selected := make([]bool, len(members))
	var placed []*MemberView
	for i := range members {
		selected[i] = !s.Deleting && s.rule != nil && s.rule.Matches(members[i].Model)
		if selected[i] {
			placed = append(placed, &members[i])
		}
	}
	s.Entries = make([]Entry, 0, len(placed))
	status := newReportedStatus(namespace, placed)
	if s.Reason != Unknown && !s.Reason.IsSpecError() && !status.covers(placed, b.clustersSeenUntil()) {
		s.Condition = Condition{Unknown, "its members have changed since its status was written"}
	}

	for i := range members {
		m := &members[i]
		e := Entry{Source: s.Ref, Member: m.Name, Selected: selected[i]}
		if leaving, found := status.removals[m.Name]; found && leaving.UID == m.Model.UID {
			e.setRemoval(b.removalView(&s, m.Name, leaving.Removal))
			e.setProblems(status.problems[m.Name])
		} else if e.Selected || s.rule == nil && !s.Deleting && !m.Model.AwaitsAcceptance {
			// Under an invalid placement, it may be in any member.
			status.setState(&e, s.Condition, m)
		} else {
			continue
		}
		s.add(&e)
		if e.State == Standby {
			s.onStandby++
		}
		s.Entries = append(s.Entries, e)
	}
	if status.truncated && s.Reason != Unknown && !s.Reason.IsSpecError() {
		s.Synced = int(namespace.Status.Synced) // the count is exact, although the entries are Unknown
	}
	s.setWaits(b.waits(&s))
	s.Rollouts = b.rollouts(&s)
	return s
}

// compilePlacement returns nil for an invalid placement. The source's status reports that.
func compilePlacement(p *v1alpha1.Placement) *placement.Rule {
	rule, errs := placement.Compile(p, field.NewPath("placement"))
	if len(errs) > 0 {
		return nil
	}
	return &rule
}

// clustersSeenUntil returns the time up to which a controller-manager can be assumed to have seen changes of Clusters.
func (b builder) clustersSeenUntil() time.Time {
	if b.read.LeaseError == nil && b.read.Lease.Absent {
		return b.read.Lease.LastSeen.Add(-reactionTime)
	}
	return b.host.Now.Add(-reactionTime)
}

// reportedStatus is a namespace's stored status, indexed by member.
type reportedStatus struct {
	namespace *v1alpha1.FederatedNamespace
	problems  map[string][]model.Problem
	removals  map[string]v1alpha1.LedgerEntry
	// withProblems counts the members that were placed and have a problem.
	withProblems int
	// truncated is true if members are out of sync for which status.problems had no room.
	truncated bool
	// hidesProblems is true if those may include a member for which this host is not the standby.
	hidesProblems bool
}

func newReportedStatus(namespace *v1alpha1.FederatedNamespace, placed []*MemberView) reportedStatus {
	stored := namespace.Status
	r := reportedStatus{
		namespace: namespace,
		problems:  problemsByMember(stored.Problems),
		removals:  map[string]v1alpha1.LedgerEntry{},
	}
	for _, entry := range stored.Ledger.Members {
		if entry.Removal != nil {
			r.removals[entry.Name] = entry
		}
	}
	for member := range r.problems {
		if _, leaving := r.removals[member]; !leaving {
			r.withProblems++
		}
	}

	unaccounted := int(stored.Placed) - int(stored.Synced) - r.withProblems
	r.truncated = unaccounted != 0
	// On a standby host, the NotElectedLeader problems soon fill the list. The Clusters tell which members those are.
	for _, m := range placed {
		if m.IsStandby() && r.problems[m.Name] == nil {
			unaccounted--
		}
	}
	r.hidesProblems = r.truncated && unaccounted != 0
	return r
}

// covers reports whether the status was written for exactly the placed members.
//
// One member can replace another and leave the counts unchanged. The controller-manager detects that by
// status.placementDigest, but the digest also covers the versions of profiles and of Secrets, which a reader of status
// need not be allowed to read. So this compares the times in managedFields instead: the status is in doubt if a placed
// Cluster was created or labelled both after the status was written and after seenUntil.
func (r reportedStatus) covers(placed []*MemberView, seenUntil time.Time) bool {
	writtenAt := statusWrittenAt(r.namespace)
	isUnseen := func(change time.Time) bool {
		return !writtenAt.IsZero() && change.After(writtenAt) && change.After(seenUntil)
	}
	p := r.namespace.Spec.Placement
	selectsByLabels := p != nil && p.ClusterSelector != nil

	withProblems := 0
	for _, m := range placed {
		_, leaving := r.removals[m.Name]
		hasProblem := r.problems[m.Name] != nil
		// A member that has never responded can't be in sync, so a status that covers it lists a problem for it.
		isMissing := m.Model.ClusterID == "" && !hasProblem && !r.truncated
		changed := isUnseen(m.Cluster.CreationTimestamp.Time) || selectsByLabels && isUnseen(m.labelledAt)
		if leaving || isMissing || changed {
			return false
		}
		if hasProblem {
			withProblems++
		}
	}
	return len(placed) == int(r.namespace.Status.Placed) && withProblems == r.withProblems
}

// setState sets the state of the entry for a member that the namespace is placed in, or may be placed in.
func (r reportedStatus) setState(e *Entry, synced Condition, m *MemberView) {
	problems := r.problems[m.Name]
	switch {
	case synced.Reason == Unknown:
		e.setState(Unknown, synced.Message)
	case len(problems) > 0:
		e.setStateFromProblem(problems[0], m)
		e.setProblems(problems)
	case synced.Reason.IsSpecError():
		e.setState(synced.Reason, synced.Message)
	case r.truncated && m.IsStandby():
		e.setState(Standby, m.Agent.Message)
	case r.hidesProblems:
		const format = "its status has room for only %d problems, and doesn't say whether this member has one"
		e.setState(Unknown, fmt.Sprintf(format, len(r.namespace.Status.Problems)))
	default:
		e.setSynced(m)
	}
}

// statusWrittenAt returns when the controller-manager last wrote an object's status, or zero if that is not recorded.
func statusWrittenAt(object metav1.Object) time.Time {
	for _, write := range slices.Backward(object.GetManagedFields()) {
		if write.Subresource == "status" && write.Manager == v1alpha1.FieldManager && write.Time != nil {
			return write.Time.Time
		}
	}
	return time.Time{}
}

// labelledAt returns the time of the latest write by a field manager that owns one of an object's labels.
func labelledAt(object metav1.Object) time.Time {
	var latest time.Time
	for _, write := range object.GetManagedFields() {
		ownsLabels := write.FieldsV1 != nil && bytes.Contains(write.FieldsV1.GetRawBytes(), []byte(`"f:labels"`))
		if ownsLabels && write.Time != nil && write.Time.After(latest) {
			latest = write.Time.Time
		}
	}
	return latest
}
