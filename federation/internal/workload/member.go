package workload

import (
	"fmt"
	"slices"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/delivery"
	"github.com/atoll-federation/atoll/federation/internal/failover"
	"github.com/atoll-federation/atoll/federation/internal/lifecycle"
	"github.com/atoll-federation/atoll/federation/internal/placement"
	"github.com/atoll-federation/atoll/federation/internal/removal"
	"github.com/atoll-federation/atoll/federation/internal/synced"
)

// The verdicts that come of a member's condition. Like placement's, they read as the end of a sentence about members.
const (
	outsideNamespace placement.Verdict = "not in the namespace's placement"
	cordoned         placement.Verdict = "unschedulable"
	sharedByHosts    placement.Verdict = "shared with other hosts, which would pick differently"
	notReady         placement.Verdict = "not Ready"
	paused           placement.Verdict = "paused"
	notProvided      placement.Verdict = "without the namespace in sync"
)

// member is one member in an assessment.
type member struct {
	delivery.Target
	// role is the stored state's.
	role    failover.Role
	footing footing
	// wished is what the role asks for. Its bundle is nil if that is nothing, or is not known.
	wished rendered
	shares map[string]int32
	// result is how wished stands.
	result delivery.Result
}

func (m *member) isReady() bool {
	return m.Reason == v1alpha1.ReasonHealthy && !m.Election.Elsewhere()
}

// runs reports whether the role is one that keeps objects in the member.
func (m *member) runs() bool {
	return m.role == failover.Run || m.role == failover.Linger || m.role == failover.Mark
}

// render leaves the bundle unset if a last good wish has none for the member.
func (a *assessment) render(m *member, shares map[string]map[string]int32, provided *delivery.Bundle) {
	if m.role == failover.Purge {
		m.wished.bundle = newRemoval(a.owner)
	}
	if a.wish == nil || !m.runs() {
		return
	}
	if m.shares = shares[m.Name]; m.role != failover.Run && a.wish.totals != nil {
		m.shares = a.stored.Eviction(m.Name).Shares
	}
	v := a.wish.variantFor(lifecycle.Candidate(m.Target))
	if a.copies[v] == nil {
		a.copies[v] = a.wish.copiesOf(v, a.source.Namespace, a.origins, provided)
	}
	// An error means that the member is no longer selected, or else the workload has a fault.
	m.wished, _ = a.wish.render(recipe{owner: a.owner, variant: v, copies: a.copies[v], shares: m.shares, isHost: m.ID == a.hostID, evicted: m.role == failover.Mark})
}

// listen takes from the lane an answer that is about the wished bundle.
func (a *assessment) listen(m *member) {
	if m.wished.bundle == nil {
		return
	}
	switch held, result := a.lanes.has(m.Target, a.name); {
	case held != nil && held.Equal(m.wished.bundle):
		m.result = result
	case held != nil:
		m.result.Jobs = result.Jobs
	case m.role == failover.Run:
		if entry := a.stored.Copy(m.Name); entry.ClusterID == m.ID {
			m.result = a.lanes.recall(entry, m.wished, a.source.Status.Problems)
		}
	case m.runs():
		m.result.Jobs = a.stored.Eviction(m.Name).Jobs
	}
}

// describe returns the member as failover sees it.
func (a *assessment) describe(m *member) failover.Member {
	ledger := removal.Decision{Ledger: a.source.Status.Ledger}
	listed := ledger.Lists(m.Name) || m.role == failover.Run
	d := failover.Member{
		Candidate: lifecycle.Candidate(m.Target), ClusterID: m.ID,
		Ready: m.isReady(), Down: failover.IsDown(m.Reason), Paused: m.Paused, Fenced: m.footing.fence != "", Heard: a.lanes.heard(m.Target),
		Listed:   listed && a.source.Spec.DeletionPolicy != v1alpha1.DeletionPolicyRetain,
		Released: ledger.IsDue(m.Name, ledger.Ledger), Copy: a.observe(m),
	}
	if request := a.source.Annotations[v1alpha1.AnnotationEvictPrefix+m.Name]; slices.Contains(requests, request) {
		d.Request = request
	}
	if a.wish == nil {
		return d
	}

	d.Excluded = a.wish.rule.Judge(d.Candidate)
	if d.Unsure = d.Excluded.IsUnsure(d.Candidate); d.Excluded == placement.Placed && m.footing.outside {
		// A counted copy that is left running must go on counting, or there would be one too many.
		d.Excluded, d.Unsure = outsideNamespace, m.footing.unsure || a.grant.retains() && !a.wish.isEverywhere()
	}
	switch {
	case m.Unschedulable:
		d.Closed = cordoned
	case m.MultipleHosts && a.wish.needsOneHost():
		d.Closed = sharedByHosts
	}
	switch {
	case !d.Ready:
		d.Unready = notReady
	case m.Paused:
		d.Unready = paused
	case !m.footing.isFirm():
		d.Unready, d.Undecided = notProvided, m.footing.pending
	}
	if d.Excluded == placement.Placed && !a.wish.isEverywhere() && len(a.stored.Clusters)+len(a.stored.Evictions) == 0 {
		var known bool
		d.Holds, known = a.lanes.holds(m.Target, a.name)
		d.Undecided = d.Undecided || d.Ready && !known
	}
	return d
}

var requests = []string{v1alpha1.EvictPlainly, v1alpha1.EvictForDrain, v1alpha1.EvictByForce}

// observe passes on nothing that a member said before it fell silent.
func (a *assessment) observe(m *member) failover.Observation {
	o := failover.Observation{Revision: m.wished.revision, Shares: m.shares, Jobs: m.result.Jobs, Done: m.result.Synced()}
	switch {
	case !m.runs():
	case a.isDeleting():
		o.Silence = "the workload is being deleted"
	case m.wished.bundle == nil:
		o.Silence = "it is not watched while the spec is invalid"
	case m.Election.Elsewhere():
		o.Silence = "the member follows another host"
	case !m.isReady():
		o.Silence = fmt.Sprintf("the member is not Ready (%s)", m.Reason)
	case m.result.Health == nil && m.result.Settled && len(m.result.Problems) > 0:
		o.Silence = "its objects can't be watched; see status.problems"
	default:
		o.Health = m.result.Health
	}
	return o
}

// recall takes a copy for in sync only if it was so with this very bundle.
func recall(entry *v1alpha1.WorkloadCluster, wished rendered, problems []v1alpha1.Problem) delivery.Result {
	result := delivery.Result{Settled: entry.SyncedDigest == wished.digest, Jobs: entry.Jobs}
	if !result.Settled && entry.Revision == wished.revision {
		result.Problems = synced.Recall(problems, entry.Name).Problems
	}
	return result
}
