package render

import (
	"strings"
	"testing"

	"github.com/atoll-federation/atoll/federation/internal/manifest"
	"github.com/atoll-federation/atoll/federation/internal/model"
	"github.com/atoll-federation/atoll/test/expect"
)

func TestEachMemberGetsItsOverrides(t *testing.T) {
	contents := mustCompose(t, configMaps("a", 1, 1)+`
		overrides:
		- placement: {regions: [eu]}
		  target: {kind: ConfigMap, name: a0}
		  patch: {data: {gdpr: "true", audit: "true"}}
		- placement: {regions: [us]}
		  target: {kind: ConfigMap, name: a0}
		  patch: {data: {$patch: replace, b: us}}
		# Valid only after the first.
		- placement: {regions: [eu], clusterSelector: {matchLabels: {env: prod}}}
		  target: {kind: ConfigMap, name: a0}
		  remove: [/data/audit]
		# Valid only without the second.
		- placement: {regions: [eu]}
		  target: {kind: ConfigMap, name: a0}
		  remove: [/data/a]`)
	for name, test := range map[string]struct {
		member model.Member
		want   fields
	}{
		"in the EU":             {model.Member{Region: "eu"}, fields{"gdpr": "true", "audit": "true"}},
		"in the EU, production": {eu, fields{"gdpr": "true"}},
		"in the US":             {us, fields{"b": "us"}},
		"elsewhere":             {model.Member{}, fields{"a": "x"}},
	} {
		t.Run(name, func(t *testing.T) {
			expect.Equal(t, "objects", []manifest.Object{namespace(nil, nil), configMap("a0", test.want)},
				objectsIn(t, contents, test.member))
		})
	}
	expect.Equal(t, "the variant of a similar member", contents.Variant(us, nil),
		contents.Variant(model.Member{Name: "us-2", Region: "us"}, nil))

	objects, err := objectsOf(contents, "")
	expect.Equal(t, "error", nil, err)
	expect.Equal(t, "the zero variant", []manifest.Object{namespace(nil, nil), configMap("a0", fields{"a": "x"})}, objects)
}

func TestObjectsNamesTheOverrideThatFailsWithOthers(t *testing.T) {
	grow := func(placement, name string) string {
		return "- {placement: " + placement + ", target: {kind: ConfigMap, name: " + name + "}, patch: {data: {b: " + strings.Repeat("x", 15<<10) + "}}}\n"
	}
	for name, test := range map[string]struct{ profile, want string }{
		"two remove one field": {
			configMaps("a", 1, 1) + `
			overrides:
			- {target: {kind: ConfigMap, name: a0}, remove: [/data/a], placement: {regions: [eu, us]}}
			- {target: {kind: ConfigMap, name: a0}, remove: [/data/a], placement: {regions: [eu]}}`,
			`nsprofile p0: spec.overrides[1] (ConfigMap/a0): remove[0]: Not found: "/data/a"`,
		},
		"two make the manifests too large": {
			configMaps("a", 5, 200<<10) + "overrides:\n" + grow("{regions: [eu, us]}", "a0") + grow("{regions: [eu]}", "a1"),
			"nsprofile p0: spec.overrides[1] (ConfigMap/a1): with its profiles, the namespace has 105...",
		},
	} {
		t.Run(name, func(t *testing.T) {
			contents := mustCompose(t, test.profile, ``)
			expect.Error(t, test.want, func() error {
				_, err := objectsOf(contents, contents.Variant(eu, nil))
				return err
			})
			// Other members are not affected.
			objectsIn(t, contents, us)
		})
	}
}

func TestObjectsReturnsAFreshSlice(t *testing.T) {
	contents := mustCompose(t, `labels: {team: a}`)
	clear(objectsIn(t, contents, eu))
	expect.Equal(t, "objects", []manifest.Object{namespace(entries{"team": "a"}, nil)}, objectsIn(t, contents, eu))
}

func TestVariantIsFreeWithoutOverrides(t *testing.T) {
	contents := mustCompose(t, configMaps("a", 1, 1))
	variant := Variant("unset")
	expect.Equal(t, "allocations", 0, testing.AllocsPerRun(10, func() { variant = contents.Variant(eu, nil) }))
	expect.Equal(t, "variant", "", variant)
}

func TestUnusedOverrides(t *testing.T) {
	contents := mustCompose(t,
		`overrides: [{placement: {regions: [us]}, patch: {metadata: {labels: {a: b}}}}]`,
		`overrides: [{patch: {metadata: {labels: {a: b}}}}, {placement: {clusterNames: [eu-1]}, patch: {metadata: {labels: {a: b}}}}]`)
	for name, test := range map[string]struct {
		members []model.Member
		want    []string
	}{
		"each selects a member": {[]model.Member{eu, us}, nil},
		"one selects none":      {[]model.Member{us}, []string{"spec.overrides[1]"}},
		"no members":            {nil, []string{"nsprofile p0: spec.overrides[0]", "spec.overrides[1]"}},
	} {
		t.Run(name, func(t *testing.T) {
			expect.Equal(t, "unused overrides", test.want, contents.UnusedOverrides(test.members))
		})
	}
}
