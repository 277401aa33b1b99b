package delivery

import (
	"slices"

	batchv1 "k8s.io/api/batch/v1"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/bundle"
	"github.com/atoll-federation/atoll/federation/internal/health"
	"github.com/atoll-federation/atoll/federation/internal/model"
)

// A Job that its time to live has removed leaves no trace in the member, so a workload's Result records those
// that were created. One that is absent is taken to have finished, unless the watch saw it go unfinished. The
// time to live is read from the member's Job, since admission control may have added it.

var jobKind = health.Job.WithVersion(batchv1.SchemeGroupVersion.Version)

// isRun reports whether a record is of this very manifest.
func isRun(o *bundle.Object, run v1alpha1.JobRun) bool {
	return o.GroupKind == health.Job && run.Name == o.Name && run.Digest == o.Annotations[bundle.AnnotationDigest]
}

// isRecorded reports whether the object is a workload's Job whose end must not be missed.
func (o *observed) isRecorded() bool {
	return o != nil && o.gist != nil && o.gist.runDigest != "" && o.source.IsWorkload()
}

// takeJobs returns the Jobs in a workload's namespace, and its own that have gone since the last call.
func (ws *watches) takeJobs(source model.SourceRef) (present, gone map[string]*observed) {
	w := ws.running(jobKind)
	if w == nil {
		return nil, nil
	}
	namespace, _ := source.Workload()
	return w.store.takeGone(namespace, source)
}

// jobsOf returns the records of a bundle's Jobs: those from before, corrected by what the watch has seen. It
// uses up the store's memory of the source's Jobs that went, so the caller must keep the answer.
func (ws *watches) jobsOf(b *bundle.Bundle, before []v1alpha1.JobRun) (runs []v1alpha1.JobRun) {
	present, gone := ws.takeJobs(b.Source)
	if b.Removal != "" {
		return before // until it has begun, a removal can be called off
	}
	for i := range b.Objects {
		wished := &b.Objects[i]
		if wished.GroupKind != health.Job {
			continue
		}
		last, ended := present[wished.Name], false
		if last == nil {
			last, ended = gone[wished.Name], true
		}
		switch known := slices.IndexFunc(before, func(run v1alpha1.JobRun) bool { return run.Name == wished.Name }); {
		case last == nil || last.source != b.Source:
			if known >= 0 {
				runs = append(runs, before[known])
			}
		case !last.isRecorded(), last.discarded, (ended || last.terminating) && !last.gist.health.Finished:
		default:
			runs = append(runs, v1alpha1.JobRun{Name: wished.Name, Digest: last.gist.runDigest, Failed: last.gist.health.Failed})
		}
	}
	return runs
}

// noteJobs brings the records of a source up to date, and returns them. It needs the lock held.
func (l *directLane) noteJobs(ws *watches, source model.SourceRef) []v1alpha1.JobRun {
	if !source.IsWorkload() {
		return nil
	}
	e := l.bySource[source]
	switch {
	case e == nil:
		ws.takeJobs(source) // nobody will ask
		return nil
	case l.watches == ws:
		if runs := ws.jobsOf(e.bundle, e.result.Jobs); !slices.Equal(runs, e.result.Jobs) {
			e.result.Jobs = runs
			l.dispatcher.listenerFor(source).ResultChanged(source)
		}
	}
	return e.result.Jobs
}

// forgetJobs needs the lock held.
func (l *directLane) forgetJobs(source model.SourceRef) {
	if e := l.bySource[source]; e != nil && e.result.Jobs != nil {
		e.result.Jobs = nil
		l.dispatcher.listenerFor(source).ResultChanged(source)
	}
}

// jobs is noteJobs with the lock.
func (l *directLane) jobs(ws *watches, source model.SourceRef) []v1alpha1.JobRun {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.noteJobs(ws, source)
}

// hasRun reports whether an object is a Job that is not to be created again.
func (a *applier) hasRun(object *bundle.Object) bool {
	return object.GroupKind == health.Job && slices.ContainsFunc(a.jobs(), func(run v1alpha1.JobRun) bool { return isRun(object, run) })
}
