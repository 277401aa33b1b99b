package placement

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/model"
	"github.com/atoll-federation/atoll/test/expect"
)

// newCandidates parses a list of names. A name's first letter is the member's region, and a trailing * means Scheduled.
func newCandidates(names string) (candidates []Candidate) {
	for name := range strings.FieldsSeq(names) {
		name, scheduled := strings.CutSuffix(name, "*")
		candidates = append(candidates, Candidate{Member: model.Member{Name: name, Region: name[:1]}, Scheduled: scheduled})
	}
	return candidates
}

func chosen(r Request, candidates []Candidate) (names []string) {
	for i, reason := range r.Schedule(candidates) {
		if reason == Placed {
			names = append(names, candidates[i].Name)
		}
	}
	slices.Sort(names)
	return names
}

func TestSchedule(t *testing.T) {
	order := strings.Fields("e1 e2 u1 u2 a1")
	for name, test := range map[string]struct {
		request          Request
		candidates, want string
	}{
		"every member":                    {Request{}, "e1 u1 a1", "a1 e1 u1"},
		"in the order of clusterNames":    {Request{Count: 2}, "a1 u1 e2 e1", "e1 e2"},
		"scheduling is sticky":            {Request{Count: 2}, "a1* u1 e2 e1", "a1 e1"},
		"the least preferred is dropped":  {Request{Count: 1}, "a1* u1* e1", "u1"},
		"fewer than requested":            {Request{Count: 3}, "e1", "e1"},
		"in as many regions as there are": {Request{Count: 3, Spread: true}, "e1 e2 u1 u2 a1", "a1 e1 u1"},
		"and then evenly":                 {Request{Count: 4, Spread: true}, "e1 e2 e3 u1 u2", "e1 e2 u1 u2"},
		"beside the regions that it has":  {Request{Count: 2, Spread: true}, "e1 e2* u1", "e2 u1"},
		"a new region moves nothing":      {Request{Count: 2, Spread: true}, "e1* e2* u1", "e1 e2"},
		"a lower count keeps the spread":  {Request{Count: 2, Spread: true}, "e1* e2* u1*", "e1 u1"},
	} {
		test.request.Order = order
		expect.Equal(t, name, strings.Fields(test.want), chosen(test.request, newCandidates(test.candidates)))
	}
}

func TestEveryMemberHasAReason(t *testing.T) {
	candidates := newCandidates("a* b* c d e")
	candidates[0].Excluded = NotNamed
	candidates[1].Infeasible = "cordoned"
	candidates[2].Infeasible = "cordoned"
	candidates[4].Score = 1
	expect.Equal(t, "reasons", []Reason{NotNamed, Placed, "cordoned", Surplus, Placed},
		Request{Count: 2, Order: []string{"d"}}.Schedule(candidates))
}

func TestSchedulingIsEvenAndIndependentOfOrder(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	candidates := newCandidates("a1 a2 b1 b2")
	load := map[string]int{}
	for i := range 1000 {
		r := Request{Count: 1 + i%2, Spread: i%3 == 0, Seed: fmt.Sprint(i)}
		first := chosen(r, candidates)
		random.Shuffle(len(candidates), func(i, j int) { candidates[i], candidates[j] = candidates[j], candidates[i] })
		expect.Equal(t, "in another order", first, chosen(r, candidates))
		for _, name := range first {
			load[name]++
		}
	}
	for _, s := range candidates {
		if load[s.Name] < 300 || load[s.Name] > 450 {
			t.Errorf("the load is uneven: %v", load)
		}
	}
}

func TestDivide(t *testing.T) {
	weights, errs := CompileWeights([]v1alpha1.Weight{
		{Placement: v1alpha1.Placement{ClusterNames: []string{"e1"}}, Weight: 3},
		{Placement: v1alpha1.Placement{Regions: []string{"e"}}, Weight: 2},
	}, nil)
	expect.Equal(t, "errors", 0, len(errs))
	members := newCandidates("e1 e2 u1")
	r := Request{Order: []string{"u1", "e2", "e1"}}
	expect.Equal(t, "by the first weight that selects each", []int32{6, 4, 2}, r.Divide(12, members, weights))
	expect.Equal(t, "a tie goes to the preferred", []int32{1, 1, 2}, r.Divide(4, members, nil))
	expect.Equal(t, "none", []int32{0, 0, 0}, r.Divide(0, members, weights))
	expect.Equal(t, "the most there can be", []int32{math.MaxInt32}, r.Divide(math.MaxInt32, members[:1], weights))
}

func TestSharesSumAndNeverShrink(t *testing.T) {
	random := rand.New(rand.NewPCG(2, 0))
	for seed := range 500 {
		var members []Candidate
		var weights Weights
		for i := range 2 + random.IntN(6) {
			members = append(members, newCandidates(fmt.Sprint(i))...)
			weights = append(weights, weight{Rule{regions: []string{fmt.Sprint(i)}}, 1 + random.Int64N(5)})
		}
		r := Request{Seed: fmt.Sprint(seed)}
		total := random.Int32N(40)
		shares := r.Divide(total, members, weights)
		scaledUp := r.Divide(total+1, members, weights)
		without := r.Divide(total, members[1:], weights)
		var sum int32
		for i, share := range shares {
			sum += share
			if scaledUp[i] < share || i > 0 && without[i-1] < share {
				t.Fatalf("seed %d: %v becomes %v with one more replica, and %v without the first member", seed, shares, scaledUp,
					without)
			}
		}
		expect.Equal(t, fmt.Sprint("the sum, seed ", seed), total, sum)
	}
}
