package delivery

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/golang/glog"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/atoll-federation/atoll/util/deliverer"
)

var errRetry = errors.New("the bundle is not in sync")

// Lane holds every bundle for one member, and delivers them whenever the member has a session. Bundles
// and results outlast sessions; a member that is rebuilt gets a new Lane.
type Lane struct {
	member     string
	dispatcher *Dispatcher
	metrics    laneMetrics

	// mu is never held across a request.
	mu      sync.Mutex
	entries map[Source]*entry
	// queue and cancel are the session's, and nil without one.
	queue  *deliverer.Deliverer[Source]
	cancel context.CancelFunc
	// lastAnswer is when a bundle last settled.
	lastAnswer time.Time
}

type entry struct {
	bundle *Bundle
	// putAt is when the bundle came.
	putAt time.Time
	progress
}

// Order is a bundle for a lane, with what its controller knows beside it.
type Order struct {
	Bundle *Bundle
	// Urgent lets a changed bundle overtake backfills.
	Urgent bool
	// Before is how the bundle stood when the last controller-manager ended, if that one had it. It stands
	// until the member says otherwise, and is ignored if the lane already has the source.
	Before *Result
}

// Put makes the order's bundle the wish of its source, and returns how it stands. It doesn't block, and
// does nothing for a bundle that the lane already has.
func (l *Lane) Put(o Order) Result {
	source := o.Bundle.owner.Source
	l.mu.Lock()
	defer l.mu.Unlock()
	old := l.entries[source]
	if old != nil && old.bundle.equal(o.Bundle) {
		old.bundle = o.Bundle // so that the lanes share one copy
		return old.result
	}

	e := &entry{bundle: o.Bundle, putAt: l.dispatcher.clock.Now()}
	switch {
	case old != nil:
		e.tried = old.tried
	case o.Before != nil:
		e.progress = resume(*o.Before, e.putAt)
	}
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
	delete(l.entries, source)
}

// LastAnswer returns when the member last settled a bundle. It tells a lane that is busy from one that
// is stuck.
func (l *Lane) LastAnswer() time.Time {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.lastAnswer
}

// connect ends the lane's session without waiting for it, and starts one with member unless that is nil.
// A new session has new watches and no backoff, and looks at every bundle.
func (l *Lane) connect(member memberAPI) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.cancel != nil {
		l.cancel()
		l.queue, l.cancel = nil, nil
	}
	if member == nil {
		return
	}

	d := l.dispatcher
	ctx, cancel := context.WithCancel(context.Background())
	queue := deliverer.New[Source](d.clock)
	l.queue, l.cancel = queue, cancel
	a := &applier{
		Options: d.options,
		member:  member,
		clock:   d.clock,
		changed: queue.Deliver,
		recheck: l.backfill,
		start:   func(run func(context.Context)) { d.sessions.Go(func() { run(ctx) }) },
		watches: map[schema.GroupVersionResource]*resourceWatch{},
	}
	for source, e := range l.entries {
		if e.trouble != nil {
			e.trouble.failingSince = time.Time{}
		}
		queue.Backfill(source)
	}
	d.sessions.Go(func() {
		queue.Run(ctx, d.options.Workers, func(ctx context.Context, source Source) error { return l.deliver(ctx, a, source) })
	})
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

func (l *Lane) deliver(ctx context.Context, a *applier, source Source) error {
	l.mu.Lock()
	e := l.entries[source]
	if e == nil {
		l.mu.Unlock()
		return nil
	}
	try := attempt{bundle: e.bundle, first: !e.tried, holdWrites: e.repairWait(l.dispatcher.clock.Now()) > 0}
	l.mu.Unlock()

	r := a.apply(ctx, try)

	for _, c := range r.changes {
		glog.V(2).Infof("Member %s: %s %s for %s", l.member, c.action, c.object, source)
		l.metrics.writes[c.action].Inc()
		if c.action == adopt {
			l.dispatcher.listenerFor(source).Adopted(source, l.member, c.object.String())
		}
	}
	return l.record(ctx, e, try, r)
}

// record takes in a report, unless its session has ended or its bundle was replaced meanwhile.
func (l *Lane) record(ctx context.Context, e *entry, try attempt, r report) error {
	source := try.bundle.owner.Source
	l.mu.Lock()
	defer l.mu.Unlock()
	if ctx.Err() != nil || l.entries[source] != e {
		return nil
	}

	now, old := l.dispatcher.clock.Now(), e.progress
	var then next
	e.progress, then = old.advance(try, r, l.dispatcher.options.Patience, now)
	for _, p := range r.problems {
		glog.V(2).Infof("Member %s: %s for %s: %s: %s", l.member, p.Object, source, p.Reason, p.Message)
		l.metrics.errors[p.Reason].Inc()
	}
	if !slices.ContainsFunc(r.problems, isProgressing) {
		l.lastAnswer = now
	}
	if e.converged && !old.converged && len(r.changes) > 0 {
		l.metrics.duration.Observe(now.Sub(e.putAt).Seconds())
	}
	if !e.result.equal(old.result) {
		l.dispatcher.listenerFor(source).ResultChanged(source)
	}
	if then.after > 0 {
		l.queue.DeliverAfter(source, then.after)
	}
	if then.retry {
		return errRetry
	}
	return nil
}
