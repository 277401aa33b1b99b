// Package deploy tests what is in deploy/: the chart through Helm itself, and on a real API server.
package deploy

import (
	"errors"
	"io"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/atoll-federation/atoll/test/internal/testbed"
)

const (
	root        = "../../"
	chart       = root + "deploy/chart"
	allValues   = "--values=testdata/all-values.yaml"
	agentValues = "--values=testdata/agent-values.yaml"
	anImage     = "--set=image=registry.example.com/atoll:1"
	// name is the name of a host's objects, except the CRDs and the objects for Pull members.
	name = "atoll-controller-manager"
)

var helmBinary = sync.OnceValues(func() (string, error) {
	return testbed.Output(exec.Command("go", "-C", "../tools/helm", "tool", "-n", "helm"))
})

// helm runs the pinned Helm with none of the user's settings, and so with no cluster but one that args name.
func helm(t *testing.T, args ...string) (string, error) {
	t.Helper()
	binary, err := helmBinary()
	check(t, err)
	cmd := exec.CommandContext(t.Context(), binary, args...)
	cmd.Env = []string{"HOME=" + t.TempDir()}
	return testbed.Output(cmd)
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantEqual(t *testing.T, what string, want, got any) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func read(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	check(t, err)
	return string(data)
}

func readYAML(t *testing.T, path string) (values map[string]any) {
	t.Helper()
	check(t, yaml.Unmarshal([]byte(read(t, path)), &values))
	return values
}

// rendered holds objects by their kind.
type rendered map[string][]*unstructured.Unstructured

func render(t *testing.T, args ...string) rendered {
	t.Helper()
	manifests, err := helm(t, append([]string{"template", "atoll", chart, "--namespace=atoll-system"}, args...)...)
	check(t, err)
	objects := rendered{}
	for decoder := yaml.NewYAMLToJSONDecoder(strings.NewReader(manifests)); ; {
		object := &unstructured.Unstructured{}
		err := decoder.Decode(object)
		if errors.Is(err, io.EOF) {
			return objects
		}
		check(t, err)
		objects[object.GetKind()] = append(objects[object.GetKind()], object)
	}
}

// only returns the one object of a kind.
func (r rendered) only(t *testing.T, kind string) *unstructured.Unstructured {
	t.Helper()
	if len(r[kind]) != 1 {
		t.Fatalf("the chart has %d objects of kind %s, want 1", len(r[kind]), kind)
	}
	return r[kind][0]
}

// typed converts object to T. It fails the test if object has a field that T lacks.
func typed[T any](t *testing.T, object *unstructured.Unstructured) (into T) {
	t.Helper()
	check(t, runtime.DefaultUnstructuredConverter.FromUnstructuredWithValidation(object.Object, &into, true))
	return into
}
