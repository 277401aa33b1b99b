package placement

import (
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/model"
)

// Weights is a validated spec.scheduling.weights. A member has the weight of the first entry that selects it, or else 1.
type Weights []weight

type weight struct {
	rule  Rule
	value int64
}

// CompileWeights validates a list of weights. The errors name its fields under path.
func CompileWeights(weights []v1alpha1.Weight, path *field.Path) (Weights, field.ErrorList) {
	var compiled Weights
	var errs field.ErrorList
	for i, w := range weights {
		rule, placementErrs := Compile(&w.Placement, path.Index(i).Child("placement"))
		errs = append(errs, placementErrs...)
		if w.Weight < 1 {
			errs = append(errs, field.Invalid(path.Index(i).Child("weight"), w.Weight, "must be 1 or more"))
		}
		compiled = append(compiled, weight{rule: rule, value: int64(w.Weight)})
	}
	return compiled, errs
}

func (w Weights) of(member model.Member) int64 {
	for _, entry := range w {
		if entry.rule.Matches(member) {
			return entry.value
		}
	}
	return 1
}

// Divide returns each member's share of total. The shares add up to exactly total.
//
// It uses the D'Hondt method (highest averages), so no share shrinks when total grows or another member leaves. A tie
// goes to the member with the higher Score, and then to the one that the request prefers.
func (r Request) Divide(total int32, members []Candidate, w Weights) []int32 {
	shares := make([]int32, len(members))
	if len(members) == 0 {
		return shares
	}
	weights := make([]int64, len(members))
	byPreference := make([]int, len(members))
	var totalWeight int64
	for i, member := range members {
		weights[i] = w.of(member.Member)
		totalWeight += weights[i]
		byPreference[i] = i
	}
	r.rank(byPreference, members)

	// Rounding down leaves fewer replicas than there are members. Those are then assigned one by one.
	remaining := total
	for i := range shares {
		shares[i] = int32(int64(total) * weights[i] / totalWeight)
		remaining -= shares[i]
	}
	for range remaining {
		best := byPreference[0]
		for _, i := range byPreference {
			if weights[i]*(int64(shares[best])+1) > weights[best]*(int64(shares[i])+1) {
				best = i
			}
		}
		shares[best]++
	}
	return shares
}
