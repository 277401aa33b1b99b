package v1alpha1

import "k8s.io/apimachinery/pkg/runtime"

// Copy names a Secret or a ConfigMap on the host, which is kept current in the
// members under the same name. It must have the label atoll.dev/copy=true.
type Copy struct {
	// kind is Secret or ConfigMap. A service-account token is never copied.
	// +required
	// +kubebuilder:validation:Enum=Secret;ConfigMap
	Kind string `json:"kind"`

	// namespace is the host namespace that holds it. Unset means the one that
	// has the name of the namespace it is copied to. A workload can name no other.
	// +optional
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?$`
	Namespace string `json:"namespace,omitempty"`

	// name is its name, on the host and in the members.
	// +required
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$`
	Name string `json:"name"`
}

// Override changes one object in some members. It can't rename or move the
// object, nor change a copy.
//
// +kubebuilder:validation:XValidation:rule="has(self.patch) || has(self.remove)",message="an override needs patch or remove"
type Override struct {
	// placement selects the members in which the override holds. Unset means
	// all.
	// +optional
	Placement *Placement `json:"placement,omitempty"`

	// target names one of the manifests. Unset means the Namespace itself, of
	// which labels and annotations can be changed, but not by a workload.
	// +optional
	Target *OverrideTarget `json:"target,omitempty"`

	// patch is a strategic merge patch for a built-in kind, and a JSON merge
	// patch for any other. It may take 64 KiB and hold no null: use remove.
	// +optional
	// +kubebuilder:pruning:PreserveUnknownFields
	Patch *runtime.RawExtension `json:"patch,omitempty"`

	// remove lists fields to take out after the patch, as JSON pointers such as
	// /spec/hard/services. Each must exist.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=32
	// +kubebuilder:validation:items:MaxLength=512
	// +kubebuilder:validation:items:Pattern=`^/`
	Remove []string `json:"remove,omitempty"`
}

// OverrideTarget names a manifest.
type OverrideTarget struct {
	// kind is the manifest's kind, or Kind.group where two groups share it.
	// +required
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=317
	Kind string `json:"kind"`

	// name is the manifest's metadata.name.
	// +required
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	Name string `json:"name"`
}
