package delivery

import (
	"errors"
	"net/http"
	"slices"
	"testing"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/bundle"
	"github.com/atoll-federation/atoll/federation/internal/manifest"
	"github.com/atoll-federation/atoll/federation/internal/model"
	"github.com/atoll-federation/atoll/test/expect"
)

// release gives the next bundles one released prune of the objects, and returns it.
func (f *fixture) release(objects ...manifest.Object) *v1alpha1.WorkPrune {
	f.Prunes = []v1alpha1.WorkPrune{{Objects: idsOf(objects...), Released: true}}
	return &f.Prunes[0]
}

func idsOf(objects ...manifest.Object) (ids []string) {
	for _, o := range objects {
		ids = append(ids, o.ID())
	}
	return slices.Sorted(slices.Values(ids))
}

func (f *fixture) wantStale(result model.Result, want ...string) {
	f.t.Helper()
	var got []string
	for _, s := range result.Stale {
		described := manifest.ParseID(s.Object).String()
		if s.WaitsFor != "" {
			described += " until " + s.WaitsFor
		}
		if s.OwnsClaims {
			described += " owns claims"
		}
		got = append(got, described)
	}
	wantStrings(f.t, "stale objects", got, want...)
}

var billing = object("CronJob/billing", `
spec:
  schedule: "@yearly"
  jobTemplate: {spec: {template: {spec: {restartPolicy: Never, containers: [{name: it, image: billing}]}}}}`)

// startJobOf gives a CronJob an active Job, and waits until the lane has seen that.
func (f *fixture) startJobOf(cronJob manifest.Object) {
	f.t.Helper()
	f.patch(cronJob, `{"status": {"active": [{"kind": "Job", "name": "run"}]}}`, "status")
	eventually(f.t, func() error {
		_, result := f.lane.Get(f.Source)
		if result.Health == nil || !result.Health.RunningJobs {
			return errors.New("no Job is running")
		}
		return nil
	})
}

func TestOnlyAReleasedPruneDeletes(t *testing.T) {
	f := newFixture(t)
	f.sync(configMap("a"), configMap("b"))
	clear(f.listed)
	f.wantStale(f.deliver(f.bundle()), "ConfigMap/a", "ConfigMap/b")
	f.Prunes = []v1alpha1.WorkPrune{{Objects: idsOf(configMap("a")), Forced: true}}
	f.wantStale(f.deliver(f.bundle()), "ConfigMap/a", "ConfigMap/b")
	f.wantWrites()

	f.release(configMap("a"))
	f.wantStale(f.deliver(f.bundle()), "ConfigMap/b")
	f.wantWrites("delete configmaps/a")
}

func TestPruneWaitsUnlessForced(t *testing.T) {
	old, successor := configMap("old"), configMap("new")
	needsOld := object("Deployment/web", `
spec:
  replicas: 1
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec: {containers: [{name: web, image: web, envFrom: [{configMapRef: {name: old}}]}]}`)
	for name, c := range map[string]struct {
		before, after, added []manifest.Object
		// arrange runs between the two bundles.
		arrange  func(*fixture)
		problems []string
		waitsFor string
	}{
		"an added object is refused": {
			after: []manifest.Object{pvc}, added: []manifest.Object{pvc},
			arrange:  func(f *fixture) { f.session.Fail(http.StatusForbidden, "apply persistentvolumeclaims/data") },
			problems: []string{"PersistentVolumeClaim/data ApplyFailed"},
			waitsFor: "PersistentVolumeClaim/data is applied",
		},
		"an added object is someone else's": {
			after: []manifest.Object{successor}, added: []manifest.Object{successor},
			arrange:  func(f *fixture) { f.create(successor) },
			problems: []string{"ConfigMap/new Conflict"},
			waitsFor: "ConfigMap/new is applied",
		},
		"an added object is terminating": {
			after: []manifest.Object{successor}, added: []manifest.Object{successor},
			arrange: func(f *fixture) {
				f.create(successor)
				f.patch(successor, `{"metadata":{"finalizers":["example.com/hold"]}}`)
				f.delete(successor)
			},
			problems: []string{"ConfigMap/new Terminating"},
			waitsFor: "ConfigMap/new is applied",
		},
		"a change is refused": {
			before: []manifest.Object{web(1, "v1")}, after: []manifest.Object{web(1, "v2")},
			arrange:  func(f *fixture) { f.session.Fail(http.StatusForbidden, "apply deployments/web") },
			problems: []string{"Deployment/web ApplyFailed"},
			waitsFor: "Deployment/web is applied",
		},
		"a copy is missing on the host": {
			arrange:  func(f *fixture) { f.Unresolved = []manifest.Ref{successor.Ref} },
			waitsFor: "ConfigMap/new is applied",
		},
		"the pods have not rolled out": {
			before: []manifest.Object{web(1, "v1")}, after: []manifest.Object{web(1, "v2")},
			arrange:  func(f *fixture) { f.runPods(web(1, "v1"), 1) },
			waitsFor: "Deployment/web has rolled out",
		},
		"the pods still need it": {
			before: []manifest.Object{needsOld}, after: []manifest.Object{needsOld},
			arrange: func(f *fixture) {
				f.runPods(needsOld, 1)
				f.awaitHealth("1/1 rolled out")
			},
			waitsFor: "Deployment/web no longer refers to it",
		},
		"a CronJob has a running Job": {
			before: []manifest.Object{billing}, after: []manifest.Object{billing},
			arrange:  func(f *fixture) { f.startJobOf(billing) },
			waitsFor: "the running Jobs of CronJob/billing have finished",
		},
		"a StatefulSet with OnDelete has old pods": {
			before: []manifest.Object{database("updateStrategy: {type: OnDelete}")},
			after:  []manifest.Object{database("updateStrategy: {type: OnDelete}")},
			arrange: func(f *fixture) {
				f.patch(database(""), `{"status": {"observedGeneration": 1, "replicas": 1, "readyReplicas": 1,
					"availableReplicas": 1}}`, "status")
				f.awaitHealth("1/1 rolled out")
			},
			waitsFor: "StatefulSet/db has rolled out",
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := newWorkloadFixture(t)
			f.sync(append(c.before, old)...)
			c.arrange(f)
			f.release(old).Added = idsOf(c.added...)
			f.wantStale(f.deliver(f.bundle(c.after...), c.problems...), "ConfigMap/old until "+c.waitsFor)
			f.wantDeletes()

			f.release(old).Forced = true
			f.wantStale(f.deliver(f.bundle(c.after...), c.problems...))
			f.wantDeletes("delete configmaps/old")
		})
	}
}

func TestPruneFollowsTheRollout(t *testing.T) {
	f := newWorkloadFixture(t)
	f.sync(web(1, "v1"), configMap("old"))
	f.sync(web(1, "v2"), configMap("new"))
	f.wantPresent(configMap("old"))
	f.runPods(web(1, "v2"), 1)
	f.awaitGone(configMap("old"))
}

func TestDroppedCronJobFinishesItsRun(t *testing.T) {
	f := newWorkloadFixture(t)
	f.sync(billing, configMap("old"))
	f.startJobOf(billing)
	f.wantStale(f.deliver(f.bundle()),
		"ConfigMap/old until CronJob/billing is deleted", "CronJob/billing until its running Jobs have finished")
	f.patch(billing, `{"status": {"active": null}}`, "status")
	f.awaitGone(billing)
	f.awaitGone(configMap("old"))
}

func TestNamespaceKeepsItsLabelsWhileAPruneIsBraked(t *testing.T) {
	f := newFixture(t)
	labelled := func(zone string) manifest.Object {
		return namespaceObject(f.Namespace, map[string]string{"zone": zone})
	}
	f.sync(labelled("a"), configMap("it"))
	f.release(configMap("it")).Released = false
	f.deliver(f.bundle(labelled("b")))
	f.deliver(f.bundle())
	expect.Equal(t, "the label", "b", f.get(f.namespace()).GetLabels()["zone"])

	f.release(configMap("it"))
	f.deliver(f.bundle())
	expect.Equal(t, "the label after the release", "", f.get(f.namespace()).GetLabels()["zone"])
}

func TestPruneWaitsForAStalePodOwner(t *testing.T) {
	f := newWorkloadFixture(t)
	f.sync(web(1, "v1"), configMap("old"))
	f.release(configMap("old"))
	f.wantStale(f.deliver(f.bundle()), "ConfigMap/old until Deployment/web is deleted", "Deployment/web")

	// It waits too if the owner can't be seen.
	restore := f.session.Fail(http.StatusServiceUnavailable, "list deployments")
	f.restart()
	f.release(configMap("old"), web(1, "v1"))
	f.wantStale(f.deliver(f.bundle(), "Deployment/web Progressing"), "ConfigMap/old until Deployment/web is deleted")
	restore()
	f.await()
	f.wantDeletes("delete deployments/web", "delete configmaps/old")
}

func TestUnrelatedConflictHoldsUpNoPrune(t *testing.T) {
	f := newWorkloadFixture(t)
	theirs := []manifest.Object{configMap("theirs"), web(1, "v1")}
	for _, o := range theirs {
		f.create(o)
	}
	conflicts := []string{"ConfigMap/theirs Conflict", "Deployment/web Conflict"}
	f.deliver(f.bundle(append(theirs, configMap("old"))...), conflicts...)
	f.deliver(f.bundle(theirs...), conflicts...)
	f.wantDeletes("delete configmaps/old")
}

func TestTransferKeepsTheObject(t *testing.T) {
	f := newWorkloadFixture(t)
	app, first := web(1, "v1"), f.Source
	f.sync(app)
	uid := f.get(app).GetUID()
	clear(f.listed)
	f.sync()

	f.as("renamed").Transfers = []v1alpha1.WorkTransfer{{Object: app.ID(), From: "FederatedWorkload/team/another"}}
	f.deliver(f.bundle(app), "Deployment/web Conflict")
	f.Transfers = []v1alpha1.WorkTransfer{{Object: app.ID(), From: string(first)}}
	f.deliver(f.bundle(app))
	eventually(t, func() error {
		if _, result := f.lane.Get(first); len(result.Stale) > 0 {
			return errors.New("the first owner still reports the object as stale")
		}
		return nil
	})
	f.as("web").deliver(f.removal(bundle.ScopeWorkload))
	f.wantDeletes()
	expect.Equal(t, "the UID", uid, f.get(app).GetUID())
	expect.Equal(t, "the owner", "FederatedWorkload/team/renamed", f.annotation(app, v1alpha1.AnnotationSource))
}

func TestRenamedCustomResourceWaitsForItsController(t *testing.T) {
	f := newWorkloadFixture(t, func(f *fixture) {
		f.policy.WorkloadKinds = append(f.policy.WorkloadKinds, f.widget("v1").GroupKind)
	})
	const status = `{"status": {"conditions": [{"type": "Ready", "status": "True"}]}}`
	old, renamed := f.widget("v1"), f.widget("v1")
	renamed.Name = "renamed"
	f.installWidgets("Namespaced")
	f.sync(old)
	f.patch(old, status)
	f.restart()

	f.release(old).Added = idsOf(renamed)
	f.wantStale(f.deliver(f.bundle(renamed)), "Widget/it until a controller has written the status of Widget/renamed")
	f.patch(renamed, status)
	f.awaitGone(old)
}
