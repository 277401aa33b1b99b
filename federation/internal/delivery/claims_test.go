package delivery

import (
	"fmt"
	"net/http"
	"slices"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/apply"
	"github.com/atoll-federation/atoll/federation/internal/bundle"
	"github.com/atoll-federation/atoll/federation/internal/manifest"
	"github.com/atoll-federation/atoll/federation/internal/model"
	"github.com/atoll-federation/atoll/test/expect"
)

const deletesClaims = "persistentVolumeClaimRetentionPolicy: {whenDeleted: Delete, whenScaled: Delete}"

func database(field string) manifest.Object {
	o := object("StatefulSet/db", `
spec:
  selector: {matchLabels: {app: db}}
  template: {metadata: {labels: {app: db}}, spec: {containers: [{name: db, image: db}]}}
  volumeClaimTemplates: [{metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}]
  `+field)
	o.Group = "apps"
	return o
}

// createOwned creates an object that has an owner.
func (f *fixture) createOwned(o, owner manifest.Object) manifest.Object {
	f.t.Helper()
	f.create(o)
	apiVersion, kind := owner.GroupVersionKind().ToAPIVersionAndKind()
	f.patch(o, fmt.Sprintf(`{"metadata": {"ownerReferences": [{"apiVersion": %q, "kind": %q, "name": %q, "uid": %q}]}}`,
		apiVersion, kind, owner.Name, f.get(owner).GetUID()))
	return o
}

func (f *fixture) createPod(name string, owner manifest.Object) manifest.Object {
	f.t.Helper()
	f.awaitPresent(serviceAccount)
	return f.createOwned(object("Pod/"+name, "spec: {containers: [{name: it, image: it}]}"), owner)
}

func claim(name string) manifest.Object {
	o := pvc
	o.Name = name
	return o
}

// observe does what the StatefulSet controller does while a pod is not ready: it leaves the claims as they are.
func (f *fixture) observe(set manifest.Object) {
	f.patch(set, fmt.Sprintf(`{"status": {"replicas": 1, "observedGeneration": %d}}`, f.get(set).GetGeneration()), "status")
}

// workloadDeletions are the two ways in which a workload's objects are deleted.
var workloadDeletions = map[string]func(*fixture) *bundle.Bundle{
	"pruning": func(f *fixture) *bundle.Bundle { return f.bundle() },
	"purge":   func(f *fixture) *bundle.Bundle { return f.removal(bundle.ScopeWorkload) },
}

func TestStatefulSetLeavesItsClaims(t *testing.T) {
	for way, desired := range workloadDeletions {
		t.Run(way, func(t *testing.T) {
			f := newWorkloadFixture(t)
			db := database(deletesClaims)
			f.sync(db, pvc)
			owned := f.createOwned(claim("data-db-0"), db)
			scaledDown := f.createOwned(claim("data-db-1"), f.createPod("db-1", db))
			ephemeral := f.createOwned(claim("db-0-scratch"), f.createPod("db-0", db))
			f.create(claim("data-other-db-0"))

			steps, problems := apply.NewDryRun(t.Context(), f.session, f.policy).Apply(t.Context(), desired(f))
			expect.Equal(t, "the problems of a dry run", nil, problems)
			wantStrings(t, "the claims of a dry run", steps[0].LeftClaims, owned.Name, scaledDown.Name)
			f.wantWrites()

			// Until the controller has seen the new policy, it may still add an owner.
			f.deliver(desired(f), "StatefulSet/db Progressing")
			late := f.createOwned(claim("data-db-2"), db)
			f.wantDeletes()
			f.observe(db)
			f.awaitGone(db)
			f.awaitGone(ephemeral)
			for _, kept := range []manifest.Object{owned, scaledDown, late} {
				expect.Equal(t, "the owners of "+kept.Name, 0, len(f.get(kept).GetOwnerReferences()))
			}

			f.restart()
			expect.Equal(t, "the claims after a restart", []v1alpha1.WorkClaim{
				{Name: "data", From: pvc.ID()},
				{Name: owned.Name, From: db.ID()},
				{Name: scaledDown.Name, From: db.ID()},
				{Name: late.Name, From: db.ID()},
			}, f.deliver(desired(f)).LeftClaims)
		})
	}
}

func TestCanceledDeleteRestoresTheRetentionPolicy(t *testing.T) {
	f := newWorkloadFixture(t)
	db := database(deletesClaims)
	policy := []string{"spec", "persistentVolumeClaimRetentionPolicy"}
	f.sync(db)
	f.deliver(f.bundle(), "StatefulSet/db Progressing")
	f.awaitField(db, "map[whenDeleted:Retain whenScaled:Retain]", policy...)
	expect.Equal(t, "the claims", nil, f.deliver(f.bundle(db)).LeftClaims)
	f.awaitField(db, "map[whenDeleted:Delete whenScaled:Delete]", policy...)
}

func TestStatefulSetStaysWhileAClaimCannotBeReleased(t *testing.T) {
	f := newWorkloadFixture(t)
	db := database("")
	f.sync(db)
	owned := f.createOwned(claim("data-db-0"), db)
	f.session.Fail(http.StatusForbidden, "apply persistentvolumeclaims/data-db-0")
	f.deliver(f.bundle(), "StatefulSet/db ApplyFailed")
	f.wantDeletes()
	f.patch(owned, `{"metadata": {"ownerReferences": null}}`)
	f.awaitGone(db)
}

func TestOwnerOfAClaimNeedsApproval(t *testing.T) {
	viaStatefulSet := func(f *fixture) { f.createOwned(claim("data-db-0"), f.createOwned(database(""), f.widget("v1"))) }
	for name, arrange := range map[string]func(*fixture){
		"directly":              func(f *fixture) { f.createOwned(pvc, f.widget("v1")) },
		"through a StatefulSet": viaStatefulSet,
		"through a pod that is scaled down": func(f *fixture) {
			f.createOwned(claim("data-db-1"), f.createPod("db-1", f.createOwned(database(""), f.widget("v1"))))
		},
		"through an object that can't be read": func(f *fixture) {
			viaStatefulSet(f)
			f.session.Fail(http.StatusForbidden, "get statefulsets/db")
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, allowWidgets)
			f.installWidgets("Namespaced")
			widget := f.widget("v1")
			f.sync(widget, binding("view"), denyAll)
			arrange(f)

			f.release(widget)
			pruning := f.bundle(binding("view"), denyAll)
			f.wantStale(f.deliver(pruning), "Widget/it owns claims")
			_, problems := apply.NewDryRun(t.Context(), f.session, f.policy).Apply(t.Context(), pruning)
			wantStrings(t, "the problems of a dry run", f.problems(model.Result{Problems: problems}), "Widget/it DeletionHeld")
			f.Prunes = nil
			f.deliver(f.removal(bundle.ScopeContents), "Widget/it DeletionHeld")
			f.wantDeletes("delete rolebindings/it")

			f.RemovesClaims = true
			f.deliver(f.removal(bundle.ScopeContents))
			f.wantDeletes("delete widgets/it", "delete networkpolicies/it")
		})
	}
}

func TestOtherClaimsHoldNothing(t *testing.T) {
	f := newFixture(t, allowWidgets)
	f.installWidgets("Namespaced")
	widget := f.widget("v1")
	f.sync(widget)
	f.create(database(""))
	f.createOwned(claim("data-db-0"), database(""))
	f.createOwned(claim("worker-scratch"), f.createPod("worker", widget))
	f.deliver(f.bundle())
	f.wantDeletes("delete widgets/it")
}

func TestForcedPruneNeedsApprovalForClaims(t *testing.T) {
	f := newWorkloadFixture(t)
	app := web(1, "v1")
	f.sync(app)
	f.createOwned(pvc, app)
	f.release(app).Forced = true
	f.wantStale(f.deliver(f.bundle()), "Deployment/web owns claims")
	f.release(app).Claims = true
	f.wantStale(f.deliver(f.bundle()))
	f.awaitGone(pvc)
}

func TestOnlyPossibleOwnersWaitForTheListOfClaims(t *testing.T) {
	f := newWorkloadFixture(t)
	f.sync(web(1, "v1"), database(""), configMap("it"))
	f.session.Fail(http.StatusForbidden, "list persistentvolumeclaims")
	f.release(configMap("it")).Forced = true
	f.deliver(f.bundle())
	expect.Equal(t, "whether claims were listed", false,
		slices.Contains(f.session.TakeRequests("list"), "list persistentvolumeclaims"))
	f.awaitGone(configMap("it"))

	f.release(web(1, "v1"), database("")).Forced = true
	f.deliver(f.bundle(), "StatefulSet/db ApplyFailed", "Deployment/web ApplyFailed")
	f.wantDeletes()
}

func TestClaimOnALaterPageHoldsItsNamespace(t *testing.T) {
	f := newFixture(t)
	f.sync()
	f.create(pvc)
	f.create(claim("later"))
	first, err := f.resource(pvc).List(t.Context(), metav1.ListOptions{Limit: 1})
	check(t, err)
	f.session.StartWithEmptyPage("list persistentvolumeclaims", first.GetContinue())
	result := f.deliver(f.removal(bundle.ScopeNamespace), "Namespace/team DeletionHeld")
	expect.Equal(t, "the message", "it holds the PersistentVolumeClaim later", result.Problems[0].Message)
}
