package e2e

import (
	"math"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/test/e2e/framework"
	"github.com/atoll-federation/atoll/test/localfleet"
)

func testNamespaceFollowsItsSource(e *framework.Env) {
	m := e.StartManager()
	e.Join(eu, us, ap)
	const note = "Zoë's \"team\"\n$(date) <b>{{.}}</b>"
	name := e.FederateAndWait(spec{Labels: stringMap{"team": "a", "tier": "m"}, Annotations: stringMap{"note": note}}, 3)
	ownership := func() stringMap {
		uid := e.AwaitSource(name, "Synced", 3, 3).UID
		return stringMap{
			"atoll.dev/source": "FederatedNamespace/" + name, "atoll.dev/source-uid": string(uid), "atoll.dev/created": "true",
		}
	}
	want := ownership()
	want["note"] = note
	for _, c := range fleet.Members {
		e.WantEqual("annotations", want, e.AwaitLabels(c, name, stringMap{"team": "a", "tier": "m"}).Annotations)
	}
	e.WantNoNamespace(host, name)

	e.PatchSource(name, `{"spec":{"labels":{"team":"b"},"annotations":null}}`)
	e.WantEqual("annotations", ownership(), e.AwaitLabels(eu, name, stringMap{"team": "b", "tier": "m"}).Annotations)

	m.Stop()
	e.PatchSource(name, `{"spec":{"labels":{"tier":null}}}`)
	e.StartManager()
	before := e.AwaitLabels(eu, name, stringMap{"team": "b"})
	e.AwaitSource(name, "Synced", 3, 3)

	e.Run("deleting the source retains it, unmanaged", func(e *framework.Env) {
		a := e.StartAudit()
		e.NoError(e.Sources.Delete(e.Ctx, name, metav1.DeleteOptions{}))
		e.AwaitProbes(eu, 5)
		e.PatchNamespace(us, name, `{"metadata":{"labels":{"team":"mine"}}}`)
		e.AwaitProbes(eu, 5)
		a.WantNoWrites(eu, us, ap)
		a.WantWorksDeleted(name, 3)
		e.WantNamespaceUnchanged(eu, before)
	})
	e.Run("a new source of that name manages it again", func(e *framework.Env) {
		e.Federate(name, spec{Labels: stringMap{"team": "c"}})
		after := e.AwaitLabels(eu, name, stringMap{"team": "c"})
		e.WantEqual("UID", before.UID, after.UID)
		e.WantEqual("annotations", ownership(), after.Annotations)
	})
}

func testPlacement(e *framework.Env) {
	e.AddNode(eu, stringMap{"topology.kubernetes.io/region": "west"})
	e.AddNode(us, stringMap{"topology.kubernetes.io/region": "west"})
	e.StartManager()
	e.Join(eu, us, ap)
	e.PatchMember("us", `{"metadata":{"labels":{"env":"prod"}}}`)
	e.PatchMember("ap", `{"metadata":{"labels":{"env":"prod"}}}`)
	prod := &metav1.LabelSelector{MatchLabels: stringMap{"env": "prod"}}

	for _, c := range []struct {
		name      string
		placement v1alpha1.Placement
		want      []string
	}{
		{"empty selector", v1alpha1.Placement{ClusterSelector: &metav1.LabelSelector{}}, []string{"eu", "us", "ap"}},
		{"names", v1alpha1.Placement{ClusterNames: []string{"ap", "eu", "unknown"}}, []string{"eu", "ap"}},
		{"selector", v1alpha1.Placement{ClusterSelector: prod}, []string{"us", "ap"}},
		{"regions", v1alpha1.Placement{Regions: []string{"west"}}, []string{"eu", "us"}},
		{"all parts must match", v1alpha1.Placement{ClusterSelector: prod, Regions: []string{"west"}}, []string{"us"}},
	} {
		e.Run(c.name, func(e *framework.Env) {
			name := e.FederateAndWait(spec{Placement: &c.placement}, int32(len(c.want)))
			for _, member := range fleet.Members {
				if slices.Contains(c.want, member.Name) {
					e.AwaitLabels(member, name, nil)
				} else {
					e.WantNoNamespace(member, name)
				}
			}
		})
	}

	e.Run("a mistyped label is restored", func(e *framework.Env) {
		name := e.FederateAndWait(spec{Placement: &v1alpha1.Placement{ClusterSelector: prod}}, 2)
		before, a := e.GetNamespace(us, name), e.StartAudit()
		e.PatchMember("us", `{"metadata":{"labels":{"env":"prdo"}}}`)
		e.PatchMember("ap", `{"metadata":{"labels":{"env":"prdo"}}}`)
		e.AwaitSource(name, "NoClusters", 0, 0, "3 not matched by clusterSelector")
		e.PatchMember("us", `{"metadata":{"labels":{"env":"prod"}}}`)
		e.AwaitSource(name, "Synced", 1, 1)
		a.WantNoWrites(eu, us, ap)
		e.WantNamespaceUnchanged(us, before)
	})
}

func testUnjoinAndJoinAgain(e *framework.Env) {
	e.StartManager()
	e.Join(eu, us)
	name := e.FederateAndWait(spec{Labels: stringMap{"team": "a"}}, 2)
	before, a := e.GetNamespace(us, name), e.StartAudit()

	e.Unjoin("us")
	e.AwaitSource(name, "Synced", 1, 1)
	e.Join(us)
	e.AwaitSource(name, "Synced", 2, 2)
	a.WantNoWrites(eu, us)
	e.WantNamespaceUnchanged(us, before)

	e.PatchNamespace(us, name, `{"metadata":{"labels":{"team":"b"}}}`)
	e.WantEqual("UID", before.UID, e.AwaitLabels(us, name, stringMap{"team": "a"}).UID)
}

func testInvalidSourceLeavesTheLastGoodState(e *framework.Env) {
	m := e.StartManager()
	e.Join(eu)

	var name string
	for _, c := range []struct{ name, spec, cause string }{
		{"label value", `{"labels":{"team":"no spaces"}}`, "spec.labels[team]"},
		{"label key", `{"labels":{"a/b/c":"x"}}`, "spec.labels[a/b/c]"},
		{"reserved label", `{"labels":{"atoll.dev/federation":"x"}}`, "reserved for Atoll"},
		{"reserved annotation", `{"annotations":{"atoll.dev/adopted":"false"}}`, "spec.annotations[atoll.dev/adopted]"},
		{"large annotation", `{"annotations":{"big":"` + strings.Repeat("x", 128<<10) + `"}}`, "131072 bytes"},
		{
			"selector", `{"placement":{"clusterSelector":{"matchExpressions":[{"key":"env","operator":"Is"}]}}}`,
			"spec.placement.clusterSelector",
		},
	} {
		e.Run(c.name, func(e *framework.Env) {
			name = e.FederateAndWait(spec{Labels: stringMap{"team": "a"}}, 1)
			before := e.GetNamespace(eu, name)
			e.PatchSource(name, `{"spec":`+c.spec+`}`)
			e.AwaitEvent(e.AwaitSource(name, "Invalid", 0, 0, c.cause), "Warning", "Invalid")
			e.WantNamespaceUnchanged(eu, before)
		})
	}
	e.Run("its last valid spec stays in force", func(e *framework.Env) {
		e.PatchNamespace(eu, name, `{"metadata":{"labels":{"team":"b"}}}`)
		e.AwaitLabels(eu, name, stringMap{"team": "a"})
	})
	a := e.StartAudit()
	e.Federate(framework.SystemNamespace, spec{ConflictPolicy: "Adopt"})
	e.AwaitEvent(e.AwaitSource(framework.SystemNamespace, "Invalid", 0, 0, "own namespace"), "Warning", "Invalid")
	a.WantNoWrites(eu)

	a = e.StartAudit()
	m.Stop()
	e.StartManager()
	e.Settle(eu)
	a.WantNoWrites()

	e.PatchSource(name, `{"spec":{"placement":{"clusterSelector":{"matchExpressions":null}}}}`)
	e.AwaitEvent(e.AwaitSource(name, "Synced", 1, 1), "Normal", "Synced")
}

func testAdmissionRefusesOneNamespace(e *framework.Env) {
	e.StartManager()
	e.Join(eu, us)
	refused := framework.UniqueName("refused")

	e.Run("while the policy exists", func(e *framework.Env) {
		e.Apply(us, `
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: refuse}
spec:
  matchConstraints:
    resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [namespaces]}]
  validations: [{expression: "!object.metadata.name.startsWith('refused')", message: ask the platform team}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: refuse}
spec: {policyName: refuse, validationActions: [Deny]}`)
		e.Eventually("the policy to act", func() error {
			_, err := e.Kubectl(us, "", "create", "namespace", refused, "--dry-run=server")
			return framework.ErrorUnless(err != nil, "it lets the namespace in")
		})

		a, began := e.StartAudit(), time.Now()
		e.Federate(refused, spec{})
		source := e.AwaitSource(refused, "ApplyFailed", 1, 2, "us Namespace/"+refused, "ask the platform team")
		e.AwaitEvent(source, "Warning", "ApplyFailed")
		e.FederateAndWait(spec{}, 2)
		e.Settle(us)

		// The first retry waits at least 3/16 s, and each later one twice as long. That bounds their number on any
		// machine.
		most := 2 + int(math.Log2(1+time.Since(began).Seconds()*16/3))
		tries := a.Requests(us, func(r localfleet.Request) bool { return r.IsWrite() && r.Name == refused })
		if len(tries) > most {
			e.Errorf("the refused namespace was tried %d times, want at most %d", len(tries), most)
		}
		e.WantEqual("the source's version", source.ResourceVersion, e.AwaitSource(refused, "ApplyFailed", 1, 2).ResourceVersion)
	})
	e.AwaitSource(refused, "Synced", 2, 2)
}

func testForbiddenWatchIsExplained(e *framework.Env) {
	e.Apply(eu, framework.LimitedRBAC("write", "namespaces", "get, create, patch"))
	e.StartManager()
	e.AddMember("eu", eu, func(_ *server, u *user) { u.Token = e.LimitedToken(eu) })
	name := framework.UniqueName("team")
	e.Federate(name, spec{})
	e.AwaitSource(name, "Progressing", 0, 1, "can't watch namespaces", "forbidden")

	e.Apply(eu, framework.LimitedRBAC("watch", "namespaces", "list, watch"))
	e.AwaitSource(name, "Synced", 1, 1)
}

func testHostIsAMember(e *framework.Env) {
	e.StartManager()
	e.Join(host, eu)
	e.AwaitLabels(host, e.FederateAndWait(spec{Labels: stringMap{"team": "a"}}, 2), stringMap{"team": "a"})
}
