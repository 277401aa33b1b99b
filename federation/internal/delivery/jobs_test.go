package delivery

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/apply"
	"github.com/atoll-federation/atoll/federation/internal/bundle"
	"github.com/atoll-federation/atoll/federation/internal/manifest"
	"github.com/atoll-federation/atoll/federation/internal/model"
	"github.com/atoll-federation/atoll/test/expect"
)

func migration(version string) manifest.Object {
	return object("Job/migrate", `
spec:
  ttlSecondsAfterFinished: 0
  template:
    spec: {restartPolicy: Never, containers: [{name: it, image: "migrate:`+version+`"}]}`)
}

func (f *fixture) finish(job manifest.Object, failed bool) {
	f.t.Helper()
	const at = `"2026-01-01T00:00:00Z"`
	status := `"completionTime": ` + at + `, "succeeded": 1,
		"conditions": [{"type": "SuccessCriteriaMet", "status": "True"}, {"type": "Complete", "status": "True"}]`
	if failed {
		status = `"failed": 1, "conditions": [{"type": "FailureTarget", "status": "True"}, {"type": "Failed", "status": "True"}]`
	}
	f.patch(job, fmt.Sprintf(`{"status": {"startTime": %s, %s}}`, at, status), "status")
}

// expire deletes a Job as its time to live does.
func (f *fixture) expire(job manifest.Object) {
	f.t.Helper()
	options := metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationForeground)}
	check(f.t, f.resource(job).Delete(f.t.Context(), job.Name, options))
}

// jobCreation is the two writes that create a Job with a time to live.
var jobCreation = []string{"apply jobs/migrate", "apply jobs/migrate"}

// wantJobWrites is wantWrites for Jobs alone.
func (f *fixture) wantJobWrites(want ...string) {
	f.t.Helper()
	writes := slices.DeleteFunc(f.session.TakeRequests("apply"), func(r string) bool { return !strings.Contains(r, " jobs/") })
	wantStrings(f.t, "writes of Jobs", writes, want...)
}

// runToExpiry lets a Job complete and expire.
func (f *fixture) runToExpiry(job manifest.Object) {
	f.t.Helper()
	f.finish(job, false)
	f.expire(job)
	f.awaitGone(job)
}

func TestExpiredJobIsNotRunAgain(t *testing.T) {
	for want, failed := range map[string]bool{"1/1 rolled out": false, "failed Job/migrate: it has failed": true} {
		t.Run(want, func(t *testing.T) {
			f := newWorkloadFixture(t)
			job := migration("v1")
			f.sync(job)
			f.awaitHealth("0% Job/migrate: it has not completed yet")

			// The Job finishes and is deleted before the lane sees either event.
			thaw := f.session.FreezeWatches()
			f.finish(job, failed)
			f.expire(job)
			f.awaitGone(job)
			thaw()
			f.awaitHealth(want)
			f.resync()
			f.deliver(f.bundle(job, configMap("it")))
			before := f.result()
			expect.Equal(t, "whether it failed", failed, before.Jobs[0].Failed)

			f.restart()
			f.lane.Put(bundle.Order{Bundle: f.bundle(job, configMap("it")), Previous: &model.Result{Jobs: before.Jobs}})
			f.await()
			expect.Equal(t, "the result after a restart", before, f.result())
			f.wantJobWrites()

			f.deliver(f.bundle(migration("v2"), configMap("it")))
			f.wantJobWrites(jobCreation...)
			f.awaitHealth("0% Job/migrate: it has not completed yet")
		})
	}
}

func TestJobThatExpiresDuringAnOutageHasRun(t *testing.T) {
	f := newWorkloadFixture(t)
	job := migration("v1")
	f.sync(job)
	f.lane.setSession(nil)
	f.runToExpiry(job)
	f.resync()
	f.awaitHealth("1/1 rolled out")
	f.wantWrites()
}

func TestTimeToLiveCountsWhoeverSetsIt(t *testing.T) {
	f := newWorkloadFixture(t)
	job := migration("v1")
	delete(job.Content["spec"].(map[string]any), "ttlSecondsAfterFinished")
	expect.Equal(t, "the records of a Job that stays", nil, f.deliver(f.bundle(job)).Jobs)
	f.session.TakeRequests()
	f.patch(job, `{"spec": {"ttlSecondsAfterFinished": 60}}`)
	f.finish(job, false)
	f.awaitHealth("1/1 rolled out")
	f.expire(job)
	f.awaitGone(job)
	f.resync()
	f.wantJobWrites()
	f.restart()
	f.deliver(f.bundle(job))
	f.wantJobWrites()
}

func TestJobThatIsDeletedUnfinishedIsRunAgain(t *testing.T) {
	policies := []metav1.DeletionPropagation{metav1.DeletePropagationBackground, metav1.DeletePropagationForeground}
	for _, propagation := range policies {
		t.Run(string(propagation), func(t *testing.T) {
			f := newWorkloadFixture(t)
			job := migration("v1")
			f.sync(job)
			first := f.get(job).GetUID()
			check(t, f.resource(job).Delete(t.Context(), job.Name, metav1.DeleteOptions{PropagationPolicy: &propagation}))
			eventually(t, func() error {
				live, err := f.resource(job).Get(t.Context(), job.Name, metav1.GetOptions{})
				if err == nil && live.GetUID() == first {
					err = fmt.Errorf("it is still %s", first)
				}
				return err
			})
		})
	}
}

func TestOnlyARemovalThatIsCarriedOutForgetsAJob(t *testing.T) {
	f := newWorkloadFixture(t)
	job := migration("v1")
	f.sync(job, configMap("it"))
	f.runToExpiry(job)
	f.awaitHealth("1/1 rolled out")

	f.order(bundle.Order{Bundle: f.removal(bundle.ScopeWorkload), Paused: true}, "ConfigMap/it Paused", "ConfigMap/atoll-jobs-web Paused")
	f.deliver(f.bundle(job, configMap("it")))
	f.wantWrites()

	expect.Equal(t, "the removal's result", model.Result{Settled: true}, f.deliver(f.removal(bundle.ScopeWorkload)))
	f.wantWrites("delete configmaps/it", "delete configmaps/atoll-jobs-web")
	f.deliver(f.bundle(job))
	f.wantJobWrites(jobCreation...)
}

// restoreHost starts a lane that knows nothing, for a source that was created again.
func (f *fixture) restoreHost() {
	f.restart()
	f.SourceUID += "-restored"
	clear(f.listed)
}

func TestJobIsNotRunAgainAfterARestoreOfTheHost(t *testing.T) {
	job := migration("v2")
	for name, test := range map[string]func(*fixture){
		"it had expired": func(f *fixture) { f.runToExpiry(job) },
		"it expires afterwards": func(f *fixture) {
			f.restoreHost()
			f.sync(job)
			f.runToExpiry(job)
		},
		"the host lacked the Job for a while": func(f *fixture) {
			f.runToExpiry(job)
			f.restoreHost()
			f.sync(configMap("it"))
		},
		"a prune of it was cancelled": func(f *fixture) {
			f.runToExpiry(job)
			f.release(job).Released = false
			f.sync()
			f.Prunes = nil
		},
		"the host had an older version, and knew that it has run": func(f *fixture) {
			f.runToExpiry(job)
			f.restoreHost()
			older := f.bundle(migration("v1"))
			run := v1alpha1.JobRun{Name: job.Name, Digest: older.Find(job.Ref).Annotations[bundle.AnnotationDigest]}
			f.order(bundle.Order{Bundle: older, Previous: &model.Result{Jobs: []v1alpha1.JobRun{run}}})
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := newWorkloadFixture(t)
			f.sync(job)
			test(f)
			f.restoreHost()
			steps, _ := apply.NewDryRun(t.Context(), f.session, f.policy).Apply(t.Context(), f.bundle(job))
			wantStrings(t, "the steps of a dry run", formatSteps(steps))
			f.deliver(f.bundle(job))
			f.awaitHealth("1/1 rolled out")
			f.wantJobWrites()

			f.deliver(f.bundle(migration("v3")))
			f.wantJobWrites(jobCreation...)
			f.lane.Put(bundle.Order{Bundle: f.removal(bundle.ScopeWorkload)})
			f.awaitGone(configMap("atoll-jobs-web"))
		})
	}
}

func TestRenamedWorkloadRunsNoJobAgain(t *testing.T) {
	f := newWorkloadFixture(t)
	job := migration("v1")
	f.sync(job)
	f.runToExpiry(job)
	f.as("renamed").deliver(f.bundle(job))
	f.awaitPresent(configMap("atoll-jobs-renamed"))
	f.wantJobWrites()
}

func TestJobDoesNotExpireBeforeItIsRecorded(t *testing.T) {
	f := newWorkloadFixture(t)
	job := migration("v1")
	restore := f.session.Fail(http.StatusForbidden, "apply configmaps/atoll-jobs-web")
	f.deliver(f.bundle(job), "Job/migrate ApplyFailed", "ConfigMap/atoll-jobs-web ApplyFailed")
	f.stop()
	expect.Equal(t, "the time to live", "2147483647", f.field(job, "spec", "ttlSecondsAfterFinished"))
	uid := f.get(job).GetUID()

	restore()
	f.restart()
	f.deliver(f.bundle(job))
	expect.Equal(t, "the time to live", "0", f.field(job, "spec", "ttlSecondsAfterFinished"))
	expect.Equal(t, "the UID", uid, f.get(job).GetUID())
}

func TestHostsRecordOfAJobIsCopiedToTheMember(t *testing.T) {
	f := newWorkloadFixture(t)
	b := f.bundle(migration("v1"))
	run := v1alpha1.JobRun{Name: "migrate", Digest: b.Find(migration("v1").Ref).Annotations[bundle.AnnotationDigest]}
	f.order(bundle.Order{Bundle: b, Previous: &model.Result{Jobs: []v1alpha1.JobRun{run}}})
	f.restart()
	f.deliver(b)
	f.wantWrites("apply configmaps/atoll-jobs-web")
}
