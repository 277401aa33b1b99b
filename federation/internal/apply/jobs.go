package apply

import (
	"slices"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	"k8s.io/client-go/tools/cache"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/bundle"
	"github.com/atoll-federation/atoll/federation/internal/health"
	"github.com/atoll-federation/atoll/federation/internal/manifest"
	"github.com/atoll-federation/atoll/federation/internal/model"
)

// A Job that is deleted by its time to live leaves no trace in the member, and must not be created again. So a
// workload's Result records the Jobs that were created. A recorded Job that is absent is assumed to have finished,
// unless the watch saw it deleted unfinished. The time to live is read from the Job in the member, since admission
// control may have added it. jobrecord.go keeps these records in the member too.

var jobKind = health.Job.WithVersion(batchv1.SchemeGroupVersion.Version)

// JobRuns returns the records of a bundle's Jobs: the previous records, updated with the member's record and with what the
// watch has seen. The caller must keep the result, since a new session has seen no Job that was deleted before it.
func (a *Applier) JobRuns(b *bundle.Bundle, previous []v1alpha1.JobRun) (runs []v1alpha1.JobRun) {
	present, deleted := a.takeJobs(b.Source, func(name string) bool {
		return b.Find(manifest.RefTo(health.Job, name)) != nil
	})
	if b.IsRemoval() {
		return previous // a removal can be canceled until it has deleted something
	}
	for i := range b.Objects {
		desired := &b.Objects[i]
		if desired.GroupKind != health.Job {
			continue
		}
		job, exists := present[desired.Key()]
		if !exists {
			job = deleted[desired.Key()]
		}
		if job == nil || job.source != b.Source {
			if run, found := a.earlierRun(b, desired, previous); found {
				runs = append(runs, run)
			}
			continue
		}
		if !job.isTrackedJob() || job.discarded {
			continue
		}
		deletedUnfinished := (!exists || job.terminating) && !job.summary.health.Finished
		if deletedUnfinished {
			continue
		}
		run := v1alpha1.JobRun{Name: desired.Key(), Digest: job.summary.jobDigest, Failed: job.summary.health.Failed}
		if desired.HasDigest(run.Digest, job.sourceUID) {
			run.Digest = desired.Annotations[bundle.AnnotationDigest] // the source may have had another UID
		}
		runs = append(runs, run)
	}
	// A hook may have run as an ordinary Job, before it had that meaning.
	for i := range b.Hooks {
		run := findRun(previous, &b.Hooks[i])
		if run != nil {
			runs = append(runs, *run)
		}
	}
	slices.SortFunc(runs, func(x, y v1alpha1.JobRun) int { return strings.Compare(x.Name, y.Name) })
	return runs
}

// earlierRun returns the record of a Job that the watch has not seen. It prefers a record of the desired manifest.
func (a *Applier) earlierRun(b *bundle.Bundle, desired *bundle.Object, previous []v1alpha1.JobRun) (v1alpha1.JobRun, bool) {
	if run := findRun(previous, desired); run != nil {
		return *run, true
	}
	job, isRecorded := a.cache.findRecordedJob(b, desired)
	if isRecorded {
		digest := desired.Annotations[bundle.AnnotationDigest]
		return v1alpha1.JobRun{Name: desired.Key(), Digest: digest, Failed: job.Failed}, true
	}
	i := slices.IndexFunc(previous, func(run v1alpha1.JobRun) bool { return run.Name == desired.Key() })
	if i >= 0 {
		return previous[i], true
	}
	return v1alpha1.JobRun{}, false
}

// ForgetJobs frees what the cache remembers about the deleted Jobs of a source that no longer has a bundle.
func (a *Applier) ForgetJobs(source model.SourceRef) {
	a.takeJobs(source, func(string) bool { return false })
}

func (a *Applier) takeJobs(source model.SourceRef, isDesired func(name string) bool) (present, deleted map[string]*observed) {
	w := a.cache.runningWatch(jobKind)
	if w == nil {
		return nil, nil
	}
	return w.store.takeJobs(source, isDesired)
}

func (c *watchCache) hasJob(name cache.ObjectName) bool {
	w := c.runningWatch(jobKind)
	return w != nil && w.store.get(name) != nil
}

// isRecordedKind reports whether a desired object is a Job of a source that records its Jobs.
func (a *attempt) isRecordedKind(desired *bundle.Object) bool {
	return desired.GroupKind == health.Job && TraitsOf(a.Bundle.Source).RecordsJobs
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
		if run.Name == desired.Key() && run.Digest == desired.Annotations[bundle.AnnotationDigest] {
			return &runs[i]
		}
	}
	return nil
}
