package manifest

import (
	"encoding/base64"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// CopySecret returns what members get of a host's Secret. The error holds none of its data.
func CopySecret(secret *corev1.Secret, ignored Ignored) (Object, error) {
	if secret.Type == corev1.SecretTypeServiceAccountToken {
		return Object{}, fmt.Errorf("the Secret %s/%s is a service-account token, which is never copied", secret.Namespace, secret.Name)
	}
	o := newCopy(Secret, &secret.ObjectMeta, ignored)
	if secret.Type != "" {
		o.Content["type"] = string(secret.Type)
	}
	setData(o.Content, "data", secret.Data, base64.StdEncoding.EncodeToString)
	return o, nil
}

// CopyConfigMap returns what members get of a host's ConfigMap.
func CopyConfigMap(configMap *corev1.ConfigMap, ignored Ignored) Object {
	o := newCopy(ConfigMap, &configMap.ObjectMeta, ignored)
	setData(o.Content, "data", configMap.Data, func(value string) string { return value })
	setData(o.Content, "binaryData", configMap.BinaryData, base64.StdEncoding.EncodeToString)
	return o
}

// newCopy returns a copy without data. No copy is immutable, so that it can follow an origin that is
// rotated by being recreated.
func newCopy(kind schema.GroupKind, origin *metav1.ObjectMeta, ignored Ignored) Object {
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
