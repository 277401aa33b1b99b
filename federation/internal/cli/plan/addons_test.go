package plan

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/model"
	"github.com/atoll-federation/atoll/federation/internal/snapshot"
	"github.com/atoll-federation/atoll/test/expect"
)

const (
	widgetCRD = `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: widgets.example.com},
  spec: {group: example.com, scope: Namespaced, names: {kind: Widget, plural: widgets}}}`
	toolsNamespace = `{apiVersion: v1, kind: Namespace, metadata: {name: tools}}`
	volume         = `{apiVersion: v1, kind: PersistentVolume, metadata: {name: data}}`
	priority       = `{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: high}, value: 1}`
)

func configMapIn(namespace, name string) string {
	return fmt.Sprintf(`{apiVersion: v1, kind: ConfigMap, metadata: {namespace: %s, name: %q}}`, namespace, name)
}

// decodeSpec panics if the fields are malformed.
func decodeSpec(spec any, fields string, manifests ...string) {
	err := yaml.UnmarshalStrict(fmt.Appendf(nil, "{manifests: [%s], %s}", strings.Join(manifests, ", "), fields), spec)
	if err != nil {
		panic(err)
	}
}

// putAddon creates an add-on, or replaces its spec.
func putAddon(name, fields string, manifests ...string) edit {
	return func(s *snapshot.Snapshot) {
		addon := &v1alpha1.FederatedAddon{
			ObjectMeta: metav1.ObjectMeta{Name: name, UID: types.UID("addon-" + name), Finalizers: []string{"atoll.dev/cleanup"}},
		}
		if old := s.Addons[name]; old != nil {
			addon.ObjectMeta = old.ObjectMeta
			addon.Status = old.Status
		}
		addon.Generation++
		decodeSpec(&addon.Spec, fields, manifests...)
		s.Put(addon)
	}
}

func deleteAddon(name string) edit {
	return func(s *snapshot.Snapshot) {
		object := updateOf(model.KindAddon, s.Addons[name])
		object.toDelete = true
		object.applyTo(s)
	}
}

// describeInEU returns the changes and the problems in the member eu.
func describeInEU(cs *changeSet) (lines []string) {
	const member = "eu"
	cs.sort()
	for _, c := range cs.Changes {
		if c.Member == member {
			heading := strings.TrimSuffix(cs.heading(c), " (estimated)")
			lines = append(lines, joinNotes(c.Source.Key()+": "+heading, c.Note))
		}
	}
	for _, p := range cs.Problems {
		if p.Member == member {
			lines = append(lines, p.Source.Key()+": "+p.Reason+" "+p.Object)
		}
	}
	for i := range lines {
		lines[i] = strings.TrimRight(lines[i], "; ")
	}
	return lines
}

func TestCompareAddons(t *testing.T) {
	check := func(name string, setup, proposal []edit, want ...string) {
		t.Run(name, func(t *testing.T) {
			cs := estimateEdits(newWorkloadHost(), setup, proposal)
			expect.Equal(t, "plan", want, slices.Concat(describeInEU(cs), cs.Warnings))
		})
	}
	x := func(manifests ...string) []edit { return edits(putAddon("x", "", manifests...)) }
	const deleting = "deletionPolicy: Delete"
	inA := configMapIn("a", "y")

	check("a new one", nil, x(widgetCRD, `{apiVersion: example.com/v1, kind: Widget, metadata: {namespace: a, name: w}}`),
		"x: Create CustomResourceDefinition/widgets.example.com", "x: Create Widget/a/w")
	check("no change", x(priority), nil)
	check("a dropped object", x(priority, inA), x(priority), "x: Delete ConfigMap/a/y, after the deletion delay of 0s")
	check("a dropped definition", x(priority, widgetCRD, inA), x(priority),
		"x: Delete ConfigMap/a/y, after approval; it waits for the same approval as CustomResourceDefinition/widgets.example.com",
		"x: Delete CustomResourceDefinition/widgets.example.com AND ALL OBJECTS OF ITS KIND, after approval")
	check("a dropped namespace", x(priority, toolsNamespace), x(priority),
		"x: Delete Namespace/tools AND ALL THAT IS IN IT, after approval")
	labelled := func(labels string) string {
		return `{apiVersion: v1, kind: Namespace, metadata: {name: tools, labels: {` + labels + `}}}`
	}
	check("a dropped label", x(labelled("a: b")), x(toolsNamespace), "x: Change Namespace/tools")
	check("a dropped label and a prune", x(labelled("a: b"), inA), x(toolsNamespace),
		"x: Delete ConfigMap/a/y, after the deletion delay of 0s and after the rollout", "x: Change Namespace/tools; "+noteKeptLabels)
	check("a changed label and a prune", x(labelled("a: b"), inA), x(labelled("a: c")),
		"x: Delete ConfigMap/a/y, after the deletion delay of 0s and after the rollout", "x: Change Namespace/tools")
	check("a dropped volume", x(priority, volume), x(priority), "x: Delete PersistentVolume/data AND POSSIBLY ITS DATA, after approval")
	check("deleted", x(priority), edits(deleteAddon("x")), "x: Keep, but stop managing, the add-on's objects")
	check("deleted with its objects", edits(putAddon("x", deleting, priority, toolsNamespace)), edits(deleteAddon("x")),
		"x: Delete PriorityClass/high, after the deletion delay of 0s",
		"x: Delete Namespace/tools AND ALL THAT IS IN IT, after the deletion delay of 0s and after approval")
	check("a policy that deletes more", x(priority), edits(putAddon("x", deleting, priority)),
		"deletionPolicy would become Delete, which lets more be deleted from then on: fedaddon/x")
	check("a restart", x(priority), edits(putAddon("x", `restartedAt: "2026-01-01T00:00:00Z"`, priority)),
		"spec.restartedAt would change or be removed, which restarts the pods: fedaddon/x")
	check("paused", x(priority), edits(putAddon("x", "paused: true", priority, inA)),
		"x: Create ConfigMap/a/y, once the pause has ended")

	check("from a baseline", append(x(priority), listIn("a", "y")), append(x(priority, inA), listIn("a")),
		"x: Take over ConfigMap/a/y from fedns/a")
	check("to a baseline", append(x(priority, inA), storeInventories), append(x(priority), listIn("a", "y")),
		"a: Take over ConfigMap/y from fedaddon/x")
	check("from a workload", edits(listInWorkload("web", "it", "y")), append(x(inA), listInWorkload("web", "it")),
		"x: Take over ConfigMap/a/y from fedwl/a/web")
	check("to another add-on", x(priority, widgetCRD), append(x(priority), putAddon("crds", "", widgetCRD)),
		"crds: Take over CustomResourceDefinition/widgets.example.com from fedaddon/x")
	const role = `{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: reader}}`
	check("a role to another add-on", x(priority, role), append(x(priority), putAddon("roles", "", role)),
		"roles: Take over ClusterRole/reader from fedaddon/x")
	check("the same name in another namespace", x(priority, inA), append(x(priority), listIn("b", "y")),
		"x: Delete ConfigMap/a/y, after the deletion delay of 0s", "b: Create ConfigMap/y")
	check("two new ones list one object", nil, append(x(priority), putAddon("z", "", priority)),
		"x: Create PriorityClass/high", "z: Create PriorityClass/high",
		"x: Conflict PriorityClass/high", "z: Conflict PriorityClass/high")
}

func TestAddonIsNotTakenForTheNamespaceOfItsName(t *testing.T) {
	s := newTestHost()
	putAddon("a", "", priority)(s)
	refusal := func(object string) []model.Problem {
		return []model.Problem{{Cluster: "eu", Object: object, Reason: v1alpha1.ReasonApplyFailed}}
	}
	s.Namespaces["a"].Status = v1alpha1.FederatedNamespaceStatus{ObservedGeneration: 1, Problems: refusal("Namespace/a")}
	s.Addons["a"].Status = v1alpha1.FederatedAddonStatus{ObservedGeneration: 1, Problems: refusal("PriorityClass/high")}

	cs := newChangeSet()
	cs.compare(s, s.Clone(), []*inputObject{updateOf(model.KindAddon, s.Addons["a"])})
	expect.Equal(t, "plan", []string{"a: ApplyFailed PriorityClass/high"}, describeInEU(cs))
}
