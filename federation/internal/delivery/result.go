package delivery

import (
	"slices"
	"strings"

	"k8s.io/utils/ptr"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
)

// Result is how a bundle stands in one member. Nobody changes it. The zero Result is pending.
type Result struct {
	// Settled is false until the member has given an answer for every object.
	Settled bool
	// Unchecked is set while Health is nil only because that of Order.Before has yet to be checked.
	Unchecked bool
	// Problems are why objects are not as wished. In a pending Result, they are why it is still waiting.
	Problems []Problem
	// Health is how the objects of this very bundle are doing. It is set only for a workload's bundle that wishes
	// objects, and is nil while it isn't known.
	Health *v1alpha1.WorkHealth
	// Jobs are those with a time to live that have been created in the member, sorted by name.
	Jobs []v1alpha1.JobRun
	// Found are the names of the workloads that an Order.Survey has found, sorted.
	Found []string
}

// Synced reports whether every object was as wished when last seen.
func (r Result) Synced() bool {
	return r.Settled && len(r.Problems) == 0
}

func (r Result) equal(other Result) bool {
	return r.Settled == other.Settled && slices.Equal(r.Problems, other.Problems) &&
		ptr.Equal(r.Health, other.Health) && slices.Equal(r.Jobs, other.Jobs) &&
		r.Unchecked == other.Unchecked && slices.Equal(r.Found, other.Found)
}

// Problem is why one object is not as wished.
type Problem struct {
	// Object is Kind/name.
	Object string
	// Reason is one of the API's reasons for a problem.
	Reason  string
	Message string
}

func isProgressing(p Problem) bool {
	return p.Reason == v1alpha1.ReasonProgressing
}

func isPaused(p Problem) bool {
	return p.Reason == v1alpha1.ReasonPaused
}

// adviceToAdopt is in the message of a Conflict with an object that is nobody's. It is read back from statuses, so
// it can't be changed.
const adviceToAdopt = "conflictPolicy: " + string(v1alpha1.ConflictPolicyAdopt)

// IsAdoptable reports whether conflictPolicy: Adopt would end the problem.
func (p Problem) IsAdoptable() bool {
	return p.Reason == v1alpha1.ReasonConflict && strings.Contains(p.Message, adviceToAdopt)
}

// IsConflictWithWorkload reports whether a workload of a namespace holds the object. The problem may have been read
// back from a status, so it goes by the owner that the message quotes.
func (p Problem) IsConflictWithWorkload(namespace string) bool {
	return p.Reason == v1alpha1.ReasonConflict && strings.Contains(p.Message, `"`+string(WorkloadSource(namespace, "")))
}
