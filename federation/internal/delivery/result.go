package delivery

import (
	"slices"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
)

// Result is how a bundle stands in one member. Nobody changes it. The zero Result is pending.
type Result struct {
	// Settled is false until the member has given an answer for every object.
	Settled bool
	// Problems are why objects are not as wished. In a pending Result, they are why it is still waiting.
	Problems []Problem
}

// Synced reports whether every object was as wished when last seen.
func (r Result) Synced() bool {
	return r.Settled && len(r.Problems) == 0
}

func (r Result) equal(other Result) bool {
	return r.Settled == other.Settled && slices.Equal(r.Problems, other.Problems)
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
