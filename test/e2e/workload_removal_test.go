package e2e

import (
	"fmt"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/atoll-federation/atoll/test/e2e/framework"
	"github.com/atoll-federation/atoll/test/internal/testbed"
)

// The scenarios begin while the delay is long. The first step ends the delay, and the second holds every removal.
func TestWorkloadRemoval(t *testing.T) {
	e := framework.NewEnv(t)
	m := e.StartManagerNoElection(framework.LongDeletionDelay, framework.LargeDeletionBudget)
	e.JoinMixed()

	scenarios := forEachRoute(map[string]func(*framework.Env, route, func()){"a mistyped label is restored": testMistypedLabel},
		route{eu, ap}, route{us, ap})
	scenarios["deletion waits for the delay"] = testWorkloadDeletion
	scenarios["deselection waits for the delay"] = testWorkloadDeselection
	scenarios["a held deletion waits for approval"] = testHeldWorkloadDeletion
	scenarios["Retain leaves it running"] = testRetainedWorkload
	scenarios["the host namespace is deleted"] = testHostNamespaceIsDeleted
	scenarios["the FederatedNamespace is missing"] = testMissingNamespaceFreezes
	e.RunScenarios(scenarios, func() {
		m.Kill()
		m = e.StartManagerNoElection(framework.NoDeletionDelay, framework.LargeDeletionBudget)
		e.Settle(eu)
	}, func() {
		m.Kill()
		m = e.StartManagerNoElection(framework.NoDeletionDelay, "--max-pending-deletions=0")
	})
}

func testWorkloadDeletion(e *framework.Env, next func()) {
	w := e.CreateWebWorkload(inBoth, framework.DeploymentYAML("web", 2, framework.GoodImage), dataPVC)
	w.AwaitState(bothHealthy)
	a := e.StartAudit()
	w.Delete()
	w.AwaitCondition("Synced", "DeletionPending")
	e.AwaitProbes(eu, 5)
	a.WantNoWritesFor(w, eu, us)

	next()
	w.AwaitGone()
	w.WantAbsent(web, eu, us)
	for _, c := range []*testbed.Cluster{eu, us} {
		e.WantEqual("pods in "+c.Name, 0, len(w.Pods(c)))
		w.Object(c, "PersistentVolumeClaim/data").AwaitField("metadata.deletionTimestamp", "<nil>")
	}
}

func testWorkloadDeselection(e *framework.Env, next func()) {
	w := e.CreateWebWorkload("")
	w.AwaitState("ap=Healthy " + bothHealthy)
	a := e.StartAudit()
	w.Patch("{spec: {placement: {clusterNames: [ap]}}}")
	w.AwaitProblem("DeletionPending", "", "left the placement", eu, us)
	e.AwaitProbes(eu, 5)
	a.WantNoWritesFor(w, eu, us)

	next()
	w.AwaitCondition("Synced", "Synced")
	w.AwaitState("ap=Healthy")
	w.WantAbsent(web, eu, us)
	a.WantNoWritesFor(w, ap)
}

func testHeldWorkloadDeletion(e *framework.Env, next func()) {
	w := e.CreateWebWorkload(inBoth)
	w.AwaitState(bothHealthy)
	next()
	next()
	a := e.StartAudit()
	w.Delete()
	hold := w.AwaitCondition("Synced", "DeletionHeld", "atoll.dev/approve-deletion").Status.Ledger.Hold
	e.AwaitProbes(eu, 5)
	a.WantNoWritesFor(w, eu, us)
	w.Patch(fmt.Sprintf("{metadata: {annotations: {atoll.dev/approve-deletion: %q}}}", hold))
	w.AwaitGone()
	w.WantAbsent(web, eu, us)
}

func testRetainedWorkload(e *framework.Env, next func()) {
	retained := e.CreateWebWorkload("deletionPolicy: Retain")
	cancelled := e.CreateWorkload(retained.Namespace, "cancelled", inBoth,
		framework.DeploymentYAML("cancelled", 1, framework.GoodImage))
	retained.AwaitState("ap=Healthy " + bothHealthy)
	cancelled.AwaitState(bothHealthy)
	a := e.StartAudit()
	retained.Patch("{spec: {placement: {clusterNames: [ap]}}}")
	retained.AwaitState("ap=Healthy")
	cancelled.Delete()
	cancelled.AwaitCondition("Synced", "DeletionPending")
	cancelled.Patch("{spec: {deletionPolicy: Retain}}")
	cancelled.AwaitGone()

	next()
	retained.Delete()
	retained.AwaitGone()
	next()
	a.WantNoWritesFor(retained, eu, us, ap)
}

func testMistypedLabel(e *framework.Env, r route, next func()) {
	label := framework.UniqueName("tier")
	selector := fmt.Sprintf(`clusterSelector: {matchLabels: {%s: "yes"}}`, label)
	e.SetMemberLabel(label, "yes", r.from.Name, r.to.Name)
	scheduled := e.CreateWebWorkload(fmt.Sprintf("placement: {clusterNames: [%s, %s], %s}, scheduling: {clusterCount: 1}",
		r.from.Name, r.to.Name, selector))
	everywhere := e.CreateWorkload(scheduled.Namespace, "everywhere", "placement: {"+selector+"}",
		framework.DeploymentYAML("everywhere", 1, framework.GoodImage))
	awaitDesiredState := func() {
		e.Helper()
		scheduled.AwaitState(r.expand("FROM=Healthy"))
		everywhere.AwaitState(r.expand("TO=Healthy FROM=Healthy"))
	}
	awaitDesiredState()

	a := e.StartAudit()
	e.SetMemberLabel(label, "yse", r.from.Name)
	for _, w := range []framework.Workload{scheduled, everywhere} {
		w.AwaitState(r.expand("TO=Healthy"))
		w.AwaitCondition("Synced", "DeletionPending", r.from.Name)
	}
	e.SetMemberLabel(label, "yes", r.from.Name)
	awaitDesiredState()

	next()
	scheduled.Object(r.to, web).AwaitGone()
	awaitDesiredState()
	a.WantNoWritesFor(scheduled, r.from)
}

func testHostNamespaceIsDeleted(e *framework.Env, next func()) {
	w := e.CreateWebWorkload(inBoth)
	w.AwaitState(bothHealthy)
	next()
	a := e.StartAudit()
	e.NoError(host.Client.CoreV1().Namespaces().Delete(e.Ctx, w.Namespace, metav1.DeleteOptions{}))
	w.AwaitGone()
	next()
	a.WantNoWritesFor(w, eu, us)
}

func testMissingNamespaceFreezes(e *framework.Env, next func()) {
	w := e.CreateWebWorkload(inBoth, framework.DeploymentYAML("web", 2, framework.GoodImage), framework.SettingsConfigMap)
	w.AwaitState(bothHealthy)
	a := e.StartAudit()
	e.DeleteSource(w.Namespace)
	w.AwaitCondition("Synced", "MissingReference", w.Namespace)
	w.SetManifests(framework.DeploymentYAML("web", 2, framework.NextImage))
	w.AwaitCondition("Synced", "MissingReference")

	next()
	a.WantNoWritesFor(w, eu, us)
	e.Federate(w.Namespace, spec{})
	w.AwaitImage(framework.NextImage, eu, us)
	w.AwaitState(bothHealthy)
}

func TestWorkloadsOutlastTheHost(t *testing.T) {
	const crd = "crd/federatedworkloads.federation.atoll.dev"
	e := framework.NewEnv(t)
	e.StartManager(framework.NoDeletionDelay, framework.LargeDeletionBudget)
	e.RunFakeKubelets(eu, us)
	e.Join(eu, host)
	e.JoinPull(us, framework.NoLeaderElection)

	e.Run("as a member, it keeps a namespace that holds workloads", func(e *framework.Env) {
		name := e.FederateAndWait(e.SampleSpec("Delete", "", host.Name, "eu"), 2)
		onHost, inEU := e.AddTeamObject(host, name), e.AddTeamObject(eu, name)
		w := e.CreateWorkload(name, "web", inBoth, framework.DeploymentYAML("web", 1, framework.GoodImage))
		w.AwaitState("eu=Healthy")
		e.DeleteSource(name)
		e.AwaitState(framework.Deleted, inEU)
		e.AwaitState(framework.Emptied, onHost)
		e.WantEqual("the workload's deletionTimestamp", (*metav1.Time)(nil), w.Get().DeletionTimestamp)
	})

	e.Run("deleting the CRD retains them", func(e *framework.Env) {
		namespace := e.NewWorkloadNamespace(e.SampleSpec("", "", "eu", "us"), 2)
		w := e.CreateWorkload(namespace, "web", "", framework.DeploymentYAML("web", 1, framework.GoodImage))
		w.AwaitState(bothHealthy)
		a := e.StartAudit()
		e.Succeeds(e.Kubectl(host, "", "delete", "--wait=false", crd))
		e.Cleanup(e.ReinstallCRDs)
		e.Eventually("the CRD to go", func() error {
			left, err := e.Workloads(metav1.NamespaceAll).List(e.Ctx, metav1.ListOptions{})
			return framework.ErrorUnless(apierrors.IsNotFound(err), "listing gave %d workloads and %v", len(left.Items), err)
		})
		e.AwaitProbes(eu, 5)
		a.WantNoWritesFor(w, eu, us)
	})
}
