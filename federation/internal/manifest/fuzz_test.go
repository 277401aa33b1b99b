package manifest

import (
	"fmt"
	"slices"
	"testing"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/expect"
)

func FuzzManifestAndOverride(f *testing.F) {
	for _, seed := range []struct{ manifest, patch, remove string }{
		{quotaYAML, `spec: {hard: {pods: "200"}}`, "/spec/scopes/1"},
		{quotaYAML, `metadata: {$patch: replace, name: default, labels: {atoll.de/a: b}}`, "/spec"},
		{quotaYAML, `spec: {$retainKeys: [scopes], $deleteFromPrimitiveList/scopes: [BestEffort]}`, ""},
		{deploymentYAML, `spec: {template: {spec: {$setElementOrder/containers: [{name: proxy}, {name: web}], containers: [{name: web, env: [{name: A}]}]}}}`, ""},
		{deploymentYAML, `spec: {template: {spec: {containers: [{image: a}], volumes: [[]]}}}`, "/metadata/name"},
		{widgetYAML, `spec: {parts: {a: [1.5]}, parent: {}}`, "/spec/a~0b"},
		{"apiVersion: v1\nkind: ServiceAccount\nmetadata: {name: a, uid: b}\nsecrets: [null, {name: a-token-b}]", `secrets: [{name: c}]`, ""},
		{"apiVersion: v1\nkind: Service\nmetadata: {name: a, uid: b}\nspec: {clusterIPs: [a], ports: [{port: 1}]}", `spec: {ports: [{port: 1, targetPort: a}]}`, ""},
	} {
		f.Add(toJSON(f, seed.manifest), toJSON(f, seed.patch), seed.remove)
	}
	f.Fuzz(func(t *testing.T, raw, patch []byte, remove string) {
		m, err := parser.Parse("m", raw)
		again, errAgain := parser.Parse("m", raw)
		expect.Equal(t, "the error, another time", fmt.Sprint(err), fmt.Sprint(errAgain))
		if err != nil {
			return
		}
		checkFit(t, &m.Object)

		override := &v1alpha1.Override{Patch: &runtime.RawExtension{Raw: patch}}
		if remove != "" {
			override.Remove = []string{remove}
		}
		change, err := ParseChange(override)
		if err != nil {
			return
		}
		changed, err := change.Apply(&m.Object, "team-a")
		_, errAgain = change.Apply(&m.Object, "team-a")
		expect.Equal(t, "the override's error, another time", fmt.Sprint(err), fmt.Sprint(errAgain))
		expect.Equal(t, "the target afterwards", again, m)
		if err != nil {
			return
		}
		checkFit(t, &changed.Object)
		expect.Equal(t, "name", m.Ref, changed.Ref)
		expect.Equal(t, "version", m.Version, changed.Version)
	})
}

// checkFit checks what delivery relies on.
func checkFit(t *testing.T, o *Object) {
	t.Helper()
	if !slices.Contains(parser.Kinds, o.GroupKind) || o.Name == "" || o.Version == "" {
		t.Errorf("got a %s called %q", o.GroupVersionKind(), o.Name)
	}
	for _, metadata := range []entries{o.Labels, o.Annotations} {
		for key := range metadata {
			expect.Equal(t, key+" is reserved", false, isReserved(key))
		}
	}
	for _, key := range []string{"apiVersion", "kind", "metadata", "status"} {
		_, found := o.Content[key]
		expect.Equal(t, key+" is in the content", false, found)
	}
}
