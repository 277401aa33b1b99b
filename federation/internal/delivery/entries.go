package delivery

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/atoll-federation/atoll/federation/internal/bundle"
	"github.com/atoll-federation/atoll/federation/internal/model"
	"github.com/atoll-federation/atoll/util/deliverer"
)

// entries is what both kinds of lane have: the bundles, how they stand, and the queue that works on them.
type entries struct {
	member     string
	dispatcher *Dispatcher
	metrics    laneMetrics

	// mu is never held across a request.
	mu       sync.Mutex
	bySource map[model.SourceRef]*entry
	paused   bool
	// queue and cancel are nil while the lane can't work.
	queue  *deliverer.Deliverer[model.SourceRef]
	cancel context.CancelFunc
	// lastAnswer is when a bundle last settled.
	lastAnswer time.Time
}

// entry is kept small, since a large fleet has a million.
type entry struct {
	bundle *bundle.Bundle
	// putAt is when the bundle came, and copiedAt when its copies last changed. Both are the dispatcher's uptime.
	putAt, copiedAt time.Duration
	progress
	paused, urgent bool
	// survey is set until Order.Survey has been answered.
	survey bool
	// written is set once a Pull member's lane has seen the bundle wait in its Work, which makes it a change.
	written bool
}

func newEntries(member string, d *Dispatcher) entries {
	return entries{member: member, dispatcher: d, metrics: d.metrics.forMember(member), bySource: map[model.SourceRef]*entry{}}
}

// put returns the order's entry, and the one before it. They are one if nothing has changed. It needs the
// lock held.
func (l *entries) put(o bundle.Order) (e, old *entry) {
	source := o.Bundle.Source
	old = l.bySource[source]
	same := old != nil && old.bundle.Equal(o.Bundle)
	if same && old.paused == o.Paused {
		old.bundle = o.Bundle // so that the lanes share one copy, with the latest basis
		return old, old
	}

	e = &entry{bundle: o.Bundle, paused: o.Paused, urgent: o.Urgent, putAt: l.dispatcher.uptime()}
	switch {
	case same && !slices.ContainsFunc(old.result.Problems, isPaused):
		e.progress = old.progress
	case old != nil:
		e.tried, e.result = old.tried, model.Result{Jobs: old.result.Jobs, FoundWorkloads: old.result.FoundWorkloads}
	case o.Previous != nil:
		e.progress = resume(*o.Previous, l.dispatcher.clock.Now())
	}
	e.copiedAt, e.survey = e.putAt, o.FindWorkloads
	if old != nil {
		if e.survey = old.survey; same || hasNoNewCopy(e.bundle, old.bundle) {
			e.copiedAt = old.copiedAt
		}
	} else if o.Previous != nil && o.Previous.Settled {
		e.copiedAt = -1 // before the process began
	}
	l.bySource[source] = e
	switch {
	case l.queue == nil:
	case o.Urgent && old == nil:
		l.queue.DeliverNew(source)
	case o.Urgent:
		l.queue.Deliver(source)
	default:
		l.queue.Backfill(source)
	}
	return e, old
}

func (l *entries) Get(source model.SourceRef) (*bundle.Bundle, model.Result) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if e := l.bySource[source]; e != nil {
		return e.bundle, e.result
	}
	return nil, model.Result{}
}

func (l *entries) Retry(source model.SourceRef) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.queue != nil {
		l.queue.Deliver(source)
	}
}

func (l *entries) LastResponse() time.Time {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.lastAnswer
}

// holdsBack reports whether nothing may be written for e. That is so too once e has been replaced or dropped,
// and then nobody reads its report.
func (l *entries) holdsBack(source model.SourceRef, e *entry) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.paused || e.paused || l.bySource[source] != e
}

// setPaused takes effect before the next write of any attempt.
func (l *entries) setPaused(paused bool) {
	l.mu.Lock()
	resumed := l.paused && !paused
	l.paused = paused
	l.mu.Unlock()
	if resumed {
		l.backfill()
	}
}

func (l *entries) backfill() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.queue != nil {
		for source := range l.bySource {
			l.queue.Backfill(source)
		}
	}
}

// stop ends the queue without waiting for its workers. It needs the lock held.
func (l *entries) stop() {
	if l.cancel != nil {
		l.cancel()
		l.queue, l.cancel = nil, nil
	}
}

// start makes a queue that has every bundle and no backoff, and returns the context that stop ends. It needs
// the lock held.
func (l *entries) start() context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	l.queue, l.cancel = deliverer.New[model.SourceRef](l.dispatcher.clock), cancel
	for source, e := range l.bySource {
		if e.trouble != nil {
			e.trouble.failingSince = time.Time{}
		}
		l.queue.Backfill(source)
	}
	return ctx
}

func (l *entries) queueDepth() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.queue == nil {
		return 0
	}
	return l.queue.Len()
}
