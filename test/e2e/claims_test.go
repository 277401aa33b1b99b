package e2e

import (
	"fmt"
	"slices"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/test/e2e/framework"
	"github.com/atoll-federation/atoll/test/internal/testbed"
)

const (
	databaseSet   = "StatefulSet/db"
	databaseClaim = "PersistentVolumeClaim/data-db-0"
)

// databaseYAML is a StatefulSet whose claims Kubernetes deletes with it.
var databaseYAML = fmt.Sprintf(`{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: db}, spec: {
  selector: {matchLabels: {app: db}}, template: %s,
  persistentVolumeClaimRetentionPolicy: {whenDeleted: Delete, whenScaled: Delete},
  volumeClaimTemplates: [{metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}]}}`,
	framework.PodTemplateYAML("db", framework.GoodImage))

// Each scenario has left its claims behind when it calls next, which restarts the controller-manager and the agent.
func TestClaimsAreLeftBehind(t *testing.T) {
	e := framework.NewEnv(t)
	flags := []string{framework.NoDeletionDelay, framework.LargeDeletionBudget, fastEvictions}
	m := e.StartManagerNoElection(flags...)
	pullAgent := e.JoinMixed()

	e.RunScenarios(forEachRoute(map[string]func(*framework.Env, route, func()){
		"failover": testFailoverLeavesClaims,
		"prune":    testPruneLeavesClaims,
		"deletion": testDeletionLeavesClaims,
	}, route{eu, ap}, route{us, ap}), func() {
		m.Kill()
		pullAgent.Kill()
		m = e.StartManagerNoElection(flags...)
		e.RestartAgent(pullAgent)
		e.Settle(eu)
	})
}

// awaitOwnedClaim waits until the StatefulSet owns its claim, and returns a check that the claim has outlasted it.
func awaitOwnedClaim(w framework.Workload, c *testbed.Cluster) (wantLeft func()) {
	e, claim := w.Env, w.Object(c, databaseClaim)
	e.Helper()
	w.AwaitState(c.Name + "=Healthy")
	e.Eventually("the claim to have an owner", func() error {
		return framework.ErrorUnless(len(claim.Get().GetOwnerReferences()) > 0, "it has none")
	})
	uid := claim.Get().GetUID()
	return func() {
		e.Helper()
		w.Object(c, databaseSet).AwaitGone()
		live := claim.Get()
		e.WantEqual("the claim's UID", uid, live.GetUID())
		e.WantEqual("the claim's owners", 0, len(live.GetOwnerReferences()))
		e.WantEqual("whether the claim is being deleted", false, live.GetDeletionTimestamp() != nil)
		w.AwaitEvents(1, "ClaimsLeft", "member "+c.Name, "data-db-0")
	}
}

func awaitLeftClaims(w framework.Workload, want ...string) {
	w.Env.Helper()
	w.AwaitStatus(fmt.Sprintf("the left claims %q", want), func(live *v1alpha1.FederatedWorkload) bool {
		return slices.EqualFunc(live.Status.Inventory.LeftClaims, want, func(claim v1alpha1.LeftClaim, name string) bool {
			return claim.Cluster+"/"+claim.Name == name
		})
	})
}

// While its pod is not ready, the StatefulSet controller doesn't follow a change of the retention policy.
func testFailoverLeavesClaims(e *framework.Env, r route, next func()) {
	fields := "placement: {clusterNames: [FROM, TO]}, scheduling: {clusterCount: 1}, failover: {" + onAppFailure + "}"
	w := e.CreateWebWorkload(r.expand(fields), databaseYAML)
	wantLeft := awaitOwnedClaim(w, r.from)
	w.BreakPods(r.from)
	wantLeft()
	next()
	awaitLeftClaims(w, r.from.Name+"/data-db-0")
	wantLeft()
}

func testPruneLeavesClaims(e *framework.Env, r route, next func()) {
	w := e.CreateWebWorkload(r.expand("placement: {clusterNames: [FROM]}"), databaseYAML, framework.SettingsConfigMap)
	wantLeft := awaitOwnedClaim(w, r.from)
	w.SetManifests(dataPVC, framework.SettingsConfigMap)
	wantLeft()
	next()
	awaitLeftClaims(w, r.from.Name+"/data-db-0")
	wantLeft()

	// The StatefulSet uses its claim again, and the other claim is dropped.
	w.SetManifests(databaseYAML, framework.SettingsConfigMap)
	awaitLeftClaims(w, r.from.Name+"/data")
	w.AwaitCondition("Synced", "Synced")
}

func testDeletionLeavesClaims(e *framework.Env, r route, _ func()) {
	w := e.CreateWebWorkload(r.expand("placement: {clusterNames: [FROM]}"), databaseYAML)
	wantLeft := awaitOwnedClaim(w, r.from)
	w.Delete()
	w.AwaitGone()
	wantLeft()
}

func TestCustomResourceThatOwnsAClaimNeedsApproval(t *testing.T) {
	e := framework.NewEnv(t)
	defineGadgets(e, eu)
	defineGadgets(e, us)
	defineGadgets(e, host)
	e.StartManager(framework.NoDeletionDelay, framework.LargeDeletionBudget,
		"--federation-name", framework.UniqueName("claims"), "--namespace-kinds=Gadget.example.com,ConfigMap")
	e.JoinWithAtollctl(eu)
	e.JoinPull(us)

	gadget := gadgetWith("size: 1")
	tests := map[string]func(*framework.Env){}
	for _, c := range []*testbed.Cluster{eu, us} {
		// run makes a change that would delete the Gadget, and approves the hold that it causes.
		run := func(e *framework.Env, change func(name string), holdOf func(v1alpha1.FederatedNamespaceStatus) string) {
			name := e.FederateAndWait(spec{
				Placement:      &v1alpha1.Placement{ClusterNames: []string{c.Name}},
				Manifests:      e.Manifests(gadget, framework.SettingsConfigMap),
				DeletionPolicy: v1alpha1.DeletionPolicyDeleteContents,
			}, 1)
			owner, claim := e.Object(c, name, "Gadget/one"), e.Object(c, name, "PersistentVolumeClaim/data")
			owned := e.DecodeObjects("---\n" + dataPVC)[0]
			owned.SetOwnerReferences([]metav1.OwnerReference{*metav1.NewControllerRef(owner.Get(), owner.Get().GroupVersionKind())})
			e.Succeeds(claim.API.Create(e.Ctx, owned, metav1.CreateOptions{}))

			change(name)
			hold := holdOf(e.AwaitSourceReason(name, "DeletionHeld", "PersistentVolumeClaim").Status)
			e.AwaitProbes(eu, 5)
			owner.AwaitField("metadata.deletionTimestamp", "<nil>")
			e.PatchSource(name, fmt.Sprintf(`{"metadata": {"annotations": {%q: %q}}}`, v1alpha1.AnnotationApproveDeletion, hold))
			owner.AwaitGone()
		}
		tests["a prune in "+c.Name] = func(e *framework.Env) {
			run(e, func(name string) { e.SetManifests(name, framework.SettingsConfigMap) },
				func(status v1alpha1.FederatedNamespaceStatus) string { return status.Inventory.Prunes[0].Hold })
		}
		tests["DeleteContents in "+c.Name] = func(e *framework.Env) {
			run(e, e.DeleteSource, func(status v1alpha1.FederatedNamespaceStatus) string { return status.Ledger.Hold })
		}
	}
	e.RunConcurrently(tests)
}
