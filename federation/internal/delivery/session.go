package delivery

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/golang/glog"
)

var errRetry = errors.New("the bundle is not in sync")

// connect ends the lane's session without waiting for it, and starts one with member unless that is nil.
// A new session has new watches and no backoff, and looks at every bundle.
func (l *directLane) connect(member MemberAPI) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.stop(); member == nil {
		return
	}
	ctx := l.start()
	d, queue := l.dispatcher, l.queue
	ws := newWatches(ctx, member, d.options, d.clock, d.sessions.Go)
	ws.changed, ws.recheck = queue.Deliver, l.backfill
	d.sessions.Go(func() {
		queue.Run(ctx, d.options.Workers, func(ctx context.Context, source Source) error { return l.deliver(ctx, ws, source) })
	})
}

func (l *directLane) deliver(ctx context.Context, ws *watches, source Source) error {
	l.mu.Lock()
	e := l.bySource[source]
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
	if r.leftBehind && len(r.problems) == 0 {
		l.dispatcher.listenerFor(source).LeftBehind(source, l.member, "Namespace/"+bundle.Namespace)
	}

	l.mu.Lock()
	defer l.mu.Unlock()
	l.need(bundle, -1)
	ws.stopIdle(l.needed)
	if ctx.Err() != nil || l.bySource[source] != e {
		return nil
	}
	return l.record(e, r)
}

func (l *directLane) announce(source Source, changes []change) {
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
func (l *directLane) record(e *entry, r report) error {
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
