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

	"github.com/atoll-federation/atoll/test/e2e/framework"
	"github.com/atoll-federation/atoll/test/internal/testbed"
)

func testRemovalGuards(e *framework.Env) {
	toUS, toAP := e.NewGateway(us), e.NewGateway(ap)
	e.StartManager(framework.NoDeletionDelay, framework.LargeDeletionBudget)
	e.Join(eu)

	e.Run("an adopted namespace loses only its contents", func(e *framework.Env) {
		name := e.CreateNamespace(eu, metav1.ObjectMeta{Name: framework.UniqueName("adopted")}).Name
		s := e.SampleSpec("Delete", "", "eu")
		s.ConflictPolicy = "Adopt"
		e.Federate(name, s)
		e.AwaitSource(name, "Synced", 1, 1)
		adopted := e.AddTeamObject(eu, name)
		e.DeleteSource(name)
		e.AwaitSourceGone(name)
		e.WantState(framework.Emptied, adopted)
	})

	e.SetProfile("sample", profileSpec{
		SelfService: true, Manifests: e.Manifests(framework.SettingsConfigMap, framework.DenyAllPolicy),
	})
	for what, end := range map[string]func(e *framework.Env, name string){
		"it is unlabelled, and the source is deleted": func(e *framework.Env, name string) {
			e.PatchNamespace(host, name, `{"metadata":{"labels":{"atoll.dev/federate":null}}}`)
			e.DeleteSource(name)
		},
		"it goes": func(e *framework.Env, name string) {
			e.NoError(host.Client.CoreV1().Namespaces().Delete(e.Ctx, name, metav1.DeleteOptions{}))
		},
	} {
		e.Run("the source of a host Namespace is retained when "+what, func(e *framework.Env) {
			name := newAutoFederatedNamespace(e, "sample").Name
			e.Object(eu, name, "NetworkPolicy/deny").AwaitField("spec.policyTypes", "[Ingress]")
			e.AwaitSource(name, "Synced", 1, 1)
			owned := e.AddTeamObject(eu, name)
			e.PatchSource(name, `{"spec":{"deletionPolicy":"Delete","deselectPolicy":"Delete"}}`)
			e.WantEqual("finalizers", []string(nil), e.AwaitSource(name, "Synced", 1, 1).Finalizers)
			end(e, name)
			e.AwaitSourceGone(name)
			e.WantState(framework.Intact, owned)
		})
	}

	e.Run("a member that is down holds the finalizer until it returns or is unjoined", func(e *framework.Env) {
		e.JoinThrough(toUS)
		e.JoinThrough(toAP)
		returning := e.AddTeamObject(us, e.FederateAndWait(e.SampleSpec("DeleteContents", "", "eu", "us"), 2))
		unjoined := e.AddTeamObject(ap, e.FederateAndWait(e.SampleSpec("DeleteContents", "", "eu", "ap"), 2))
		up := []framework.TeamNamespace{e.AddTeamObject(eu, returning.Name), e.AddTeamObject(eu, unjoined.Name)}
		for _, g := range []*framework.Gateway{toUS, toAP} {
			g.Intercept(framework.FailRequests(func(*http.Request) bool { return true }))
		}
		for _, t := range []framework.TeamNamespace{returning, unjoined} {
			e.AwaitMember(t.Member.Name, "Unhealthy")
			e.DeleteSource(t.Name)
		}
		for _, t := range []framework.TeamNamespace{returning, unjoined} {
			source := e.AwaitSourceReason(t.Name, "ClusterNotReady", "still in 1 of its members", t.Member.Name+": ",
				"once the member is Ready", "unjoined")
			e.WantEqual("finalizers", []string{"atoll.dev/cleanup"}, source.Finalizers)
		}
		e.WantState(framework.Emptied, up...)

		e.Unjoin("ap")
		e.AwaitSourceGone(unjoined.Name)
		toAP.Intercept(nil)
		toUS.Intercept(nil)
		e.AwaitSourceGone(returning.Name)
		e.WantState(framework.Emptied, returning)
		e.WantState(framework.Intact, unjoined)
	})
}

func testRemovalEndsWithItsMember(e *framework.Env) {
	m := e.StartManager(framework.LongDeletionDelay)
	e.Join(eu)

	// A Cluster whose name refers to another cluster is a rebuilt member. When the name returns to ap, Atoll finds the
	// source's own objects there, as after a restore. So a removal that had wrongly survived would delete something.
	e.AddMember("rebuilt", ap, func(*server, *user) {})
	e.ShortenLease("rebuilt")
	rebuildAs := func(c *testbed.Cluster) {
		e.RepointMember("rebuilt", c)
		id := string(e.GetNamespace(c, "kube-system").UID)
		e.PatchMember("rebuilt", `{"spec":{"clusterID":"`+id+`"}}`)
		e.Eventually("the new cluster ID", func() error {
			got := e.AwaitMember("rebuilt", "Healthy").Status.ClusterID
			return framework.ErrorUnless(got == id, "it is %s", got)
		})
	}
	restored := e.AddTeamObject(ap, e.FederateAndWait(e.SampleSpec("", "Delete"), 2))
	rebuildAs(us)
	e.Object(us, restored.Name, "ConfigMap/settings").AwaitField("data.level", "info")
	e.PlaceOnlyIn(restored.Name, "eu")
	e.AwaitSourceReason(restored.Name, "DeletionPending", "rebuilt: ")
	a := e.StartAudit()
	rebuildAs(ap)
	e.AwaitSource(restored.Name, "Synced", 1, 1)

	// eu joins again without its label: first while the controller-manager is stopped, and then while it runs.
	e.SetMemberLabel("prod", "yes", "eu", "rebuilt")
	rejoined := e.AddTeamObject(eu, e.FederateAndWait(framework.SelectingLabel("prod", e.SampleSpec("Delete", "Delete")), 2))
	m.Stop()
	e.Unjoin("eu")
	e.AddMember("eu", eu)
	e.StartManager(framework.NoDeletionDelay)
	e.AwaitSource(rejoined.Name, "Synced", 1, 1)
	e.WantState(framework.Intact, rejoined)

	e.SetMemberLabel("prod", "yes", "eu")
	e.AwaitSource(rejoined.Name, "Synced", 2, 2)
	e.Unjoin("eu")
	e.Join(eu)
	// A source is Synced only while it has no removal.
	e.AwaitSource(rejoined.Name, "Synced", 1, 1)
	e.AwaitSource(restored.Name, "Synced", 1, 1)
	e.AwaitProbes(eu, 5)
	a.WantNoDeletes(eu, us, ap)
	e.WantState(framework.Intact, restored, rejoined)
}

func testUninstallRetainsEverything(e *framework.Env) {
	const crd = "crd/federatednamespaces.federation.atoll.dev"
	h := newLaggingHost(e)
	h.start()
	e.Join(eu)
	var all [4]framework.TeamNamespace
	for i := range all {
		all[i] = e.AddTeamObject(eu, e.FederateAndWait(e.SampleSpec("Delete", "Delete"), 1))
	}
	held, released := all[0], all[1]
	e.PatchSource(all[2].Name, `{"spec":{"deletionPolicy":"DeleteContents"}}`)
	addPVC(e, held)
	e.DeleteSource(held.Name)
	e.DeleteSource(released.Name)
	e.AwaitSourceReason(held.Name, "DeletionHeld", heldForPVC)
	h.awaitStopped(eu, released.Name)

	awaitUninstalled := func(meanwhile func(name string)) {
		e.Eventually("the CRD to go", func() error {
			left, err := e.Sources.List(e.Ctx, metav1.ListOptions{})
			for _, source := range left.Items {
				meanwhile(source.Name)
			}
			return framework.ErrorUnless(apierrors.IsNotFound(err), "listing gave %d sources and %v", len(left.Items), err)
		})
	}
	h.freeze()
	e.Succeeds(e.Kubectl(host, "", "delete", "--wait=false", crd))
	e.Cleanup(func() {
		awaitUninstalled(func(name string) { e.PatchSource(name, `{"metadata":{"finalizers":null}}`) })
		e.ReinstallCRDs()
	})
	// Deleting the CRD doesn't change a source that was already being deleted, so only a read of the CRD can stop this
	// removal.
	h.wantRefused(eu, released.Name)

	h.thaw()
	awaitUninstalled(func(string) { h.audit.WantNoDeletes(eu) })
	e.AwaitProbes(eu, 3)
	h.audit.WantNoDeletes(eu)
	e.WantState(framework.Intact, all[:]...)
}

func testForcedUninstallIsNoDeletion(e *framework.Env) {
	const crd = "crd/federatednamespaces.federation.atoll.dev"
	m := e.StartManagerNoElection()
	e.Join(eu)
	tenant := e.AddTeamObject(eu, e.FederateAndWait(e.SampleSpec("Delete", "Retain"), 1))
	created := e.AwaitSource(tenant.Name, "Synced", 1, 1).CreationTimestamp
	e.Eventually("the next second, as the host counts time", func() error {
		return framework.ErrorUnless(metav1.Now().Unix() > created.Unix(), "it has not begun")
	})
	m.Kill()

	a := e.StartAudit()
	e.Succeeds(e.Kubectl(host, "", "delete", "--wait=false", crd))
	e.Eventually("the CRD to take the source", func() error {
		source, err := e.Sources.Get(e.Ctx, tenant.Name, metav1.GetOptions{})
		return framework.ErrorUnless(err == nil && source.DeletionTimestamp != nil, "it has not: %v", err)
	})
	e.Succeeds(e.Kubectl(host, "", "patch", crd, "--type=merge", "-p", `{"metadata":{"finalizers":[]}}`))
	e.Eventually("the resource to go", func() error {
		_, err := e.Sources.List(e.Ctx, metav1.ListOptions{})
		return framework.ErrorUnless(apierrors.IsNotFound(err), "listing gave %v", err)
	})
	e.ReinstallCRDs()
	e.Succeeds(e.Sources.Get(e.Ctx, tenant.Name, metav1.GetOptions{}))

	e.StartManagerNoElection("--deletion-delay=0s")
	e.AwaitSourceGone(tenant.Name)
	a.WantNoDeletes(eu)
	e.WantState(framework.Intact, tenant)
}

// A merge patch replaces the whole list of finalizers, and another controller's finalizer may be all that keeps the
// source.
func TestFinalizerThatComesMeanwhileSurvives(t *testing.T) {
	e := framework.NewEnv(t)
	g := e.NewGateway(host)
	e.StartManager("--kubeconfig", e.WriteFile("kubeconfig", e.KubeconfigThrough(g), 0o600))
	e.Join(eu)
	name := e.FederateAndWait(spec{}, 1)

	overtake := sync.OnceFunc(func() {
		if _, err := e.Sources.Patch(e.Ctx, name, types.MergePatchType,
			[]byte(`{"metadata":{"finalizers":["example.com/hold"]}}`), metav1.PatchOptions{}); err != nil {
			e.Error(err)
		}
	})
	g.Intercept(func(_ http.ResponseWriter, r *http.Request) bool {
		if r.Method == http.MethodPatch && strings.HasSuffix(r.URL.Path, "/federatednamespaces/"+name) {
			overtake()
		}
		return false
	})
	// The final state would not show the loss, because a sync of the intermediate version puts the finalizer back.
	ctx, cancel := context.WithTimeout(e.Ctx, framework.Timeout)
	defer cancel()
	versions, err := e.Sources.Watch(ctx, metav1.SingleObject(e.AwaitSource(name, "Synced", 1, 1).ObjectMeta))
	e.NoError(err)
	e.PatchSource(name, `{"spec":{"deletionPolicy":"Delete"}}`)
	for event := range versions.ResultChan() {
		if source, ok := event.Object.(metav1.Object); ok && slices.Contains(source.GetFinalizers(), "atoll.dev/cleanup") {
			e.WantEqual("finalizers", []string{"example.com/hold", "atoll.dev/cleanup"}, source.GetFinalizers())
			return
		}
	}
	e.Fatal("the source never got Atoll's finalizer")
}
