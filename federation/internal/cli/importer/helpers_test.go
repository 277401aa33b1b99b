package importer

import (
	"bytes"
	"encoding/json"
	"io"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/yaml"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/cli"
	"github.com/atoll-federation/atoll/federation/internal/cli/input"
	"github.com/atoll-federation/atoll/federation/internal/manifest"
	"github.com/atoll-federation/atoll/federation/internal/model"
	"github.com/atoll-federation/atoll/federation/internal/render"
	"github.com/atoll-federation/atoll/federation/internal/snapshot"
)

func newHost() *snapshot.Snapshot {
	host := snapshot.New(time.Time{})
	host.Config.NamespaceKinds = host.Config.NamespaceKinds.Union(manifest.Kinds{{Group: "example.com", Kind: "ConfigMap"}})
	return host
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func parse(t *testing.T, text string) (doc document) {
	t.Helper()
	raw, err := yaml.YAMLToJSON([]byte(text))
	must(t, err)
	must(t, utiljson.Unmarshal(raw, &doc))
	return doc
}

// contentsOf returns the objects of a namespace that has some labels and manifests.
func contentsOf(labels map[string]string, manifests ...document) objects {
	namespace := manifest.Object{Ref: namespaceRef, Version: "v1", Labels: labels, Content: document{}}
	contents := objects{namespaceRef: namespace.Document("")}
	for _, doc := range manifests {
		contents[refOf(&unstructured.Unstructured{Object: doc})] = doc
	}
	return contents
}

func object(apiVersion, kind, name, field string, value any) document {
	return document{"apiVersion": apiVersion, "kind": kind, "metadata": document{"name": name}, field: value}
}

func configMap(name string, data document) document {
	return object("v1", "ConfigMap", name, "data", data)
}

func quota(pods string) document {
	return object("v1", "ResourceQuota", "compute", "spec", document{"hard": document{"pods": pods}})
}

func binding(role string, groups ...string) document {
	var subjects []any
	for _, group := range groups {
		subjects = append(subjects, document{"kind": "Group", "name": group})
	}
	doc := object("rbac.authorization.k8s.io/v1", "RoleBinding", "team", "subjects", subjects)
	doc["roleRef"] = document{"kind": "ClusterRole", "name": role}
	return doc
}

func printed(t *testing.T, out *output, format cli.Format) string {
	t.Helper()
	var stdout bytes.Buffer
	o := &options{env: &cli.Env{Out: &stdout, Err: io.Discard}, format: format}
	must(t, o.print(out))
	return stdout.String()
}

// wantRendered reads printed output as plan does, and checks that it gives the members exactly the imported objects.
func wantRendered(t *testing.T, text string, host *snapshot.Snapshot, imported namespaces, members []string) {
	t.Helper()
	read, err := (&input.Reader{In: bytes.NewBufferString(text), Warn: t.Errorf}).Read(input.Stdin)
	must(t, err)
	profiles := map[string]*render.Profile{}
	got := namespaces{}
	for _, o := range read {
		for field, limit := range map[string]int{"manifests": 100, "overrides": 50, "profiles": 16} {
			if items, _, _ := unstructured.NestedSlice(o.Object, "spec", field); len(items) > limit {
				t.Errorf("%s has %d %s", o.GetName(), len(items), field)
			}
		}
		if o.GetKind() == "NamespaceProfile" {
			var profile v1alpha1.NamespaceProfile
			must(t, json.Unmarshal([]byte(encode(o.Object)), &profile))
			profiles[profile.Name] = render.NewProfile(&profile, host.Config.NamespaceKinds)
			continue
		}
		var source v1alpha1.FederatedNamespace
		must(t, json.Unmarshal([]byte(encode(o.Object)), &source))
		var used []*render.Profile
		for _, name := range source.Spec.Profiles {
			used = append(used, profiles[name])
		}
		namespace, invalid := render.NewNamespace(&source, used, host.Config)
		if invalid != nil {
			t.Fatalf("%s: %s", source.Name, invalid.Message)
		}
		for _, name := range members {
			if member := (model.Member{Name: name}); namespace.Placement.Matches(member) {
				contents, err := renderObjects(namespace.Contents, namespace.Contents.Variant(member, nil))
				must(t, err)
				got.put(source.Name, name, contents)
			}
		}
	}
	if diff := cmp.Diff(imported, got); diff != "" {
		t.Fatalf("the members would get other objects (-imported +rendered):\n%s", diff)
	}
}
