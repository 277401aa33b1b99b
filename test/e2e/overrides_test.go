package e2e

import (
	"encoding/json"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/test/internal/testbed"
)

// overrides takes YAML.
func (e *env) overrides(documents ...string) []v1alpha1.Override {
	e.Helper()
	overrides := make([]v1alpha1.Override, len(documents))
	for i, document := range e.manifests(documents...) {
		e.check(json.Unmarshal(document.Raw, &overrides[i]))
	}
	return overrides
}

func testOverrides(e *env) {
	e.addNode(eu, stringMap{"topology.kubernetes.io/region": "west"})
	e.start()
	e.join(eu, us, ap)
	e.awaitTopology(eu, `1 nodes in "west" []`)
	e.patchMember("us", `{"metadata":{"labels":{"env":"prod"}}}`)

	const (
		onQuota = "target: {kind: ResourceQuota, name: default}"
		inProd  = "placement: {clusterSelector: {matchLabels: {env: prod}}}"
	)
	profile := e.newProfile(profileSpec{
		Manifests: e.manifests(quota, denyAll),
		Overrides: e.overrides(
			`{`+onQuota+`, patch: {spec: {hard: {pods: "20"}}}}`,
			`{`+onQuota+`, placement: {regions: [west]}, patch: {spec: {hard: {services: "5"}}}}`,
		),
	})
	name := e.federated(spec{
		Profiles: []string{profile},
		Labels:   stringMap{"stage": "test", "sandbox": "yes"},
		Overrides: e.overrides(
			`{`+onQuota+`, `+inProd+`, patch: {spec: {hard: {pods: "200"}}}}`,
			`{`+onQuota+`, placement: {clusterNames: [ap]}, remove: [/spec/hard/cpu]}`,
			`{`+inProd+`, patch: {metadata: {labels: {stage: live}}}, remove: [/metadata/labels/sandbox]}`,
		),
	}, 3)
	plain, live := stringMap{"stage": "test", "sandbox": "yes"}, stringMap{"stage": "live"}
	want := func(e *env, c *testbed.Cluster, labels stringMap, hard string) {
		e.Helper()
		e.awaitLabels(c, name, labels)
		e.object(c, name, "ResourceQuota/default").await("spec.hard", hard)
	}
	want(e, eu, plain, "map[cpu:2 pods:20 services:5]")
	want(e, us, live, "map[cpu:2 pods:200]")
	want(e, ap, plain, "map[pods:20]")

	e.run("a relabelled member follows", func(e *env) {
		a := e.audit()
		e.patchMember("ap", `{"metadata":{"labels":{"env":"prod"}}}`)
		e.patchMember("us", `{"metadata":{"labels":{"env":null}}}`)
		want(e, ap, live, "map[pods:200]")
		want(e, us, plain, "map[cpu:2 pods:20]")
		a.wantNoWrites(eu)
		for _, c := range []*testbed.Cluster{us, ap} {
			e.wantEqual("writes to "+c.Name, []string{"patch namespaces " + name, "patch resourcequotas default"}, a.writes(c))
		}
	})

	e.run("one that selects no member is named", func(e *env) {
		e.patchMember("ap", `{"metadata":{"labels":{"env":null}}}`)
		e.awaitSource(name, "Synced", 3, 3, "overrides that select no member", "spec.overrides[0]", "spec.overrides[2]")
	})

	e.run("two that clash in one member change none", func(e *env) {
		a := e.audit()
		e.replaceSpec(name, spec{Profiles: []string{profile}, Overrides: e.overrides(
			`{`+onQuota+`, placement: {clusterNames: [us, ap]}, remove: [/spec/hard/cpu]}`,
			`{`+onQuota+`, placement: {clusterNames: [eu, us]}, remove: [/spec/hard/cpu]}`,
		)})
		e.awaitSource(name, "Invalid", 0, 0, "for member us", "spec.overrides[1] (ResourceQuota/default)")
		a.wantNoWrites(eu, us, ap)
	})

	e.run("a dropped one is undone", func(e *env) {
		e.replaceSpec(name, spec{Profiles: []string{profile}})
		want(e, ap, nil, "map[cpu:2 pods:20]")
	})
}
