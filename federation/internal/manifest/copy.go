package manifest

import (
	"encoding/base64"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
)

// CopySecret returns the copy of a Secret that members receive. The error never contains the Secret's data.
func CopySecret(secret *corev1.Secret, ignored IgnoredPrefixes) (Object, error) {
	if secret.Type == corev1.SecretTypeServiceAccountToken {
		return Object{}, fmt.Errorf("the Secret %s/%s is a ServiceAccount token, which is never copied",
			secret.Namespace, secret.Name)
	}
	o := newCopy(Secret, &secret.ObjectMeta, ignored)
	if secret.Type != "" {
		o.Content["type"] = string(secret.Type)
	}
	setData(o.Content, "data", secret.Data, base64.StdEncoding.EncodeToString)
	return o, nil
}

// CopyConfigMap returns the copy of a ConfigMap that members receive.
func CopyConfigMap(configMap *corev1.ConfigMap, ignored IgnoredPrefixes) Object {
	o := newCopy(ConfigMap, &configMap.ObjectMeta, ignored)
	setData(o.Content, "data", configMap.Data, func(value string) string { return value })
	setData(o.Content, "binaryData", configMap.BinaryData, base64.StdEncoding.EncodeToString)
	return o
}

// newCopy returns a copy without data. A copy is never immutable, so that it can be updated when an immutable origin is
// deleted and created again.
func newCopy(kind schema.GroupKind, origin *metav1.ObjectMeta, ignored IgnoredPrefixes) Object {
	return Object{
		Ref:         Ref{GroupKind: kind, Name: origin.Name},
		Version:     corev1.SchemeGroupVersion.Version,
		Labels:      ignored.Filter(origin.Labels),
		Annotations: ignored.Filter(origin.Annotations),
		Content:     map[string]any{},
		Origin:      origin.Namespace + "/" + origin.Name,
	}
}

func setData[V any](content map[string]any, name string, data map[string]V, encode func(V) string) {
	if len(data) == 0 {
		return
	}
	encoded := make(map[string]any, len(data))
	for key, value := range data {
		encoded[key] = encode(value)
	}
	content[name] = encoded
}

// IgnoredPrefixes lists the prefixes of the labels and annotations that are not copied from the host to members.
type IgnoredPrefixes []string

// DefaultIgnoredPrefixes matches the metadata of kubectl, Helm, Argo CD, Flux, Rancher and OpenShift. In a member, that
// metadata would make those tools treat the object as their own.
var DefaultIgnoredPrefixes = IgnoredPrefixes{
	"kubectl.kubernetes.io/",
	"helm.sh/", "meta.helm.sh/", "app.kubernetes.io/managed-by",
	"argocd.argoproj.io/", "app.kubernetes.io/instance",
	"kustomize.toolkit.fluxcd.io/", "helm.toolkit.fluxcd.io/",
	"cattle.io/", "field.cattle.io/", "lifecycle.cattle.io/", "management.cattle.io/", "objectset.rio.cattle.io/",
	"openshift.io/", "security.openshift.io/", "olm.operatorgroup.uid/",
}

// Filter returns the labels or annotations of a host object that are copied to members, or nil if there are none. It
// always drops Atoll's own keys, and keys that describe only the object on the host.
func (prefixes IgnoredPrefixes) Filter(metadata map[string]string) map[string]string {
	var kept map[string]string
	for key, value := range metadata {
		if isReserved(key) || key == corev1.LabelMetadataName || key == corev1.LastAppliedConfigAnnotation ||
			slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(key, prefix) }) {
			continue
		}
		if kept == nil {
			kept = map[string]string{}
		}
		kept[key] = value
	}
	return kept
}

func isReserved(key string) bool {
	return strings.HasPrefix(strings.ToLower(key), v1alpha1.KeyPrefix)
}
