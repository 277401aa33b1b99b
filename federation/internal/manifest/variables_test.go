package manifest

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/test/expect"
)

func lookupIn(values map[string]string) Lookup {
	return func(name string, defaultValue *string) (string, error) {
		value, found := values[name]
		if !found && defaultValue == nil {
			return "", errors.New("no " + name)
		}
		return cmp.Or(value, ptr.Deref(defaultValue, "")), nil
	}
}

func parseTemplate(t *testing.T, text string) Manifest {
	t.Helper()
	m, err := Parser{Kinds: parser.Kinds, Variables: true}.Parse("m", toJSON(t, text))
	expect.Equal(t, "error", nil, err)
	return m
}

func TestExpand(t *testing.T) {
	const awkward = "\"a\"\n${cluster.name} $${ \\"
	lookup := lookupIn(map[string]string{"cluster.name": "eu-1", "cluster.labels.example.com/tier": "gold", "cluster.annotations.a": awkward})
	for text, want := range map[string]string{
		"${cluster.name}.${cluster.name}":         "eu-1.eu-1",
		"${cluster.labels.example.com/tier}":      "gold",
		"${cluster.region:-none}":                 "none",
		"${cluster.region:-}":                     "",
		"${cluster.name:-a:-b}":                   "eu-1",
		"${cluster.annotations.a}":                awkward,
		"$${cluster.name} $${HOME}":               "${cluster.name} ${HOME}",
		"${HOME} $(POD) $$ ${cluster.uuid} ${":    "${HOME} $(POD) $$ ${cluster.uuid} ${",
		"${cluster.name ${cluster.labels.} ${ns}": "${cluster.name ${cluster.labels.} ${ns}",
	} {
		m := parseTemplate(t, fmt.Sprintf("{apiVersion: example.com/v1, kind: Widget, metadata: {name: a}, spec: {%q: [%[1]q]}}", text))
		expanded, err := m.Expand(lookup)
		expect.Equal(t, "error", nil, err)
		expect.Equal(t, text, fields{"spec": fields{text: []any{want}}}, expanded.Content)
	}
}

func TestValuesAreValidated(t *testing.T) {
	m := parseTemplate(t, `{apiVersion: v1, kind: ResourceQuota, metadata: {name: a, labels: {member: "${cluster.name}"}},
		spec: {hard: {pods: "${cluster.labels.pods}"}}}`)
	for want, values := range map[string]map[string]string{
		"no cluster.labels.pods":                           {"cluster.name": "a"},
		"spec.hard.pods: quantities must match...":         {"cluster.name": "a", "cluster.labels.pods": "many"},
		"metadata.labels[member]: Invalid value: \"a b...": {"cluster.name": "a b", "cluster.labels.pods": "1"},
		"the value of ${cluster.name} is longer than 16 KiB, which is the limit": {
			"cluster.name": strings.Repeat("a", MaxValueBytes+1),
		},
	} {
		expect.Error(t, want, func() error {
			_, err := m.Expand(lookupIn(values))
			return err
		})
	}
}

func TestExpansionIsBounded(t *testing.T) {
	m := parseTemplate(t, `{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {a: "`+strings.Repeat("${cluster.name}", 10_000)+`"}}`)
	expect.Error(t, "the values of its variables take more than 1 MiB", func() error {
		_, err := m.Expand(lookupIn(map[string]string{"cluster.name": strings.Repeat("a", MaxValueBytes)}))
		return err
	})
}

func TestNamesHaveNoVariables(t *testing.T) {
	expect.Error(t, `m (Role/${cluster.name}): "${cluster.name}": an object's type, name and namespace can't have variables`, func() error {
		_, err := Parser{Kinds: parser.Kinds, Variables: true}.
			Parse("m", toJSON(t, `{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: "${cluster.name}"}}`))
		return err
	})
}

func TestDefaultsHaveNoVariables(t *testing.T) {
	const (
		nested = "${cluster.labels.site:-${cluster.name}}"
		want   = "the default of ${cluster.labels.site} contains ${, but it is text that ends at the first }"
	)
	expect.Error(t, "m (ConfigMap/a): "+want, func() error {
		_, err := Parser{Kinds: parser.Kinds, Variables: true}.
			Parse("m", toJSON(t, "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {a: '"+nested+"'}}"))
		return err
	})
	expect.Error(t, want, func() error {
		_, err := ParseChange(&v1alpha1.Override{Patch: &runtime.RawExtension{Raw: toJSON(t, "{a: '"+nested+"'}")}}, true)
		return err
	})
	expect.Error(t, "spec: Forbidden: "+want, func() error {
		_, errs := NamespaceManifest(nil, entries{"a": nested}, true, field.NewPath("spec"))
		return errs.ToAggregate()
	})
}
