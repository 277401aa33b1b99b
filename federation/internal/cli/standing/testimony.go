package standing

import (
	"time"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
)

// noticeTime is how long a controller-manager at work usually takes to put a changed Cluster into a status.
const noticeTime = 3 * time.Second

// testimony is a source's status, by member. A status names only the members that have a problem, so it
// vouches for another only if it was written for the members of today and its counts leave none over.
type testimony struct {
	source   *v1alpha1.FederatedNamespace
	problems map[string][]Problem
	removals map[string]v1alpha1.LedgerEntry
	// troubled are the members that were placed and have a problem.
	troubled []string
	// isCut is set if members are out of sync that it had no room for.
	isCut bool
	// mayHide is set if any member but a standby may be among them.
	mayHide bool
	// written is zero if it is unknown.
	written time.Time
}

func newTestimony(source *v1alpha1.FederatedNamespace) testimony {
	t := testimony{source: source, problems: map[string][]Problem{}, removals: map[string]v1alpha1.LedgerEntry{}}
	for _, entry := range source.Status.Ledger.Members {
		if entry.Removal != nil {
			t.removals[entry.Name] = entry
		}
	}
	for _, p := range source.Status.Problems {
		if _, leaves := t.removals[p.Cluster]; !leaves && t.problems[p.Cluster] == nil {
			t.troubled = append(t.troubled, p.Cluster)
		}
		t.problems[p.Cluster] = append(t.problems[p.Cluster], Problem{p.Object, State(p.Reason), p.Message, p.Adoptable})
	}
	t.isCut = int(source.Status.Synced)+len(t.troubled) != int(source.Status.Placed)
	for _, write := range source.ManagedFields {
		if write.Subresource == "status" && write.Manager == v1alpha1.FieldManager && write.Time != nil {
			t.written = write.Time.Time
		}
	}
	return t
}

// covers reports whether the status was written for just these members. One member can take another's place
// and leave the count as it was, so a Cluster that changed after both the status and noticed is a doubt too.
func (t testimony) covers(placed []*Member, noticed time.Time) bool {
	p := t.source.Spec.Placement
	byLabels, troubled := p != nil && p.ClusterSelector != nil, 0
	isNews := func(change time.Time) bool {
		return !t.written.IsZero() && change.After(t.written) && change.After(noticed)
	}
	for _, m := range placed {
		_, leaves := t.removals[m.Name]
		hasProblem := t.problems[m.Name] != nil
		neverSeen := m.Object.Status.ClusterID == "" && !hasProblem && !t.isCut
		if leaves || neverSeen || isNews(m.Object.CreationTimestamp.Time) || byLabels && isNews(m.labelled) {
			return false
		}
		if hasProblem {
			troubled++
		}
	}
	return len(placed) == int(t.source.Status.Placed) && troubled == len(t.troubled)
}

// cutsOnlyStandbys reports whether the members that the status had no room for are just those that follow a
// host which they prefer. On a standby, those soon fill it.
func (t testimony) cutsOnlyStandbys(placed []*Member) bool {
	accounted := int(t.source.Status.Synced) + len(t.troubled)
	for _, m := range placed {
		if m.IsStandby() && t.problems[m.Name] == nil {
			accounted++
		}
	}
	return accounted == int(t.source.Status.Placed)
}

// noticed is the time up to which a controller-manager has seen the changes of Clusters.
func (s Snapshot) noticed() time.Time {
	if s.LeaseError == nil && s.Controller.Absent() {
		return s.Controller.LastSeen.Add(-noticeTime)
	}
	return s.Now.Add(-noticeTime)
}
