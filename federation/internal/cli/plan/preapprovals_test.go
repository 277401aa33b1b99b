package plan

import (
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/model"
	"github.com/atoll-federation/atoll/federation/internal/plan"
	"github.com/atoll-federation/atoll/federation/internal/removal"
	"github.com/atoll-federation/atoll/federation/internal/snapshot"
	"github.com/atoll-federation/atoll/test/expect"
)

func TestPrunesInSomeMembers(t *testing.T) {
	const inZone = "placement: {clusterSelector: {matchLabels: {zone: a}}}"
	profile := func(generation int64, fields string) *inputObject {
		p := &v1alpha1.NamespaceProfile{ObjectMeta: metav1.ObjectMeta{Name: "p", Generation: generation}}
		decodeSpec(&p.Spec, fields)
		p.Spec.Manifests = configMaps("it")
		return updateOf("NamespaceProfile", p)
	}
	newHost := func() *snapshot.Snapshot {
		s := newTestHost()
		s.Config.DeletionDelay.Duration = time.Hour
		s.Put(profile(1, inZone).typed)
		s.Namespaces["a"].Spec.Profiles = []string{"p"}
		setZone("eu", "a")(s)
		setZone("us", "a")(s)
		return s
	}
	relabel := func(member string) *inputObject {
		s := newHost()
		setZone(member, "b")(s)
		return updateOf("Cluster", s.Clusters[member])
	}
	omitIn := func(member string) *inputObject {
		s := newHost()
		specOfA("overrides: [{placement: {clusterNames: [" + member + "]}, target: {kind: ConfigMap, name: it}, omit: true}]")(s)
		return updateOf(model.KindNamespace, s.Namespaces["a"])
	}
	// braked applies the objects in batches, and counts the prunes that then wait in the deletion brake.
	braked := func(batches ...[]*inputObject) (count int) {
		s := newHost()
		outcomes := plan.Simulate(&s.Host, nil)
		for _, batch := range batches {
			for _, object := range batch {
				object.applyTo(s)
			}
			outcomes = plan.Simulate(&s.Host, outcomes)
		}
		return len(slices.DeleteFunc(outcomes[model.NamespaceRef("a")].Inventory.Prunes, removal.HasPassedBrake))
	}
	check := func(name string, current *snapshot.Snapshot, objects []*inputObject, want ...string) {
		t.Run(name, func(t *testing.T) {
			proposed := current.Clone()
			for _, object := range objects {
				object.applyTo(proposed)
			}
			cs := newChangeSet()
			for member, tasks := range cs.compare(current, proposed, objects) {
				for _, task := range tasks {
					cs.addEstimate(task, proposed.Clusters[member], nil, false)
				}
			}
			cs.sort()
			var got []string
			for _, c := range cs.Changes {
				got = append(got, strings.Join(append([]string{c.Action, c.Member}, c.WaitsFor...), " "))
			}
			for _, p := range cs.Preapprovals {
				got = append(got, p.Object)
				i := slices.IndexFunc(objects, func(o *inputObject) bool { return o.kindAndName() == p.Object })
				objects[i].typed.SetAnnotations(map[string]string{p.Annotation: p.Value})
			}
			for _, warning := range cs.Warnings {
				got = append(got, strings.Split(warning, ",")[0])
			}
			expect.Equal(t, "plan", want, got)
			if len(cs.Preapprovals) > 0 {
				expect.Equal(t, "braked if applied together", 0, braked(objects))
				expect.Equal(t, "braked if applied one by one", 0, braked(slices.Collect(slices.Chunk(objects, 1))...))
			}
		})
	}
	of := func(objects ...*inputObject) []*inputObject { return objects }
	const inEU, inUS = "delete eu delay", "delete us delay"

	expect.Equal(t, "braked without an annotation", 1, braked(of(relabel("us"))))
	check("omit", newHost(), of(omitIn("us")), inUS, "FederatedNamespace/a")
	check("a profile's placement", newHost(), of(profile(2, "placement: {clusterNames: [eu]}")), inUS, "NamespaceProfile/p")
	check("a label", newHost(), of(relabel("us")), inUS)
	check("a label and omit", newHost(), of(relabel("us"), omitIn("eu")), inEU, inUS)

	waiting := newHost()
	earlier := plan.Simulate(&waiting.Host, nil)
	relabel("eu").applyTo(waiting)
	waiting.Namespaces["a"].Status.Inventory = plan.Simulate(&waiting.Host, earlier)[model.NamespaceRef("a")].Inventory
	joining := omitIn("us")
	joining.typed.(*v1alpha1.FederatedNamespace).Status = waiting.Namespaces["a"].Status
	check("it joins a prune that waits", waiting, of(joining), inUS, "some deletions can't be approved in advance",
		"earlier deletions or moves are still waiting or held")
	check("the label is restored", waiting, of(updateOf("Cluster", newHost().Clusters["eu"])), "cancel eu")
}
