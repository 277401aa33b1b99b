package render

import (
	"strings"
	"testing"

	"github.com/atoll-federation/atoll/federation/internal/manifest"
	"github.com/atoll-federation/atoll/test/expect"
)

func TestLayerAccepts(t *testing.T) {
	for name, spec := range map[string]string{
		"nothing":                                            ``,
		"empty values":                                       "labels: {a: ''}\nannotations: {a: ''}",
		"keys that only look like ours":                      `labels: {myatoll.dev/a: b, atoll.dev: b}`,
		"any text in an annotation":                          `annotations: {Example.com/a: "東京\n{}"}`,
		"the name label with the name":                       `labels: {kubernetes.io/metadata.name: team-a}`,
		"annotations of just 128 KiB":                        "annotations: {a: " + strings.Repeat("x", 128<<10-1) + "}",
		"a manifest of this namespace":                       `manifests: [{apiVersion: v1, kind: ConfigMap, metadata: {name: a, namespace: team-a}}]`,
		"an invalid placement, which is not part of a layer": `placement: {clusterSelector: {matchLabels: {a: "!"}}}`,
		"one name in several kinds and groups": `
			manifests:
			- {apiVersion: v1, kind: ConfigMap, metadata: {name: a}}
			- {apiVersion: example.com/v1, kind: ConfigMap, metadata: {name: a}}
			copies:
			- {kind: Secret, name: a}`,
	} {
		t.Run(name, func(t *testing.T) { mustCompose(t, spec) })
	}
}

func TestLayerNamesEachInvalidEntry(t *testing.T) {
	const reserved = ": Forbidden: keys under atoll.dev/ are reserved for Atoll"
	for name, test := range map[string]struct{ spec, want string }{
		"an invalid label key":      {`labels: {a b: c, ok: c}`, "spec.labels[a b]: Invalid value..."},
		"an invalid label value":    {`labels: {owner: a@example.com}`, "spec.labels[owner]: Invalid value..."},
		"a label value too long":    {"labels: {a: " + strings.Repeat("x", 64) + "}", "spec.labels[a]: Invalid value..."},
		"an invalid annotation key": {`annotations: {a/b/c: ""}`, "spec.annotations[a/b/c]: Invalid value..."},
		"a label of Atoll's":        {`labels: {atoll.dev/federation: x}`, "spec.labels[atoll.dev/federation]" + reserved},
		"an annotation of Atoll's":  {`annotations: {Atoll.dev/source: x}`, "spec.annotations[Atoll.dev/source]" + reserved},
		"a kind that isn't allowed": {
			`manifests: [{apiVersion: v1, kind: Pod, metadata: {name: a}}]`,
			"spec.manifests[0] (Pod/a): the kind Pod is not in the controller-manager's --namespace-kinds",
		},
		"one manifest in two versions": {
			`
			manifests:
			- {apiVersion: example.com/v1, kind: ConfigMap, metadata: {name: a}}
			- {apiVersion: example.com/v2, kind: ConfigMap, metadata: {name: a}}`,
			"spec.manifests[1] (ConfigMap/a): duplicates spec.manifests[0]",
		},
		"a manifest and a copy of one name": {
			configMaps("a", 2, 0) + "copies: [{kind: ConfigMap, namespace: platform, name: a1}]",
			"spec.copies[0] (ConfigMap/a1): duplicates spec.manifests[1]",
		},
		"a copy of another kind": {
			`copies: [{kind: Role, name: a}]`,
			`spec.copies[0].kind: Unsupported value: "Role": supported values: "ConfigMap", "Secret"`,
		},
		"an override's selector": {
			`overrides: [{placement: {clusterSelector: {matchLabels: {a: "!"}}}, patch: {}}]`,
			"spec.overrides[0].placement.clusterSelector.matchLabels: Invalid value...",
		},
		"several errors, in order": {
			`
			labels: {atoll.dev/b: "", atoll.dev/a: ""}
			manifests:
			- {apiVersion: v1, kind: ConfigMap}
			- {apiVersion: v1, kind: ConfigMap, metadata: {name: fine}}
			- {apiVersion: v1, kind: ResourceQuota, metadata: {name: default}, spec: {hadr: {}}}
			overrides:
			- target: {kind: ConfigMap, name: fine}
			  patch: {data: null}`,
			"[spec.labels[atoll.dev/a]" + reserved + ", spec.labels[atoll.dev/b]" + reserved +
				", spec.manifests[0] (ConfigMap): metadata.name: Required value" +
				`, spec.manifests[2] (ResourceQuota/default): unknown field "spec.hadr"` +
				", spec.overrides[0] (ConfigMap/fine): patch.data: Forbidden: a patch must not contain null; use remove]",
		},
	} {
		t.Run(name, func(t *testing.T) {
			expect.Error(t, test.want, func() error {
				_, err := NamespaceLayer(newSource(t, test.spec), kinds)
				return err
			})
			expect.Error(t, "nsprofile base: "+test.want, func() error {
				_, err := ProfileLayer(newProfile(t, "base", test.spec), kinds)
				return err
			})
		})
	}
}

func TestLayerSharesNothingWithItsSource(t *testing.T) {
	source := newSource(t, configMaps("a", 1, 1)+`
		labels: {team: a}
		overrides:
		- placement: {regions: [eu]}
		  target: {kind: ConfigMap, name: a0}
		  patch: {data: {a: eu}}`)
	cached := source.DeepCopy()
	layer, err := NamespaceLayer(source, kinds)
	if err != nil {
		t.Fatal(err)
	}
	expect.Equal(t, "the source", cached, source)

	source.Spec.Labels["team"] = "b"
	source.Spec.Overrides[0].Placement.Regions[0] = "us"
	source.Spec.Overrides[0].Target.Name = "b"
	contents, err := Compose("team-a", layer)
	if err != nil {
		t.Fatal(err)
	}
	expect.Equal(t, "objects", []manifest.Object{namespace(entries{"team": "a"}, nil), configMap("a0", fields{"a": "eu"})},
		objectsIn(t, contents, eu))
}
