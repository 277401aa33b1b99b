package delivery

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/golang/glog"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/bundle"
	"github.com/atoll-federation/atoll/federation/internal/member"
	"github.com/atoll-federation/atoll/federation/internal/model"
)

var errRetry = errors.New("the bundle is not in sync")

// connect ends the lane's session without waiting for it, and starts one with member unless that is nil.
// A new session has new watches and no backoff, and looks at every bundle.
func (l *directLane) connect(member member.Session) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.watches != nil {
		for source := range l.bySource {
			l.noteJobs(l.watches, source) // one that was just created may be gone by the next session
		}
	}
	l.stop()
	if l.watches = nil; member == nil {
		return
	}
	for source, e := range l.bySource {
		if e.looked = false; e.result.Health != nil {
			e.result.Health = nil
			l.dispatcher.listenerFor(source).ResultChanged(source)
		}
	}
	ctx := l.start()
	d, queue := l.dispatcher, l.queue
	ws := newWatches(ctx, member, d.options, d.clock, d.sessions.Go)
	ws.changed = func(source model.SourceRef) {
		if source.IsWorkload() {
			l.jobs(ws, source)
		}
		queue.Deliver(source)
	}
	ws.statusChanged = func(source model.SourceRef) { l.statusChanged(ws, source) }
	ws.recheck, ws.workloads.completed = l.backfill, func() { l.workloadsCounted(ws) }
	l.watches = ws
	open := sync.OnceValue(func() func() { return d.openings.Enter(ctx) })
	d.sessions.Go(func() {
		queue.RunIn(ctx, &d.pool, d.options.Workers, func(ctx context.Context, source model.SourceRef) error {
			defer open()()
			return l.deliver(ctx, ws, source)
		})
	})
}

func (l *directLane) deliver(ctx context.Context, ws *watches, source model.SourceRef) error {
	l.mu.Lock()
	e := l.bySource[source]
	if e == nil {
		ws.stopIdle(l.needed)
		l.mu.Unlock()
		return nil
	}
	desired, survey := e.bundle, e.survey && e.bundle.Removal == ""
	t := attempt{
		bundle:  desired,
		first:   !e.tried,
		mayWait: e.mayWait(l.dispatcher.clock.Now()),
		paused:  func() bool { return l.holdsBack(source, e) },
		confirm: sync.OnceValue(func() error { return l.dispatcher.confirm(ctx, desired, l) }),
		jobs:    func() []v1alpha1.JobRun { return l.jobs(ws, source) },
		newer:   func(holders []bundle.Holder) []*bundle.Bundle { return l.newerThan(e, holders) },
		writer:  forReal{},
	}
	l.need(desired, 1)
	l.mu.Unlock()

	r := t.try(ctx, ws)
	l.announce(source, r.changes)
	if r.leftBehind && len(r.problems) == 0 {
		l.dispatcher.listenerFor(source).LeftBehind(source, l.member, "Namespace/"+desired.Namespace)
	}
	if survey {
		r.found, r.surveyed = ws.survey(ctx, desired.Namespace, r)
	}

	l.mu.Lock()
	defer l.mu.Unlock()
	if desired.Removal != "" && (len(r.changes) > 0 || len(r.problems) == 0) {
		l.forgetJobs(source)
	}
	l.need(desired, -1)
	ws.stopIdle(l.needed)
	if ctx.Err() != nil || l.bySource[source] != e {
		l.noteJobs(ws, source)
		return nil
	}
	return l.record(e, r)
}

func (l *directLane) announce(source model.SourceRef, changes []change) {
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
	e.looked, e.result.HealthUnverified = true, false
	e.result.Jobs, e.result.FoundWorkloads = old.result.Jobs, old.result.FoundWorkloads
	if r.surveyed {
		e.survey, e.result.FoundWorkloads = false, r.found
	}
	l.review(e)
	for _, p := range r.problems {
		glog.V(2).Infof("Member %s: %s for %s: %s: %s", l.member, p.Object, source, p.Reason, p.Message)
	}
	l.metrics.countErrors(r)
	if !slices.ContainsFunc(r.problems, isProgressing) {
		l.lastAnswer = now
	}
	if e.converged && !old.converged && len(r.changes) > 0 {
		l.metrics.duration.Observe((l.dispatcher.uptime() - e.putAt).Seconds())
	}
	if !e.result.Equal(old.result) {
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
