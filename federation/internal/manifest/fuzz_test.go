package manifest

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/test/expect"
)

const (
	serviceAccountYAML = `{apiVersion: v1, kind: ServiceAccount, metadata: {name: a, uid: b}, secrets: [null, {name: a-token-b}]}`
	serviceYAML        = `{apiVersion: v1, kind: Service, metadata: {name: a, uid: b}, spec: {clusterIPs: [a], ports: [{port: 1}]}}`
)

// flowToJSON is toJSON for flow-style YAML, which toJSON would mistake for JSON because it starts with a brace.
func flowToJSON(tb testing.TB, text string) []byte {
	tb.Helper()
	return toJSON(tb, "---\n"+text)
}

func FuzzManifest(f *testing.F) {
	for _, seed := range []string{
		quotaYAML, deploymentYAML, widgetYAML, serviceAccountYAML, serviceYAML,
		`{apiVersion: v1, kind: ConfigMap, metadata: {name: a, namespace: team-a, annotations: {atoll.de/a: b, c: null}}, status: {}}`,
		`{apiVersion: v1, kind: ConfigMap, metadata: {name: a, namespace: team-b, labels: {Atoll.dev/source: b}}}`,
		`{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: a, uid: b}, spec: {volumeName: c, resources: {requests: {storage: "1e-999"}}}}`,
		`{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: a}, spec: {egress: [{}], ingress: null}}`,
		`{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: "a:b", ownerReferences: [{name: c}], finalizers: [d]}}`,
		`{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: a}}`,
		`{apiVersion: v1, kind: Secret, metadata: {name: a, annotations: {b: hunter2}}, data: {c: hunter2}}`,
		`{apiVersion: v1, kind: List, items: [{apiVersion: v1, kind: Secret}]}`,
	} {
		f.Add(flowToJSON(f, seed))
	}
	f.Add([]byte(`{"apiVersion":"v1","kind":"ConfigMap","kind":"Secret","metadata":{"name":"a"},"metadata":{"name":"b"}}`))
	f.Fuzz(func(t *testing.T, raw []byte) {
		m, err := parser.Parse("m", raw)
		again, errAgain := parser.Parse("m", raw)
		expect.Equal(t, "the error, a second time", fmt.Sprint(err), fmt.Sprint(errAgain))
		expect.Equal(t, "the manifest, a second time", m, again)

		var written unstructured.Unstructured
		if utiljson.Unmarshal(raw, &written.Object) == nil && written.GetKind() == Secret.Kind && len(raw) <= MaxBytes {
			bare := fields{
				"apiVersion": written.GetAPIVersion(), "kind": Secret.Kind,
				"metadata": fields{"name": written.GetName()},
			}
			_, errBare := parser.Parse("m", encode(t, bare))
			expect.Equal(
				t, "the error for a Secret, which must not depend on its content", fmt.Sprint(errBare), fmt.Sprint(err),
			)
		}
		if err != nil {
			return
		}
		expect.Equal(t, "the kind is allowed", true, slices.Contains(parser.Kinds, m.GroupKind))
		expect.Equal(t, "the object", written.GetKind()+"/"+written.GetName(), m.String())
		namespace := written.GetNamespace()
		expect.Equal(
			t, "it may go into team-a", namespace == "" || namespace == "team-a", m.CheckNamespace("team-a") == nil,
		)
		checkDeliverable(t, &m.Object)

		// The result is itself a valid manifest, and parsing it again changes nothing.
		sent := encode(t, m.Document(""))
		if len(sent) > MaxBytes {
			return
		}
		reread, err := parser.Parse("m", sent)
		if err != nil {
			t.Fatalf("%s: %v", sent, err)
		}
		expect.Equal(t, "the result, parsed again", string(sent), string(encode(t, reread.Document(""))))
	})
}

func FuzzOverride(f *testing.F) {
	// An empty manifest means that the target is the Namespace.
	for _, seed := range []struct{ manifest, patch, remove string }{
		{"", `metadata: {labels: {tier: m}, annotations: {atoll.de/a: b}}`, "/metadata/labels/team"},
		{"", `metadata: {name: team-a, namespace: team-a}`, ""},
		{quotaYAML, `spec: {hard: {pods: "200"}}`, "/spec/scopes/1"},
		{
			quotaYAML, `{apiVersion: v1, kind: ResourceQuota, metadata: {name: default, namespace: team-a}}`,
			"/metadata/labels/example.com~1tier",
		},
		{quotaYAML, `metadata: {$patch: replace, name: default, labels: {atoll.de/a: b}}`, "/spec"},
		{quotaYAML, `spec: {$retainKeys: [scopes], $deleteFromPrimitiveList/scopes: [BestEffort]}`, ""},
		{
			deploymentYAML,
			`spec: {template: {spec: {$setElementOrder/containers: [{name: proxy}, {name: web}], containers: [{name: web, env: [{name: A}]}]}}}`,
			"",
		},
		{deploymentYAML, `spec: {template: {spec: {containers: [{image: a}], volumes: [[]]}}}`, "/metadata/name"},
		{widgetYAML, `spec: {parts: {a: [1.5]}, parent: {}}`, "/spec/a~0b"},
		{widgetYAML, `metadata: {name: w, namespace: team-b}`, ""},
		{serviceAccountYAML, `secrets: [{name: c}]`, ""},
		{serviceYAML, `spec: {ports: [{port: 1, targetPort: a}]}`, ""},
	} {
		var raw []byte
		if seed.manifest != "" {
			raw = flowToJSON(f, seed.manifest)
		}
		f.Add(raw, flowToJSON(f, seed.patch), seed.remove)
	}
	f.Fuzz(func(t *testing.T, raw, patch []byte, remove string) {
		target := teamNamespace()
		if m, err := parser.Parse("m", raw); err == nil {
			target = m.Object
		}
		override := &v1alpha1.Override{Remove: strings.Fields(remove)}
		if len(patch) > 0 {
			override.Patch = &runtime.RawExtension{Raw: patch}
		}
		change, err := ParseChange(override, false)
		_, errAgain := ParseChange(override, false)
		expect.Equal(t, "the error, a second time", fmt.Sprint(err), fmt.Sprint(errAgain))
		if err != nil {
			return
		}

		inputs := func() string { return string(encode(t, list{target.Document(""), change.patch})) }
		before := inputs()
		changed, err := change.Apply(&Manifest{Object: target}, "team-a")
		again, errAgain := change.Apply(&Manifest{Object: target}, "team-a")
		expect.Equal(t, "the error of Apply, a second time", fmt.Sprint(err), fmt.Sprint(errAgain))
		expect.Equal(t, "the result, a second time", changed, again)
		// If the result shared memory with the inputs, clearing it would change them.
		clearAll(again.Content)
		clear(again.Labels)
		clear(again.Annotations)
		expect.Equal(t, "the target and the patch afterwards", before, inputs())
		if err != nil {
			return
		}
		expect.Equal(t, "the object", target.Ref, changed.Ref)
		expect.Equal(t, "the version", target.Version, changed.Version)
		expect.Equal(t, "it stays in team-a", true, changed.Namespace == "" || changed.Namespace == "team-a")
		checkDeliverable(t, &changed.Object)
		if target.GroupKind == Namespace {
			expect.Equal(t, "the Namespace's content", nil, changed.Content)
		}
	})
}

// checkDeliverable checks the properties of an object that delivery relies on.
func checkDeliverable(t *testing.T, o *Object) {
	t.Helper()
	if o.Name == "" || o.Name == "." || o.Name == ".." || strings.ContainsAny(o.Name, "/%") || o.Version == "" {
		t.Errorf("got a %s called %q, which has no URL", o.GroupVersionKind(), o.Name)
	}
	for _, metadata := range []entries{o.Labels, o.Annotations} {
		for key := range metadata {
			expect.Equal(t, key+" is reserved", false, strings.HasPrefix(strings.ToLower(key), "atoll.dev/"))
		}
	}
	for _, key := range []string{"apiVersion", "kind", "metadata", "status"} {
		_, found := o.Content[key]
		expect.Equal(t, key+" is in the content", false, found)
	}
}

func encode(t *testing.T, value any) []byte {
	t.Helper()
	raw, err := json.Marshal(value)
	if err != nil {
		t.Fatal(err)
	}
	return raw
}

// clearAll clears every map and list in value.
func clearAll(value any) {
	switch value := value.(type) {
	case fields:
		for _, child := range value {
			clearAll(child)
		}
		clear(value)
	case list:
		for _, item := range value {
			clearAll(item)
		}
		clear(value)
	}
}
