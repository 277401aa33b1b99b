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
	"github.com/atoll-federation/atoll/federation/internal/baseline"
	"github.com/atoll-federation/atoll/federation/internal/delivery"
	"github.com/atoll-federation/atoll/federation/internal/placement"
	"github.com/atoll-federation/atoll/federation/internal/text"
	"github.com/atoll-federation/atoll/util/fair"
)

// Everything in this file is pure.

// maxProblems is the limit of status.problems in the schema.
const maxProblems = 20

// byUrgency puts the reasons that need a person before those that time may mend.
var byUrgency = []string{
	v1alpha1.ReasonDeletionHeld, v1alpha1.ReasonDeletionPending,
	v1alpha1.ReasonConflict, v1alpha1.ReasonFieldConflict, v1alpha1.ReasonApplyFailed,
	v1alpha1.ReasonTerminating, v1alpha1.ReasonPaused, v1alpha1.ReasonClusterNotReady, v1alpha1.ReasonProgressing,
	v1alpha1.ReasonNotElectedLeader,
}

// standing is how a source stands in one placed member.
type standing struct {
	member, clusterID string
	// readyReason is the reason of the member's Ready condition.
	readyReason string
	// elsewhere is set while the member follows another host, so that no result of this one's holds.
	elsewhere bool
	// overrides says which of them hold in the member.
	overrides baseline.Variant
	result    delivery.Result
}

// awaited reports whether the member's answer is still to be expected.
func (s standing) awaited() bool {
	return !s.result.Settled && !s.elsewhere && (s.readyReason == v1alpha1.ReasonHealthy || s.readyReason == v1alpha1.ReasonNeverConnected)
}

// problems takes a settled result as it is even if the member is down, so that an outage rewrites no status.
func (s standing) problems() []v1alpha1.Problem {
	switch {
	case s.elsewhere:
		return []v1alpha1.Problem{{Cluster: s.member, Reason: v1alpha1.ReasonNotElectedLeader, Message: "the member follows another host, and gets this once it elects this one"}}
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
	// idleOverrides are those that select no member.
	idleOverrides []string
	// references names the versions of the profiles and the copies.
	references string

	// fault is set while the members keep the last good wish, and unusableCopies while they get all the rest.
	fault, unusableCopies *fault
	paused                bool
	// awaitsAnswer is whether a lane's answer is still to be expected.
	awaitsAnswer bool

	ledger  v1alpha1.Ledger
	leaving []leaving
	delay   time.Duration
}

func (o overview) digest() string {
	hash := sha256.New()
	fmt.Fprint(hash, o.references)
	for _, s := range o.placed {
		fmt.Fprintln(hash, s.member, s.clusterID+string(s.overrides))
	}
	return hex.EncodeToString(hash.Sum(nil)[:8])
}

func (o overview) status(source *v1alpha1.FederatedNamespace, now time.Time) v1alpha1.FederatedNamespaceStatus {
	status := v1alpha1.FederatedNamespaceStatus{Ledger: o.ledger}
	var problems []v1alpha1.Problem
	// With a fault, there is no valid wish for a member to be in sync with.
	if o.fault == nil {
		status.PlacementDigest = o.digest()
		for _, s := range o.placed {
			status.Placed++
			if s.result.Synced() && !s.elsewhere {
				status.Synced++
			}
			problems = append(problems, s.problems()...)
		}
	}
	for _, l := range o.leaving {
		problems = append(problems, l.problems(source, o.ledger, o.delay)...)
	}
	slices.SortStableFunc(problems, func(a, b v1alpha1.Problem) int {
		return cmp.Compare(slices.Index(byUrgency, a.Reason), slices.Index(byUrgency, b.Reason))
	})
	status.Problems = fair.Cut(problems, maxProblems, sufferer)

	reason, message := o.summary(status, source.DeletionTimestamp != nil)
	return withSynced(status, source, reason, message, now)
}

// sufferer groups problems so that one member's many hide no other's. Members that only wait share a place.
func sufferer(p v1alpha1.Problem) string {
	if p.Reason == v1alpha1.ReasonProgressing || p.Reason == v1alpha1.ReasonNotElectedLeader {
		return ""
	}
	return p.Cluster
}

// summary returns the reason and the message of Synced.
func (o overview) summary(status v1alpha1.FederatedNamespaceStatus, deleting bool) (reason, message string) {
	switch {
	case o.fault != nil && len(o.leaving) > 0:
		return o.fault.reason, "a removal waits for this to be mended (see status.problems): " + o.fault.message
	case o.fault != nil:
		return o.fault.reason, o.fault.message
	}
	// Each finding adds to the message, and the first one gives the reason.
	parts := []string{fmt.Sprintf("%d of %d members in sync", status.Synced, status.Placed)}
	found := func(r, words string) { reason, parts = cmp.Or(reason, r), append(parts, words) }
	switch {
	case deleting:
		parts[0] = fmt.Sprintf("being deleted, and still in %d of its members", len(o.leaving))
	case len(o.placed) == 0:
		parts = nil
	}
	if o.paused {
		found(v1alpha1.ReasonPaused, "paused, so nothing is written or deleted")
	}
	if deleting && len(o.leaving) == 0 {
		found(v1alpha1.ReasonProgressing, "it waits only for other finalizers")
	}
	if len(o.placed) == 0 && !deleting {
		found(v1alpha1.ReasonNoClusters, o.whyNone())
	}
	if len(status.Problems) > 0 {
		lead := status.Problems[0]
		if o.unusableCopies != nil && !isBraked(lead.Reason) {
			reason = cmp.Or(reason, o.unusableCopies.reason)
		}
		found(lead.Reason, fmt.Sprintf("%s: %s", strings.TrimSpace(lead.Cluster+" "+lead.Object), lead.Message))
	}
	if o.unusableCopies != nil {
		found(o.unusableCopies.reason, o.unusableCopies.message)
	}
	return cmp.Or(reason, v1alpha1.ReasonSynced), strings.Join(append(parts, o.remarks()...), "; ")
}

// remarks are about what is allowed, but is more likely a slip.
func (o overview) remarks() (remarks []string) {
	if len(o.unregistered) > 0 {
		remarks = append(remarks, "named in clusterNames but not registered: "+text.List(o.unregistered))
	}
	if len(o.idleOverrides) > 0 {
		remarks = append(remarks, "overrides that select no member: "+text.List(o.idleOverrides))
	}
	return remarks
}

func isBraked(reason string) bool {
	return reason == v1alpha1.ReasonDeletionHeld || reason == v1alpha1.ReasonDeletionPending
}

func (o overview) whyNone() string {
	if len(o.passedOver) == 0 {
		return "no member is registered"
	}
	var counts []string
	for _, verdict := range slices.Sorted(maps.Keys(o.passedOver)) {
		counts = append(counts, fmt.Sprintf("%d %s", o.passedOver[verdict], verdict))
	}
	why := "the placement selects no member: " + strings.Join(counts, ", ")
	if len(o.ledger.Members) > 0 {
		why += "; nothing is removed until it selects one"
	}
	return why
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
