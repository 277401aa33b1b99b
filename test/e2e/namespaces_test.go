package e2e

import (
	"math"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/test/localfleet"
)

func testNamespaceFollowsItsSource(e *env) {
	m := e.start()
	e.join(eu, us, ap)
	const note = "Zoë's \"team\"\n$(date) <b>{{.}}</b>"
	name := e.federated(spec{Labels: stringMap{"team": "a", "tier": "m"}, Annotations: stringMap{"note": note}}, 3)
	marks := func() stringMap {
		uid := e.awaitSource(name, "Synced", 3, 3).UID
		return stringMap{"atoll.dev/source": "FederatedNamespace/" + name, "atoll.dev/source-uid": string(uid), "atoll.dev/created": "true"}
	}
	want := marks()
	want["note"] = note
	for _, c := range fleet.Members {
		e.wantEqual("annotations", want, e.awaitLabels(c, name, stringMap{"team": "a", "tier": "m"}).Annotations)
	}
	e.wantNoNamespace(host, name)

	e.patchSource(name, `{"spec":{"labels":{"team":"b"},"annotations":null}}`)
	e.wantEqual("annotations", marks(), e.awaitLabels(eu, name, stringMap{"team": "b", "tier": "m"}).Annotations)

	m.stop()
	e.patchSource(name, `{"spec":{"labels":{"tier":null}}}`)
	e.start()
	before := e.awaitLabels(eu, name, stringMap{"team": "b"})
	e.awaitSource(name, "Synced", 3, 3)

	e.run("deleting the source retains it, unmanaged", func(e *env) {
		a := e.audit()
		e.check(sources.Delete(e.ctx, name, metav1.DeleteOptions{}))
		e.awaitProbes(eu, 5)
		e.patchNamespace(us, name, `{"metadata":{"labels":{"team":"mine"}}}`)
		e.awaitProbes(eu, 5)
		a.wantNoWrites(eu, us, ap)
		a.wantWorksDeleted(name, 3)
		e.wantUntouched(eu, before)
	})
	e.run("a new source of that name manages it again", func(e *env) {
		e.federate(name, spec{Labels: stringMap{"team": "c"}})
		after := e.awaitLabels(eu, name, stringMap{"team": "c"})
		e.wantEqual("UID", before.UID, after.UID)
		e.wantEqual("annotations", marks(), after.Annotations)
	})
}

func testPlacement(e *env) {
	e.addNode(eu, stringMap{"topology.kubernetes.io/region": "west"})
	e.addNode(us, stringMap{"topology.kubernetes.io/region": "west"})
	e.start()
	e.join(eu, us, ap)
	e.patchMember("us", `{"metadata":{"labels":{"env":"prod"}}}`)
	e.patchMember("ap", `{"metadata":{"labels":{"env":"prod"}}}`)
	prod := &metav1.LabelSelector{MatchLabels: stringMap{"env": "prod"}}

	for _, c := range []struct {
		name      string
		placement v1alpha1.Placement
		want      []string
	}{
		{"empty", v1alpha1.Placement{}, []string{"eu", "us", "ap"}},
		{"names", v1alpha1.Placement{ClusterNames: []string{"ap", "eu", "unknown"}}, []string{"eu", "ap"}},
		{"selector", v1alpha1.Placement{ClusterSelector: prod}, []string{"us", "ap"}},
		{"regions", v1alpha1.Placement{Regions: []string{"west"}}, []string{"eu", "us"}},
		{"all parts must match", v1alpha1.Placement{ClusterSelector: prod, Regions: []string{"west"}}, []string{"us"}},
	} {
		e.run(c.name, func(e *env) {
			name := e.federated(spec{Placement: &c.placement}, int32(len(c.want)))
			for _, member := range fleet.Members {
				if slices.Contains(c.want, member.Name) {
					e.awaitLabels(member, name, nil)
				} else {
					e.wantNoNamespace(member, name)
				}
			}
		})
	}

	e.run("a mistyped label is restored", func(e *env) {
		name := e.federated(spec{Placement: &v1alpha1.Placement{ClusterSelector: prod}}, 2)
		before, a := e.namespace(us, name), e.audit()
		e.patchMember("us", `{"metadata":{"labels":{"env":"prdo"}}}`)
		e.patchMember("ap", `{"metadata":{"labels":{"env":"prdo"}}}`)
		e.awaitSource(name, "NoClusters", 0, 0, "3 not matched by clusterSelector")
		e.patchMember("us", `{"metadata":{"labels":{"env":"prod"}}}`)
		e.awaitSource(name, "Synced", 1, 1)
		a.wantNoWrites(eu, us, ap)
		e.wantUntouched(us, before)
	})
}

func testUnjoinAndJoinAgain(e *env) {
	e.start()
	e.join(eu, us)
	name := e.federated(spec{Labels: stringMap{"team": "a"}}, 2)
	before, a := e.namespace(us, name), e.audit()

	e.unjoin("us")
	e.awaitSource(name, "Synced", 1, 1)
	e.join(us)
	e.awaitSource(name, "Synced", 2, 2)
	a.wantNoWrites(eu, us)
	e.wantUntouched(us, before)

	e.patchNamespace(us, name, `{"metadata":{"labels":{"team":"b"}}}`)
	e.wantEqual("UID", before.UID, e.awaitLabels(us, name, stringMap{"team": "a"}).UID)
}

func testInvalidSourceLeavesTheLastGoodState(e *env) {
	m := e.start()
	e.join(eu)

	var name string
	for _, c := range []struct{ name, spec, cause string }{
		{"label value", `{"labels":{"team":"no spaces"}}`, "spec.labels[team]"},
		{"label key", `{"labels":{"a/b/c":"x"}}`, "spec.labels[a/b/c]"},
		{"reserved label", `{"labels":{"atoll.dev/federation":"x"}}`, "Atoll's own"},
		{"reserved annotation", `{"annotations":{"atoll.dev/adopted":"false"}}`, "spec.annotations[atoll.dev/adopted]"},
		{"large annotation", `{"annotations":{"big":"` + strings.Repeat("x", 128<<10) + `"}}`, "131072 bytes"},
		{"selector", `{"placement":{"clusterSelector":{"matchExpressions":[{"key":"env","operator":"Is"}]}}}`, "spec.placement.clusterSelector"},
	} {
		e.run(c.name, func(e *env) {
			name = e.federated(spec{Labels: stringMap{"team": "a"}}, 1)
			before := e.namespace(eu, name)
			e.patchSource(name, `{"spec":`+c.spec+`}`)
			e.awaitEvent(e.awaitSource(name, "Invalid", 0, 0, c.cause), "Warning", "Invalid")
			e.wantUntouched(eu, before)
		})
	}
	e.run("its last valid spec stays in force", func(e *env) {
		e.patchNamespace(eu, name, `{"metadata":{"labels":{"team":"b"}}}`)
		e.awaitLabels(eu, name, stringMap{"team": "a"})
	})
	a := e.audit()
	e.federate(systemNamespace, spec{ConflictPolicy: "Adopt"})
	e.awaitEvent(e.awaitSource(systemNamespace, "Invalid", 0, 0, "own namespace"), "Warning", "Invalid")
	a.wantNoWrites(eu)

	a = e.audit()
	m.stop()
	e.start()
	e.settle(eu)
	a.wantNoWrites()

	e.patchSource(name, `{"spec":{"placement":null}}`)
	e.awaitEvent(e.awaitSource(name, "Synced", 1, 1), "Normal", "Synced")
}

func testAdmissionRefusesOneNamespace(e *env) {
	e.start()
	e.join(eu, us)
	refused := unique("refused")

	e.run("while the policy stands", func(e *env) {
		e.apply(us, `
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
		e.eventually("the policy to act", func() error {
			_, err := e.kubectl(us, "", "create", "namespace", refused, "--dry-run=server")
			return unless(err != nil, "it lets the namespace in")
		})

		a, began := e.audit(), time.Now()
		e.federate(refused, spec{})
		source := e.awaitSource(refused, "ApplyFailed", 1, 2, "us Namespace/"+refused, "ask the platform team")
		e.awaitEvent(source, "Warning", "ApplyFailed")
		e.federated(spec{}, 2)
		e.settle(us)

		// Retries are at least 3/16 s apart, and twice as far each time. However slow the machine, that
		// bounds their number.
		most := 2 + int(math.Log2(1+time.Since(began).Seconds()*16/3))
		tries := a.requests(us, func(r localfleet.Request) bool { return r.IsWrite() && r.Name == refused })
		if len(tries) > most {
			e.Errorf("the refused namespace was tried %d times, want at most %d", len(tries), most)
		}
		e.wantEqual("the source's version", source.ResourceVersion, e.awaitSource(refused, "ApplyFailed", 1, 2).ResourceVersion)
	})
	e.awaitSource(refused, "Synced", 2, 2)
}

func testForbiddenWatchIsExplained(e *env) {
	e.apply(eu, limitedRights("write", "namespaces", "get, create, patch"))
	e.start()
	e.enlist("eu", eu, func(_ *server, u *user) { u.Token = e.limitedToken(eu) })
	name := unique("team")
	e.federate(name, spec{})
	e.awaitSource(name, "Progressing", 0, 1, "can't watch namespaces", "forbidden")

	e.apply(eu, limitedRights("watch", "namespaces", "list, watch"))
	e.awaitSource(name, "Synced", 1, 1)
}

func testHostIsAMember(e *env) {
	e.start()
	e.join(host, eu)
	e.awaitLabels(host, e.federated(spec{Labels: stringMap{"team": "a"}}, 2), stringMap{"team": "a"})
}
