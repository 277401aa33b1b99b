package render

import (
	"fmt"
	"reflect"
	"strings"
	"sync"
	"testing"

	"github.com/atoll-federation/atoll/federation/internal/manifest"
	"github.com/atoll-federation/atoll/test/expect"
)

func TestCompose(t *testing.T) {
	for name, test := range map[string]struct {
		specs      []string
		want       []manifest.Object
		wantCopies []Copy
	}{
		"no layers": {nil, []manifest.Object{namespace(nil, nil)}, nil},
		"a later key replaces an earlier": {
			[]string{
				"labels: {a: p0, b: p0, c: p0}\nannotations: {a: p0}", "labels: {b: p1, c: p1}",
				"labels: {c: own}\nannotations: {b: own}",
			},
			[]manifest.Object{namespace(entries{"a": "p0", "b": "p1", "c": "own"}, entries{"a": "p0", "b": "own"})},
			nil,
		},
		"a later manifest replaces an earlier as a whole": {
			[]string{
				`
				manifests:
				- {apiVersion: v1, kind: ConfigMap, metadata: {name: b, labels: {from: p0}}, data: {old: p0}}
				- {apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {old: p0}}`,
				`
				manifests:
				- {apiVersion: v1, kind: ConfigMap, metadata: {name: b}, data: {new: own}}
				- {apiVersion: v1, kind: ResourceQuota, metadata: {name: z}}`,
			},
			[]manifest.Object{
				namespace(nil, nil), {Ref: ref("ResourceQuota", "z"), Version: "v1"},
				configMap("a", fields{"old": "p0"}), configMap("b", fields{"new": "own"}),
			},
			nil,
		},
		"copies and manifests replace each other": {
			[]string{
				`
				manifests:
				- {apiVersion: v1, kind: ConfigMap, metadata: {name: a}}
				copies:
				- {kind: ConfigMap, namespace: platform, name: b}
				- {kind: Secret, namespace: platform, name: regcred}
				- {kind: Secret, name: tls}`,
				`
				manifests:
				- {apiVersion: v1, kind: ConfigMap, metadata: {name: b}, data: {from: own}}
				copies:
				- {kind: ConfigMap, name: a}
				- {kind: Secret, namespace: other, name: regcred}`,
			},
			[]manifest.Object{namespace(nil, nil), configMap("b", fields{"from": "own"})},
			[]Copy{
				{Ref: ref("Secret", "regcred"), OriginNamespace: "other", Entry: "spec.copies[1]"},
				{Ref: ref("Secret", "tls"), OriginNamespace: "team-a", Entry: "nsprofile p0: spec.copies[2]"},
				{Ref: ref("ConfigMap", "a"), OriginNamespace: "team-a", Entry: "spec.copies[0]"},
			},
		},
		"overrides follow the merge, in the order of the layers": {
			[]string{
				`
				overrides:
				- target: {kind: ConfigMap, name: a0}
				  patch: {data: {a: p0, b: p0}}
				- patch: {metadata: {labels: {team: p0}}}`,
				configMaps("a", 1, 1) + `
				labels: {team: own}
				overrides:
				- target: {kind: ConfigMap, name: a0}
				  patch: {data: {b: own}}
				- target: {kind: Namespace, name: team-a}
				  patch: {metadata: {annotations: {by: own}}}`,
			},
			[]manifest.Object{
				namespace(entries{"team": "p0"}, entries{"by": "own"}), configMap("a0", fields{"a": "p0", "b": "own"}),
			},
			nil,
		},
		"a group tells kinds of one name apart": {
			[]string{`
				manifests:
				- {apiVersion: v1, kind: ConfigMap, metadata: {name: a}}
				- {apiVersion: example.com/v1, kind: ConfigMap, metadata: {name: a}}
				overrides:
				- {target: {kind: ConfigMap., name: a}, patch: {data: {is: core}}}
				- {target: {kind: ConfigMap.example.com, name: a}, patch: {is: custom}}`,
			},
			[]manifest.Object{
				namespace(nil, nil), configMap("a", fields{"is": "core"}),
				{Ref: ref("ConfigMap.example.com", "a"), Version: "v1", Content: fields{"is": "custom"}},
			},
			nil,
		},
	} {
		t.Run(name, func(t *testing.T) {
			contents := mustCompose(t, test.specs...)
			expect.Equal(t, "objects", test.want, objectsIn(t, contents, eu))
			expect.Equal(t, "copies", test.wantCopies, contents.Copies())
		})
	}
}

func TestComposeRefuses(t *testing.T) {
	const nowhere = "placement: {clusterNames: [none]}"
	one := configMaps("a", 1, 1)
	half := strings.Repeat("x", 64<<10)
	for name, test := range map[string]struct {
		specs []string
		want  string
	}{
		"a manifest of another namespace": {
			[]string{`manifests: [{apiVersion: v1, kind: ConfigMap, metadata: {name: a, namespace: b}}]`, ``},
			`nsprofile p0: spec.manifests[0] (ConfigMap/a): metadata.namespace: Invalid value: "b": must be left out, or be "team-a"`,
		},
		"the name label with another name": {
			[]string{`labels: {kubernetes.io/metadata.name: b}`, ``},
			`nsprofile p0: spec.labels[kubernetes.io/metadata.name]: Invalid value: "b": the API server sets this label to the namespace's name`,
		},
		"annotations that are too large together": {
			[]string{"annotations: {a: " + half + "}", "annotations: {b: " + half + "}"},
			"spec.annotations: Too long: may not be more than 131072 bytes",
		},
		"too many objects": {
			[]string{
				configMaps("a", 100, 0), configMaps("b", 100, 0),
				configMaps("c", 50, 0) + "copies: [{kind: Secret, name: a}]",
			},
			"with its profiles, the namespace has 251 manifests and copies, and may have 250",
		},
		"too many bytes": {
			[]string{configMaps("a", 3, 210<<10), configMaps("b", 2, 210<<10)},
			"with its profiles, the namespace has 1075...",
		},

		"a missing target": {
			[]string{"overrides: [{" + nowhere + ", target: {kind: ConfigMap, name: b}, patch: {}}]", one},
			`nsprofile p0: spec.overrides[0] (ConfigMap/b): no manifest has the kind "ConfigMap" and the name "b"`,
		},
		"a target of another group": {
			[]string{one + "overrides: [{target: {kind: ConfigMap.example.com, name: a0}, patch: {}}]"},
			`spec.overrides[0] (ConfigMap/a0): no manifest has the kind "ConfigMap.example.com" and the name "a0"`,
		},
		"another namespace as the target": {
			[]string{"overrides: [{target: {kind: Namespace, name: b}, patch: {}}]"},
			"spec.overrides[0] (Namespace/b): the target is another namespace; leave it out to change this one",
		},
		"an ambiguous target": {
			[]string{one, `
				manifests: [{apiVersion: example.com/v1, kind: ConfigMap, metadata: {name: a0}}]
				overrides: [{target: {kind: ConfigMap, name: a0}, patch: {}}]`},
			`spec.overrides[0] (ConfigMap/a0): the target is ambiguous; write its kind as one of ["ConfigMap." "ConfigMap.example.com"]`,
		},
		"a copy as the target": {
			[]string{
				"copies: [{kind: Secret, name: a}]",
				"overrides: [{" + nowhere + ", target: {kind: Secret, name: a}, patch: {}}]",
			},
			"spec.overrides[0] (Secret/a): the target is a copy (nsprofile p0: spec.copies[0]), which can't be overridden",
		},
		"typos in overrides that apply to no member yet": {
			[]string{one + `
				overrides:
				- {` + nowhere + `, target: {kind: ConfigMap, name: a0}, patch: {dtaa: {a: b}}}
				- {` + nowhere + `, target: {kind: ConfigMap, name: a0}, remove: [/data/b]}`},
			`[spec.overrides[0] (ConfigMap/a0): unknown field "dtaa", spec.overrides[1] (ConfigMap/a0): remove[0]: Not found: "/data/b"]`,
		},
		"an override of the name label": {
			[]string{"overrides: [{patch: {metadata: {labels: {kubernetes.io/metadata.name: b}}}}]"},
			"spec.overrides[0] (Namespace/team-a): metadata.labels[kubernetes.io/metadata.name]: Invalid value...",
		},
		"an override that makes the annotations too large": {
			[]string{"annotations: {a: " + half + half[2:] + "}\noverrides: [{patch: {metadata: {annotations: {b: c}}}}]"},
			"spec.overrides[0] (Namespace/team-a): metadata.annotations: Too long: may not be more than 131072 bytes",
		},
	} {
		t.Run(name, func(t *testing.T) {
			layers := layersOf(t, test.specs...)
			expect.Error(t, test.want, func() error {
				_, err := Compose("team-a", layers...)
				return err
			})
		})
	}
}

func TestReplacedManifestsDoNotCount(t *testing.T) {
	contents := mustCompose(t, configMaps("a", 100, 6<<10), configMaps("a", 100, 6<<10), configMaps("b", 100, 0), configMaps("c", 50, 0))
	expect.Equal(t, "objects", 251, len(objectsIn(t, contents, eu)))
}

func TestNamespacesShareAProfile(t *testing.T) {
	layers := layersOf(t,
		configMaps("a", 2, 1)+"labels: {tier: m}\noverrides: [{target: {kind: ConfigMap, name: a1}, patch: {data: {b: c}}}]",
		"labels: {team: a}")
	results := make([][]manifest.Object, 4)
	var wg sync.WaitGroup
	for i := range results {
		wg.Go(func() {
			contents, err := Compose(fmt.Sprint("team-", i), layers...)
			if err == nil {
				results[i], err = objectsOf(contents, contents.Variant(eu, nil))
			}
			expect.Equal(t, "error", nil, err)
		})
	}
	wg.Wait()
	for _, objects := range results {
		expect.Equal(t, "manifests", []manifest.Object{configMap("a0", fields{"a": "x"}), configMap("a1", fields{"a": "x", "b": "c"})},
			objects[1:])
		expect.Equal(t, "the map of an untouched manifest", reflect.ValueOf(layers[0].items[0].Content).Pointer(),
			reflect.ValueOf(objects[1].Content).Pointer())
	}
	expect.Equal(t, "the profile's labels", entries{"tier": "m"}, layers[0].metadata.Labels)
}
