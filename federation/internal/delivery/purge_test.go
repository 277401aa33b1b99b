package delivery

import (
	"errors"
	"net/http"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/atoll-federation/atoll/federation/internal/bundle"
	"github.com/atoll-federation/atoll/federation/internal/manifest"
	"github.com/atoll-federation/atoll/test/expect"
)

// podOf creates a pod that an object owns, and that stays until end is called.
func (r *rig) podOf(owner manifest.Object) (pod manifest.Object, end func()) {
	r.t.Helper()
	pod = object("Pod/"+owner.Name, "spec: {containers: [{name: it, image: it}]}")
	r.awaitPresent(object("ServiceAccount/default", ""))
	r.create(pod)
	live := r.get(pod)
	live.SetOwnerReferences([]metav1.OwnerReference{*metav1.NewControllerRef(r.get(owner), owner.GroupVersionKind())})
	live.SetFinalizers([]string{"example.com/ending"})
	_, err := r.resource(pod).Update(r.t.Context(), live, metav1.UpdateOptions{})
	check(r.t, err)
	return pod, func() { r.patch(pod, `{"metadata": {"finalizers": null}}`) }
}

func (r *rig) awaitTerminating(o manifest.Object) {
	r.t.Helper()
	eventually(r.t, func() error {
		if r.get(o).GetDeletionTimestamp() == nil {
			return errors.New(o.String() + " is not being deleted")
		}
		return nil
	})
}

// awaitCollector returns once the garbage collector knows of all pods that were created so far.
func (r *rig) awaitCollector() {
	r.t.Helper()
	owner := configMap("collector")
	r.create(owner)
	pod, end := r.podOf(owner)
	r.delete(owner)
	r.awaitTerminating(pod)
	end()
}

func TestPurgeEndsOnlyOnceThePodsAreGone(t *testing.T) {
	r := newWorkloadRig(t)
	app, secret := web(1, "v1"), copyOf("aHVzaA==")
	r.sync(app, configMap("it"), secret, claim)
	pod, end := r.podOf(app)
	r.awaitCollector()

	result := r.deliver(r.removal(bundle.ScopeWorkload), "Deployment/web Terminating")
	expect.Equal(t, "health", nil, result.Health)
	r.awaitTerminating(pod)
	r.restart()
	r.deliver(r.removal(bundle.ScopeWorkload), "Deployment/web Terminating")
	r.wantPresent(configMap("it"), secret)

	end()
	r.await()
	r.awaitGone(pod)
	r.wantDeletes("delete deployments/web", "delete configmaps/it", "delete secrets/regcred")
	r.wantPresent(r.namespace(), claim)
	wantStrings(t, "events", r.host.heard(), "deleted Deployment/web", "deleted ConfigMap/it", "deleted Secret/regcred")
}

func TestPurgeDeletesNothingWithoutCause(t *testing.T) {
	r := newWorkloadRig(t)
	app := web(1, "v1")
	r.sync(app, configMap("it"))
	r.order(bundle.Order{Bundle: r.removal(bundle.ScopeWorkload), Paused: true}, "Deployment/web Paused")

	r.restart()
	mend := r.wire.fail(http.StatusForbidden, "list jobs")
	r.deliver(r.removal(bundle.ScopeWorkload), "Namespace/team ApplyFailed")
	r.stop()
	mend()

	r.restart()
	r.host.onConfirm(func() error { return errors.New("it is placed again") })
	r.deliver(r.removal(bundle.ScopeWorkload), "Deployment/web Progressing")
	r.as("other").deliver(r.removal(bundle.ScopeWorkload))
	r.wantDeletes()
}

func TestRehearsedPurge(t *testing.T) {
	r := newWorkloadRig(t)
	r.sync(web(1, "v1"), configMap("it"), claim)
	steps, problems := NewRehearsal(t.Context(), r.wire, r.options).Try(t.Context(), r.removal(bundle.ScopeWorkload))
	expect.Equal(t, "problems", nil, problems)
	wantStrings(t, "steps", wordSteps(steps), "delete Deployment/web", "delete ConfigMap/it")
	wantStrings(t, "the estimate", wordSteps(Estimate(r.bundle(web(1, "v1"), configMap("it"), claim), r.removal(bundle.ScopeWorkload))), wordSteps(steps)...)
	r.wantDeletes()
}

func wordSteps(steps []Step) (words []string) {
	for _, s := range steps {
		words = append(words, s.Action+" "+s.Object.String())
	}
	return words
}

func TestPrunedJobTakesItsPods(t *testing.T) {
	r := newWorkloadRig(t)
	r.sync(migration("v1"), configMap("it"))
	pod, end := r.podOf(migration("v1"))
	end()
	r.deliver(r.bundle(web(1, "v1")))
	r.wantDeletes("delete jobs/migrate", "delete configmaps/it")
	r.awaitGone(pod)
	expect.Equal(t, "jobs", nil, r.result().Jobs)
}
