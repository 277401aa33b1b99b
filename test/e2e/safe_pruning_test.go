package e2e

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/test/e2e/framework"
	"github.com/atoll-federation/atoll/test/internal/testbed"
)

// Each source is in a Push member and a Pull member. The first controller-manager has no deletion delay, so only a hold or
// a wait can keep an object. The second has a delay that never ends, so only what doesn't wait for it is deleted.
func TestSafePruning(t *testing.T) {
	e := framework.NewEnv(t)
	e.RunFakeKubelets(eu, us)
	m := e.StartManagerNoElection(framework.NoDeletionDelay)
	e.Join(eu)
	e.JoinPull(us, framework.NoLeaderElection)

	// This exceeds the budget that all baselines share, so it runs alone.
	e.Run("a shared profile is emptied", testEmptiedProfile)

	e.RunScenarios(map[string]framework.Scenario{
		"a file is cut off after spec":             testCutOffFile,
		"a hashed ConfigMap outlasts its pods":     testHashedConfigMap,
		"a workload is renamed":                    testRenamedWorkload,
		"a workload is split":                      testSplitWorkload,
		"two Services need one node port":          testRenamedNodePortService,
		"one team's budget holds no other":         testBudgetsByNamespace,
		"a workload takes over from the baseline":  testBaselineToWorkload,
		"an owner no longer exists":                testOwnerIsGone,
		"the host is restored":                     testRestoredHost,
		"a source is created again":                testRecreatedSource,
		"a revocation skips the delay":             testRevocation,
		"a preapproval skips the delay":            testPreapproval,
		"listing an object again ends its waiting": testPendingPruneIsCancelled,
	}, func() { m.Kill() }, func() { e.StartManagerNoElection(framework.LongDeletionDelay) })
}

func pushAndPull() []*testbed.Cluster {
	return []*testbed.Cluster{eu, us}
}

// snapshotUIDs returns a check that some objects still exist in both members, and were not created again.
func snapshotUIDs(e *framework.Env, namespace string, objects ...string) (wantSame func()) {
	e.Helper()
	read := func() map[string]types.UID {
		e.Helper()
		uids := map[string]types.UID{}
		for _, c := range pushAndPull() {
			for _, name := range objects {
				live := e.Object(c, namespace, name).Get()
				e.WantEqual(name+" is being deleted", false, live.GetDeletionTimestamp() != nil)
				uids[c.Name+" "+name] = live.GetUID()
			}
		}
		return uids
	}
	before := read()
	return func() {
		e.Helper()
		e.WantEqual("UIDs", before, read())
	}
}

func awaitPruned(e *framework.Env, namespace, object string) {
	e.Helper()
	for _, c := range pushAndPull() {
		e.Object(c, namespace, object).AwaitGone()
	}
}

// approval returns a patch that approves an inventory's only prune.
func approval(e *framework.Env, inventory v1alpha1.Inventory) string {
	e.Helper()
	if len(inventory.Prunes) != 1 {
		e.Fatalf("the prunes are %+v, want one", inventory.Prunes)
	}
	return fmt.Sprintf(`{"metadata":{"annotations":{%q:%q}}}`, v1alpha1.AnnotationApproveDeletion, inventory.Prunes[0].Hold)
}

func configMaps(names ...string) (manifests []string) {
	for _, name := range names {
		manifests = append(manifests, framework.ConfigMapYAML(name, "x"))
	}
	return manifests
}

// No namespace exceeds the budget of 10 by itself, and none is emptied.
func testEmptiedProfile(e *framework.Env) {
	full := profileSpec{Manifests: e.Manifests(configMaps("a", "b", "c")...)}
	profile := e.NewProfile(full)
	names := make([]string, 4)
	for i := range names {
		names[i] = framework.UniqueName("team")
		e.Federate(names[i], spec{Profiles: []string{profile}, Manifests: e.Manifests(framework.SettingsConfigMap)})
	}
	awaitAll := func(reason string, synced int32, mentions ...string) {
		e.Helper()
		for _, name := range names {
			e.AwaitSource(name, reason, synced, 2, mentions...)
		}
	}
	awaitAll("Synced", 2)

	a := e.StartAudit()
	e.SetProfile(profile, profileSpec{})
	awaitAll("DeletionHeld", 0, "ConfigMap/a, ConfigMap/b, ConfigMap/c", "--max-pending-deletions")
	e.SetProfile(profile, full)
	awaitAll("Synced", 2)
	a.WantNoWrites(eu, us)
}

func testCutOffFile(e *framework.Env, _ func()) {
	name := framework.UniqueName("team")
	head := "apiVersion: federation.atoll.dev/v1alpha1\nkind: FederatedNamespace\nmetadata: {name: " + name + "}\nspec:\n"
	e.Succeeds(e.Kubectl(host, head+"  manifests: ["+strings.Join(configMaps("a", "b"), ", ")+"]", "apply", "-f", "-"))
	e.AwaitSource(name, "Synced", 2, 2)
	wantSame := snapshotUIDs(e, name, "ConfigMap/a", "ConfigMap/b")

	e.Succeeds(e.Kubectl(host, head, "apply", "-f", "-"))
	held := e.AwaitSource(name, "DeletionHeld", 0, 2, "ConfigMap/a, ConfigMap/b", "emptied")
	wantSame()

	e.PatchSource(name, approval(e, held.Status.Inventory))
	e.AwaitSource(name, "Synced", 2, 2)
	awaitPruned(e, name, "ConfigMap/a")
}

func testHashedConfigMap(e *framework.Env, _ func()) {
	release := func(settings, image string) []string {
		volumes := "volumes: [{name: settings, configMap: {name: " + settings + "}}]"
		return append(configMaps(settings), framework.DeploymentYAML("web", 2, image, volumes))
	}
	w := e.CreateWorkload(e.NewWorkloadNamespace(spec{}, 2), "web", "", release("settings-aaa", framework.GoodImage)...)
	w.AwaitState(bothHealthy)
	wantSame := snapshotUIDs(e, w.Namespace, "ConfigMap/settings-aaa")

	w.SetManifests(release("settings-bbb", framework.BrokenImage)...)
	for _, c := range pushAndPull() {
		w.AwaitProblem("DeletionPending", "", "ConfigMap/settings-aaa: no longer listed, and kept until Deployment/web", c)
	}
	wantSame()

	w.SetManifests(release("settings-bbb", framework.NextImage)...)
	awaitPruned(e, w.Namespace, "ConfigMap/settings-aaa")
	e.WantEqual("prunes", 0, len(w.AwaitCondition("Synced", "Synced").Status.Inventory.Prunes))
}

func testRenamedWorkload(e *framework.Env, _ func()) {
	namespace := e.NewWorkloadNamespace(spec{}, 2)
	e.SetSecretOrigin(namespace, "regcred", tokenData("one"))
	const fields = "copies: [{kind: Secret, name: regcred}]"
	manifests := []string{framework.DeploymentYAML("web", 1, framework.GoodImage), framework.SettingsConfigMap}
	old := e.CreateWorkload(namespace, "old", fields, manifests...)
	old.AwaitState(bothHealthy)
	wantSame := snapshotUIDs(e, namespace, web, "ConfigMap/settings", "Secret/regcred")

	renamed := e.CreateWorkload(namespace, "renamed", fields, manifests...)
	old.Delete()
	old.AwaitGone()
	renamed.AwaitCondition("Synced", "Synced")
	renamed.AwaitState(bothHealthy)
	wantSame()
}

func testSplitWorkload(e *framework.Env, _ func()) {
	front, worker := framework.DeploymentYAML("web", 1, framework.GoodImage), framework.DeploymentYAML("worker", 1, framework.GoodImage)
	first := e.CreateWorkload(e.NewWorkloadNamespace(spec{}, 2), "web", "", front, worker)
	first.AwaitState(bothHealthy)
	wantSame := snapshotUIDs(e, first.Namespace, web, "Deployment/worker")

	second := e.CreateWorkload(first.Namespace, "worker", "", worker)
	second.AwaitProblem("Conflict", "Deployment/worker", "belongs to", eu, us)
	first.SetManifests(front)
	second.AwaitCondition("Synced", "Synced")
	e.WantEqual("prunes", 0, len(first.AwaitCondition("Synced", "Synced").Status.Inventory.Prunes))
	wantSame()
}

func testRenamedNodePortService(e *framework.Env, _ func()) {
	const service = `{apiVersion: v1, kind: Service, metadata: {name: %s},
  spec: {type: NodePort, selector: {app: web}, ports: [{port: 80, nodePort: 30017}]}}`
	w := e.CreateWorkload(e.NewWorkloadNamespace(spec{}, 2), "web", "", fmt.Sprintf(service, "web"))
	w.AwaitCondition("Synced", "Synced")
	wantSame := snapshotUIDs(e, w.Namespace, "Service/web")

	w.SetManifests(fmt.Sprintf(service, "front"))
	w.AwaitProblem("DeletionPending", "", "kept until Service/front is applied; to delete now", eu, us)
	wantSame()

	w.Patch(approval(e, w.Get().Status.Inventory))
	w.AwaitCondition("Synced", "Synced")
	awaitPruned(e, w.Namespace, "Service/web")
	w.Object(us, "Service/front").Get()

	// The members outlive the test, and so would the port.
	w.Delete()
	w.AwaitGone()
}

func testBudgetsByNamespace(e *framework.Env, _ func()) {
	many := configMaps(strings.Split("abcdefghijkl", "")...)
	careless := e.CreateWorkload(e.NewWorkloadNamespace(spec{}, 2), "careless", "", many...)
	neighbour := e.CreateWorkload(careless.Namespace, "neighbour", "", configMaps("one", "two")...)
	otherTeam := e.CreateWorkload(e.NewWorkloadNamespace(spec{}, 2), "other", "", configMaps("one", "two")...)
	for _, w := range []framework.Workload{careless, neighbour, otherTeam} {
		w.AwaitCondition("Synced", "Synced")
	}
	wantSame := snapshotUIDs(e, careless.Namespace, "ConfigMap/l", "ConfigMap/two")

	careless.SetManifests(many[0])
	careless.AwaitCondition("Synced", "DeletionHeld")
	neighbour.SetManifests(configMaps("one")...)
	otherTeam.SetManifests(configMaps("one")...)
	neighbour.AwaitCondition("Synced", "DeletionHeld")
	awaitPruned(e, otherTeam.Namespace, "ConfigMap/two")
	wantSame()
}

func testBaselineToWorkload(e *framework.Env, _ func()) {
	namespace := e.NewWorkloadNamespace(spec{Manifests: e.Manifests(configMaps("kept", "moved", "unwanted")...)}, 2)
	wantSame := snapshotUIDs(e, namespace, "ConfigMap/moved")
	w := e.CreateWorkload(namespace, "web", "", configMaps("moved")...)
	w.AwaitProblem("Conflict", "ConfigMap/moved", "belongs to", eu, us)

	e.SetManifests(namespace, configMaps("kept")...)
	awaitPruned(e, namespace, "ConfigMap/unwanted")
	e.AwaitSource(namespace, "DeletionPending", 0, 2, "ConfigMap/moved", "conflictPolicy: Adopt")
	w.AwaitProblem("Conflict", "ConfigMap/moved", "belongs to", eu, us)

	e.PatchSource(namespace, `{"spec":{"conflictPolicy":"Adopt"}}`)
	w.AwaitCondition("Synced", "Synced")
	e.AwaitSource(namespace, "Synced", 2, 2)
	wantSame()
}

func testOwnerIsGone(e *framework.Env, _ func()) {
	namespace := e.NewWorkloadNamespace(spec{ConflictPolicy: "Adopt"}, 2)
	old := e.CreateWorkload(namespace, "old", "deletionPolicy: Retain", framework.SettingsConfigMap)
	old.AwaitCondition("Synced", "Synced")
	wantSame := snapshotUIDs(e, namespace, "ConfigMap/settings")
	old.Delete()
	old.AwaitGone()

	w := e.CreateWorkload(namespace, "web", "", framework.SettingsConfigMap)
	w.AwaitProblem("Conflict", "ConfigMap/settings", "/old", eu, us)
	w.Patch("{spec: {conflictPolicy: Adopt}}")
	w.AwaitCondition("Synced", "Synced")
	wantSame()
}

// A restore of etcd brings back an older spec and status under the same UID.
func testRestoredHost(e *framework.Env, next func()) {
	name := e.NewWorkloadNamespace(spec{Manifests: e.Manifests(configMaps("old")...)}, 2)
	w := e.CreateWorkload(name, "web", "", configMaps("old-app")...)
	namespaceBackup, workloadBackup := e.GetSource(name), w.AwaitCondition("Synced", "Synced")
	e.SetManifests(name, configMaps("old", "new")...)
	w.SetManifests(configMaps("old-app", "new-app")...)
	e.AwaitSource(name, "Synced", 2, 2)
	w.AwaitCondition("Synced", "Synced")
	wantSame := snapshotUIDs(e, name, "ConfigMap/new", "ConfigMap/new-app")

	next()
	e.ReplaceSpec(name, namespaceBackup.Spec)
	namespace := e.GetSource(name)
	namespace.Status = namespaceBackup.Status
	e.Succeeds(e.Sources.UpdateStatus(e.Ctx, namespace, metav1.UpdateOptions{}))
	w.SetManifests(configMaps("old-app")...)
	workload := w.Get()
	workload.Status = workloadBackup.Status
	e.Succeeds(e.Workloads(name).UpdateStatus(e.Ctx, workload, metav1.UpdateOptions{}))

	next()
	held := e.AwaitSource(name, "DeletionHeld", 0, 2, "ConfigMap/new:", "no recorded change")
	w.AwaitProblem("DeletionHeld", "", "ConfigMap/new-app: not listed", eu, us)
	wantSame()

	e.PatchSource(name, approval(e, held.Status.Inventory))
	awaitPruned(e, name, "ConfigMap/new")
	e.AwaitSource(name, "Synced", 2, 2)
	wantSame = snapshotUIDs(e, name, "ConfigMap/new-app")
	w.SetManifests(configMaps("old-app", "new-app")...)
	w.AwaitCondition("Synced", "Synced")
	wantSame()
}

// A restore from a backup of objects gives the source a new UID and no status.
func testRecreatedSource(e *framework.Env, _ func()) {
	name := e.FederateAndWait(spec{Manifests: e.Manifests(configMaps("old", "new")...)}, 2)
	wantSame := snapshotUIDs(e, name, "ConfigMap/old", "ConfigMap/new")
	e.DeleteSource(name)
	e.AwaitSourceGone(name)
	e.Federate(name, spec{Manifests: e.Manifests(configMaps("old")...)})
	held := e.AwaitSource(name, "DeletionHeld", 0, 2, "ConfigMap/new:", "no recorded change")
	wantSame()

	e.PatchSource(name, approval(e, held.Status.Inventory))
	awaitPruned(e, name, "ConfigMap/new")
	e.AwaitSource(name, "Synced", 2, 2)
}

// federateAfterRestart federates a namespace once the deletion delay is long.
func federateAfterRestart(e *framework.Env, next func(), s spec) string {
	e.Helper()
	next()
	next()
	return e.FederateAndWait(s, 2)
}

func testRevocation(e *framework.Env, next func()) {
	name := federateAfterRestart(e, next, spec{Manifests: e.Manifests(framework.EditorsBinding, framework.SettingsConfigMap)})
	e.SetManifests(name, framework.SettingsConfigMap)
	awaitPruned(e, name, "RoleBinding/editors")
	e.AwaitSource(name, "Synced", 2, 2)
}

func testPendingPruneIsCancelled(e *framework.Env, next func()) {
	name := federateAfterRestart(e, next, spec{Manifests: e.Manifests(configMaps("a", "b")...)})
	wantSame := snapshotUIDs(e, name, "ConfigMap/b")
	e.SetManifests(name, configMaps("a")...)
	e.AwaitSource(name, "DeletionPending", 0, 2, "ConfigMap/b: no longer listed, and to be pruned at 20")
	e.SetManifests(name, configMaps("a", "b")...)
	e.WantEqual("prunes", 0, len(e.AwaitSource(name, "Synced", 2, 2).Status.Inventory.Prunes))
	wantSame()
}

func testPreapproval(e *framework.Env, next func()) {
	name := federateAfterRestart(e, next, spec{Manifests: e.Manifests(configMaps("a", "b", "c")...)})
	file := func(annotations string, kept ...string) string {
		return fmt.Sprintf("---\n{apiVersion: federation.atoll.dev/v1alpha1, kind: FederatedNamespace, "+
			"metadata: {name: %s, annotations: {%s}}, spec: {manifests: [%s]}}", name, annotations, strings.Join(configMaps(kept...), ", "))
	}
	printed := regexp.MustCompile(`prune-[0-9a-f]{10}`).FindString(e.AtollctlWithStdin(file("", "a", "b"), "plan", "-f", "-").Stdout)
	if printed == "" {
		e.Fatal("atollctl plan printed no preapproval")
	}
	annotation := v1alpha1.AnnotationPreapproveDeletion + ": " + printed
	e.Succeeds(e.Kubectl(host, file(annotation, "a", "b"), "apply", "--server-side", "--force-conflicts", "-f", "-"))
	awaitPruned(e, name, "ConfigMap/c")
	e.AwaitSource(name, "Synced", 2, 2)

	// The annotation stays in Git, and approves no later change.
	e.Succeeds(e.Kubectl(host, file(annotation, "a"), "apply", "--server-side", "--force-conflicts", "-f", "-"))
	e.AwaitSource(name, "DeletionPending", 0, 2, "ConfigMap/b")
}
