package manifest

import (
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/test/expect"
)

func TestDepthIsLimited(t *testing.T) {
	nested := func(depth int) []byte {
		return []byte(`{"apiVersion": "example.com/v1", "kind": "Widget", "metadata": {"name": "a"}, "spec": ` +
			strings.Repeat("[", depth-1) + strings.Repeat("]", depth-1) + "}")
	}
	parse := func(depth int) error {
		_, err := parser.Parse("m", nested(depth))
		return err
	}
	parsePatch := func(depth int) error {
		_, err := ParseChange(&v1alpha1.Override{Patch: &runtime.RawExtension{Raw: nested(depth)}}, false)
		return err
	}
	expect.Equal(t, "a manifest at the limit", nil, parse(200))
	expect.Equal(t, "a patch at the limit", nil, parsePatch(200))
	const tooDeep = "is nested more than 200 levels deep, which is the limit"
	for _, depth := range []int{201, 9996, MaxBytes} {
		expect.Error(t, "m: "+tooDeep, func() error { return parse(depth) })
		expect.Error(t, "patch "+tooDeep, func() error { return parsePatch(depth) })
	}
}
