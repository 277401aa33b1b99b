package deliverer

import "sync/atomic"

// Pool limits the concurrent calls of many Deliverers, so that they don't overload the process. The active Deliverers
// share Size equally. Each can always make one call, so a Deliverer never waits for another.
type Pool struct {
	// Size is the number of concurrent calls to share.
	Size int
	// active is the number of Deliverers that have a running call.
	active atomic.Int64
}

// share returns how many concurrent calls one Deliverer may make, up to wanted.
func (p *Pool) share(wanted int) int {
	return min(wanted, max(1, p.Size/max(1, int(p.active.Load()))))
}

// workerGroup counts the running calls of one Deliverer.
type workerGroup struct {
	pool    *Pool
	workers int
	running atomic.Int64
}

// hasCapacity reports whether another call may start. The last quarter of the share is available only while a change is
// waiting, so that changes rarely wait for a backfill to end. If it is then the turn of a key with a lower priority,
// that key gets the worker. Otherwise constant changes would starve it.
func (g *workerGroup) hasCapacity(forChange bool) bool {
	capacity := g.pool.share(g.workers)
	if !forChange {
		capacity -= capacity / 4
	}
	return int(g.running.Load()) < capacity
}

// begin records the start of a call, and returns the number of running calls.
func (g *workerGroup) begin() int {
	running := g.running.Add(1)
	if running == 1 {
		g.pool.active.Add(1)
	}
	return int(running)
}

func (g *workerGroup) end() {
	if g.running.Add(-1) == 0 {
		g.pool.active.Add(-1)
	}
}
