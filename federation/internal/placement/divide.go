package placement

import (
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/model"
)

// Weights are checked weights. With none, every member has the weight 1.
type Weights []weight

type weight struct {
	rule  Rule
	value int64
}

// CompileWeights checks weights, and names their faults by path.
func CompileWeights(weights []v1alpha1.Weight, path *field.Path) (compiled Weights, errs field.ErrorList) {
	for i := range weights {
		rule, faults := Compile(&weights[i].Placement, path.Index(i).Child("placement"))
		if errs = append(errs, faults...); weights[i].Weight < 1 {
			errs = append(errs, field.Invalid(path.Index(i).Child("weight"), weights[i].Weight, "must be 1 or more"))
		}
		compiled = append(compiled, weight{rule, int64(weights[i].Weight)})
	}
	return compiled, errs
}

func (w Weights) of(c model.Member) int64 {
	for _, entry := range w {
		if entry.rule.Evaluate(c) == Placed {
			return entry.value
		}
	}
	return 1
}

// Divide returns each member's share of total. The shares sum to it exactly. They are apportioned by highest
// averages, so that no share shrinks when total grows or another member leaves; ties go by Merit, and then
// to the member that r prefers.
func (r Request) Divide(total int32, members []Candidate, w Weights) []int32 {
	shares, weights := make([]int32, len(members)), make([]int64, len(members))
	if len(members) == 0 {
		return shares
	}
	preferred := make([]int, len(members))
	var sum int64
	for i, m := range members {
		preferred[i], weights[i] = i, w.of(m.Member)
		sum += weights[i]
	}
	r.rank(preferred, members)

	left := total
	for i := range shares {
		shares[i] = int32(int64(total) * weights[i] / sum)
		left -= shares[i]
	}
	for range left { // fewer than there are members
		best := preferred[0]
		for _, i := range preferred {
			if weights[i]*(int64(shares[best])+1) > weights[best]*(int64(shares[i])+1) {
				best = i
			}
		}
		shares[best]++
	}
	return shares
}
