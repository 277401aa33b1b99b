// Package manifest turns what users write into objects that can be applied to a member. It parses and validates
// manifests, applies overrides, builds copies of Secrets and ConfigMaps, and finds the dependencies of pods.
//
// The package is pure: it makes no requests. It guarantees that:
//   - the same input always gives the same error text, so a status that contains an error does not change;
//   - no error quotes a Secret's data;
//   - values stay as the user wrote them, without the defaults of typed objects, so server-side apply owns only the
//     fields that the user set.
package manifest

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	kjson "sigs.k8s.io/json"

	"github.com/atoll-federation/atoll/util/jsondepth"
)

// The kinds that Atoll treats specially.
var (
	Namespace             = schema.GroupKind{Kind: "Namespace"}
	Secret                = schema.GroupKind{Kind: "Secret"}
	ConfigMap             = schema.GroupKind{Kind: "ConfigMap"}
	ServiceAccount        = schema.GroupKind{Kind: "ServiceAccount"}
	PersistentVolumeClaim = schema.GroupKind{Kind: "PersistentVolumeClaim"}
	Pod                   = schema.GroupKind{Kind: "Pod"}
	Job                   = schema.GroupKind{Group: batchv1.GroupName, Kind: "Job"}
	StatefulSet           = schema.GroupKind{Group: appsv1.GroupName, Kind: "StatefulSet"}
	RoleBinding           = schema.GroupKind{Group: rbacv1.GroupName, Kind: "RoleBinding"}
	ClusterRole           = schema.GroupKind{Group: rbacv1.GroupName, Kind: "ClusterRole"}
	ClusterRoleBinding    = schema.GroupKind{Group: rbacv1.GroupName, Kind: "ClusterRoleBinding"}
	CRD                   = schema.GroupKind{Group: "apiextensions.k8s.io", Kind: "CustomResourceDefinition"}
	APIService            = schema.GroupKind{Group: "apiregistration.k8s.io", Kind: "APIService"}
)

// RootCA is the ConfigMap that Kubernetes creates in every namespace.
var RootCA = Ref{GroupKind: ConfigMap, Name: "kube-root-ca.crt"}

var networkPolicy = schema.GroupKind{Group: networkingv1.GroupName, Kind: "NetworkPolicy"}

// applyOrder is the order in which kinds are applied. A namespace's guardrails come before its contents, and an object
// comes before those that refer to it. Permissions are granted after that. All other kinds follow, and
// those that intercept requests come last.
var applyOrder = []schema.GroupKind{
	Namespace,
	CRD,
	{Group: "scheduling.k8s.io", Kind: "PriorityClass"},
	{Group: "node.k8s.io", Kind: "RuntimeClass"},
	{Group: "storage.k8s.io", Kind: "StorageClass"},
	persistentVolume,
	networkPolicy,
	{Group: corev1.GroupName, Kind: "ResourceQuota"},
	{Group: corev1.GroupName, Kind: "LimitRange"},
	Secret,
	ConfigMap,
	ServiceAccount,
	PersistentVolumeClaim,
	ClusterRole,
	ClusterRoleBinding,
	Role,
	RoleBinding,
}

// Ref identifies one of a source's objects. It does not include the API version.
//
// The names and the order of its fields are hashed into stored digests, and must not change.
type Ref struct {
	schema.GroupKind
	// Namespace is set only for the namespaced objects of an add-on. Other sources have all theirs in one namespace.
	Namespace string `json:",omitempty"`
	Name      string
}

// String returns Kind/name, or Kind/namespace/name.
func (r Ref) String() string {
	return r.Kind + "/" + r.Key()
}

// Compare orders objects in the order in which they are applied. They are deleted in the reverse order.
func (r Ref) Compare(other Ref) int {
	return cmp.Or(
		cmp.Compare(rank(r.GroupKind), rank(other.GroupKind)),
		cmp.Compare(r.Group, other.Group),
		cmp.Compare(r.Kind, other.Kind),
		cmp.Compare(r.Namespace, other.Namespace),
		cmp.Compare(r.Name, other.Name),
	)
}

func rank(kind schema.GroupKind) int {
	if i := slices.Index(applyOrder, kind); i >= 0 {
		return i
	}
	if InterceptsRequests(kind) {
		return len(applyOrder) + 1
	}
	return len(applyOrder)
}

// Object is one desired object. Its maps must not be modified, so that all namespaces that use a profile can share one
// Object.
//
// The names and the order of its fields are hashed into stored digests, and must not change.
type Object struct {
	Ref
	Version             string
	Labels, Annotations map[string]string
	// Content contains the top-level fields other than apiVersion, kind and metadata, as decoded JSON.
	Content map[string]any
	// Origin is set only for a copy, to the namespace/name of its origin on the host. The Content of a copy must never
	// appear in logs, messages or other output.
	Origin string
}

// GroupVersionKind returns the object's type.
func (o *Object) GroupVersionKind() schema.GroupVersionKind {
	return o.WithVersion(o.Version)
}

// document is a manifest or a patch as decoded JSON, with integers as int64. Unlike a typed object, it contains only
// the fields that the user wrote, so applying it takes ownership of no other field.
type document = map[string]any

// decode decodes a JSON object of at most limit bytes. Duplicate fields don't stop it, and are returned as Errors.
func decode(raw []byte, limit int) (document, Errors, error) {
	// The depth comes first, because a client truncates deep JSON, which changes its size.
	if jsondepth.Exceeds(raw, MaxDepth) {
		return nil, nil, ErrTooDeep
	}
	if len(raw) > limit {
		return nil, nil, fmt.Errorf("is %d bytes, and the limit is %d KiB", len(raw), limit>>10)
	}
	var doc document
	duplicates, err := kjson.UnmarshalStrict(raw, &doc)
	if err != nil || doc == nil {
		// Don't return the decoder's error. It can quote the input, which may be a Secret.
		return nil, nil, errors.New("must be an object")
	}
	return doc, duplicates, nil
}

// Document returns a deep copy of o as a complete manifest in the given namespace, which may be empty.
func (o *Object) Document(namespace string) map[string]any {
	u := unstructured.Unstructured{Object: runtime.DeepCopyJSON(o.Content)}
	u.SetGroupVersionKind(o.GroupVersionKind())
	u.SetName(o.Name)
	u.SetNamespace(namespace)
	u.SetLabels(o.Labels)
	u.SetAnnotations(o.Annotations)
	return u.Object
}

// dropNulls removes the null entries of every map in value. It keeps empty maps and lists, because they have a meaning
// in selectors and NetworkPolicies.
func dropNulls(value any) {
	switch value := value.(type) {
	case map[string]any:
		maps.DeleteFunc(value, func(_ string, child any) bool { return child == nil })
		for _, child := range value {
			dropNulls(child)
		}
	case []any:
		for _, item := range value {
			dropNulls(item)
		}
	}
}
