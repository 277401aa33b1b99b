package delivery

import (
	"context"
	"errors"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/bundle"
	"github.com/atoll-federation/atoll/federation/internal/model"
	"github.com/atoll-federation/atoll/util/text"
)

// speaksOf reports whether a Work's status is about its present spec, in this lane's cluster.
func (l *workLane) speaksOf(work *heldWork) bool {
	return work.status.ObservedGeneration == work.generation && work.status.ClusterID == l.clusterID
}

// read takes in the status of a Work that holds e's bundle. Until that speaks of it, the last result stands.
func (l *workLane) read(source model.SourceRef, e *entry, r *workRecord, work *heldWork) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.bySource[source] != e || l.queue == nil {
		return
	}
	var last int64
	for _, act := range work.status.Acts {
		last = max(last, act.Serial)
	}
	if r.work != work.uid {
		r.work, r.acts = work.uid, last // an earlier controller-manager has told of these
	}

	result := e.result
	if l.speaksOf(work) {
		result = ResultOf(work.status)
	} else if r.unwritten {
		result = model.Result{Jobs: result.Jobs}
	}
	// An agent that follows another host no longer corrects what it has said here.
	if result.HealthUnverified = false; !l.speaksOf(work) || l.election.FollowsOtherHost() || e.bundle.Removal != "" {
		result.Health = nil
	}
	if !source.IsWorkload() {
		result.Health, result.Jobs = nil, nil
	}
	e.trouble, e.written = nil, e.written || !l.speaksOf(work)
	if result.Equal(e.result) && last == r.acts {
		r.unwritten = false
		return
	}
	if e.attempted && !l.news.TryAccept() {
		l.queue.DeliverAfter(source, time.Second)
		return
	}
	l.tell(source, work.status.Acts, r.acts)
	r.acts, r.unwritten = last, false

	now := l.dispatcher.clock.Now()
	if result.Settled {
		l.lastAnswer = now
	}
	if result.Synced() && !e.converged && e.written {
		l.metrics.duration.Observe((l.dispatcher.uptime() - e.putAt).Seconds())
	}
	e.attempted, e.converged = true, e.converged || result.Synced()
	l.setResult(source, e, result)
}

func (l *workLane) tell(source model.SourceRef, acts []v1alpha1.WorkAct, told int64) {
	listener := l.dispatcher.listenerFor(source)
	for _, act := range acts {
		switch object := text.Line(act.Object, maxObjectName); {
		case act.Serial <= told:
		case act.Action == ActAdopted:
			listener.Adopted(source, l.member, object)
		case act.Action == ActDeleted:
			listener.Deleted(source, l.member, object)
		case act.Action == ActLeftBehind:
			listener.LeftBehind(source, l.member, object)
		}
	}
}

// setResult needs the lock held.
func (l *workLane) setResult(source model.SourceRef, e *entry, result model.Result) {
	if !result.Equal(e.result) {
		if !slices.Equal(result.Problems, e.result.Problems) {
			l.metrics.countErrors(report{problems: result.Problems})
		}
		e.result = result
		l.dispatcher.listenerFor(source).ResultChanged(source)
	}
}

// fail reports that e's bundle is not in its Work, and returns an error if trying again can help.
func (l *workLane) fail(ctx context.Context, source model.SourceRef, e *entry, r *workRecord, err error) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if errors.Is(ctx.Err(), context.Canceled) || l.bySource[source] != e {
		return nil
	}
	p := model.Problem{Object: "Work/" + bundle.WorkName(source), Reason: reasonFor(err), Message: text.Message("it can't be written on the host: " + err.Error())}
	switch {
	case errors.Is(err, bundle.ErrTooLarge):
		p.Reason, p.Message, err = v1alpha1.ReasonApplyFailed, text.Message(err.Error()), nil
	case apierrors.IsNotFound(err):
		p.Reason = v1alpha1.ReasonProgressing // the watch is behind
	}
	result := model.Result{Settled: true, Problems: []model.Problem{p}}
	if isProgressing(p) {
		if e.trouble == nil {
			e.trouble = &trouble{}
		}
		result = e.trouble.whileFailing(e.result, slices.Clone(result.Problems), l.dispatcher.options.Patience, l.dispatcher.clock.Now())
	}
	result.Jobs = e.result.Jobs
	r.unwritten = r.unwritten || !result.Equal(e.result)
	l.setResult(source, e, result)
	return err
}
