package manifest

import (
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/test/expect"
)

const (
	quotaYAML = `
		apiVersion: v1
		kind: ResourceQuota
		metadata:
		  name: default
		  labels: {example.com/tier: m}
		spec:
		  hard: {pods: 10, services: 5}
		  scopes: [BestEffort, NotTerminating, Terminating]`
	deploymentYAML = `
		apiVersion: apps/v1
		kind: Deployment
		metadata: {name: web}
		spec:
		  template:
		    spec:
		      containers:
		      - {name: web, image: "web:1"}
		      - {name: proxy, image: "proxy:1"}
		      volumes:
		      - {name: tmp}`
	widgetYAML = `
		apiVersion: example.com/v1
		kind: Widget
		metadata: {name: w}
		spec: {id: 9007199254740993, parts: [{name: a}], "-1": x, "a~b": x, parent: null}`
)

func parseChange(t *testing.T, text string) (Change, error) {
	t.Helper()
	var override v1alpha1.Override
	if err := yaml.UnmarshalStrict(toJSON(t, text), &override); err != nil {
		t.Fatal(err)
	}
	return ParseChange(&override, false)
}

func teamNamespace() Object {
	return Object{Ref: Ref{GroupKind: Namespace, Name: "team-a"}, Version: "v1", Labels: entries{"team": "a"}}
}

func TestApply(t *testing.T) {
	for name, test := range map[string]struct {
		target, override string
		// Only the content and the labels may differ from the target.
		wantContent string
		wantLabels  entries
	}{
		"maps merge, and plain lists are replaced": {
			quotaYAML, `patch: {metadata: {labels: {big: "true"}}, spec: {hard: {pods: "200"}, scopes: []}}`,
			`spec: {hard: {pods: "200", services: 5}, scopes: []}`, entries{"example.com/tier": "m", "big": "true"},
		},
		"containers merge by name": {
			deploymentYAML, `patch: {spec: {replicas: 3, template: {spec: {containers: [{name: proxy, image: "proxy:2"}]}}}}`,
			`spec: {replicas: 3, template: {spec: {containers: [{name: web, image: "web:1"}, {name: proxy, image: "proxy:2"}], volumes: [{name: tmp}]}}}`, nil,
		},
		"a directive deletes a container": {
			deploymentYAML, `patch: {spec: {template: {spec: {containers: [{name: proxy, $patch: delete}]}}}}`,
			`spec: {template: {spec: {containers: [{name: web, image: "web:1"}], volumes: [{name: tmp}]}}}`, nil,
		},
		"a directive replaces a map": {
			quotaYAML, `patch: {spec: {$patch: replace, hard: {cpu: 1}}}`,
			`spec: {hard: {cpu: 1}}`, entries{"example.com/tier": "m"},
		},
		"the lists of a custom kind are replaced": {
			widgetYAML, `patch: {spec: {parts: [{name: b}]}}`,
			`spec: {id: 9007199254740993, parts: [{name: b}], "-1": x, "a~b": x, parent: null}`, nil,
		},
		"removals follow the patch, in order": {
			quotaYAML, `
			patch: {spec: {hard: {cpu: 1}}}
			remove: [/spec/hard/cpu, /spec/hard/services, /spec/scopes/0, /spec/scopes/0, /metadata/labels/example.com~1tier]`,
			`spec: {hard: {pods: 10}, scopes: [Terminating]}`, nil,
		},
		"odd keys can be removed": {
			widgetYAML, `remove: [/spec/-1, /spec/a~0b, /spec/parent, /spec/parts/0/name]`,
			`spec: {id: 9007199254740993, parts: [{}]}`, nil,
		},
		"a patch may repeat the object's type and name": {
			quotaYAML, `patch: {apiVersion: v1, kind: ResourceQuota, metadata: {name: default, namespace: team-a}}`,
			`spec: {hard: {pods: 10, services: 5}, scopes: [BestEffort, NotTerminating, Terminating]}`, entries{"example.com/tier": "m"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			change, err := parseChange(t, test.override)
			if err != nil {
				t.Fatal(err)
			}
			target := mustParse(t, test.target).Object
			want := Object{
				Ref:     target.Ref,
				Version: target.Version,
				Labels:  test.wantLabels,
				Content: fieldsOf(t, test.wantContent),
			}
			// Apply it twice, to detect a merge that modifies the patch.
			for range 2 {
				got, err := change.Apply(&Manifest{Object: target}, "team-a")
				if err != nil {
					t.Fatal(err)
				}
				expect.Equal(t, "result", want, got.Object)
				expect.Equal(t, "the target afterwards", mustParse(t, test.target).Object, target)
			}
		})
	}
}

func TestApplyToTheNamespace(t *testing.T) {
	change, err := parseChange(t, "patch: {metadata: {annotations: {region: us}}}\nremove: [/metadata/labels/team]")
	if err != nil {
		t.Fatal(err)
	}
	got, err := change.Apply(&Manifest{Object: teamNamespace()}, "team-a")
	expect.Equal(t, "error", nil, err)
	expect.Equal(
		t, "result", Object{Ref: Ref{GroupKind: Namespace, Name: "team-a"}, Version: "v1", Annotations: entries{"region": "us"}},
		got.Object,
	)
}

func TestParseChangeErrors(t *testing.T) {
	const null = ": Forbidden: a patch must not contain null; use remove"
	for name, test := range map[string]struct {
		patch  string
		remove []string
		want   string
	}{
		"a JSON patch":      {`[{"op": "remove", "path": "/spec"}]`, nil, "patch must be an object"},
		"a patch as text":   {`"spec: {}"`, nil, "patch must be an object"},
		"too large a patch": {"{}" + strings.Repeat(" ", 64<<10-1), nil, "patch is 65537 bytes, and the limit is 64 KiB"},
		"nulls at any depth": {
			`{"a": null, "b": [{"c": null}, null]}`, nil,
			"[patch.a" + null + ", patch.b[0].c" + null + ", patch.b[1]" + null + "]",
		},
		"a duplicate field": {`{"a": 1, "a": 2}`, nil, `duplicate field "a"`},
		"a dotted path": {
			`{}`, []string{"/a", "spec.hard"}, `remove[1]: Invalid value: "spec.hard": must be a JSON pointer...`,
		},
		"the whole object": {`{}`, []string{""}, `remove[0]: Invalid value: "": must be a JSON pointer...`},
		"a bad escape":     {`{}`, []string{"/a~b"}, `remove[0]: Invalid value: "/a~b": must be a JSON pointer...`},
	} {
		t.Run(name, func(t *testing.T) {
			expect.Error(t, test.want, func() error {
				_, err := ParseChange(&v1alpha1.Override{Patch: &runtime.RawExtension{Raw: []byte(test.patch)}, Remove: test.remove}, false)
				return err
			})
		})
	}
}

func TestApplyErrors(t *testing.T) {
	const (
		renamed     = "an override can't change apiVersion, kind or metadata.name"
		unmergeable = `patch.spec.template.spec.containers can't be merged: each item needs its key "name"...`
	)
	aQuota, aDeployment, aWidget := mustParse(t, quotaYAML).Object, mustParse(t, deploymentYAML).Object, mustParse(t, widgetYAML).Object
	large := Object{
		Ref:     Ref{GroupKind: ConfigMap, Name: "a"},
		Version: "v1",
		Content: fields{"data": fields{"a": strings.Repeat("x", 255<<10)}},
	}
	for name, test := range map[string]struct {
		target         Object
		override, want string
	}{
		"another name":        {aQuota, `patch: {metadata: {name: other}}`, renamed},
		"another kind":        {aQuota, `patch: {kind: Secret}`, renamed},
		"another version":     {aWidget, `patch: {apiVersion: example.com/v2}`, renamed},
		"no metadata":         {aQuota, `remove: [/metadata]`, renamed},
		"deleting the object": {aQuota, `patch: {$patch: delete}`, renamed},
		"another namespace": {
			aQuota, `patch: {metadata: {namespace: b}}`,
			`metadata.namespace: Invalid value: "b": must be left out, or be "team-a"`,
		},
		"a finalizer": {
			aQuota, `patch: {metadata: {finalizers: [a]}}`,
			"metadata.finalizers: Forbidden: only labels and annotations can change in metadata",
		},
		"a status": {aWidget, `patch: {status: {ready: true}}`, "status: Forbidden: each member maintains its own status"},
		"a forgotten target": {
			teamNamespace(), `patch: {spec: {hard: {pods: 1}}}`,
			"spec: Forbidden: only the labels and annotations of the Namespace can change; name a target to change a manifest",
		},
		"a nested Namespace": {
			teamNamespace(), `patch: {metadata: {namespace: team-a}}`, "metadata.namespace: Forbidden...",
		},

		"a misspelt field": {aQuota, `patch: {spec: {hadr: {pods: 1}}}`, `unknown field "spec.hadr"`},
		"a wrong type": {
			aDeployment, `patch: {spec: {replicas: "3"}}`, "spec.replicas: wrong type: want int32, got string",
		},
		"a reserved key": {
			aWidget, `patch: {metadata: {labels: {atoll.dev/a: b}}}`, "metadata.labels[atoll.dev/a]: Forbidden...",
		},
		"too large a result": {large, "patch: {data: {b: " + strings.Repeat("x", 1<<10) + "}}", "the result is 262..."},

		"items without their keys": {
			aDeployment, `patch: {spec: {template: {spec: {containers: [{image: a}], volumes: [{emptyDir: {}}]}}}}`,
			unmergeable,
		},
		"what makes a merge panic": {
			aQuota, `patch: {spec: {$retainKeys: [{}]}}`,
			"patch.spec.$retainKeys is not valid in a strategic merge patch",
		},
		"a key that is an object": {
			aDeployment, `patch: {spec: {template: {spec: {containers: [{name: {}}, {name: {}}]}}}}`,
			"spec.template.spec.containers[2].name: wrong type: want string, got object",
		},
		"an unknown directive": {
			aQuota, `patch: {spec: {$patch: merge-harder}}`,
			"patch.spec.$patch is not valid in a strategic merge patch",
		},
		"removing what isn't there": {aQuota, `remove: [/spec/hard/cpu]`, `remove[0]: Not found: "/spec/hard/cpu"`},
		"removing twice":            {aQuota, `remove: [/spec/hard, /spec/hard/pods]`, `remove[1]: Not found: "/spec/hard/pods"`},
		"removing within a number":  {aQuota, `remove: [/spec/hard/pods/0]`, "remove[0]: Not found..."},
		"an index past the end":     {aQuota, `remove: [/spec/scopes/3]`, "remove[0]: Not found..."},
		"a negative index":          {aQuota, `remove: [/spec/scopes/-1]`, "remove[0]: Not found..."},
		"an index with a zero":      {aQuota, `remove: [/spec/scopes/01]`, "remove[0]: Not found..."},
	} {
		t.Run(name, func(t *testing.T) {
			change, err := parseChange(t, test.override)
			if err != nil {
				t.Fatal(err)
			}
			expect.Error(t, test.want, func() error {
				_, err := change.Apply(&Manifest{Object: test.target}, "team-a")
				return err
			})
		})
	}
}

func TestPatchWithDroppedNullIsRejected(t *testing.T) {
	m := mustParse(t, "apiVersion: v1\nkind: ResourceQuota\nmetadata: {name: default}\nspec: {hard: {pods: 5}}")
	apply := func(patch string) error {
		change, err := ParseChange(&v1alpha1.Override{Patch: &runtime.RawExtension{Raw: []byte(patch)}}, false)
		if err == nil {
			_, err = change.Apply(&m, "team-a")
		}
		return err
	}
	expect.Error(t, "the patch sets nothing; if it contained null, kubectl apply has dropped it: use remove",
		func() error { return apply(`{"spec":{"hard":{}}}`) })
	expect.Equal(t, "a patch that adds an empty object", nil, apply(`{"spec":{"scopeSelector":{}}}`))
	expect.Equal(t, "a patch that repeats a value", nil, apply(`{"spec":{"hard":{"pods":5}}}`))
}
