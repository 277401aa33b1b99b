package namespace

import "sync/atomic"

// tally counts the changes of one source's results. A sync walks every member, so while the status waits for
// many answers, only the last of them brings another. The status's own timer covers those that never come.
type tally struct {
	changes, due atomic.Int64
}

// count notes a change, and reports whether a sync is due.
func (t *tally) count() bool {
	return t.changes.Add(1) >= t.due.Load()
}

// seen is called before a sync reads any result.
func (t *tally) seen() int64 {
	return t.changes.Load()
}

// await makes the next sync due once there have been more changes since seen, and reports whether there have.
func (t *tally) await(seen int64, more int) bool {
	due := seen + int64(more)
	t.due.Store(due)
	return t.changes.Load() >= due
}
