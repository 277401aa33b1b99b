// Package bundletest builds the objects of bundles for tests.
package bundletest

import (
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/atoll-federation/atoll/federation/internal/manifest"
)

var groups = map[string]string{
	"CronJob":                 "batch",
	"DaemonSet":               "apps",
	"Deployment":              "apps",
	"HorizontalPodAutoscaler": "autoscaling",
	"Ingress":                 "networking.k8s.io",
	"Job":                     "batch",
	"PodDisruptionBudget":     "policy",
	"StatefulSet":             "apps",
	"NetworkPolicy":           "networking.k8s.io",
	"Role":                    "rbac.authorization.k8s.io",
	"RoleBinding":             "rbac.authorization.k8s.io",
}

// Object returns a manifest of version v1. ref is Kind/name, and content is YAML.
func Object(ref, content string) manifest.Object {
	kind, name, _ := strings.Cut(ref, "/")
	return manifest.Object{
		Ref:     manifest.Ref{GroupKind: schema.GroupKind{Group: groups[kind], Kind: kind}, Name: name},
		Version: "v1",
		Content: FromYAML(content),
	}
}

// FromYAML decodes a document, and panics if it is invalid.
func FromYAML(content string) (fields map[string]any) {
	if err := yaml.Unmarshal([]byte(content), &fields); err != nil {
		panic(err)
	}
	return fields
}

// Namespace returns a Namespace with the given labels.
func Namespace(name string, labels map[string]string) manifest.Object {
	o := Object("Namespace/"+name, "")
	o.Labels = labels
	return o
}

// ConfigMap returns a ConfigMap with one key.
func ConfigMap(name string) manifest.Object {
	return Object("ConfigMap/"+name, "data: {key: value}")
}

// SecretCopy returns a copy of the Secret platform/regcred with one key. data is in base64.
func SecretCopy(data string) manifest.Object {
	o := Object("Secret/regcred", "")
	o.Content = map[string]any{"data": map[string]any{"key": data}}
	o.Origin = "platform/regcred"
	return o
}
