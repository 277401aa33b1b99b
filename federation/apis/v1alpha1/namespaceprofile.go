package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// NamespaceProfile is a baseline that FederatedNamespaces share by naming it
// in spec.profiles. Its faults show in their status. Deleting it removes
// nothing from the members.
//
// +genclient
// +genclient:nonNamespaced
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster,categories=atoll,shortName=nsprofile
// +kubebuilder:printcolumn:name="Generation",type=integer,JSONPath=`.metadata.generation`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type NamespaceProfile struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// spec is what the profile adds to each namespace that names it.
	// +required
	Spec NamespaceProfileSpec `json:"spec"`
}

// NamespaceProfileSpec is what a profile adds to a namespace. Its fields mean
// what those of a FederatedNamespace do.
type NamespaceProfileSpec struct {
	// labels are set on the namespace. Keys under atoll.dev/ are reserved.
	// +optional
	// +kubebuilder:validation:MaxProperties=256
	Labels map[string]string `json:"labels,omitempty"`

	// annotations are set on the namespace. With those of the other profiles and
	// of the FederatedNamespace, they may take 128 KiB.
	// +optional
	// +kubebuilder:validation:MaxProperties=256
	Annotations map[string]string `json:"annotations,omitempty"`

	// manifests are objects to keep in the namespace, of the kinds in the
	// controller's --namespace-kinds and with no metadata.namespace. One that is
	// dropped here is deleted in the members at once. Each may take 256 KiB; a
	// namespace may have 250 manifests and copies, with 1 MiB of manifests.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=100
	Manifests []runtime.RawExtension `json:"manifests,omitempty"`

	// copies are Secrets and ConfigMaps of the host to keep in the namespace.
	// +optional
	// +listType=map
	// +listMapKey=kind
	// +listMapKey=name
	// +kubebuilder:validation:MaxItems=50
	Copies []Copy `json:"copies,omitempty"`

	// overrides change objects in some members, in order, once all profiles and
	// the FederatedNamespace have been merged.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=50
	Overrides []Override `json:"overrides,omitempty"`
}

// NamespaceProfileList is a list of NamespaceProfiles.
//
// +kubebuilder:object:root=true
type NamespaceProfileList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []NamespaceProfile `json:"items"`
}
