package simulator

import (
	"maps"
	"sync"
	"time"
)

// Counters count a member's requests and objects, except the objects that it started with.
type Counters struct {
	Namespaces, Deployments int
	// Writes and Deletes count requests, whatever their outcome.
	Writes, Deletes int
	// Changes counts the writes that created or changed an object, and LastChange is the time of the last.
	Changes    int
	LastChange time.Time
	// Probes counts requests for /healthz. LongestProbeGap is the longest time without one since ResetProbeGaps,
	// or else since the first, and includes the time since the last.
	Probes          int
	LongestProbeGap time.Duration
}

// History is what has happened to the Deployments of one namespace and name in a member.
type History struct {
	FirstWrite                time.Time
	Creates, Updates, Deletes int
}

// tally keeps a member's Counters and Histories.
type tally struct {
	mu        sync.Mutex
	counters  Counters
	lastProbe time.Time
	histories map[string]History
}

func (t *tally) count(change func(*Counters)) {
	t.mu.Lock()
	defer t.mu.Unlock()
	change(&t.counters)
}

func (t *tally) probed() {
	t.count(func(c *Counters) {
		c.Probes++
		c.LongestProbeGap, t.lastProbe = t.longestGap(), time.Now()
	})
}

// longestGap needs the lock held.
func (t *tally) longestGap() time.Duration {
	if t.lastProbe.IsZero() {
		return 0
	}
	return max(t.counters.LongestProbeGap, time.Since(t.lastProbe))
}

// changed records that old has become now. Either may be the zero object.
func (t *tally) changed(old, now object) {
	t.mu.Lock()
	defer t.mu.Unlock()
	subject, at := now, time.Now()
	var event History
	switch {
	case !now.exists():
		subject, event.Deletes = old, 1
	case !old.exists():
		event.Creates = 1
	default:
		event.Updates = 1
	}
	if now.exists() {
		t.counters.Changes++
		t.counters.LastChange = at
	}
	if subject.kind == namespaces {
		t.counters.Namespaces += event.Creates - event.Deletes
		return
	}
	t.counters.Deployments += event.Creates - event.Deletes
	if t.histories == nil {
		t.histories = map[string]History{}
	}
	name := subject.name.String()
	h, known := t.histories[name]
	if !known {
		h.FirstWrite = at
	}
	t.histories[name] = History{h.FirstWrite, h.Creates + event.Creates, h.Updates + event.Updates, h.Deletes + event.Deletes}
}

func (t *tally) read() Counters {
	t.mu.Lock()
	defer t.mu.Unlock()
	c := t.counters
	c.LongestProbeGap = t.longestGap()
	return c
}

func (t *tally) readHistories() map[string]History {
	t.mu.Lock()
	defer t.mu.Unlock()
	return maps.Clone(t.histories)
}
