package plan

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/cli/input"
	"github.com/atoll-federation/atoll/federation/internal/plan"
	"github.com/atoll-federation/atoll/federation/internal/snapshot"
	"github.com/atoll-federation/atoll/test/expect"
	"github.com/atoll-federation/atoll/test/fixtures"
)

func configMaps(names ...string) (manifests []runtime.RawExtension) {
	for _, name := range names {
		raw := fmt.Appendf(nil, `{"apiVersion":"v1","kind":"ConfigMap","metadata":{"name":%q}}`, name)
		manifests = append(manifests, runtime.RawExtension{Raw: raw})
	}
	return manifests
}

func listIn(namespace string, names ...string) edit {
	return editNamespace(namespace, func(n *v1alpha1.FederatedNamespace) { n.Spec.Manifests = configMaps(names...) })
}

// listInWorkload creates or edits a workload of the namespace a that runs in eu.
func listInWorkload(workload string, names ...string) edit {
	return func(s *snapshot.Snapshot) {
		w := workloadInEU("a/" + workload)
		if old := s.Workloads["a/"+workload]; old != nil {
			w = old.DeepCopy()
			w.Generation++
		}
		w.Spec.Manifests = configMaps(names...)
		s.Put(w)
	}
}

// storeInventories gives the namespaces and the add-ons the inventories that a controller-manager would have written.
func storeInventories(s *snapshot.Snapshot) {
	for source, outcome := range plan.Simulate(&s.Host, nil) {
		switch {
		case source.IsNamespace():
			s.Namespaces[source.Key()].Status.Inventory = outcome.Inventory
		case source.IsAddon():
			s.Addons[source.Key()].Status.Inventory = outcome.Inventory
		}
	}
}

func TestPlanSaysWhenObjectsArePrunedOrChangeOwner(t *testing.T) {
	check := func(name string, setup, proposal []edit, want ...string) {
		t.Run(name, func(t *testing.T) {
			cs := estimateEdits(newWorkloadHost(), setup, proposal)
			cs.sort()
			var got []string
			for _, c := range cs.Changes {
				if c.Member == "eu" {
					got = append(got, c.Source.Key()+": "+strings.TrimSuffix(cs.heading(c), " (estimated)"))
				}
			}
			expect.Equal(t, "plan", want, got)
		})
	}
	twoEach := edits(listIn("a", "x", "y"), listIn("b", "x", "y"))
	oneEach := edits(listIn("a", "x"), listIn("b", "x"))
	pending := edits(listIn("a", "x", "y"), storeInventories, listIn("a", "x"), storeInventories)
	adopting := editNamespace("a", func(n *v1alpha1.FederatedNamespace) { n.Spec.ConflictPolicy = v1alpha1.ConflictPolicyAdopt })
	const delayed, held = "Delete ConfigMap/y, after the deletion delay of 0s", "Delete ConfigMap/y, after approval"

	check("a rename", edits(listIn("a", "x")), edits(listIn("a", "y")),
		"a: Delete ConfigMap/x, after the rollout", "a: Create ConfigMap/y")
	check("within the budget", append(twoEach, setBudget(2)), oneEach, "a: "+delayed, "b: "+delayed)
	check("over the budget only together", append(twoEach, setBudget(1)), oneEach, "a: "+held, "b: "+held)
	check("emptied", twoEach, edits(listIn("a")), "a: "+held, "a: Delete ConfigMap/x, after approval")
	check("a prune that waits already", pending, nil)
	check("a prune that the change would hold", append(pending, listIn("b", "x", "y"), setBudget(1)), edits(listIn("b", "x")),
		"a: "+held, "b: "+held)
	check("listed again", pending, edits(listIn("a", "x", "y")), "a: Cancel the pending deletion of ConfigMap/y")

	check("a split workload", edits(listInWorkload("web", "x", "y")), edits(listInWorkload("web", "x"), listInWorkload("api", "y")),
		"a/api: Take over ConfigMap/y from fedwl/a/web")
	check("from a baseline", edits(listIn("a", "y"), adopting), edits(listIn("a"), listInWorkload("api", "y")),
		"a/api: Take over ConfigMap/y from fedns/a")
	check("from a baseline that doesn't allow it", edits(listIn("a", "y"), listInWorkload("api", "y")), edits(listIn("a")))
	inConflict := func(s *snapshot.Snapshot) {
		s.Put(workloadInEU("a/api", `status: {problems: [
  {cluster: eu, object: ConfigMap/it, reason: Conflict, message: taken, owner: FederatedWorkload/a/web}]}`))
	}
	check("a renamed workload", edits(putWeb(), inConflict), edits(deleteWeb), "a/api: Take over ConfigMap/it from fedwl/a/web")
	check("a conflict that stays", edits(putWeb(), inConflict), nil)
}

func updateOf(kind string, object metav1.Object) *inputObject {
	document := &unstructured.Unstructured{}
	document.SetKind(kind)
	document.SetName(object.GetName())
	return &inputObject{Object: input.Object{Unstructured: document}, typed: object, action: actionUpdate}
}

func profileUpdate(name string, generation int64, names ...string) *inputObject {
	return updateOf("NamespaceProfile", &v1alpha1.NamespaceProfile{
		ObjectMeta: metav1.ObjectMeta{Name: name, Generation: generation},
		Spec:       v1alpha1.NamespaceProfileSpec{Manifests: configMaps(names...)},
	})
}

func TestPreapprovalsCoverExactlyTheChange(t *testing.T) {
	newHost := func() *snapshot.Snapshot {
		s := newTestHost()
		s.Put(profileUpdate("p", 1, "p1", "p2").typed, profileUpdate("q", 1, "q1", "q2").typed)
		for _, namespace := range s.Namespaces {
			namespace.Spec.Profiles = []string{"p", "q"}
			namespace.Spec.DeselectPolicy = v1alpha1.DeletionPolicyDelete
		}
		fillLedgers(s)
		storeInventories(s)
		return s
	}
	// preapprove gives the objects what plan prints, and returns the names of those that got something.
	preapprove := func(current *snapshot.Snapshot, objects ...*inputObject) (annotated []string) {
		proposed := current.Clone()
		for _, object := range objects {
			object.applyTo(proposed)
		}
		cs := newChangeSet()
		cs.compare(current, proposed, objects)
		for _, p := range cs.Preapprovals {
			i := slices.IndexFunc(objects, func(o *inputObject) bool { return o.kindAndName() == p.Object })
			objects[i].typed.SetAnnotations(map[string]string{p.Annotation: p.Value})
			annotated = append(annotated, p.Object)
		}
		return annotated
	}
	// braked applies batches of objects, and counts the deletions that then wait in the deletion brake.
	braked := func(batches ...[]*inputObject) (count int) {
		s := newHost()
		for _, batch := range batches {
			for _, object := range batch {
				object.applyTo(s)
			}
			storeInventories(s)
		}
		for _, outcome := range plan.Simulate(&s.Host, nil) {
			count += len(outcome.Preapprovals)
		}
		return count
	}

	both := []*inputObject{profileUpdate("p", 2, "p1"), profileUpdate("q", 2, "q1")}
	expect.Equal(t, "braked without the annotations", true, braked(both) > 0)
	expect.Equal(t, "annotated", []string{"NamespaceProfile/p", "NamespaceProfile/q"}, preapprove(newHost(), both...))
	expect.Equal(t, "braked if applied together", 0, braked(both))
	expect.Equal(t, "braked if applied one by one", 0, braked(both[:1], both[1:]))
	expect.Equal(t, "annotated again", nil, preapprove(newHost(), both...))

	relabelled := []*inputObject{updateOf("Cluster", fixtures.Cluster("us", "Healthy"))}
	expect.Equal(t, "annotated for a label", []string{"Cluster/us"}, preapprove(newHost(), relabelled...))
	expect.Equal(t, "braked after the label", 0, braked(relabelled))

	expect.Equal(t, "annotated for a rename", nil, preapprove(newHost(), profileUpdate("p", 2, "p1", "p3")))
	expect.Equal(t, "annotated for an object that moves to another profile", nil,
		preapprove(newHost(), profileUpdate("p", 2, "p1"), profileUpdate("q", 2, "q1", "q2", "p2")))

	waiting := newHost()
	profileUpdate("p", 2, "p1").applyTo(waiting)
	storeInventories(waiting)
	expect.Equal(t, "annotated for an earlier prune", nil, preapprove(waiting, profileUpdate("p", 3, "p1", "p3")))
}
