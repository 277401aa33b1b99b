package delivery

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/golang/glog"

	"github.com/atoll-federation/atoll/util/deliverer"
)

var errRetry = errors.New("the bundle is not in sync")

// connect ends the lane's session without waiting for it, and starts one with member unless that is nil.
// A new session has new watches and no backoff, and looks at every bundle.
func (l *Lane) connect(member MemberAPI) {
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
	ws := newWatches(ctx, member, d.options, d.clock, d.sessions.Go)
	ws.changed, ws.recheck = queue.Deliver, l.backfill
	for source, e := range l.entries {
		if e.trouble != nil {
			e.trouble.failingSince = time.Time{}
		}
		queue.Backfill(source)
	}
	d.sessions.Go(func() {
		queue.Run(ctx, d.options.Workers, func(ctx context.Context, source Source) error { return l.deliver(ctx, ws, source) })
	})
}

func (l *Lane) deliver(ctx context.Context, ws *watches, source Source) error {
	l.mu.Lock()
	e := l.entries[source]
	if e == nil {
		ws.stopIdle(l.needed)
		l.mu.Unlock()
		return nil
	}
	bundle := e.bundle
	t := attempt{
		bundle:  bundle,
		first:   !e.tried,
		mayWait: e.mayWait(l.dispatcher.clock.Now()),
		paused:  func() bool { return l.holdsBack(source, e) },
		confirm: sync.OnceValue(func() error { return l.dispatcher.confirm(ctx, bundle, l) }),
		writer:  forReal{},
	}
	l.need(bundle, 1)
	l.mu.Unlock()

	r := t.try(ctx, ws)
	l.announce(source, r.changes)

	l.mu.Lock()
	defer l.mu.Unlock()
	l.need(bundle, -1)
	ws.stopIdle(l.needed)
	if ctx.Err() != nil || l.entries[source] != e {
		return nil
	}
	return l.record(e, r)
}

// holdsBack reports whether an attempt for e must stop writing. It must also once e has been replaced or
// dropped, and then nobody reads its report.
func (l *Lane) holdsBack(source Source, e *entry) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.paused || e.paused || l.entries[source] != e
}

func (l *Lane) announce(source Source, changes []change) {
	listener := l.dispatcher.listenerFor(source)
	for _, c := range changes {
		glog.V(2).Infof("Member %s: %s %s for %s", l.member, c.action, c.object, source)
		l.metrics.writes[c.action].Inc()
		switch {
		case c.action == adopt && !c.routine:
			listener.Adopted(source, l.member, c.object.String())
		case c.action == remove:
			listener.Deleted(source, l.member, c.object.String())
		}
	}
}

// record takes in a report. It needs the lock held.
func (l *Lane) record(e *entry, r report) error {
	source, now, old := e.bundle.Source, l.dispatcher.clock.Now(), e.progress
	var then next
	e.progress, then = old.advance(r, l.dispatcher.options.Patience, now)
	for _, p := range r.problems {
		glog.V(2).Infof("Member %s: %s for %s: %s: %s", l.member, p.Object, source, p.Reason, p.Message)
	}
	l.metrics.countErrors(r)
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
