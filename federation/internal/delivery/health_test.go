package delivery

import (
	"errors"
	"fmt"
	"net/http"
	"sync/atomic"
	"testing"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/apply"
	"github.com/atoll-federation/atoll/federation/internal/bundle"
	"github.com/atoll-federation/atoll/federation/internal/model"
	"github.com/atoll-federation/atoll/test/expect"
)

func TestHealthFollowsTheWatch(t *testing.T) {
	f := newWorkloadFixture(t)
	first := f.deliver(f.bundle(web(4, "v1"), configMap("it")))
	expect.Equal(t, "the first health", "0% Deployment/web: 0 of 4 pods are ready", formatHealth(first.Health))
	f.session.TakeRequests()

	notified := f.host.resultChanges.Load()
	for range unthrottledRepairs + 1 {
		f.runPods(web(4, "v1"), 3)
		f.awaitHealth("75% Deployment/web: 3 of 4 pods are ready")
		f.runPods(web(4, "v1"), 4)
		f.awaitHealth("4/4 rolled out")
	}
	f.await()
	wantStrings(t, "requests", f.session.TakeRequests("apply", "get", "list"))
	expect.Equal(t, "notifications", 2*(unthrottledRepairs+1), int(f.host.resultChanges.Load()-notified))

	// The watch still shows the old version, which was rolled out.
	thaw := f.session.FreezeWatches()
	second := f.deliver(f.bundle(web(4, "v2"), configMap("it")))
	expect.Equal(t, "the health after an apply", "100% Deployment/web: its controller has not observed the latest change yet",
		formatHealth(second.Health))
	thaw()
	f.runPods(web(4, "v2"), 4)
	f.awaitHealth("4/4 rolled out")
}

func TestPausedBundleObserves(t *testing.T) {
	f := newWorkloadFixture(t)
	result := f.order(bundle.Order{Bundle: f.bundle(web(2, "v1")), Paused: true}, "Deployment/web Paused")
	expect.Equal(t, "health", v1alpha1.WorkHealth{Replicas: 2, Message: "Deployment/web: it is missing"}, *result.Health)

	f.sync(web(2, "v1"))
	f.order(bundle.Order{Bundle: f.bundle(web(2, "v2")), Paused: true}, "Deployment/web Paused")
	f.runPods(web(2, "v1"), 2)
	f.awaitHealth("100% Deployment/web: it is not in sync")
	f.wantWrites()
}

func TestHealthIsUnknownUntilTheMemberShowsIt(t *testing.T) {
	f := newWorkloadFixture(t)
	b := f.bundle(web(1, "v1"))
	f.deliver(b)
	f.runPods(web(1, "v1"), 1)
	f.awaitHealth("1/1 rolled out")
	before := f.result()

	open := make(chan struct{})
	f.session.On("watch deployments", func() int {
		<-open
		return 0
	})
	f.lane.setSession(f.session)
	expect.Equal(t, "the result in a new session", model.Result{Settled: true}, f.result())
	close(open)
	f.awaitHealth("1/1 rolled out")

	f.restart()
	expect.Equal(t, "the result after a restart", model.Result{Settled: true, HealthUnverified: true},
		f.lane.Put(bundle.Order{Bundle: b, Previous: &before}))
	f.awaitHealth("1/1 rolled out")
	expect.Equal(t, "the result once checked", before, f.result())

	restore := f.session.Fail(http.StatusForbidden, "watch deployments", "list deployments")
	f.resync()
	f.awaitHealth("unknown")
	restore()
	f.awaitHealth("1/1 rolled out")
}

func TestHealthOfACustomKind(t *testing.T) {
	f := newWorkloadFixture(t, func(f *fixture) {
		f.policy.WorkloadKinds = append(f.policy.WorkloadKinds, f.widget("v1").GroupKind)
	})
	widget := f.widget("v1")
	f.deliver(f.bundle(widget), "Widget/it ApplyFailed")
	f.awaitHealth("100% Widget/it: it is missing")

	// Rejecting the first watch simulates a member without streaming lists.
	var refused atomic.Bool
	f.session.On("watch widgets", func() int {
		if refused.CompareAndSwap(false, true) {
			return http.StatusUnprocessableEntity
		}
		return 0
	})
	f.installWidgets("Namespaced")
	f.awaitHealth("0/0 rolled out")
	refused.Store(false)
	f.resync()
	f.patch(widget, `{"status": {"conditions": [{"type": "Stalled", "status": "True", "reason": "NoGears", "message": "at 09:00"}]}}`)
	f.awaitHealth("failed Widget/it: it has failed (NoGears)")
}

func TestNamespaceHasNoHealthAndAsksAboutNoWorkloadKind(t *testing.T) {
	f := newFixture(t, allowWorkloads)
	var asked atomic.Bool
	for _, request := range []string{"list deployments", "watch deployments"} {
		f.session.On(request, func() int {
			asked.Store(true)
			return http.StatusForbidden
		})
	}
	expect.Equal(t, "the result", model.Result{Settled: true}, f.deliver(f.bundle(quota, configMap("it"))))
	f.deliver(f.removal(bundle.ScopeContents))
	f.awaitGone(quota)
	expect.Equal(t, "whether Deployments were asked about", false, asked.Load())
}

func TestSourcePrunesOnlyItsOwnKinds(t *testing.T) {
	f := newWorkloadFixture(t)
	f.sync(web(1, "v1"), quota)
	f.restart()
	f.deliver(f.bundle(configMap("it")))
	f.awaitGone(web(1, "v1"))
	f.deliver(f.removal(bundle.ScopeWorkload))
	f.wantPresent(quota)
}

func TestStatusChurnStarvesNoUpdate(t *testing.T) {
	f := newWorkloadFixture(t)
	f.sync(web(1, "v1"))
	var churn atomic.Int64
	f.session.On("apply deployments/web", func() int {
		f.patch(web(1, "v1"), fmt.Sprintf(`{"status": {"collisionCount": %d}}`, churn.Add(1)), "status")
		return 0
	})
	f.deliver(f.bundle(web(2, "v2")))
	expect.Equal(t, "replicas", "2", f.field(web(2, "v2"), "spec", "replicas"))
}

func TestStatusChurnHidesNoChangeOfOwner(t *testing.T) {
	const maxReads = 4 // as in package apply
	f := newWorkloadFixture(t)
	f.sync(web(1, "v1"))
	var churn atomic.Int64
	f.session.On("apply deployments/web", func() int {
		if n := churn.Add(1); n < maxReads {
			f.patch(web(1, "v1"), fmt.Sprintf(`{"status": {"collisionCount": %d}}`, n), "status")
		} else {
			f.patch(web(1, "v1"), `{"metadata": {"labels": {"atoll.dev/federation": "another"}}}`)
		}
		return 0
	})
	f.deliver(f.bundle(web(2, "v2")), "Deployment/web Conflict")
	expect.Equal(t, "replicas", "1", f.field(web(1, "v1"), "spec", "replicas"))
}

func TestRunsWorkload(t *testing.T) {
	f := newWorkloadFixture(t)
	f.sync(web(1, "v1"))
	f.as("stored").sync(pvc, copyOf("aHVzaA=="))
	f.Evicted = true
	f.as("evicted").sync(configMap("it"))
	expect.Equal(t, "the annotation", "true", f.annotation(configMap("it"), v1alpha1.AnnotationEvicted))

	f.session.Fail(http.StatusForbidden, "list jobs")
	restore := f.session.Fail(http.StatusInternalServerError, "list deployments")
	f.restart()
	runs := func(name string) string { return fmt.Sprint(f.lane.RunsWorkload(model.WorkloadRef(f.Namespace, name))) }
	notified := f.host.memberChanges.Load()
	expect.Equal(t, "at first", "false false", runs("web"))
	f.lane.applier.ExistingWorkloads(t.Context(), f.Namespace, apply.Report{}) // waits for the first attempts of discovery
	expect.Equal(t, "while a kind can't be listed", "false false", runs("web"))

	restore()
	eventually(t, func() error {
		if f.host.memberChanges.Load() == notified {
			return errors.New("the controller has not been notified")
		}
		return nil
	})
	f.session.TakeRequests()
	for name, want := range map[string]string{
		"web":     "true true",
		"stored":  "false true",
		"evicted": "false true",
		"other":   "false true",
	} {
		expect.Equal(t, name, want, runs(name))
	}
	wantStrings(t, "requests", f.session.TakeRequests("get", "list"))

	f.lane.setSession(nil)
	expect.Equal(t, "with no session", "false false", runs("web"))
}

func TestFindWorkloads(t *testing.T) {
	f := newFixture(t, allowWorkloads)
	expect.Equal(t, "in a new namespace", nil, f.order(bundle.Order{Bundle: f.bundle(), FindWorkloads: true}).FoundWorkloads)
	namespace := f.bundle()
	f.as("web").sync(web(1, "v1"))

	f.restart()
	expect.Equal(t, "in one that exists", []string{"web"},
		f.order(bundle.Order{Bundle: namespace, FindWorkloads: true}).FoundWorkloads)

	restore := f.session.Fail(http.StatusInternalServerError, "list deployments")
	f.restart()
	expect.Equal(t, "while a kind can't be listed", model.Result{Settled: true},
		f.order(bundle.Order{Bundle: namespace, FindWorkloads: true}))
	restore()
	eventually(t, func() error { return differ(f.asNamespace().result().FoundWorkloads, []string{"web"}) })
}
