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

func (r *rig) finish(job manifest.Object, failed bool) {
	r.t.Helper()
	const at = `"2026-01-01T00:00:00Z"`
	status := `"completionTime": ` + at + `, "succeeded": 1, "conditions": [{"type": "SuccessCriteriaMet", "status": "True"}, {"type": "Complete", "status": "True"}]`
	if failed {
		status = `"failed": 1, "conditions": [{"type": "FailureTarget", "status": "True"}, {"type": "Failed", "status": "True"}]`
	}
	r.patch(job, fmt.Sprintf(`{"status": {"startTime": %s, %s}}`, at, status), "status")
}

// expire deletes a Job as its time to live does.
func (r *rig) expire(job manifest.Object) {
	r.t.Helper()
	check(r.t, r.resource(job).Delete(r.t.Context(), job.Name, metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationForeground)}))
}

func TestExpiredJobIsNotRunAgain(t *testing.T) {
	for want, failed := range map[string]bool{"1/1 rolled out": false, "failed Job/migrate: it has failed": true} {
		t.Run(want, func(t *testing.T) {
			r := newWorkloadRig(t)
			job := migration("v1")
			r.sync(job)
			r.awaitHealth("0% Job/migrate: it has not completed yet")

			// It finishes and goes before the lane hears of either.
			thaw := r.wire.freeze()
			r.finish(job, failed)
			r.expire(job)
			r.awaitGone(job)
			thaw()
			r.awaitHealth(want)
			r.lookAgain()
			r.deliver(r.bundle(job, configMap("it")))
			before := r.result()
			expect.Equal(t, "whether it failed", failed, before.Jobs[0].Failed)

			r.restart()
			r.lane.Put(bundle.Order{Bundle: r.bundle(job, configMap("it")), Previous: &model.Result{Jobs: before.Jobs}})
			r.await()
			expect.Equal(t, "the result after a restart", before, r.result())
			r.wantWrites("apply configmaps/it")

			r.deliver(r.bundle(migration("v2"), configMap("it")))
			r.wantWrites("apply jobs/migrate")
			r.awaitHealth("0% Job/migrate: it has not completed yet")
		})
	}
}

func TestJobThatGoesDuringAnOutageHasRun(t *testing.T) {
	r := newWorkloadRig(t)
	job := migration("v1")
	r.sync(job)
	r.lane.connect(nil)
	r.finish(job, false)
	r.expire(job)
	r.awaitGone(job)
	r.lookAgain()
	r.awaitHealth("1/1 rolled out")
	r.wantWrites()
}

func TestTimeToLiveCountsWhoeverSetsIt(t *testing.T) {
	r := newWorkloadRig(t)
	job := migration("v1")
	delete(job.Content["spec"].(map[string]any), "ttlSecondsAfterFinished")
	expect.Equal(t, "the records of a Job that stays", nil, r.deliver(r.bundle(job)).Jobs)
	r.wire.take()
	r.patch(job, `{"spec": {"ttlSecondsAfterFinished": 60}}`)
	r.finish(job, false)
	r.awaitHealth("1/1 rolled out")
	r.expire(job)
	r.awaitGone(job)
	r.lookAgain()
	r.wantWrites()
}

func TestJobThatIsDeletedUnfinishedIsRunAgain(t *testing.T) {
	for _, propagation := range []metav1.DeletionPropagation{metav1.DeletePropagationBackground, metav1.DeletePropagationForeground} {
		t.Run(string(propagation), func(t *testing.T) {
			r := newWorkloadRig(t)
			job := migration("v1")
			r.sync(job)
			first := r.get(job).GetUID()
			check(t, r.resource(job).Delete(t.Context(), job.Name, metav1.DeleteOptions{PropagationPolicy: &propagation}))
			eventually(t, func() error {
				live, err := r.resource(job).Get(t.Context(), job.Name, metav1.GetOptions{})
				if err == nil && live.GetUID() == first {
					err = fmt.Errorf("it is still %s", first)
				}
				return err
			})
		})
	}
}

func TestOnlyARemovalThatIsCarriedOutForgetsAJob(t *testing.T) {
	r := newWorkloadRig(t)
	job := migration("v1")
	r.sync(job, configMap("it"))
	r.finish(job, false)
	r.expire(job)
	r.awaitGone(job)
	r.awaitHealth("1/1 rolled out")

	r.order(bundle.Order{Bundle: r.removal(bundle.ScopeWorkload), Paused: true}, "ConfigMap/it Paused")
	r.deliver(r.bundle(job, configMap("it")))
	r.wantWrites()

	expect.Equal(t, "the removal's result", model.Result{Settled: true}, r.deliver(r.removal(bundle.ScopeWorkload)))
	r.deliver(r.bundle(job))
	r.wantWrites("delete configmaps/it", "apply jobs/migrate")
}
