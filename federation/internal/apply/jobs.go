package apply

import (
	"slices"

	batchv1 "k8s.io/api/batch/v1"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/bundle"
	"github.com/atoll-federation/atoll/federation/internal/health"
	"github.com/atoll-federation/atoll/federation/internal/model"
)

// A Job that is deleted by its time to live leaves no trace in the member, and must not be created again. So a
// workload's Result records the Jobs that were created. A recorded Job that is absent is assumed to have finished,
// unless the watch saw it deleted unfinished. The time to live is read from the Job in the member, since admission
// control may have added it.

var jobKind = health.Job.WithVersion(batchv1.SchemeGroupVersion.Version)

// JobRuns returns the records of a bundle's Jobs: the previous records, updated with what the watch has seen. It
// reports each deleted Job only once, so the caller must keep the result.
func (a *Applier) JobRuns(b *bundle.Bundle, previous []v1alpha1.JobRun) (runs []v1alpha1.JobRun) {
	present, deleted := a.takeJobs(b.Source)
	if b.IsRemoval() {
		return previous // a removal can be canceled until it has deleted something
	}
	for i := range b.Objects {
		desired := &b.Objects[i]
		if desired.GroupKind != health.Job {
			continue
		}
		job, exists := present[desired.Name]
		if !exists {
			job = deleted[desired.Name]
		}
		if job == nil || job.source != b.Source {
			if j := slices.IndexFunc(previous, func(run v1alpha1.JobRun) bool { return run.Name == desired.Name }); j >= 0 {
				runs = append(runs, previous[j])
			}
			continue
		}
		if !job.isTrackedJob() || job.discarded {
			continue
		}
		deletedUnfinished := (!exists || job.terminating) && !job.summary.health.Finished
		if !deletedUnfinished {
			runs = append(runs, v1alpha1.JobRun{
				Name:   desired.Name,
				Digest: job.summary.jobDigest,
				Failed: job.summary.health.Failed,
			})
		}
	}
	return runs
}

// ForgetJobs frees what the cache remembers about the deleted Jobs of a source that no longer has a bundle.
func (a *Applier) ForgetJobs(source model.SourceRef) {
	a.takeJobs(source)
}

func (a *Applier) takeJobs(source model.SourceRef) (present, deleted map[string]*observed) {
	w := a.cache.runningWatch(jobKind)
	if w == nil {
		return nil, nil
	}
	return w.store.takeJobs(source)
}

// isTrackedJob reports whether the object is a Job with a time to live, of a source that records its Jobs.
func (o *observed) isTrackedJob() bool {
	return o.summary != nil && o.summary.jobDigest != "" && TraitsOf(o.source).RecordsJobs
}

// hasRun reports whether a desired object is a Job that must not be created again.
func (a *attempt) hasRun(desired *bundle.Object) bool {
	return desired.GroupKind == health.Job && findRun(a.JobRuns(), desired) != nil
}

// findRun returns the record of a Job with exactly the desired manifest, or nil.
func findRun(runs []v1alpha1.JobRun, desired *bundle.Object) *v1alpha1.JobRun {
	if desired.GroupKind != health.Job {
		return nil
	}
	for i, run := range runs {
		if run.Name == desired.Name && run.Digest == desired.Annotations[bundle.AnnotationDigest] {
			return &runs[i]
		}
	}
	return nil
}
