package delivery

import (
	"errors"
	"fmt"
	"net/http"
	"sync/atomic"
	"testing"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/bundle"
	"github.com/atoll-federation/atoll/federation/internal/model"
	"github.com/atoll-federation/atoll/test/expect"
)

func TestHealthFollowsTheWatch(t *testing.T) {
	r := newWorkloadRig(t)
	first := r.deliver(r.bundle(web(4, "v1"), configMap("it")))
	expect.Equal(t, "the first health", "0% Deployment/web: 0 of 4 pods are ready", wordHealth(first.Health))
	r.wire.take()

	told := r.host.results.Load()
	for range freeRepairs + 1 {
		r.runPods(web(4, "v1"), 3)
		r.awaitHealth("75% Deployment/web: 3 of 4 pods are ready")
		r.runPods(web(4, "v1"), 4)
		r.awaitHealth("4/4 rolled out")
	}
	r.await()
	wantStrings(t, "requests", r.wire.take("apply", "get", "list"))
	expect.Equal(t, "changes that were told", 2*(freeRepairs+1), int(r.host.results.Load()-told))

	// The watch still shows the old version, which was rolled out.
	thaw := r.wire.freeze()
	second := r.deliver(r.bundle(web(4, "v2"), configMap("it")))
	expect.Equal(t, "the health after an apply", "100% Deployment/web: its controller has yet to see the last change", wordHealth(second.Health))
	thaw()
	r.runPods(web(4, "v2"), 4)
	r.awaitHealth("4/4 rolled out")
}

func TestPausedBundleObserves(t *testing.T) {
	r := newWorkloadRig(t)
	result := r.order(bundle.Order{Bundle: r.bundle(web(2, "v1")), Paused: true}, "Deployment/web Paused")
	expect.Equal(t, "health", v1alpha1.WorkHealth{Replicas: 2, Message: "Deployment/web: it is missing"}, *result.Health)

	r.sync(web(2, "v1"))
	r.order(bundle.Order{Bundle: r.bundle(web(2, "v2")), Paused: true}, "Deployment/web Paused")
	r.runPods(web(2, "v1"), 2)
	r.awaitHealth("100% Deployment/web: it is not as wished")
	r.wantWrites()
}

func TestHealthIsUnknownUntilTheMemberShowsIt(t *testing.T) {
	r := newWorkloadRig(t)
	b := r.bundle(web(1, "v1"))
	r.deliver(b)
	r.runPods(web(1, "v1"), 1)
	r.awaitHealth("1/1 rolled out")
	before := r.result()

	open := make(chan struct{})
	r.wire.on("watch deployments", func() int { <-open; return 0 })
	r.lane.connect(r.wire)
	expect.Equal(t, "the result in a new session", model.Result{Settled: true}, r.result())
	close(open)
	r.awaitHealth("1/1 rolled out")

	r.restart()
	expect.Equal(t, "the result after a restart", model.Result{Settled: true, HealthUnverified: true}, r.lane.Put(bundle.Order{Bundle: b, Previous: &before}))
	r.awaitHealth("1/1 rolled out")
	expect.Equal(t, "the result once checked", before, r.result())

	mend := r.wire.fail(http.StatusForbidden, "watch deployments", "list deployments")
	r.lookAgain()
	r.awaitHealth("unknown")
	mend()
	r.awaitHealth("1/1 rolled out")
}

func TestHealthOfACustomKind(t *testing.T) {
	r := newWorkloadRig(t, func(r *rig) { r.options.WorkloadKinds = append(r.options.WorkloadKinds, r.widget("v1").GroupKind) })
	widget := r.widget("v1")
	r.deliver(r.bundle(widget), "Widget/it ApplyFailed")
	r.awaitHealth("100% Widget/it: it is missing")

	// A member with no streaming lists.
	var refused atomic.Bool
	r.wire.on("watch widgets", func() int {
		if refused.CompareAndSwap(false, true) {
			return http.StatusUnprocessableEntity
		}
		return 0
	})
	r.installWidgets("Namespaced")
	r.awaitHealth("0/0 rolled out")
	refused.Store(false)
	r.lookAgain()
	r.patch(widget, `{"status": {"conditions": [{"type": "Stalled", "status": "True", "reason": "NoGears", "message": "at 09:00"}]}}`)
	r.awaitHealth("failed Widget/it: it has failed (NoGears)")
}

func TestNamespaceHasNoHealthAndAsksAboutNoWorkloadKind(t *testing.T) {
	r := newRig(t, allowWorkloads)
	var asked atomic.Bool
	for _, request := range []string{"list deployments", "watch deployments"} {
		r.wire.on(request, func() int { asked.Store(true); return http.StatusForbidden })
	}
	expect.Equal(t, "the result", model.Result{Settled: true}, r.deliver(r.bundle(quota, configMap("it"))))
	r.deliver(r.removal(bundle.ScopeContents))
	r.awaitGone(quota)
	expect.Equal(t, "whether Deployments were asked about", false, asked.Load())
}

func TestSourcePrunesOnlyItsOwnKinds(t *testing.T) {
	r := newWorkloadRig(t)
	r.sync(web(1, "v1"), quota)
	r.restart()
	r.deliver(r.bundle(configMap("it")))
	r.awaitGone(web(1, "v1"))
	r.deliver(r.removal(bundle.ScopeWorkload))
	r.wantPresent(quota)
}

func TestStatusChurnStarvesNoUpdate(t *testing.T) {
	r := newWorkloadRig(t)
	r.sync(web(1, "v1"))
	var churn atomic.Int64
	r.wire.on("apply deployments/web", func() int {
		r.patch(web(1, "v1"), fmt.Sprintf(`{"status": {"collisionCount": %d}}`, churn.Add(1)), "status")
		return 0
	})
	r.deliver(r.bundle(web(2, "v2")))
	expect.Equal(t, "replicas", "2", r.field(web(2, "v2"), "spec", "replicas"))
}

func TestChurnExcusesNoChangeOfHands(t *testing.T) {
	r := newWorkloadRig(t)
	r.sync(web(1, "v1"))
	var churn atomic.Int64
	r.wire.on("apply deployments/web", func() int {
		if n := churn.Add(1); n < maxReads {
			r.patch(web(1, "v1"), fmt.Sprintf(`{"status": {"collisionCount": %d}}`, n), "status")
		} else {
			r.patch(web(1, "v1"), `{"metadata": {"labels": {"atoll.dev/federation": "another"}}}`)
		}
		return 0
	})
	r.deliver(r.bundle(web(2, "v2")), "Deployment/web Conflict")
	expect.Equal(t, "replicas", "1", r.field(web(1, "v1"), "spec", "replicas"))
}

func TestHolds(t *testing.T) {
	r := newWorkloadRig(t)
	r.sync(web(1, "v1"))
	r.as("stored").sync(claim, copyOf("aHVzaA=="))
	r.Evicted = true
	r.as("evicted").sync(configMap("it"))
	expect.Equal(t, "the mark", "true", r.annotation(configMap("it"), v1alpha1.AnnotationEvicted))

	r.wire.fail(http.StatusForbidden, "list jobs")
	mend := r.wire.fail(http.StatusInternalServerError, "list deployments")
	r.restart()
	holds := func(name string) string { return fmt.Sprint(r.lane.RunsWorkload(model.WorkloadRef(r.Namespace, name))) }
	told := r.host.targets.Load()
	expect.Equal(t, "at first", "false false", holds("web"))
	r.lane.watches.await(t.Context(), r.lane.watches.workloads)
	expect.Equal(t, "while a kind can't be listed", "false false", holds("web"))

	mend()
	eventually(t, func() error {
		if r.host.targets.Load() == told {
			return errors.New("the controller has not been told")
		}
		return nil
	})
	r.wire.take()
	for name, want := range map[string]string{"web": "true true", "stored": "false true", "evicted": "false true", "other": "false true"} {
		expect.Equal(t, name, want, holds(name))
	}
	wantStrings(t, "requests", r.wire.take("get", "list"))

	r.lane.connect(nil)
	expect.Equal(t, "with no session", "false false", holds("web"))
}

func TestSurvey(t *testing.T) {
	r := newRig(t, allowWorkloads)
	expect.Equal(t, "in a new namespace", nil, r.order(bundle.Order{Bundle: r.bundle(), FindWorkloads: true}).FoundWorkloads)
	namespace := r.bundle()
	r.as("web").sync(web(1, "v1"))

	r.restart()
	expect.Equal(t, "in one that exists", []string{"web"}, r.order(bundle.Order{Bundle: namespace, FindWorkloads: true}).FoundWorkloads)

	mend := r.wire.fail(http.StatusInternalServerError, "list deployments")
	r.restart()
	expect.Equal(t, "while a kind can't be listed", model.Result{Settled: true}, r.order(bundle.Order{Bundle: namespace, FindWorkloads: true}))
	mend()
	eventually(t, func() error { return differ(r.asNamespace().result().FoundWorkloads, []string{"web"}) })
}
