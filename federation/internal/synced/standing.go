// Package synced words how a source of either kind stands in its members: its problems, and the condition Synced.
// It is pure.
package synced

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/delivery"
	"github.com/atoll-federation/atoll/util/fair"
)

// Standing is how a source stands in one member.
type Standing struct {
	Member, ClusterID string
	// ReadyReason is the reason of the member's Ready condition.
	ReadyReason string
	// Elsewhere is set while the member follows another host, so that no result of this one's holds.
	Elsewhere bool
	Result    delivery.Result
}

// StandingOf returns a Standing that is pending.
func StandingOf(t delivery.Target) Standing {
	return Standing{Member: t.Name, ClusterID: t.ID, ReadyReason: t.Reason, Elsewhere: t.Election.Elsewhere()}
}

// InSync reports whether the member counts as synced.
func (s Standing) InSync() bool {
	return s.Result.Synced() && !s.Elsewhere
}

// Awaited reports whether the member's answer is still to be expected.
func (s Standing) Awaited() bool {
	return !s.Result.Settled && !s.Elsewhere && (s.ReadyReason == v1alpha1.ReasonHealthy || s.ReadyReason == v1alpha1.ReasonNeverConnected)
}

// problems takes a settled result as it is even if the member is down, so that an outage rewrites no status.
func (s Standing) problems() []v1alpha1.Problem {
	switch {
	case s.Elsewhere:
		return []v1alpha1.Problem{{Cluster: s.Member, Reason: v1alpha1.ReasonNotElectedLeader, Message: "the member follows another host, and gets this once it elects this one"}}
	case s.Result.Settled:
	case s.ReadyReason != v1alpha1.ReasonHealthy:
		return []v1alpha1.Problem{{
			Cluster: s.Member, Reason: v1alpha1.ReasonClusterNotReady,
			Message: fmt.Sprintf("the member is not Ready (%s); see kubectl describe members %s", s.ReadyReason, s.Member),
		}}
	case len(s.Result.Problems) == 0:
		return []v1alpha1.Problem{{Cluster: s.Member, Reason: v1alpha1.ReasonProgressing, Message: "the member has not answered yet"}}
	}
	var problems []v1alpha1.Problem
	for _, p := range s.Result.Problems {
		problems = append(problems, v1alpha1.Problem{Cluster: s.Member, Object: p.Object, Reason: p.Reason, Message: p.Message})
	}
	return problems
}

// maxProblems is the limit of status.problems in the schemas.
const maxProblems = 20

// byUrgency puts the reasons that need a person before those that time may mend.
var byUrgency = []string{
	v1alpha1.ReasonDeletionHeld, v1alpha1.ReasonDeletionPending,
	v1alpha1.ReasonConflict, v1alpha1.ReasonFieldConflict, v1alpha1.ReasonApplyFailed, v1alpha1.ReasonNamespaceNotSynced,
	v1alpha1.ReasonTerminating, v1alpha1.ReasonPaused, v1alpha1.ReasonClusterNotReady, v1alpha1.ReasonProgressing,
	v1alpha1.ReasonNotElectedLeader,
}

// shortlist sorts problems in place, and returns those that a status has room for.
func shortlist(problems []v1alpha1.Problem) []v1alpha1.Problem {
	slices.SortStableFunc(problems, func(a, b v1alpha1.Problem) int {
		return cmp.Compare(slices.Index(byUrgency, a.Reason), slices.Index(byUrgency, b.Reason))
	})
	return fair.Cut(problems, maxProblems, sufferer)
}

// sufferer groups problems so that one member's many hide no other's. Members that only wait share a place.
func sufferer(p v1alpha1.Problem) string {
	if p.Reason == v1alpha1.ReasonProgressing || p.Reason == v1alpha1.ReasonNotElectedLeader {
		return ""
	}
	return p.Cluster
}

// Recall reads back from a status's problems those of one member's objects, and whether its answer was complete.
func Recall(problems []v1alpha1.Problem, member string) delivery.Result {
	result := delivery.Result{Settled: true}
	for _, p := range problems {
		if p.Cluster != member {
			continue
		}
		if p.Reason == v1alpha1.ReasonProgressing || p.Reason == v1alpha1.ReasonClusterNotReady || p.Reason == v1alpha1.ReasonNotElectedLeader {
			result.Settled = false
		}
		if p.Object != "" {
			result.Problems = append(result.Problems, delivery.Problem{Object: p.Object, Reason: p.Reason, Message: p.Message})
		}
	}
	return result
}
