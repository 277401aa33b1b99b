package namespace

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/delivery"
	"github.com/atoll-federation/atoll/federation/internal/placement"
	"github.com/atoll-federation/atoll/federation/internal/text"
)

// Everything in this file is pure.

// maxProblems is the limit of status.problems in the schema.
const maxProblems = 20

// byUrgency puts the reasons that need a person before those that time may mend.
var byUrgency = []string{
	v1alpha1.ReasonConflict, v1alpha1.ReasonFieldConflict, v1alpha1.ReasonApplyFailed,
	v1alpha1.ReasonTerminating, v1alpha1.ReasonClusterNotReady, v1alpha1.ReasonProgressing,
}

// standing is how a source stands in one placed member.
type standing struct {
	member, clusterID string
	// readyReason is the reason of the member's Ready condition.
	readyReason string
	result      delivery.Result
}

// awaited reports whether the member's answer is still to be expected.
func (s standing) awaited() bool {
	return !s.result.Settled && (s.readyReason == v1alpha1.ReasonHealthy || s.readyReason == v1alpha1.ReasonNeverConnected)
}

// problems takes a settled result as it is even if the member is down, so that an outage rewrites no status.
func (s standing) problems() []v1alpha1.Problem {
	switch {
	case s.result.Settled:
	case s.readyReason != v1alpha1.ReasonHealthy:
		return []v1alpha1.Problem{{
			Cluster: s.member, Reason: v1alpha1.ReasonClusterNotReady,
			Message: fmt.Sprintf("the member is not Ready (%s); see kubectl describe members %s", s.readyReason, s.member),
		}}
	case len(s.result.Problems) == 0:
		return []v1alpha1.Problem{{Cluster: s.member, Reason: v1alpha1.ReasonProgressing, Message: "the member has not answered yet"}}
	}
	var problems []v1alpha1.Problem
	for _, p := range s.result.Problems {
		problems = append(problems, v1alpha1.Problem{Cluster: s.member, Object: p.Object, Reason: p.Reason, Message: p.Message})
	}
	return problems
}

// overview is how a source stands in the whole fleet.
type overview struct {
	// placed is sorted by member.
	placed []standing
	// passedOver counts the other members by why they are not placed.
	passedOver map[placement.Verdict]int
	// unregistered are the names in clusterNames that no Cluster has.
	unregistered []string
}

func (o overview) digest() string {
	hash := sha256.New()
	for _, s := range o.placed {
		fmt.Fprintln(hash, s.member, s.clusterID)
	}
	return hex.EncodeToString(hash.Sum(nil)[:8])
}

func (o overview) status(source *v1alpha1.FederatedNamespace, now time.Time) v1alpha1.FederatedNamespaceStatus {
	status := v1alpha1.FederatedNamespaceStatus{PlacementDigest: o.digest()}
	var problems []v1alpha1.Problem
	for _, s := range o.placed {
		status.Placed++
		if s.result.Synced() {
			status.Synced++
		}
		problems = append(problems, s.problems()...)
	}
	slices.SortStableFunc(problems, func(a, b v1alpha1.Problem) int {
		return cmp.Compare(slices.Index(byUrgency, a.Reason), slices.Index(byUrgency, b.Reason))
	})
	status.Problems = problems[:min(len(problems), maxProblems)]

	reason, message := v1alpha1.ReasonSynced, fmt.Sprintf("%d of %d members in sync", status.Synced, status.Placed)
	switch {
	case len(o.placed) == 0:
		reason, message = v1alpha1.ReasonNoClusters, o.whyNone()
	case len(problems) > 0:
		lead := problems[0]
		reason = lead.Reason
		message += fmt.Sprintf("; %s: %s", strings.TrimSpace(lead.Cluster+" "+lead.Object), lead.Message)
	}
	if len(o.unregistered) > 0 {
		message += "; named in clusterNames but not registered: " + text.List(o.unregistered)
	}
	return withSynced(status, source, reason, message, now)
}

func (o overview) whyNone() string {
	if len(o.passedOver) == 0 {
		return "no member is registered"
	}
	var counts []string
	for _, verdict := range slices.Sorted(maps.Keys(o.passedOver)) {
		counts = append(counts, fmt.Sprintf("%d %s", o.passedOver[verdict], verdict))
	}
	return "the placement selects no member: " + strings.Join(counts, ", ")
}

// invalidStatus counts no member, since there is no valid wish for one to be in sync with.
func invalidStatus(source *v1alpha1.FederatedNamespace, err error, now time.Time) v1alpha1.FederatedNamespaceStatus {
	return withSynced(v1alpha1.FederatedNamespaceStatus{}, source, v1alpha1.ReasonInvalid, err.Error(), now)
}

// withSynced completes status. It keeps conditions that others set.
func withSynced(status v1alpha1.FederatedNamespaceStatus, source *v1alpha1.FederatedNamespace, reason, message string, now time.Time) v1alpha1.FederatedNamespaceStatus {
	condition := metav1.Condition{
		Type: v1alpha1.ConditionSynced, Status: metav1.ConditionFalse, Reason: reason, Message: text.Message(message),
		ObservedGeneration: source.Generation, LastTransitionTime: metav1.NewTime(now),
	}
	if reason == v1alpha1.ReasonSynced {
		condition.Status = metav1.ConditionTrue
	}
	status.ObservedGeneration, status.Conditions = source.Generation, slices.Clone(source.Status.Conditions)
	meta.SetStatusCondition(&status.Conditions, condition)
	return status
}

// recall reads back from the source's status how it stood in one member when the last controller-manager
// ended. sameMembers is whether that status was written for the members that are placed now. What the
// status can't vouch for is pending.
func recall(source *v1alpha1.FederatedNamespace, member string, sameMembers bool) delivery.Result {
	status := source.Status
	if status.ObservedGeneration != source.Generation || !sameMembers {
		return delivery.Result{}
	}
	result, troubled := delivery.Result{Settled: true}, map[string]bool{}
	for _, p := range status.Problems {
		troubled[p.Cluster] = true
		if p.Cluster != member {
			continue
		}
		if p.Reason == v1alpha1.ReasonProgressing || p.Reason == v1alpha1.ReasonClusterNotReady {
			result.Settled = false
		}
		if p.Object != "" {
			result.Problems = append(result.Problems, delivery.Problem{Object: p.Object, Reason: p.Reason, Message: p.Message})
		}
	}
	if listIsCut := int(status.Synced)+len(troubled) != int(status.Placed); listIsCut && !troubled[member] {
		return delivery.Result{}
	}
	return result
}
