package deliverer

import "sync/atomic"

// Pool bounds the calls that many Deliverers make at once, which would otherwise all slow each other, and the
// rest of the process, to a crawl. Those that are at work share its Size evenly. None ever waits for another:
// each may make one call, whatever the others hold.
type Pool struct {
	// Size is the number of calls that are shared out.
	Size int
	// busy counts the Deliverers that have a call running.
	busy atomic.Int64
}

// share returns how many calls a Deliverer may have running, if it wants that many.
func (p *Pool) share(wanted int) int {
	return min(wanted, max(1, p.Size/max(1, int(p.busy.Load()))))
}

// crew is the running calls of one Deliverer.
type crew struct {
	pool    *Pool
	workers int
	running atomic.Int64
}

// hasRoom opens the last quarter of the share only while a change waits, so that few changes wait for a bulk call to
// end. A lower line whose turn has come gets that room too, or constant changes would starve it.
func (c *crew) hasRoom(forChange bool) bool {
	room := c.pool.share(c.workers)
	if !forChange {
		room -= room / 4
	}
	return int(c.running.Load()) < room
}

// begin returns how many calls are running with this one.
func (c *crew) begin() int {
	running := c.running.Add(1)
	if running == 1 {
		c.pool.busy.Add(1)
	}
	return int(running)
}

func (c *crew) end() {
	if c.running.Add(-1) == 0 {
		c.pool.busy.Add(-1)
	}
}
