package framework

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/test/internal/kubelet"
)

const (
	// Quota is a ResourceQuota named default, for 10 pods and 2 CPUs.
	Quota = `{apiVersion: v1, kind: ResourceQuota, metadata: {name: default}, spec: {hard: {pods: "10", cpu: 2000m}}}`
	// DenyAllPolicy is a NetworkPolicy named deny.
	DenyAllPolicy = `{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: deny},
  spec: {podSelector: {}, policyTypes: [Ingress]}}`
	// SettingsConfigMap is a ConfigMap named settings.
	SettingsConfigMap = `{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {level: info}}`
	// EditorsBinding is a RoleBinding named editors.
	EditorsBinding = `{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: editors},
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: edit}, subjects: [{kind: Group, name: team}]}`
	// GoodImage is an image whose pods become ready. No image is ever pulled.
	GoodImage = "registry.example.com/app:1"
	// NextImage is a later version of GoodImage.
	NextImage = "registry.example.com/app:2"
	// BrokenImage is an image whose pods fail in every member.
	BrokenImage = "registry.example.com/app:broken"
)

// QuotaYAML returns a ResourceQuota named default for a number of pods.
func QuotaYAML(pods int) string {
	return fmt.Sprintf(`{apiVersion: v1, kind: ResourceQuota, metadata: {name: default}, spec: {hard: {pods: "%d"}}}`, pods)
}

// ConfigMapYAML returns a ConfigMap with the single key "value".
func ConfigMapYAML(name, value string) string {
	return fmt.Sprintf(`{apiVersion: v1, kind: ConfigMap, metadata: {name: %s}, data: {value: %q}}`, name, value)
}

// PodTemplateYAML returns a template for pods that only the fake kubelet runs. The fields are added to its spec.
func PodTemplateYAML(name, image string, fields ...string) string {
	return fmt.Sprintf(`{metadata: {labels: {app: %s}}, spec: {schedulerName: %s, containers: [{name: app, image: %q}], %s}}`,
		name, kubelet.SchedulerName, image, strings.Join(fields, ", "))
}

// DeploymentYAML returns a Deployment. The podFields are added to the spec of its template.
func DeploymentYAML(name string, replicas int, image string, podFields ...string) string {
	return fmt.Sprintf(`{apiVersion: apps/v1, kind: Deployment, metadata: {name: %s},
  spec: {replicas: %d, selector: {matchLabels: {app: %[1]s}}, template: %[3]s}}`, name, replicas, PodTemplateYAML(name,
		image, podFields...))
}

// StatefulSetYAML returns a StatefulSet.
func StatefulSetYAML(name string, replicas int, image string) string {
	return strings.Replace(DeploymentYAML(name, replicas, image), "Deployment", "StatefulSet", 1)
}

// JobYAML returns a Job that fails when its first pod does. The fields are added to its spec.
func JobYAML(name, image string, fields ...string) string {
	return fmt.Sprintf(`{apiVersion: batch/v1, kind: Job, metadata: {name: %s}, spec: {backoffLimit: 0, template: %s, %s}}`,
		name, PodTemplateYAML(name, image, "restartPolicy: Never"), strings.Join(fields, ", "))
}

// Manifests converts YAML documents to the manifests of a spec.
func (e *Env) Manifests(documents ...string) (raw []runtime.RawExtension) {
	e.Helper()
	for _, document := range documents {
		data, err := yaml.ToJSON([]byte("---\n" + document))
		e.NoError(err)
		raw = append(raw, runtime.RawExtension{Raw: data})
	}
	return raw
}

// Overrides converts YAML documents to the overrides of a spec.
func (e *Env) Overrides(documents ...string) []v1alpha1.Override {
	e.Helper()
	overrides := make([]v1alpha1.Override, len(documents))
	for i, document := range e.Manifests(documents...) {
		e.NoError(json.Unmarshal(document.Raw, &overrides[i]))
	}
	return overrides
}

// DecodeObjects decodes a stream of YAML documents, and expands any List among them.
func (e *Env) DecodeObjects(documents string) (objects []*unstructured.Unstructured) {
	e.Helper()
	add := func(o runtime.Object) error {
		objects = append(objects, o.(*unstructured.Unstructured))
		return nil
	}
	for decoder := yaml.NewYAMLToJSONDecoder(strings.NewReader(documents)); ; {
		var o *unstructured.Unstructured
		err := decoder.Decode(&o)
		if errors.Is(err, io.EOF) {
			return objects
		}
		e.NoError(err)
		if o != nil && o.IsList() {
			e.NoError(o.EachListItem(add))
		} else if o != nil {
			objects = append(objects, o)
		}
	}
}
