package placement

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"slices"

	"github.com/atoll-federation/atoll/federation/internal/model"
)

// MaxScheduled is the highest number of members that one workload runs in.
const MaxScheduled = 1000

// Surplus is the reason for a member that could run a workload, but is not needed.
const Surplus Reason = "not needed, since the workload is scheduled to enough other members"

// Request says how many members a workload needs, and which it prefers.
type Request struct {
	// Count is zero if the workload runs in every feasible member.
	Count int
	// Spread prefers the regions that have the fewest instances. It takes priority over all other preferences.
	Spread bool
	// Order lists members, the most preferred first. The members that it omits come last, ranked by a hash of their name
	// and Seed. That spreads workloads evenly, and a member's rank doesn't depend on which other members exist.
	Order []string
	Seed  string
}

// Candidate is a member that a workload may be scheduled to.
type Candidate struct {
	model.Member
	// Excluded says why the workload may not run in the member at all, and Infeasible why it can't start there now.
	Excluded, Infeasible Reason
	// Scheduled is true if the workload is already scheduled to the member.
	Scheduled bool
	// Score takes priority over Request.Order. A member with a higher score is chosen sooner, and dropped later.
	Score int
}

// Schedule returns a reason for each candidate, which is Placed for the chosen ones. It is sticky: a member that has the
// workload keeps it, unless the member is excluded or too many have it. So a new member never displaces another.
func (r Request) Schedule(candidates []Candidate) []Reason {
	reasons := make([]Reason, len(candidates))
	// scheduled and feasible hold indexes into candidates.
	var scheduled, feasible []int
	for i, c := range candidates {
		reasons[i] = Surplus
		switch {
		case c.Excluded != Placed:
			reasons[i] = c.Excluded
		case c.Scheduled:
			scheduled = append(scheduled, i)
		case c.Infeasible != Placed:
			reasons[i] = c.Infeasible
		default:
			feasible = append(feasible, i)
		}
	}

	vacancies := cmp.Or(r.Count, MaxScheduled)
	chosenByRegion := map[string]int{}
	choose := func(i int) {
		reasons[i] = Placed
		chosenByRegion[candidates[i].Region]++
		vacancies--
	}
	for _, pool := range [][]int{scheduled, feasible} {
		if len(pool) <= vacancies {
			for _, i := range pool {
				choose(i)
			}
			continue
		}
		if vacancies > 0 {
			r.rank(pool, candidates)
		}
		for vacancies > 0 {
			best := 0
			for j := 1; r.Spread && j < len(pool); j++ {
				if chosenByRegion[candidates[pool[j]].Region] < chosenByRegion[candidates[pool[best]].Region] {
					best = j
				}
			}
			choose(pool[best])
			pool = slices.Delete(pool, best, best+1)
		}
	}
	return reasons
}

// rank sorts indexes into candidates, the most preferred first.
func (r Request) rank(indexes []int, candidates []Candidate) {
	// The positions are negative, so that they sort before the zero value of a member that Order omits.
	position := make(map[string]int, len(r.Order))
	for i, name := range r.Order {
		position[name] = i - len(r.Order)
	}
	hashes := make(map[int][]byte, len(indexes))
	for _, i := range indexes {
		hash := sha256.Sum256([]byte(r.Seed + "\x00" + candidates[i].Name))
		hashes[i] = hash[:]
	}
	slices.SortFunc(indexes, func(i, j int) int {
		a, b := &candidates[i], &candidates[j]
		return cmp.Or(
			cmp.Compare(b.Score, a.Score),
			cmp.Compare(position[a.Name], position[b.Name]),
			bytes.Compare(hashes[i], hashes[j]),
		)
	})
}
