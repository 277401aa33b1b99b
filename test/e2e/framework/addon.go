package framework

import (
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/test/internal/testbed"
)

// Addon is a handle for a FederatedAddon. Its Rollout waits for readiness.
type Addon struct {
	Rollout
}

// JoinForAddons joins eu as a Push member and us as a Pull member, both with --all-kinds, and runs pods in both. A
// controller-manager must be running.
func (e *Env) JoinForAddons() {
	e.Helper()
	eu, us := fleet.Members[0], fleet.Members[1]
	e.RunFakeKubelets(eu, us)
	e.JoinWithAllKinds(eu)
	r := e.RegisterPull(us.Name, "--member-context", us.Name, "--all-kinds")
	e.InstallAgentRBAC(us, r)
	e.LaunchAgent(us, us.Name, []string{r.HostKubeconfig}, NoLeaderElection).awaitServing()
	e.AwaitMember(us.Name, "Healthy")
}

// JoinWithAllKinds joins a Push member with --all-kinds, and deletes its ServiceAccount when the test ends.
func (e *Env) JoinWithAllKinds(c *testbed.Cluster, flags ...string) {
	e.Helper()
	e.JoinWithAtollctl(c, append(flags, "--all-kinds")...)
	e.Cleanup(func() { e.Atollctl("unjoin", c.Name, "--member-context", c.Name).Want(0) })
	e.AwaitMember(c.Name, "Healthy")
}

// CreateAddon creates a FederatedAddon with a unique name, and doesn't wait for it. fields is as for MakeWorkload.
func (e *Env) CreateAddon(fields string, manifests ...string) Addon {
	e.Helper()
	addon := &v1alpha1.FederatedAddon{ObjectMeta: metav1.ObjectMeta{Name: UniqueName("addon")}}
	e.NoError(yaml.UnmarshalStrict([]byte("{"+fields+"}"), &addon.Spec))
	addon.Spec.Manifests = e.Manifests(manifests...)
	e.Succeeds(e.AtollClient(e.host.Config).FederatedAddons().Create(e.Ctx, addon, metav1.CreateOptions{}))
	return e.Addon(addon.Name)
}

// Addon returns a handle for a FederatedAddon.
func (e *Env) Addon(name string) Addon {
	return Addon{Rollout{e.Object(e.host, "", "FederatedAddon/"+name)}}
}

// PatchSpec sends a merge patch of the spec. fields is the inside of a YAML mapping.
func (a Addon) PatchSpec(fields string) {
	a.Env.Helper()
	a.Patch(string(a.Env.Manifests("{spec: {" + fields + "}}")[0].Raw))
}

// SetManifests replaces the manifests with YAML documents.
func (a Addon) SetManifests(documents ...string) {
	a.Env.Helper()
	a.Patch(a.Env.ToJSON(map[string]any{"spec": map[string]any{"manifests": a.Env.Manifests(documents...)}}))
}

// AwaitSynced waits until Synced has a reason and a message that mentions some words, and returns the status.
func (a Addon) AwaitSynced(reason string, mentions ...string) (status v1alpha1.FederatedAddonStatus) {
	a.Env.Helper()
	a.Env.Eventually(fmt.Sprintf("%s to be %s %q", a.Description, reason, mentions), func() error {
		var addon v1alpha1.FederatedAddon
		a.Env.NoError(runtime.DefaultUnstructuredConverter.FromUnstructured(a.Get().Object, &addon))
		status = addon.Status
		return CheckCondition(status.Conditions, addon.Generation, v1alpha1.ConditionSynced, v1alpha1.ReasonSynced, reason, mentions)
	})
	return status
}

// Approve approves a hold.
func (a Addon) Approve(hold string) {
	a.Env.Helper()
	a.Patch(fmt.Sprintf(`{"metadata":{"annotations":{%q:%q}}}`, v1alpha1.AnnotationApproveDeletion, hold))
}

// Delete deletes the add-on, and doesn't wait for its finalizer.
func (a Addon) Delete() {
	a.Env.Helper()
	a.Env.NoError(a.API.Delete(a.Env.Ctx, a.Name, metav1.DeleteOptions{}))
}

// forceDeleteAddons deletes every add-on from the host, and removes its finalizers.
func (e *Env) forceDeleteAddons() {
	e.Helper()
	api := e.AtollClient(e.host.Config).FederatedAddons()
	err := api.DeleteCollection(e.Ctx, metav1.DeleteOptions{}, metav1.ListOptions{})
	if apierrors.IsNotFound(err) {
		return // an earlier release serves no add-ons
	}
	e.NoError(err)
	held, err := api.List(e.Ctx, metav1.ListOptions{})
	e.NoError(err)
	for _, addon := range held.Items {
		_, err := api.Patch(e.Ctx, addon.Name, types.MergePatchType, []byte(`{"metadata":{"finalizers":null}}`), metav1.PatchOptions{})
		if !apierrors.IsNotFound(err) {
			e.NoError(err)
		}
	}
}
