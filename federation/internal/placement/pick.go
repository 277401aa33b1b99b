package placement

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"slices"

	"github.com/atoll-federation/atoll/federation/internal/model"
)

// MaxScheduled is the most members that one workload runs in.
const MaxScheduled = 1000

// Surplus is the verdict on a member that could have been picked, and was not needed.
const Surplus Reason = "not needed, since enough other members are picked"

// Request is how many members a workload wants, and which it prefers.
type Request struct {
	// Count is zero for every member that is fit.
	Count int
	// Spread puts a region with fewer picks before any other preference.
	Spread bool
	// Order lists members, the most preferred first. Those that it leaves out, or all, are ranked by a hash of
	// their name and Seed, which spreads workloads evenly and doesn't depend on the other members.
	Order []string
	Seed  string
}

// Candidate is a member, as far as picking goes.
type Candidate struct {
	model.Member
	// Excluded is why the workload may not be in the member at all, and Unfit is why it may not start there now.
	Excluded, Infeasible Reason
	// Scheduled is set if the member is picked already.
	Scheduled bool
	// Score comes before Order. The higher is picked sooner, and given up later.
	Score int
}

// Schedule returns a verdict for each site, which is Placed for those that are picked. A site that has the workload
// keeps it, unless it is excluded or there are too many, so a new member displaces none. The result doesn't
// depend on the order of sites.
func (r Request) Schedule(sites []Candidate) []Reason {
	verdicts := make([]Reason, len(sites))
	var holding, fit []int
	for i, s := range sites {
		switch verdicts[i] = Surplus; {
		case s.Excluded != Placed:
			verdicts[i] = s.Excluded
		case s.Scheduled:
			holding = append(holding, i)
		case s.Infeasible != Placed:
			verdicts[i] = s.Infeasible
		default:
			fit = append(fit, i)
		}
	}
	room, inRegion := cmp.Or(r.Count, MaxScheduled), map[string]int{}
	for _, pool := range [][]int{holding, fit} {
		contested := room > 0 && len(pool) > room
		if contested {
			r.rank(pool, sites)
		}
		for ; room > 0 && len(pool) > 0; room-- {
			best := 0
			for j := 1; contested && r.Spread && j < len(pool); j++ {
				if inRegion[sites[pool[j]].Region] < inRegion[sites[pool[best]].Region] {
					best = j
				}
			}
			verdicts[pool[best]] = Placed
			inRegion[sites[pool[best]].Region]++
			copy(pool[1:], pool[:best])
			pool = pool[1:]
		}
	}
	return verdicts
}

// rank sorts indexes of sites, the most preferred first.
func (r Request) rank(pool []int, sites []Candidate) {
	position := make(map[string]int, len(r.Order))
	for i, name := range r.Order {
		position[name] = i - len(r.Order) // before the zero of those that are not listed
	}
	lots := make(map[int][]byte, len(pool))
	for _, i := range pool {
		lot := sha256.Sum256([]byte(r.Seed + "\x00" + sites[i].Name))
		lots[i] = lot[:]
	}
	slices.SortFunc(pool, func(i, j int) int {
		a, b := &sites[i], &sites[j]
		return cmp.Or(cmp.Compare(b.Score, a.Score), cmp.Compare(position[a.Name], position[b.Name]), bytes.Compare(lots[i], lots[j]))
	})
}
