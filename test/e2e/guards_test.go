package e2e

import (
	"context"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/atoll-federation/atoll/test/internal/testbed"
)

func testRemovalGuards(e *env) {
	toUS, toAP := e.gateway(us), e.gateway(ap)
	e.start(noDelay, noCrowd)
	e.join(eu)

	e.run("an adopted namespace loses only its contents", func(e *env) {
		name := e.createNamespace(eu, metav1.ObjectMeta{Name: unique("adopted")}).Name
		s := e.furnished("Delete", "", "eu")
		s.ConflictPolicy = "Adopt"
		e.federate(name, s)
		e.awaitSource(name, "Synced", 1, 1)
		adopted := e.moveIn(eu, name)
		e.requestDeletion(name)
		e.awaitFinalized(name)
		e.wantFate(emptied, adopted)
	})

	e.setProfile("furniture", profileSpec{Manifests: e.manifests(settings, denyAll)})
	for what, end := range map[string]func(e *env, name string){
		"its label goes": func(e *env, name string) {
			e.patchNamespace(host, name, `{"metadata":{"labels":{"atoll.dev/federate":null}}}`)
		},
		"it goes": func(e *env, name string) {
			e.check(host.Client.CoreV1().Namespaces().Delete(e.ctx, name, metav1.DeleteOptions{}))
		},
	} {
		e.run("the source of a host Namespace is retained when "+what, func(e *env) {
			name := e.labelledOnHost("furniture").Name
			e.awaitSource(name, "Synced", 1, 1)
			owned := e.moveIn(eu, name)
			e.patchSource(name, `{"spec":{"deletionPolicy":"Delete","deselectPolicy":"Delete"}}`)
			e.wantEqual("finalizers", []string(nil), e.awaitSource(name, "Synced", 1, 1).Finalizers)
			end(e, name)
			e.awaitFinalized(name)
			e.wantFate(intact, owned)
		})
	}

	e.run("a member that is down holds the finalizer until it returns or is unjoined", func(e *env) {
		e.joinThrough(toUS)
		e.joinThrough(toAP)
		returning := e.moveIn(us, e.federated(e.furnished("DeleteContents", "", "eu", "us"), 2))
		unjoined := e.moveIn(ap, e.federated(e.furnished("DeleteContents", "", "eu", "ap"), 2))
		up := []tenancy{e.moveIn(eu, returning.name), e.moveIn(eu, unjoined.name)}
		for _, g := range []*gateway{toUS, toAP} {
			g.intercept(failing(func(*http.Request) bool { return true }))
		}
		for _, t := range []tenancy{returning, unjoined} {
			e.awaitMember(t.member.Name, "Unhealthy")
			e.requestDeletion(t.name)
		}
		for _, t := range []tenancy{returning, unjoined} {
			source := e.awaitVerdict(t.name, "ClusterNotReady", "still in 1 of its members", t.member.Name+": ", "once the member is Ready", "unjoined")
			e.wantEqual("finalizers", []string{"atoll.dev/cleanup"}, source.Finalizers)
		}
		e.wantFate(emptied, up...)

		e.unjoin("ap")
		e.awaitFinalized(unjoined.name)
		toAP.intercept(nil)
		toUS.intercept(nil)
		e.awaitFinalized(returning.name)
		e.wantFate(emptied, returning)
		e.wantFate(intact, unjoined)
	})
}

func testRemovalEndsWithItsMember(e *env) {
	m := e.start(longDelay)
	e.join(eu)

	// A Cluster whose name leads to another cluster is a rebuilt member. Coming back to ap, it finds the
	// source's own objects, as if from a backup, so a removal that had survived would have something to delete.
	e.enlist("rebuilt", ap, func(*server, *user) {})
	e.shortenLease("rebuilt")
	rebuildAs := func(c *testbed.Cluster) {
		e.reseat("rebuilt", c)
		id := string(e.namespace(c, "kube-system").UID)
		e.eventually("the new cluster ID", func() error {
			got := e.awaitMember("rebuilt", "Healthy").Status.ClusterID
			return unless(got == id, "it is %s", got)
		})
	}
	restored := e.moveIn(ap, e.federated(e.furnished("", "Delete"), 2))
	rebuildAs(us)
	e.object(us, restored.name, "ConfigMap/settings").await("data.level", "info")
	e.placeOnlyIn(restored.name, "eu")
	e.awaitVerdict(restored.name, "DeletionPending", "rebuilt: ")
	a := e.audit()
	rebuildAs(ap)
	e.awaitSource(restored.name, "Synced", 1, 1)

	// eu joins again without its label, first unseen and then in view of the controller-manager.
	e.setMemberLabel("prod", "yes", "eu", "rebuilt")
	rejoined := e.moveIn(eu, e.federated(selecting("prod", e.furnished("Delete", "Delete")), 2))
	m.stop()
	e.unjoin("eu")
	e.enlist("eu", eu)
	e.start(noDelay)
	e.awaitSource(rejoined.name, "Synced", 1, 1)
	e.wantFate(intact, rejoined)

	e.setMemberLabel("prod", "yes", "eu")
	e.awaitSource(rejoined.name, "Synced", 2, 2)
	e.unjoin("eu")
	e.join(eu)
	// A source is Synced only while it has no removal.
	e.awaitSource(rejoined.name, "Synced", 1, 1)
	e.awaitSource(restored.name, "Synced", 1, 1)
	e.awaitProbes(eu, 5)
	a.wantNoDeletes(eu, us, ap)
	e.wantFate(intact, restored, rejoined)
}

func testUninstallRetainsEverything(e *env) {
	const crd = "crd/federatednamespaces.federation.atoll.dev"
	h := e.laggingHost()
	h.start()
	e.join(eu)
	var all [4]tenancy
	for i := range all {
		all[i] = e.moveIn(eu, e.federated(e.furnished("Delete", "Delete"), 1))
	}
	held, released := all[0], all[1]
	e.patchSource(all[2].name, `{"spec":{"deletionPolicy":"DeleteContents"}}`)
	e.addClaim(held)
	e.requestDeletion(held.name)
	e.requestDeletion(released.name)
	e.awaitVerdict(held.name, "DeletionHeld", heldForClaim)
	h.awaitStopped(eu, released.name)

	awaitUninstalled := func(meanwhile func(name string)) {
		e.eventually("the CRD to go", func() error {
			left, err := sources.List(e.ctx, metav1.ListOptions{})
			for _, source := range left.Items {
				meanwhile(source.Name)
			}
			return unless(apierrors.IsNotFound(err), "listing gave %d sources and %v", len(left.Items), err)
		})
	}
	h.freeze()
	e.succeeds(e.kubectl(host, "", "delete", "--wait=false", crd))
	e.Cleanup(func() {
		awaitUninstalled(func(name string) { e.patchSource(name, `{"metadata":{"finalizers":null}}`) })
		e.reinstallCRDs()
	})
	// Nothing changes on a source that was being deleted already, so only a read of the CRD can stop this one.
	h.wantRefused(eu, released.name)

	h.thaw()
	awaitUninstalled(func(string) { h.audit.wantNoDeletes(eu) })
	e.awaitProbes(eu, 3)
	h.audit.wantNoDeletes(eu)
	e.wantFate(intact, all[:]...)
}

func testForcedUninstallIsNoDeletion(e *env) {
	const crd = "crd/federatednamespaces.federation.atoll.dev"
	m := e.startAlone()
	e.join(eu)
	tenant := e.moveIn(eu, e.federated(e.furnished("Delete", "Retain"), 1))
	created := e.awaitSource(tenant.name, "Synced", 1, 1).CreationTimestamp
	e.eventually("the next second, as the host counts time", func() error {
		return unless(metav1.Now().Unix() > created.Unix(), "it has not begun")
	})
	m.Kill()

	a := e.audit()
	e.succeeds(e.kubectl(host, "", "delete", "--wait=false", crd))
	e.eventually("the CRD to take the source", func() error {
		source, err := sources.Get(e.ctx, tenant.name, metav1.GetOptions{})
		return unless(err == nil && source.DeletionTimestamp != nil, "it has not: %v", err)
	})
	e.succeeds(e.kubectl(host, "", "patch", crd, "--type=merge", "-p", `{"metadata":{"finalizers":[]}}`))
	e.eventually("the resource to go", func() error {
		_, err := sources.List(e.ctx, metav1.ListOptions{})
		return unless(apierrors.IsNotFound(err), "listing gave %v", err)
	})
	e.reinstallCRDs()
	e.succeeds(sources.Get(e.ctx, tenant.name, metav1.GetOptions{}))

	e.startAlone("--deletion-delay=0s")
	e.awaitFinalized(tenant.name)
	a.wantNoDeletes(eu)
	e.wantFate(intact, tenant)
}

// A merge patch replaces the whole list, and another's finalizer may be all that keeps the source.
func TestFinalizerThatComesMeanwhileSurvives(t *testing.T) {
	e := newEnv(t)
	g := e.gateway(host)
	e.start("--kubeconfig", e.writeFile("kubeconfig", e.kubeconfigThrough(g), 0o600))
	e.join(eu)
	name := e.federated(spec{}, 1)

	overtake := sync.OnceFunc(func() {
		if _, err := sources.Patch(e.ctx, name, types.MergePatchType, []byte(`{"metadata":{"finalizers":["example.com/hold"]}}`), metav1.PatchOptions{}); err != nil {
			e.Error(err)
		}
	})
	g.intercept(func(_ http.ResponseWriter, r *http.Request) bool {
		if r.Method == http.MethodPatch && strings.HasSuffix(r.URL.Path, "/federatednamespaces/"+name) {
			overtake()
		}
		return false
	})
	// The end alone would not show the loss: a sync of the version in between puts the finalizer back.
	ctx, cancel := context.WithTimeout(e.ctx, waitLimit)
	defer cancel()
	versions, err := sources.Watch(ctx, metav1.SingleObject(e.awaitSource(name, "Synced", 1, 1).ObjectMeta))
	e.check(err)
	e.patchSource(name, `{"spec":{"deletionPolicy":"Delete"}}`)
	for event := range versions.ResultChan() {
		if source, ok := event.Object.(metav1.Object); ok && slices.Contains(source.GetFinalizers(), "atoll.dev/cleanup") {
			e.wantEqual("finalizers", []string{"example.com/hold", "atoll.dev/cleanup"}, source.GetFinalizers())
			return
		}
	}
	e.Fatal("the source never got Atoll's finalizer")
}
