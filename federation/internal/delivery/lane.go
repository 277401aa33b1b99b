package delivery

import (
	"context"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/atoll-federation/atoll/util/deliverer"
)

// Lane holds every bundle for one member, and delivers them whenever the member has a session. Bundles
// and results outlast sessions; a member that is rebuilt gets a new Lane.
type Lane struct {
	member     string
	dispatcher *Dispatcher
	metrics    laneMetrics

	// mu is never held across a request.
	mu      sync.Mutex
	entries map[Source]*entry
	// needed counts, for each kind, the entries and the running attempts that need its watch.
	needed map[schema.GroupVersionKind]int
	paused bool
	// queue and cancel are the session's, and nil without one.
	queue  *deliverer.Deliverer[Source]
	cancel context.CancelFunc
	// lastAnswer is when a bundle last settled.
	lastAnswer time.Time
}

type entry struct {
	bundle *Bundle
	paused bool
	// putAt is when the bundle came.
	putAt time.Time
	progress
}

// Order is a bundle for a lane, with what its controller knows beside it.
type Order struct {
	Bundle *Bundle
	// Paused has the lane report what it would write or delete, and do neither.
	Paused bool
	// Urgent lets a changed bundle overtake backfills.
	Urgent bool
	// Before is how the bundle stood when the last controller-manager ended, if that one had it. It stands
	// until the member says otherwise, and is ignored if the lane already has the source.
	Before *Result
}

func newLane(member string, d *Dispatcher) *Lane {
	return &Lane{
		member: member, dispatcher: d, metrics: d.metrics.forMember(member),
		entries: map[Source]*entry{}, needed: map[schema.GroupVersionKind]int{},
	}
}

// Put makes the order's bundle the wish of its source, and returns how it stands. It doesn't block, and
// does nothing for an order that the lane already has.
func (l *Lane) Put(o Order) Result {
	source := o.Bundle.Source
	l.mu.Lock()
	defer l.mu.Unlock()
	old := l.entries[source]
	same := old != nil && old.bundle.Equal(o.Bundle)
	if same && old.paused == o.Paused {
		old.bundle = o.Bundle // so that the lanes share one copy, with the latest basis
		return old.result
	}

	e := &entry{bundle: o.Bundle, paused: o.Paused, putAt: l.dispatcher.clock.Now()}
	switch {
	case same && !slices.ContainsFunc(old.result.Problems, isPaused):
		e.progress = old.progress
	case old != nil:
		e.tried = old.tried
	case o.Before != nil:
		e.progress = resume(*o.Before, e.putAt)
	}
	if old != nil {
		l.need(old.bundle, -1)
	}
	l.need(e.bundle, 1)
	l.entries[source] = e
	switch {
	case l.queue == nil:
	case o.Urgent:
		l.queue.Deliver(source)
	default:
		l.queue.Backfill(source)
	}
	return e.result
}

// Drop forgets a source. What it delivered stays in the member.
func (l *Lane) Drop(source Source) {
	l.mu.Lock()
	defer l.mu.Unlock()
	e := l.entries[source]
	if e == nil {
		return
	}
	delete(l.entries, source)
	l.need(e.bundle, -1)
	if l.queue != nil {
		l.queue.Backfill(source) // ends the watches that only it needed
	}
}

// Has returns the bundle of a source and how it stands, or nil.
func (l *Lane) Has(source Source) (*Bundle, Result) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if e := l.entries[source]; e != nil {
		return e.bundle, e.result
	}
	return nil, Result{}
}

// LastAnswer returns when the member last settled a bundle. It tells a lane that is busy from one that
// is stuck.
func (l *Lane) LastAnswer() time.Time {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.lastAnswer
}

// need needs the lock held.
func (l *Lane) need(b *Bundle, delta int) {
	for _, kind := range b.kinds {
		if l.needed[kind] += delta; l.needed[kind] == 0 {
			delete(l.needed, kind)
		}
	}
}

// setPaused takes effect before the next write of any attempt.
func (l *Lane) setPaused(paused bool) {
	l.mu.Lock()
	resumed := l.paused && !paused
	l.paused = paused
	l.mu.Unlock()
	if resumed {
		l.backfill()
	}
}

func (l *Lane) backfill() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.queue != nil {
		for source := range l.entries {
			l.queue.Backfill(source)
		}
	}
}

func (l *Lane) queueDepth() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.queue == nil {
		return 0
	}
	return l.queue.Len()
}
