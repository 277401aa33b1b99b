package model

import (
	"cmp"
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
)

// Result is the outcome of delivering one bundle to one member. It is shared, and must not be modified. The zero
// Result is pending.
type Result struct {
	// Settled is false until the member has responded for every object.
	Settled bool
	// HealthUnverified is true if Health is nil only because the health that an earlier process reported has not been
	// checked yet.
	HealthUnverified bool
	// Problems say why objects are not in sync. In a pending Result they say what it waits for.
	Problems []Problem
	// Stale lists the source's objects that are in the member and not in the bundle, sorted.
	Stale []v1alpha1.StaleObject
	// LeftClaims lists the claims that the bundle's prunes or its removal have left in the member, sorted.
	LeftClaims []v1alpha1.WorkClaim
	// Health is the health of this bundle's objects. It is nil while unknown, and for a namespace or a removal.
	Health *v1alpha1.WorkHealth
	// Jobs lists the Jobs with a time to live that have been created in the member, sorted by name.
	Jobs []v1alpha1.JobRun
	// FoundWorkloads lists the workloads that already ran in the bundle's namespace, sorted by name. It is filled only
	// on request.
	FoundWorkloads []string
}

// Synced reports whether every object was in sync when it was last seen.
func (r Result) Synced() bool {
	return r.Settled && len(r.Problems) == 0
}

// HasProblem reports whether one of the problems has the given reason.
func (r Result) HasProblem(reason string) bool {
	return slices.ContainsFunc(r.Problems, func(p Problem) bool { return p.Reason == reason })
}

// Equal reports whether two results say the same.
func (r Result) Equal(other Result) bool {
	return r.Settled == other.Settled &&
		r.HealthUnverified == other.HealthUnverified &&
		slices.Equal(r.Problems, other.Problems) &&
		slices.Equal(r.Stale, other.Stale) &&
		slices.Equal(r.LeftClaims, other.LeftClaims) &&
		reflect.DeepEqual(r.Health, other.Health) &&
		slices.Equal(r.Jobs, other.Jobs) &&
		slices.Equal(r.FoundWorkloads, other.FoundWorkloads)
}

// Problem says why an object is not in sync. In a Result, its Cluster is empty. Code decides by its Reason and its
// ProblemDetails, and never by its Message.
type Problem = v1alpha1.Problem

// reasonsByUrgency puts the reasons that need a person before those that may pass with time.
var reasonsByUrgency = []string{
	v1alpha1.ReasonDeletionHeld,
	v1alpha1.ReasonDeletionPending,
	v1alpha1.ReasonConflict,
	v1alpha1.ReasonFieldConflict,
	v1alpha1.ReasonApplyFailed,
	v1alpha1.ReasonNamespaceNotSynced,
	v1alpha1.ReasonTerminating,
	v1alpha1.ReasonPaused,
	v1alpha1.ReasonClusterNotReady,
	v1alpha1.ReasonProgressing,
	v1alpha1.ReasonNotElectedLeader,
}

// CompareUrgency orders the reasons of problems, the most urgent first. A reason that it doesn't know sorts before all.
func CompareUrgency(a, b string) int {
	return cmp.Compare(slices.Index(reasonsByUrgency, a), slices.Index(reasonsByUrgency, b))
}

// MaxProblems is how many problems the status of a source or a Work can hold.
const MaxProblems = 20

// TruncateProblems returns at most MaxProblems problems, in their order. It keeps the first problem of each group
// before it keeps the second of any group, so that a large group can't hide the others.
func TruncateProblems(problems []Problem, groupOf func(Problem) string) []Problem {
	if len(problems) <= MaxProblems {
		return problems
	}
	firstOfGroup := map[string]int{}
	for i, p := range problems {
		if _, seen := firstOfGroup[groupOf(p)]; !seen && len(firstOfGroup) < MaxProblems {
			firstOfGroup[groupOf(p)] = i
		}
	}
	kept := make([]Problem, 0, MaxProblems)
	spare := MaxProblems - len(firstOfGroup)
	for i, p := range problems {
		if first, found := firstOfGroup[groupOf(p)]; found && first == i {
			kept = append(kept, p)
		} else if spare > 0 {
			kept = append(kept, p)
			spare--
		}
	}
	return kept
}

// EventType returns the type of the event that reports a change to the given condition.
func EventType(condition *metav1.Condition) string {
	harmless := []string{v1alpha1.ReasonProgressing, v1alpha1.ReasonPaused, v1alpha1.ReasonNotElectedLeader}
	if condition.Status == metav1.ConditionTrue || slices.Contains(harmless, condition.Reason) {
		return corev1.EventTypeNormal
	}
	return corev1.EventTypeWarning
}
