package delivery

import (
	"fmt"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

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
			f.wantWrites("apply configmaps/it")

			f.deliver(f.bundle(migration("v2"), configMap("it")))
			f.wantWrites("apply jobs/migrate")
			f.awaitHealth("0% Job/migrate: it has not completed yet")
		})
	}
}

func TestJobThatExpiresDuringAnOutageHasRun(t *testing.T) {
	f := newWorkloadFixture(t)
	job := migration("v1")
	f.sync(job)
	f.lane.setSession(nil)
	f.finish(job, false)
	f.expire(job)
	f.awaitGone(job)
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
	f.wantWrites()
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
	f.finish(job, false)
	f.expire(job)
	f.awaitGone(job)
	f.awaitHealth("1/1 rolled out")

	f.order(bundle.Order{Bundle: f.removal(bundle.ScopeWorkload), Paused: true}, "ConfigMap/it Paused")
	f.deliver(f.bundle(job, configMap("it")))
	f.wantWrites()

	expect.Equal(t, "the removal's result", model.Result{Settled: true}, f.deliver(f.removal(bundle.ScopeWorkload)))
	f.deliver(f.bundle(job))
	f.wantWrites("delete configmaps/it", "apply jobs/migrate")
}
