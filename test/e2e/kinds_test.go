package e2e

import (
	"fmt"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/test/internal/testbed"
	"github.com/atoll-federation/atoll/test/localfleet"
)

const gadgetDefinition = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: gadgets.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {kind: Gadget, plural: gadgets}
  versions:
  - name: v1
    served: true
    storage: true
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec:
            type: object
            properties: {size: {type: integer, minimum: 1}, shape: {type: string, default: round}}`

func (e *env) defineGadgets(c *testbed.Cluster) {
	e.Helper()
	e.apply(c, gadgetDefinition)
	e.awaitServed(c, "example.com/v1", "gadgets")
}

func gadgetWith(fields string) string {
	return fmt.Sprintf(`{apiVersion: example.com/v1, kind: Gadget, metadata: {name: one}, spec: {%s}}`, fields)
}

func testCustomKinds(e *env) {
	e.defineGadgets(eu)
	a := e.audit()
	// Under a name of its own, the federation sees no objects that earlier tests left in the members.
	// The threshold gives errors that may pass more patience than the test has, so a refusal must show as one.
	e.start("--federation-name", unique("kinds"), "--namespace-kinds=Gadget.example.com,ResourceQuota,LimitRange", "--cluster-failure-threshold=100000")
	for _, c := range fleet.Members {
		e.joinByAtollctl(c)
	}
	e.federated(spec{}, 3)

	name := unique("team")
	e.federate(name, spec{
		Placement: &v1alpha1.Placement{ClusterNames: []string{"eu", "us"}},
		Manifests: e.manifests(gadgetWith("size: 1"), quota),
		Overrides: e.overrides(`{placement: {clusterNames: [us]}, target: {kind: Gadget, name: one}, patch: {spec: {size: 2}}}`),
	})
	e.wantEqual("problems", []v1alpha1.Problem{{
		Cluster: "us", Object: "Gadget/one", Reason: "ApplyFailed",
		Message: "the member serves no namespaced kind Gadget in example.com/v1; install its CRD",
	}}, e.awaitSource(name, "ApplyFailed", 1, 2, "us Gadget/one").Status.Problems)
	e.object(eu, name, "Gadget/one").await("spec", "map[shape:round size:1]")
	e.object(us, name, "ResourceQuota/default").await("spec.hard.pods", "10")
	e.federated(spec{Placement: &v1alpha1.Placement{ClusterNames: []string{"us"}}, Manifests: e.manifests(quota)}, 1)

	// The account has rights only for the kinds that its member served when it joined.
	e.expectRefusals()
	e.defineGadgets(us)
	e.joinByAtollctl(us)
	e.awaitSource(name, "Synced", 2, 2)
	e.object(us, name, "Gadget/one").await("spec", "map[shape:round size:2]")

	e.run("a kind is watched only where it is used", func(e *env) {
		watched := func(c *testbed.Cluster) map[string]bool {
			set := map[string]bool{}
			for _, r := range a.requests(c, func(r localfleet.Request) bool { return r.Verb == "watch" }) {
				set[r.Resource] = true
			}
			return set
		}
		e.wantEqual("in eu", map[string]bool{"namespaces": true, "gadgets": true, "resourcequotas": true}, watched(eu))
		e.wantEqual("in ap", map[string]bool{"namespaces": true}, watched(ap))
	})

	e.run("drift is repaired", func(e *env) {
		live := e.object(eu, name, "Gadget/one")
		live.patch(`{"spec":{"size":7}}`)
		live.await("spec.size", "1")
	})

	for _, c := range []struct{ name, fields, cause string }{
		{"a value that the member refuses", "size: 0", "spec.size"},
		{"a misspelt field", "size: 3, shpae: square", "spec.shpae"},
	} {
		e.run(c.name, func(e *env) {
			wantUntouched := e.remember(eu, name, "Gadget/one")
			e.replaceSpec(name, spec{Placement: &v1alpha1.Placement{ClusterNames: []string{"eu", "us"}}, Manifests: e.manifests(gadgetWith(c.fields), quota)})
			e.awaitSource(name, "ApplyFailed", 0, 2, "eu Gadget/one", c.cause)
			wantUntouched(e)
		})
	}

	e.run("a dropped one is pruned", func(e *env) {
		e.setManifests(name, quota)
		e.awaitSource(name, "Synced", 2, 2)
		e.wantEqual("deletes", []string{"gadgets " + name + "/one"}, a.deletes(us))
	})
}
