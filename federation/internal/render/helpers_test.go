package render

import (
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/manifest"
	"github.com/atoll-federation/atoll/federation/internal/model"
)

type (
	entries = map[string]string
	fields  = map[string]any
)

var (
	kinds = manifest.Kinds{manifest.ConfigMap, {Kind: "ResourceQuota"}, {Group: "example.com", Kind: "ConfigMap"}}

	eu = model.Member{Name: "eu-1", Region: "eu", Labels: entries{"env": "prod"}}
	us = model.Member{Name: "us-1", Region: "us"}
)

// unmarshal reads YAML that is indented with tabs to suit the Go around it.
func unmarshal(t *testing.T, text string, into any) {
	t.Helper()
	if err := yaml.UnmarshalStrict([]byte(strings.ReplaceAll(text, "\t", "")), into); err != nil {
		t.Fatal(err)
	}
}

func newSource(t *testing.T, spec string) *v1alpha1.FederatedNamespace {
	t.Helper()
	s := &v1alpha1.FederatedNamespace{}
	s.Name = "team-a"
	unmarshal(t, spec, &s.Spec)
	return s
}

func newProfile(t *testing.T, name, spec string) *v1alpha1.NamespaceProfile {
	t.Helper()
	p := &v1alpha1.NamespaceProfile{}
	p.Name = name
	unmarshal(t, spec, &p.Spec)
	return p
}

// layersOf takes the specs of the profiles p0, p1 and so on, and last that of the source.
func layersOf(t *testing.T, specs ...string) []*Layer {
	t.Helper()
	layers := make([]*Layer, len(specs))
	for i, spec := range specs {
		var err error
		if i < len(specs)-1 {
			layers[i], err = ProfileLayer(newProfile(t, fmt.Sprint("p", i), spec), kinds)
		} else {
			layers[i], err = NamespaceLayer(newSource(t, spec), kinds)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	return layers
}

func mustCompose(t *testing.T, specs ...string) *Contents {
	t.Helper()
	contents, err := Compose("team-a", layersOf(t, specs...)...)
	if err != nil {
		t.Fatal(err)
	}
	return contents
}

func objectsIn(t *testing.T, contents *Contents, member model.Member) []manifest.Object {
	t.Helper()
	objects, err := objectsOf(contents, contents.Variant(member, nil))
	if err != nil {
		t.Fatal(err)
	}
	return objects
}

func ref(kind, name string) manifest.Ref {
	return manifest.Ref{GroupKind: schema.ParseGroupKind(kind), Name: name}
}

func namespace(labels, annotations entries) manifest.Object {
	return manifest.Object{Ref: ref("Namespace", "team-a"), Version: "v1", Labels: labels, Annotations: annotations}
}

func configMap(name string, data fields) manifest.Object {
	return manifest.Object{Ref: ref("ConfigMap", name), Version: "v1", Content: fields{"data": data}}
}

// configMaps returns a spec with n ConfigMaps that hold size bytes each.
func configMaps(prefix string, n, size int) string {
	var spec strings.Builder
	spec.WriteString("manifests:\n")
	for i := range n {
		fmt.Fprintf(&spec, "- {apiVersion: v1, kind: ConfigMap, metadata: {name: %s%d}, data: {a: %q}}\n", prefix, i, strings.Repeat("x", size))
	}
	return spec.String()
}

func objectsOf(contents *Contents, v Variant) ([]manifest.Object, error) {
	rendered, err := contents.Render(v)
	return rendered.Objects, err
}
