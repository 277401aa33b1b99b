package delivery

import (
	"slices"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/bundle"
	"github.com/atoll-federation/atoll/federation/internal/health"
	"github.com/atoll-federation/atoll/federation/internal/model"
)

// statusChanged takes in a change of an object's health. It makes no attempt, and so no request.
func (l *directLane) statusChanged(ws *watches, source model.SourceRef) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if e := l.bySource[source]; e != nil && l.watches == ws {
		before := e.result
		if l.review(e); !e.result.Equal(before) {
			l.dispatcher.listenerFor(source).ResultChanged(source)
		}
	}
}

// review brings the Jobs and the health in a result up to date with the watches. It needs the lock held, and
// a session.
func (l *directLane) review(e *entry) {
	if b := e.bundle; b.Source.IsWorkload() {
		e.result.Jobs = l.watches.jobsOf(b, e.result.Jobs)
		if e.looked && len(b.Objects) > 0 {
			e.result.Health = l.watches.healthOf(b, e.result.Jobs)
		}
	}
}

// healthOf returns nil unless the watches of all the bundle's kinds can be trusted.
func (ws *watches) healthOf(b *bundle.Bundle, jobs []v1alpha1.JobRun) *v1alpha1.WorkHealth {
	objects := make([]health.Named, len(b.Objects))
	for i := range b.Objects {
		wished := &b.Objects[i]
		w := ws.running(wished.GroupVersionKind())
		if w == nil {
			return nil
		}
		var live *observed
		if _, err := w.state(); err == nil {
			live = w.store.get(b.NameOf(wished.Ref))
		} else if !lacksKind(err) {
			return nil
		}
		objects[i] = health.Named{Name: wished.String(), Object: judge(b.Owner, wished, live, jobs)}
	}
	return new(health.Sum(objects))
}

// judge says how a wished object is doing. live is nil if the watch doesn't show it.
func judge(owner bundle.Owner, wished *bundle.Object, live *observed, jobs []v1alpha1.JobRun) (o health.Object) {
	if i := slices.IndexFunc(jobs, func(run v1alpha1.JobRun) bool { return isRun(wished, run) }); i >= 0 && (live == nil || live.terminating) {
		return health.Expired(wished.Content, jobs[i].Failed)
	}
	if wished.Origin != "" && live != nil && !live.terminating && live.isSharedBy(owner) && live.copiedFrom == wished.Origin {
		return o // its holders get new content one after the other, which is no rollout
	}
	d := decide(owner, wished, live)
	if !d.ours {
		return health.Missing(wished.GroupKind, wished.Content)
	}
	if live.gist != nil {
		o = live.gist.health
	}
	if d.action != leave && o.Lack == "" {
		o.Lack = "it is not as wished"
	}
	return o
}
