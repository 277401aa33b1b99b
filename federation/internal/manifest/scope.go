package manifest

import (
	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/api/validate/content"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// This file has what is particular to cluster-scoped kinds, which only add-ons can have.

var persistentVolume = schema.GroupKind{Kind: "PersistentVolume"}

// clusterScoped lists the built-in cluster-scoped kinds by group, because a scheme does not record the scope. For any
// other kind, each member's discovery says it.
var clusterScoped = map[string]sets.Set[string]{
	"": sets.New("ComponentStatus", "Namespace", "Node", "PersistentVolume"),
	"admissionregistration.k8s.io": sets.New(
		"MutatingAdmissionPolicy", "MutatingAdmissionPolicyBinding", "MutatingWebhookConfiguration",
		"ValidatingAdmissionPolicy", "ValidatingAdmissionPolicyBinding", "ValidatingWebhookConfiguration",
	),
	"apiextensions.k8s.io":         sets.New("CustomResourceDefinition"),
	"apiregistration.k8s.io":       sets.New("APIService"),
	"certificates.k8s.io":          sets.New("CertificateSigningRequest", "ClusterTrustBundle"),
	"flowcontrol.apiserver.k8s.io": sets.New("FlowSchema", "PriorityLevelConfiguration"),
	"networking.k8s.io":            sets.New("IPAddress", "IngressClass", "ServiceCIDR"),
	"node.k8s.io":                  sets.New("RuntimeClass"),
	"rbac.authorization.k8s.io":    sets.New("ClusterRole", "ClusterRoleBinding"),
	"resource.k8s.io":              sets.New("DeviceClass", "DeviceTaintRule", "ResourceSlice"),
	"scheduling.k8s.io":            sets.New("PriorityClass"),
	"storagemigration.k8s.io":      sets.New("StorageVersionMigration"),
	"storage.k8s.io": sets.New(
		"CSIDriver", "CSINode", "StorageClass", "VolumeAttachment", "VolumeAttributesClass",
	),
}

// IsClusterScoped reports whether kind is a built-in cluster-scoped kind.
func IsClusterScoped(kind schema.GroupKind) bool {
	return clusterScoped[kind.Group].Has(kind.Kind)
}

// UsualClusterKinds are the cluster-scoped kinds that most add-ons consist of. Atoll looks for their objects in a member even
// if no add-on lists one.
var UsualClusterKinds = Kinds{
	Namespace, persistentVolume, CRD, APIService, ClusterRole, ClusterRoleBinding,
	{Group: admissionregistrationv1.GroupName, Kind: "MutatingWebhookConfiguration"},
	{Group: admissionregistrationv1.GroupName, Kind: "ValidatingAdmissionPolicy"},
	{Group: admissionregistrationv1.GroupName, Kind: "ValidatingAdmissionPolicyBinding"},
	{Group: admissionregistrationv1.GroupName, Kind: "ValidatingWebhookConfiguration"},
	{Group: "networking.k8s.io", Kind: "IngressClass"},
	{Group: "scheduling.k8s.io", Kind: "PriorityClass"},
	{Group: "storage.k8s.io", Kind: "StorageClass"},
}

// InterceptsRequests reports whether an object of a kind makes the API server consult a webhook, a policy or another
// server.
func InterceptsRequests(kind schema.GroupKind) bool {
	return kind.Group == admissionregistrationv1.GroupName || kind == APIService
}

// NeedsApproval reports whether an object of a kind is deleted only on approval, because data or other objects go with it.
func NeedsApproval(kind schema.GroupKind) bool {
	return kind == CRD || kind == Namespace || kind == persistentVolume
}

// DefinedKind returns the kind that a CustomResourceDefinition defines, and whether that is namespaced. For any other object
// it returns the zero kind.
func (o *Object) DefinedKind() (kind schema.GroupKind, namespaced bool) {
	if o.GroupKind != CRD {
		return kind, false
	}
	kind.Group, _, _ = unstructured.NestedString(o.Content, "spec", "group")
	kind.Kind, _, _ = unstructured.NestedString(o.Content, "spec", "names", "kind")
	scope, _, _ := unstructured.NestedString(o.Content, "spec", "scope")
	return kind, scope != "Cluster"
}

// SetScope gives an add-on's manifest the namespace that it is in. Like an API server, it ignores the namespace of a
// cluster-scoped object.
func (m *Manifest) SetScope(namespaced bool) error {
	m.Namespace = ""
	if !namespaced {
		return nil
	}
	m.Namespace = m.WrittenNamespace
	path := field.NewPath("metadata", "namespace")
	if m.Namespace == "" {
		return field.Required(path, "the kind is namespaced, and an add-on has no namespace of its own")
	}
	if causes := content.IsDNS1123Label(m.Namespace); len(causes) > 0 {
		return field.Invalid(path, m.Namespace, causes[0])
	}
	return nil
}

// IsNamespaced guesses the scope of a kind whose definition is unknown from whether its manifest has a namespace.
func IsNamespaced(kind schema.GroupKind, writtenNamespace string) bool {
	return !IsClusterScoped(kind) && (isBuiltIn(kind) || writtenNamespace != "")
}
