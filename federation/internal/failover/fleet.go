package failover

import (
	"sync"
	"time"

	"github.com/atoll-federation/atoll/federation/internal/model"
)

// Fleet is how the members stand as a whole.
type Fleet struct {
	// AllDown is set while some member is down and none is Ready. The fault is then likely the host's.
	AllDown bool
	// SettledAt is when timers may start anew after that. Members don't all return in the same instant.
	SettledAt time.Time
	// DownShare is the share of the members that are down.
	DownShare float64
}

// Next returns the Fleet that has these members. settling is how long they may take to return.
func (f Fleet) Next(members []model.Member, settling time.Duration, now time.Time) Fleet {
	var ready, down int
	for _, member := range members {
		if member.IsReady() {
			ready++
		} else if member.IsDown() {
			down++
		}
	}
	next := Fleet{AllDown: ready == 0 && down > 0, SettledAt: f.SettledAt, DownShare: float64(down) / float64(max(len(members), 1))}
	if f.AllDown && !next.AllDown {
		next.SettledAt = now.Add(settling)
	}
	return next
}

// Pacer spaces the evictions of all workloads. It hands out turns in order, so that those who wait needn't poll.
// It is safe for concurrent use.
type Pacer struct {
	// Rate is in evictions a second. A tenth of it holds while the share of members that are down is over Threshold.
	Rate, Threshold float64

	mu       sync.Mutex
	interval time.Duration
	// last is the latest turn that was taken, and booked the latest that was handed out.
	last, booked time.Time
	turns        map[string]time.Time
}

// lateness is how long a turn can be taken. Turns that were missed together must not be made up for at once.
const lateness = time.Second

// Admit returns the zero time if a workload may begin an eviction now, and else its turn. When the pace changes,
// every turn is void, and those who wait must ask again.
func (p *Pacer) Admit(workload string, f Fleet, now time.Time) time.Time {
	p.mu.Lock()
	defer p.mu.Unlock()
	interval := time.Duration(float64(time.Second) / p.Rate)
	if f.DownShare > p.Threshold {
		interval *= 10
	}
	if interval != p.interval || now.Sub(p.booked) > lateness {
		p.interval, p.booked, p.turns = interval, p.last, map[string]time.Time{}
	}
	turn, has := p.turns[workload]
	if !has || now.Sub(turn) > lateness {
		if turn = p.booked.Add(interval); turn.Before(now) {
			turn = now
		}
		p.booked, p.turns[workload] = turn, turn
	}
	if now.Before(turn) {
		return turn
	}
	delete(p.turns, workload)
	p.last = now
	return time.Time{}
}
