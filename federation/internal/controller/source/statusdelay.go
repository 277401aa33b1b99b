package source

import (
	"sync/atomic"
	"time"

	"github.com/atoll-federation/atoll/federation/internal/plan"
)

// minStatusDelay is how long a changed status waits for members that show no progress.
const minStatusDelay = 2 * time.Second

// statusDelay delays one source's status while members have yet to respond. Its zero value is ready to use.
type statusDelay struct {
	// since is when the status began to wait, or zero.
	since time.Time
}

// remaining returns how long to wait before looking at the status again. Zero or less means that it must be written now.
// lastProgress is the latest time at which one of the awaited lanes finished any bundle.
//
// While the lanes make progress, the intervals grow, so that a long backfill isn't spent on these checks. They never
// exceed plan.MaxStatusDelay, so a problem is still reported within that time.
func (d *statusDelay) remaining(limit time.Duration, lastProgress, now time.Time) time.Duration {
	if d.since.IsZero() {
		d.since = now
	}
	waited := now.Sub(d.since)
	if now.Sub(lastProgress) >= minStatusDelay {
		return minStatusDelay - waited
	}
	return min(max(minStatusDelay, waited), plan.MaxStatusDelay, limit-waited)
}

// reset is called when the stored status is current.
func (d *statusDelay) reset() {
	d.since = time.Time{}
}

// resultCounter counts the changes of one source's results. A sync walks every member, so while the status waits for many
// results, only the last of them should trigger another. If some never come, the statusDelay ends the wait.
type resultCounter struct {
	changes atomic.Int64
	// syncAt is the count at which the next sync is due.
	syncAt atomic.Int64
}

// add counts a change, and reports whether a sync is due.
func (c *resultCounter) add() bool {
	return c.changes.Add(1) >= c.syncAt.Load()
}

// seen returns the count. A sync calls it before it reads any result.
func (c *resultCounter) seen() int64 {
	return c.changes.Load()
}

// syncAfter makes the next sync due when the count has grown from seen by needed. It reports whether it already has.
func (c *resultCounter) syncAfter(seen int64, needed int) bool {
	due := seen + int64(needed)
	c.syncAt.Store(due)
	return c.changes.Load() >= due
}
