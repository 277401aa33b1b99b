package manifest

import (
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/yaml"
)

type (
	entries = map[string]string
	fields  = map[string]any
	list    = []any
)

var (
	quota      = schema.GroupKind{Kind: "ResourceQuota"}
	deployment = schema.GroupKind{Group: "apps", Kind: "Deployment"}
	role       = schema.GroupKind{Group: "rbac.authorization.k8s.io", Kind: "Role"}
	widget     = schema.GroupKind{Group: "example.com", Kind: "Widget"}

	parser = Parser{
		Kinds: Kinds{
			ConfigMap, ServiceAccount, PersistentVolumeClaim, service, quota, deployment, networkPolicy, role, widget,
		},
		Flag: "--namespace-kinds",
	}
)

// toJSON converts YAML to JSON, after removing the tabs that indent it in the Go source. It keeps JSON as it is.
func toJSON(tb testing.TB, text string) []byte {
	tb.Helper()
	if strings.HasPrefix(text, `{"`) {
		return []byte(text)
	}
	raw, err := yaml.ToJSON([]byte("---\n" + strings.ReplaceAll(text, "\t", "")))
	if err != nil {
		tb.Fatal(err)
	}
	return raw
}

func fieldsOf(t *testing.T, text string) (decoded fields) {
	t.Helper()
	if err := yaml.Unmarshal(toJSON(t, text), &decoded); err != nil {
		t.Fatal(err)
	}
	return decoded
}

func mustParse(t *testing.T, text string) Manifest {
	t.Helper()
	m, err := parser.Parse("m", toJSON(t, text))
	if err != nil {
		t.Fatal(err)
	}
	return m
}
