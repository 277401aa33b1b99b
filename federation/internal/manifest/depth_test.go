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

func TestSetCannotExceedTheDepth(t *testing.T) {
	target := mustParse(t, "{apiVersion: example.com/v1, kind: Widget, metadata: {name: a}}")
	set := func(tokens int, value string) error {
		values := map[string]runtime.RawExtension{strings.Repeat("/a", tokens): {Raw: []byte(value)}}
		change, err := ParseChange(&v1alpha1.Override{Set: values}, false)
		if err != nil {
			return err
		}
		_, err = change.Apply(&target, "team-a")
		return err
	}
	expect.Equal(t, "a result at the limit", nil, set(MaxDepth, "1"))
	const tooDeep = "the result is nested more than 200 levels deep, which is the limit"
	expect.Error(t, tooDeep, func() error { return set(MaxDepth, "{}") })
	expect.Error(t, tooDeep, func() error { return set(20_000, "1") })
}
