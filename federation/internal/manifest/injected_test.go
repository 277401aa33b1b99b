package manifest

import (
	"encoding/base64"
	"fmt"
	"reflect"
	"testing"

	"github.com/atoll-federation/atoll/test/expect"
)

func TestWithoutInjectedFields(t *testing.T) {
	certificate := base64.StdEncoding.EncodeToString([]byte("-----BEGIN CERTIFICATE-----"))
	service := func(annotations, bundle string) string {
		return fmt.Sprintf(`{apiVersion: apiregistration.k8s.io/v1, kind: APIService, metadata: {name: v1.a, annotations: {%s}},
			spec: {caBundle: %q}}`, annotations, bundle)
	}
	const clusterRole = "apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: a}, rules: []"
	for text, want := range map[string]string{
		service("", ""):          "{spec: {}}",
		service("", "Cg=="):      "{spec: {}}",
		service("", certificate): "{spec: {caBundle: " + certificate + "}}",
		service("cert-manager.io/inject-ca-from: a/b", certificate): "{spec: {}}",
		"{" + clusterRole + "}":                      "{rules: []}",
		"{" + clusterRole + ", aggregationRule: {}}": "{aggregationRule: {}}",
	} {
		m, err := Parser{Addon: true}.Parse("m", toJSON(t, text))
		expect.Equal(t, "error", nil, err)
		expect.Equal(t, text, fieldsOf(t, want), m.WithoutInjectedFields().Content)
	}
}

func TestMembersShareACRDWithoutInjectedFields(t *testing.T) {
	m, err := Parser{Addon: true}.Parse("m",
		toJSON(t, "{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: a.b}, spec: {group: b}}"))
	expect.Equal(t, "error", nil, err)
	isShared := reflect.ValueOf(m.Content).Pointer() == reflect.ValueOf(m.WithoutInjectedFields().Content).Pointer()
	expect.Equal(t, "the content is shared", true, isShared)
}
