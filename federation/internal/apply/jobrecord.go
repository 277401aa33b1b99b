package apply

import (
	"context"
	"encoding/json"
	"maps"
	"math"

	"k8s.io/apimachinery/pkg/types"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/bundle"
	"github.com/atoll-federation/atoll/federation/internal/health"
	"github.com/atoll-federation/atoll/federation/internal/manifest"
)

// This file keeps the record of a workload's Jobs in the member: see records.go.

const (
	// annotationJobs holds a jobRecord as JSON.
	annotationJobs = v1alpha1.KeyPrefix + "jobs"
	// annotationUnrecorded is on a new Job until it is recorded and has the time to live of its manifest.
	annotationUnrecorded = v1alpha1.KeyPrefix + "unrecorded"
	fieldTimeToLive      = "ttlSecondsAfterFinished"
)

// jobRecord lists, by Ref.Key, the last version of each Job with a time to live that was created in the member.
type jobRecord map[string]recordedJob

type recordedJob struct {
	Digest string `json:"digest"`
	// SourceUID is the salt of the digest. The source gets another UID if it is restored from a file.
	SourceUID types.UID `json:"sourceUID"`
	Failed    bool      `json:"failed,omitempty"`
}

// has reports whether the record lists a Job with exactly the desired manifest.
func (r jobRecord) has(desired *bundle.Object) bool {
	job, found := r[desired.Key()]
	return found && desired.HasDigest(job.Digest, job.SourceUID)
}

// jobRecord returns a workload's cached record, and the ConfigMap that holds it or nil.
func (c *watchCache) jobRecord(b *bundle.Bundle) (jobRecord, *observed) {
	live := c.cachedRecord(b.Owner, jobRecordRef(b.Source))
	if live == nil || live.jobs == "" {
		return jobRecord{}, nil
	}
	var record jobRecord
	if json.Unmarshal([]byte(live.jobs), &record) != nil || record == nil {
		return jobRecord{}, live // it is written again from the host's records
	}
	return record, live
}

// findRecordedJob looks for a Job in the records of all workloads in a namespace, since a workload may have been renamed.
func (c *watchCache) findRecordedJob(b *bundle.Bundle, desired *bundle.Object) (job recordedJob, found bool) {
	w := c.runningWatch(configMapKind)
	if w == nil {
		return recordedJob{}, false
	}
	for _, live := range w.store.inNamespace(b.NameOf(jobRecordRef(b.Source)).Namespace) {
		if live.jobs == "" || live.terminating || live.federation != b.Federation {
			continue
		}
		var record jobRecord
		if json.Unmarshal([]byte(live.jobs), &record) == nil && record.has(desired) {
			return record[desired.Key()], true
		}
	}
	return recordedJob{}, false
}

// saveJobRecord brings the member's record up to date. It makes no request unless the record changes.
func (a *attempt) saveJobRecord(ctx context.Context) *problem {
	if !TraitsOf(a.Bundle.Source).RecordsJobs || a.isDryRun {
		return nil
	}
	if len(a.JobRuns()) > 0 {
		if err := a.awaitRecords(ctx); err != nil {
			return &problem{reason: ReasonFor(err), message: a.describe(err, false)}
		}
	}
	record, live := a.cache.jobRecord(a.Bundle)
	a.updateJobRecord(record)
	if len(record) == 0 && live == nil || a.isPaused() {
		return nil
	}

	ref := jobRecordRef(a.Bundle.Source)
	if len(record) > 0 || a.Bundle.Includes(ref) {
		return a.saveRecord(ctx, ref, annotationJobs, record)
	}
	resource, _ := resolveKind(ctx, a.cache.Session, configMapKind) // a built-in kind needs no request
	if err := a.unreported().discardLatest(ctx, liveObject{remote: a.remote(resource, ref), live: live}); err != nil {
		return &problem{reason: ReasonFor(err), message: "it can't be deleted: " + a.describe(err, false)}
	}
	return nil
}

// updateJobRecord updates a record from the bundle and its runs. A restored host may lack a Job, or have an older version
// of it. So a Job leaves the record only if its prune is released, if it is deleted unfinished, or if another version is
// created.
func (a *attempt) updateJobRecord(record jobRecord) {
	maps.DeleteFunc(record, func(name string, _ recordedJob) bool {
		ref := manifest.RefTo(health.Job, name)
		prune := a.Bundle.PruneOf(ref)
		return prune != nil && prune.Released && !a.Bundle.Includes(ref)
	})
	runs := a.JobRuns()
	for i := range a.Bundle.Objects {
		desired := &a.Bundle.Objects[i]
		if desired.GroupKind != health.Job {
			continue
		}
		_, isListed := record[desired.Key()]
		if isListed && !record.has(desired) && !a.cache.hasJob(a.Bundle.NameOf(desired.Ref)) {
			continue
		}
		run := findRun(runs, desired)
		if run != nil {
			record[desired.Key()] = recordedJob{Digest: run.Digest, SourceUID: a.Bundle.SourceUID, Failed: run.Failed}
		} else if record.has(desired) {
			delete(record, desired.Key())
		}
	}
}

// writeJob writes a Job so that it can't expire before it is recorded, whenever the process crashes: it creates the Job
// with a time to live that never ends, records it, and only then applies the manifest.
func (a *attempt) writeJob(
	ctx context.Context, target remote, desired *bundle.Object, live *observed, d decision,
) (decision, error) {
	spec, _ := desired.Content["spec"].(map[string]any)
	if d.action == Create && spec[fieldTimeToLive] != nil {
		created, err := a.write(ctx, target, withoutExpiry(desired, spec), nil, d)
		if err == nil {
			return a.applyObject(ctx, desired)
		}
		// If the member's admission control limits the time to live, the Job is recorded right after it is created.
		if ReasonFor(err) != v1alpha1.ReasonApplyFailed {
			return created, err
		}
	}
	if live != nil && live.isTrackedJob() {
		p := a.saveJobRecord(ctx)
		if p != nil {
			d.problem = &problem{reason: p.reason, message: "it waits for its record in " + jobRecordRef(a.Bundle.Source).String()}
			return d, nil //nolint:nilerr // the decision reports the problem
		}
	}
	return a.write(ctx, target, desired, live, d)
}

// withoutExpiry returns a Job with the same digest as the desired one, that is not in sync and doesn't expire.
func withoutExpiry(desired *bundle.Object, spec map[string]any) *bundle.Object {
	spec = maps.Clone(spec)
	spec[fieldTimeToLive] = math.MaxInt32
	job := *desired
	job.Content = maps.Clone(job.Content)
	job.Content["spec"] = spec
	job.Annotations = bundle.With(job.Annotations, annotationUnrecorded, "true")
	job.MetadataDigest = bundle.DigestMetadata(job.Labels, job.Annotations)
	return &job
}
