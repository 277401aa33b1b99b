package manifest

import (
	"cmp"
	"slices"
	"sync"

	extensionsv1beta1 "k8s.io/api/extensions/v1beta1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/kubernetes/scheme"
)

// builtInKinds returns the kinds of object that client-go has types for, ordered by group, so core kinds
// come first. It leaves out the extensions group, which only repeats kinds that have moved.
var builtInKinds = sync.OnceValue(func() []schema.GroupKind {
	var kinds []schema.GroupKind
	for gvk := range scheme.Scheme.AllKnownTypes() {
		typed, _ := scheme.Scheme.New(gvk)
		if _, isObject := typed.(metav1.Object); isObject && gvk.Group != extensionsv1beta1.GroupName {
			kinds = append(kinds, gvk.GroupKind())
		}
	}
	slices.SortFunc(kinds, func(a, b schema.GroupKind) int {
		return cmp.Or(cmp.Compare(a.Group, b.Group), cmp.Compare(a.Kind, b.Kind))
	})
	return slices.Compact(kinds)
})

func isBuiltIn(kind schema.GroupKind) bool {
	return slices.Contains(builtInKinds(), kind)
}

// versionsOf returns, sorted, the apiVersions of a built-in kind.
func versionsOf(kind schema.GroupKind) []string {
	var versions []string
	for _, version := range scheme.Scheme.VersionsForGroupKind(kind) {
		versions = append(versions, version.String())
	}
	slices.Sort(versions)
	return versions
}

// clusterScoped lists Kubernetes' own kinds that live outside namespaces, which a scheme doesn't record. It
// only serves to refuse a mistake early: each member's discovery has the last word.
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
	"storage.k8s.io":               sets.New("CSIDriver", "CSINode", "StorageClass", "VolumeAttachment", "VolumeAttributesClass"),
}

// IsClusterScoped reports whether kind is one of Kubernetes' own that live outside namespaces.
func IsClusterScoped(kind schema.GroupKind) bool {
	return clusterScoped[kind.Group].Has(kind.Kind)
}
