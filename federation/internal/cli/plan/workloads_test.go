package plan

import (
	"fmt"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/apply"
	"github.com/atoll-federation/atoll/federation/internal/bundle"
	"github.com/atoll-federation/atoll/federation/internal/config"
	"github.com/atoll-federation/atoll/federation/internal/manifest"
	"github.com/atoll-federation/atoll/federation/internal/model"
	"github.com/atoll-federation/atoll/federation/internal/report"
	"github.com/atoll-federation/atoll/federation/internal/snapshot"
	"github.com/atoll-federation/atoll/test/expect"
	"github.com/atoll-federation/atoll/test/fixtures"
)

// newWorkloadHost is newTestHost with Ready members, and with ConfigMap as the only kind of workloads.
func newWorkloadHost() *snapshot.Snapshot {
	s := newTestHost()
	s.Config.WorkloadKinds = manifest.Kinds{manifest.ConfigMap}
	s.HasOrigins = true
	for _, cluster := range s.Clusters {
		cluster.Status = fixtures.Cluster(cluster.Name, "Healthy").Status
	}
	return s
}

// workloadInEU returns a workload with clusterCount: 1 that runs in eu.
func workloadInEU(key string, overlays ...string) *v1alpha1.FederatedWorkload {
	const running = `{metadata: {finalizers: [atoll.dev/cleanup]}, spec: {scheduling: {clusterCount: 1}},
  status: {ledger: {members: [{name: eu, uid: eu, clusterID: eu}]}}}`
	return fixtures.Workload(key, "Scheduled", []string{"eu Healthy 1/1"}, append([]string{running}, overlays...)...)
}

func putWeb(overlays ...string) edit {
	return func(s *snapshot.Snapshot) { s.Put(workloadInEU("a/web", overlays...)) }
}

func editWeb(spec string) edit {
	return putWeb(fixtures.Edited, `spec: {`+spec+`}`)
}

func createWeb(s *snapshot.Snapshot) {
	web := workloadInEU("a/web", fixtures.PlacedIn("us", "eu"))
	web.Status = v1alpha1.FederatedWorkloadStatus{}
	s.Put(web)
}

func deleteWeb(s *snapshot.Snapshot) {
	web := asInput(&v1alpha1.FederatedWorkload{ObjectMeta: metav1.ObjectMeta{Namespace: "a", Name: "web"}})
	web.toDelete = true
	web.applyTo(s)
}

// estimateEdits is compareEdits, with the tasks turned into estimated changes.
func estimateEdits(current *snapshot.Snapshot, setup, proposal []edit) *changeSet {
	cs, tasks, proposed := compareEdits(current, setup, proposal)
	for _, t := range tasks {
		cs.addEstimate(t, proposed.Clusters[t.member], nil, false)
	}
	return cs
}

func TestCompareWorkloads(t *testing.T) {
	check := func(name string, setup, proposal []edit, want ...string) {
		t.Run(name, func(t *testing.T) {
			cs := estimateEdits(newWorkloadHost(), setup, proposal)
			var got []string
			for _, c := range cs.Changes {
				if c.Source.IsWorkload() {
					got = append(got, fmt.Sprintf("%s: %s %s %v", c.Member, c.Action, c.Object, c.WaitsFor))
				}
			}
			for _, p := range cs.Problems {
				got = append(got, p.Reason)
			}
			for _, warning := range cs.Warnings {
				start, _, _ := strings.Cut(warning, ",")
				got = append(got, start)
			}
			expect.Equal(t, "plan", want, got)
		})
	}
	const copies = `copies: [{kind: Secret, name: db}]`
	web, webWithCopy := putWeb(), putWeb(`spec: {`+copies+`}`)
	oldOrigin, newOrigin := putOrigin("db", []byte("old")), putOrigin("db", []byte("new"))
	cordon := func(member string) edit {
		return editCluster(member, func(c *v1alpha1.Cluster) { c.Spec.Unschedulable = true })
	}
	conflictInEU := func(s *snapshot.Snapshot) {
		s.Namespaces["a"].Status = v1alpha1.FederatedNamespaceStatus{
			ObservedGeneration: 1,
			Placed:             2,
			Problems:           []v1alpha1.Problem{{Cluster: "eu", Object: "Namespace/a", Reason: "Conflict"}},
		}
	}
	deleteNamespace := func(s *snapshot.Snapshot) { delete(s.Namespaces, "a") }

	check("no change", edits(web), nil)
	check("a new workload", nil, edits(createWeb), "us: create ConfigMap/it []")
	check("a new workload avoids a cordon", edits(cordon("us")), edits(createWeb), "eu: create ConfigMap/it []")
	check("a cordon moves nothing", edits(web), edits(cordon("eu")))
	check("one more member", edits(web), edits(editWeb(`scheduling: {clusterCount: 2}`)), "us: create ConfigMap/it []")
	check("an eviction", edits(web), edits(putWeb(`metadata: {annotations: {evict.atoll.dev/eu: "true"}}`)),
		"eu: delete  [replacement]", "us: create ConfigMap/it []")
	check("an edit while it is paused", edits(web), edits(editWeb(`paused: true, `+copies), newOrigin),
		"eu: create Secret/db [pause]")
	check("an invalid edit", edits(web), edits(editWeb(`manifests: [{apiVersion: v1, kind: Node, metadata: {name: a}}]`)),
		"Invalid")

	check("its namespace has a conflict", edits(web, conflictInEU), edits(editWeb(copies), newOrigin),
		"eu: create Secret/db [namespace]")
	check("its namespace leaves a member", edits(web, deleteOnDeselect("a")), edits(setEnv("eu", "test")),
		"eu: delete ConfigMap/it [delay replacement]", "us: create ConfigMap/it []")
	check("its namespace is left behind", edits(web), edits(setEnv("eu", "test")), "fedwl/a/web would stay in eu")
	check("its namespace's source is deleted", edits(web), edits(deleteNamespace), "MissingReference")

	check("a changed origin", edits(webWithCopy, oldOrigin), edits(newOrigin), "eu: update Secret/db []")
	check("a dropped copy", edits(webWithCopy, oldOrigin), edits(editWeb(``)), "eu: delete Secret/db [delay]")
	check("a dropped copy that is shared", edits(webWithCopy, oldOrigin, copyIntoA("db")), edits(editWeb(``)))

	check("deselected under Retain", edits(web), edits(editWeb(`placement: {clusterNames: [us]}, deletionPolicy: Retain`)),
		"eu: retain  []", "us: create ConfigMap/it []")
	check("a deletion", edits(web), edits(deleteWeb), "eu: delete ConfigMap/it [delay]")
	check("a deletion under Retain", edits(putWeb(`{metadata: {finalizers: []}, spec: {deletionPolicy: Retain}}`)),
		edits(deleteWeb), "eu: retain  []")
}

func TestNamespacesAndWorkloadsShareOneDeletionBudget(t *testing.T) {
	const each = 6
	const inProd = `spec: {placement: {clusterSelector: {matchLabels: {env: prod}}}}`
	populate := func(s *snapshot.Snapshot) {
		clear(s.Namespaces)
		for i := range each {
			namespace := prodNamespace(fmt.Sprint("team-", i))
			namespace.Spec.DeselectPolicy = v1alpha1.DeletionPolicyDelete
			s.Put(namespace, workloadInEU(namespace.Name+"/web", inProd))
		}
	}
	for limit, want := range map[int]string{10: waitApproval, 2 * each: waitDelay} {
		cs := estimateEdits(newWorkloadHost(), edits(populate, fillLedgers, setBudget(limit)), edits(setEnv("eu", "test")))
		deletions := map[string]int{}
		for _, c := range cs.Changes {
			if c.Action == actionDelete {
				deletions[c.Source.Kind()]++
				expect.Equal(t, fmt.Sprintf("limit %d: what %s waits for", limit, c.Source), []string{want, waitReplacement}, c.WaitsFor)
			}
		}
		expect.Equal(t, "deletions", map[string]int{model.KindNamespace: each, model.KindWorkload: each}, deletions)
	}
}

func TestWorkloadIsInvalidIfWorkloadKindsIsEmpty(t *testing.T) {
	// The Config goes through the Lease, where an empty list must not turn into the default.
	flags := config.Default()
	flags.WorkloadKinds = nil
	published, _, err := config.FromLease(flags.LeaseAnnotations())
	expect.Equal(t, "error", nil, err)
	s := newWorkloadHost()
	s.Config = published
	s.Lease = report.Lease{ConfigPublished: true, Leader: "replica-1"}

	cs := estimateEdits(s, nil, edits(createWeb))
	cs.warnAboutSnapshot(s)
	expect.Equal(t, "warnings", []string{}, cs.Warnings)
	expect.Equal(t, "changes", []change{}, cs.Changes)
	expect.Equal(t, "has an invalid source", true, cs.hasInvalidSource)
	if len(cs.Problems) != 1 || cs.Problems[0].Reason != "Invalid" ||
		!strings.Contains(cs.Problems[0].Message, "--workload-kinds") {
		t.Errorf("got the problems %+v, want one that is Invalid and names --workload-kinds", cs.Problems)
	}
}

func TestCopyIsDeletedWithItsLastHolder(t *testing.T) {
	live := []byte(`{"metadata":{"annotations":{
		"atoll.dev/source":"FederatedWorkload/a/x","atoll.dev/shared-with":"FederatedWorkload/a/y=1"}}}`)
	dropHolder := func(task) *dryRunResult {
		secret := manifest.Ref{GroupKind: manifest.Secret, Name: "db"}
		return &dryRunResult{steps: []apply.Step{{Object: secret, Action: actionUpdate, Before: live, After: live}}}
	}
	removalOf := func(name string, waitsFor ...string) task {
		owner := bundle.Owner{Source: model.WorkloadRef("a", name), Namespace: "a"}
		return task{after: bundle.NewRemoval(bundle.Header{Owner: owner, Removal: bundle.ScopeWorkload}), waitsFor: waitsFor}
	}
	actions := func(tasks ...task) (got []string) {
		for _, result := range dryRunTasks(tasks, dropHolder) {
			got = append(got, result.steps[0].Action)
		}
		return got
	}
	x, y := removalOf("x"), removalOf("y", waitDelay)
	expect.Equal(t, "one holder drops it", []string{actionUpdate}, actions(x))
	expect.Equal(t, "both drop it", []string{actionUpdate, actionDelete}, actions(x, y))
}

func TestAnOldInstanceKeepsItsShareUntilItsReplacementIsHealthy(t *testing.T) {
	const divided = `spec: {scheduling: {replicaMode: Divided}, manifests: [{apiVersion: apps/v1, kind: Deployment,
  metadata: {name: web}, spec: {replicas: 4}}]}`
	const hasAll = `status: {clusters: [{name: eu, clusterID: eu, health: Healthy, replicas: 4, shares: {Deployment/web: 4}}]}`
	s := newWorkloadHost()
	s.Config.WorkloadKinds = manifest.DefaultWorkloadKinds
	cs := estimateEdits(s, edits(putWeb(divided, hasAll)),
		edits(putWeb(divided, hasAll, fixtures.Edited, `spec: {scheduling: {clusterCount: 2}}`)))
	var got []string
	for _, c := range cs.Changes {
		got = append(got, c.Member+": "+cs.heading(c))
	}
	want := []string{"eu: Change the workload's objects, once its replacement is Healthy", "us: Create Deployment/web (estimated)"}
	expect.Equal(t, "plan", want, got)
}
