package e2e

import (
	"fmt"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/test/e2e/framework"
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

func defineGadgets(e *framework.Env, c *testbed.Cluster) {
	e.Helper()
	e.Apply(c, gadgetDefinition)
	e.AwaitServed(c, "example.com/v1", "gadgets")
}

func gadgetWith(fields string) string {
	return fmt.Sprintf(`{apiVersion: example.com/v1, kind: Gadget, metadata: {name: one}, spec: {%s}}`, fields)
}

func testCustomKinds(e *framework.Env) {
	defineGadgets(e, eu)
	a := e.StartAudit()
	// With a unique name, the federation sees none of the objects that earlier tests left in the members. The threshold
	// makes the error grace period longer than the test, so a rejection is reported only if it is treated as permanent.
	e.StartManager(framework.NoDeletionDelay, "--federation-name", framework.UniqueName("kinds"),
		"--namespace-kinds=Gadget.example.com,ResourceQuota,LimitRange", "--cluster-failure-threshold=100000")
	for _, c := range fleet.Members {
		e.JoinWithAtollctl(c)
	}
	e.FederateAndWait(spec{}, 3)

	name := framework.UniqueName("team")
	e.Federate(name, spec{
		Placement: &v1alpha1.Placement{ClusterNames: []string{"eu", "us"}},
		Manifests: e.Manifests(gadgetWith("size: 1"), framework.Quota),
		Overrides: e.Overrides(`{placement: {clusterNames: [us]}, target: {kind: Gadget, name: one}, patch: {spec: {size: 2}}}`),
	})
	e.WantEqual("problems", []v1alpha1.Problem{{
		Cluster: "us", Object: "Gadget/one", Reason: "ApplyFailed",
		Message: "the member serves no kind Gadget in example.com/v1; install its CRD",
	}}, e.AwaitSource(name, "ApplyFailed", 1, 2, "us Gadget/one").Status.Problems)
	e.Object(eu, name, "Gadget/one").AwaitField("spec", "map[shape:round size:1]")
	e.Object(us, name, "ResourceQuota/default").AwaitField("spec.hard.pods", "10")
	e.FederateAndWait(spec{
		Placement: &v1alpha1.Placement{ClusterNames: []string{"us"}}, Manifests: e.Manifests(framework.Quota),
	}, 1)

	// The ServiceAccount has permissions only for the kinds that its member served when it joined.
	e.ExpectForbidden()
	defineGadgets(e, us)
	e.JoinWithAtollctl(us)
	e.AwaitSource(name, "Synced", 2, 2)
	e.Object(us, name, "Gadget/one").AwaitField("spec", "map[shape:round size:2]")

	e.Run("a kind is watched only where it is used", func(e *framework.Env) {
		watched := func(c *testbed.Cluster) map[string]bool {
			set := map[string]bool{}
			for _, r := range a.Requests(c, func(r localfleet.Request) bool { return r.Verb == "watch" }) {
				set[r.Resource] = true
			}
			return set
		}
		e.WantEqual("in eu", map[string]bool{"namespaces": true, "gadgets": true, "resourcequotas": true}, watched(eu))
		e.WantEqual("in ap", map[string]bool{"namespaces": true}, watched(ap))
	})

	e.Run("drift is repaired", func(e *framework.Env) {
		live := e.Object(eu, name, "Gadget/one")
		live.Patch(`{"spec":{"size":7}}`)
		live.AwaitField("spec.size", "1")
	})

	for _, c := range []struct{ name, fields, cause string }{
		{"a value that the member refuses", "size: 0", "spec.size"},
		{"a misspelt field", "size: 3, shpae: square", "spec.shpae"},
	} {
		e.Run(c.name, func(e *framework.Env) {
			wantUnchanged := e.SnapshotObjects(eu, name, "Gadget/one")
			e.ReplaceSpec(name, spec{
				Placement: &v1alpha1.Placement{ClusterNames: []string{"eu", "us"}},
				Manifests: e.Manifests(gadgetWith(c.fields), framework.Quota),
			})
			e.AwaitSource(name, "ApplyFailed", 0, 2, "eu Gadget/one", c.cause)
			wantUnchanged(e)
		})
	}

	e.Run("a dropped one is pruned", func(e *framework.Env) {
		e.SetManifests(name, framework.Quota)
		e.AwaitSource(name, "Synced", 2, 2)
		e.WantEqual("deletes", []string{"gadgets " + name + "/one"}, a.Deletes(us))
	})
}
