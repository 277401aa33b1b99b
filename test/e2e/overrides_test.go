package e2e

import (
	"github.com/atoll-federation/atoll/test/e2e/framework"
	"github.com/atoll-federation/atoll/test/internal/testbed"
)

func testOverrides(e *framework.Env) {
	e.AddNode(eu, stringMap{"topology.kubernetes.io/region": "west"})
	e.StartManager()
	e.Join(eu, us, ap)
	e.AwaitTopology(eu, `1 nodes in "west" []`)
	e.PatchMember("us", `{"metadata":{"labels":{"env":"prod"}}}`)

	const (
		onQuota = "target: {kind: ResourceQuota, name: default}"
		inProd  = "placement: {clusterSelector: {matchLabels: {env: prod}}}"
	)
	profile := e.NewProfile(profileSpec{
		Manifests: e.Manifests(framework.Quota, framework.DenyAllPolicy),
		Overrides: e.Overrides(
			`{`+onQuota+`, patch: {spec: {hard: {pods: "20"}}}}`,
			`{`+onQuota+`, placement: {regions: [west]}, patch: {spec: {hard: {services: "5"}}}}`,
		),
	})
	name := e.FederateAndWait(spec{
		Profiles: []string{profile},
		Labels:   stringMap{"stage": "test", "sandbox": "yes"},
		Overrides: e.Overrides(
			`{`+onQuota+`, `+inProd+`, patch: {spec: {hard: {pods: "200"}}}}`,
			`{`+onQuota+`, placement: {clusterNames: [ap]}, remove: [/spec/hard/cpu]}`,
			`{`+inProd+`, patch: {metadata: {labels: {stage: live}}}, remove: [/metadata/labels/sandbox]}`,
		),
	}, 3)
	plain, live := stringMap{"stage": "test", "sandbox": "yes"}, stringMap{"stage": "live"}
	want := func(e *framework.Env, c *testbed.Cluster, labels stringMap, hard string) {
		e.Helper()
		e.AwaitLabels(c, name, labels)
		e.Object(c, name, "ResourceQuota/default").AwaitField("spec.hard", hard)
	}
	want(e, eu, plain, "map[cpu:2 pods:20 services:5]")
	want(e, us, live, "map[cpu:2 pods:200]")
	want(e, ap, plain, "map[pods:20]")

	e.Run("a relabelled member follows", func(e *framework.Env) {
		a := e.StartAudit()
		e.PatchMember("ap", `{"metadata":{"labels":{"env":"prod"}}}`)
		e.PatchMember("us", `{"metadata":{"labels":{"env":null}}}`)
		want(e, ap, live, "map[pods:200]")
		want(e, us, plain, "map[cpu:2 pods:20]")
		a.WantNoWrites(eu)
		for _, c := range []*testbed.Cluster{us, ap} {
			e.WantEqual("writes to "+c.Name, []string{"patch namespaces " + name, "patch resourcequotas default"}, a.Writes(c))
		}
	})

	e.Run("one that selects no member is named", func(e *framework.Env) {
		e.PatchMember("ap", `{"metadata":{"labels":{"env":null}}}`)
		e.AwaitSource(name, "Synced", 3, 3, "overrides that select no member", "spec.overrides[0]", "spec.overrides[2]")
	})

	e.Run("two that clash in one member change none", func(e *framework.Env) {
		a := e.StartAudit()
		e.ReplaceSpec(name, spec{Profiles: []string{profile}, Overrides: e.Overrides(
			`{`+onQuota+`, placement: {clusterNames: [us, ap]}, remove: [/spec/hard/cpu]}`,
			`{`+onQuota+`, placement: {clusterNames: [eu, us]}, remove: [/spec/hard/cpu]}`,
		)})
		e.AwaitSource(name, "Invalid", 0, 0, "for member us", "spec.overrides[1] (ResourceQuota/default)")
		a.WantNoWrites(eu, us, ap)
	})

	e.Run("a dropped one is undone", func(e *framework.Env) {
		e.ReplaceSpec(name, spec{Profiles: []string{profile}})
		want(e, ap, nil, "map[cpu:2 pods:20]")
	})
}
