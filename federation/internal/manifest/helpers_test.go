package manifest

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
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
		Kinds: Kinds{ConfigMap, ServiceAccount, Claim, service, quota, deployment, networkPolicy, role, widget},
		Flag:  "--namespace-kinds",
	}
)

// toJSON converts YAML that is indented with tabs to suit the Go around it. JSON stays as it is.
func toJSON(tb testing.TB, text string) []byte {
	tb.Helper()
	raw, err := yaml.ToJSON([]byte("\n" + strings.ReplaceAll(text, "\t", "")))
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

func check[T any](t *testing.T, what string, want, got T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

// checkError wants the same error of every try. A want that ends in "..." is a prefix, for long or foreign words.
func checkError(t *testing.T, want string, try func() error) {
	t.Helper()
	err := try()
	if err == nil {
		t.Fatalf("no error, want %s", want)
	}
	if prefix, open := strings.CutSuffix(want, "..."); !open || !strings.HasPrefix(err.Error(), prefix) {
		check(t, "error", want, err.Error())
	}
	for range 10 {
		check(t, "the error, another time", err.Error(), try().Error())
	}
}
