// Package manifest turns what users write into objects that are fit for a member: it checks manifests,
// applies overrides, and makes copies. It is pure, and imports no client.
package manifest

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// The kinds that Atoll treats in a way of their own.
var (
	Namespace             = schema.GroupKind{Kind: "Namespace"}
	Secret                = schema.GroupKind{Kind: "Secret"}
	ConfigMap             = schema.GroupKind{Kind: "ConfigMap"}
	ServiceAccount        = schema.GroupKind{Kind: "ServiceAccount"}
	PersistentVolumeClaim = schema.GroupKind{Kind: "PersistentVolumeClaim"}
	RoleBinding           = schema.GroupKind{Group: rbacv1.GroupName, Kind: "RoleBinding"}
)

// RootCA is put into every namespace by Kubernetes.
var RootCA = Ref{GroupKind: ConfigMap, Name: "kube-root-ca.crt"}

var networkPolicy = schema.GroupKind{Group: networkingv1.GroupName, Kind: "NetworkPolicy"}

// safeOrder puts a namespace's fences before its contents, and what is referred to before what refers to
// it. Access is granted once both are there. Other kinds come last.
var safeOrder = []schema.GroupKind{
	Namespace,
	networkPolicy,
	{Group: corev1.GroupName, Kind: "ResourceQuota"},
	{Group: corev1.GroupName, Kind: "LimitRange"},
	Secret,
	ConfigMap,
	ServiceAccount,
	PersistentVolumeClaim,
	{Group: rbacv1.GroupName, Kind: "Role"},
	RoleBinding,
}

// Ref names an object within a namespace, or the Namespace itself. The API version is no part of it.
type Ref struct {
	schema.GroupKind
	Name string
}

// String returns Kind/name.
func (r Ref) String() string {
	return r.Kind + "/" + r.Name
}

// Compare orders objects as they are applied. They are deleted in reverse.
func (r Ref) Compare(other Ref) int {
	return cmp.Or(
		cmp.Compare(rank(r.GroupKind), rank(other.GroupKind)),
		cmp.Compare(r.Group, other.Group), cmp.Compare(r.Kind, other.Kind), cmp.Compare(r.Name, other.Name),
	)
}

func rank(kind schema.GroupKind) int {
	if i := slices.Index(safeOrder, kind); i >= 0 {
		return i
	}
	return len(safeOrder)
}

// Object is one wished object. It names no namespace, and nobody changes its maps, so that all the
// namespaces of a profile share one.
type Object struct {
	Ref
	Version             string
	Labels, Annotations map[string]string
	// Content holds the top-level fields beside apiVersion, kind and metadata, as decoded JSON.
	Content map[string]any
	// Origin is the namespace/name on the host of a copy, whose Content must never be shown.
	Origin string
}

// GroupVersionKind returns the object's type.
func (o *Object) GroupVersionKind() schema.GroupVersionKind {
	return o.WithVersion(o.Version)
}
