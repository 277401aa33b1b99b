package e2e

import (
	"fmt"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/atoll-federation/atoll/test/internal/testbed"
)

// The scenarios begin while the delay is long. The first step ends the delay, and the second holds every removal.
func TestWorkloadRemoval(t *testing.T) {
	e := newEnv(t)
	m := e.startAlone(longDelay, noCrowd)
	e.joinMixed()

	scenarios := along(map[string]func(*env, route, func()){"a mistyped label is restored": testMistypedLabel}, route{eu, ap}, route{us, ap})
	scenarios["deletion waits for the delay"] = testWorkloadDeletion
	scenarios["deselection waits for the delay"] = testWorkloadDeselection
	scenarios["a held deletion waits for approval"] = testHeldWorkloadDeletion
	scenarios["Retain leaves it running"] = testRetainedWorkload
	scenarios["the host namespace is deleted"] = testHostNamespaceIsDeleted
	scenarios["the FederatedNamespace is missing"] = testMissingNamespaceFreezes
	e.sideBySide(scenarios, func() {
		m.Kill()
		m = e.startAlone(noDelay, noCrowd)
		e.settle(eu)
	}, func() {
		m.Kill()
		m = e.startAlone(noDelay, "--max-pending-deletions=0")
	})
}

func testWorkloadDeletion(e *env, next func()) {
	w := e.webIn(inBoth, deploymentOf("web", 2, goodImage), dataClaim)
	w.await(bothHealthy)
	a := e.audit()
	w.delete()
	w.awaitCondition("Synced", "DeletionPending")
	e.awaitProbes(eu, 5)
	a.wantNoWritesFor(w, eu, us)

	next()
	w.awaitGone()
	w.wantAbsent(web, eu, us)
	for _, c := range []*testbed.Cluster{eu, us} {
		e.wantEqual("pods in "+c.Name, 0, len(w.podsIn(c)))
		w.object(c, "PersistentVolumeClaim/data").await("metadata.deletionTimestamp", "<nil>")
	}
}

func testWorkloadDeselection(e *env, next func()) {
	w := e.webIn("")
	w.await("ap=Healthy " + bothHealthy)
	a := e.audit()
	w.patch("{spec: {placement: {clusterNames: [ap]}}}")
	w.awaitProblem("DeletionPending", "", "left the placement", eu, us)
	e.awaitProbes(eu, 5)
	a.wantNoWritesFor(w, eu, us)

	next()
	w.awaitCondition("Synced", "Synced")
	w.await("ap=Healthy")
	w.wantAbsent(web, eu, us)
	a.wantNoWritesFor(w, ap)
}

func testHeldWorkloadDeletion(e *env, next func()) {
	w := e.webIn(inBoth)
	w.await(bothHealthy)
	next()
	next()
	a := e.audit()
	w.delete()
	hold := w.awaitCondition("Synced", "DeletionHeld", "atoll.dev/approve-deletion").Status.Ledger.Hold
	e.awaitProbes(eu, 5)
	a.wantNoWritesFor(w, eu, us)
	w.patch(fmt.Sprintf("{metadata: {annotations: {atoll.dev/approve-deletion: %q}}}", hold))
	w.awaitGone()
	w.wantAbsent(web, eu, us)
}

func testRetainedWorkload(e *env, next func()) {
	retained := e.webIn("deletionPolicy: Retain")
	cancelled := e.createWorkload(retained.namespace, "cancelled", inBoth, deploymentOf("cancelled", 1, goodImage))
	retained.await("ap=Healthy " + bothHealthy)
	cancelled.await(bothHealthy)
	a := e.audit()
	retained.patch("{spec: {placement: {clusterNames: [ap]}}}")
	retained.await("ap=Healthy")
	cancelled.delete()
	cancelled.awaitCondition("Synced", "DeletionPending")
	cancelled.patch("{spec: {deletionPolicy: Retain}}")
	cancelled.awaitGone()

	next()
	retained.delete()
	retained.awaitGone()
	next()
	a.wantNoWritesFor(retained, eu, us, ap)
}

func testMistypedLabel(e *env, r route, next func()) {
	label := unique("tier")
	selector := fmt.Sprintf(`clusterSelector: {matchLabels: {%s: "yes"}}`, label)
	e.setMemberLabel(label, "yes", r.from.Name, r.to.Name)
	picked := e.webIn(fmt.Sprintf("placement: {clusterNames: [%s, %s], %s}, scheduling: {clusterCount: 1}", r.from.Name, r.to.Name, selector))
	everywhere := e.createWorkload(picked.namespace, "everywhere", "placement: {"+selector+"}", deploymentOf("everywhere", 1, goodImage))
	awaitAsWished := func() {
		e.Helper()
		picked.await(r.spell("FROM=Healthy"))
		everywhere.await(r.spell("TO=Healthy FROM=Healthy"))
	}
	awaitAsWished()

	a := e.audit()
	e.setMemberLabel(label, "yse", r.from.Name)
	for _, w := range []workload{picked, everywhere} {
		w.await(r.spell("TO=Healthy"))
		w.awaitCondition("Synced", "DeletionPending", r.from.Name)
	}
	e.setMemberLabel(label, "yes", r.from.Name)
	awaitAsWished()

	next()
	picked.object(r.to, web).awaitGone()
	awaitAsWished()
	a.wantNoWritesFor(picked, r.from)
}

func testHostNamespaceIsDeleted(e *env, next func()) {
	w := e.webIn(inBoth)
	w.await(bothHealthy)
	next()
	a := e.audit()
	e.check(host.Client.CoreV1().Namespaces().Delete(e.ctx, w.namespace, metav1.DeleteOptions{}))
	w.awaitGone()
	next()
	a.wantNoWritesFor(w, eu, us)
}

func testMissingNamespaceFreezes(e *env, next func()) {
	w := e.webIn(inBoth, deploymentOf("web", 2, goodImage), settings)
	w.await(bothHealthy)
	a := e.audit()
	e.requestDeletion(w.namespace)
	w.awaitCondition("Synced", "MissingReference", w.namespace)
	w.setManifests(deploymentOf("web", 2, nextImage))
	w.awaitCondition("Synced", "MissingReference")

	next()
	a.wantNoWritesFor(w, eu, us)
	e.federate(w.namespace, spec{})
	w.awaitImage(nextImage, eu, us)
	w.await(bothHealthy)
}

func TestWorkloadsOutlastTheHost(t *testing.T) {
	const crd = "crd/federatedworkloads.federation.atoll.dev"
	e := newEnv(t)
	e.start(noDelay, noCrowd)
	e.runPods(eu, us)
	e.join(eu, host)
	e.joinPull(us, alone)

	e.run("as a member, it keeps a namespace that holds workloads", func(e *env) {
		name := e.federated(e.furnished("Delete", "", host.Name, "eu"), 2)
		onHost, inEU := e.moveIn(host, name), e.moveIn(eu, name)
		w := e.createWorkload(name, "web", inBoth, deploymentOf("web", 1, goodImage))
		w.await("eu=Healthy")
		e.requestDeletion(name)
		e.awaitFate(razed, inEU)
		e.awaitFate(emptied, onHost)
		e.wantEqual("the workload's deletionTimestamp", (*metav1.Time)(nil), w.get().DeletionTimestamp)
	})

	e.run("deleting the CRD retains them", func(e *env) {
		namespace := e.teamNamespace(e.furnished("", "", "eu", "us"), 2)
		w := e.createWorkload(namespace, "web", "", deploymentOf("web", 1, goodImage))
		w.await(bothHealthy)
		a := e.audit()
		e.succeeds(e.kubectl(host, "", "delete", "--wait=false", crd))
		e.Cleanup(e.reinstallCRDs)
		e.eventually("the CRD to go", func() error {
			left, err := workloads(metav1.NamespaceAll).List(e.ctx, metav1.ListOptions{})
			return unless(apierrors.IsNotFound(err), "listing gave %d workloads and %v", len(left.Items), err)
		})
		e.awaitProbes(eu, 5)
		a.wantNoWritesFor(w, eu, us)
	})
}
