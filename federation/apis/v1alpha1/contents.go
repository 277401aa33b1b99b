package v1alpha1

import "k8s.io/apimachinery/pkg/runtime"

// Copy refers to a Secret or a ConfigMap on the host, called the origin. Atoll keeps an up-to-date
// copy with the same name in the members. The origin must have the label atoll.dev/copy=true.
type Copy struct {
	// kind is Secret or ConfigMap. A Secret that is a ServiceAccount token is never copied.
	// +required
	// +kubebuilder:validation:Enum=Secret;ConfigMap
	Kind string `json:"kind"`

	// namespace is the host namespace that contains the object to copy. Defaults to the name of the
	// namespace that it is copied to. A workload can copy only from its own namespace.
	// +optional
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?$`
	Namespace string `json:"namespace,omitempty"`

	// name is the name of the object on the host, and of its copies in the members.
	// +required
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$`
	Name string `json:"name"`
}

// Override changes one object in selected members, or leaves it out. It cannot change the object's
// name or namespace, and it cannot change a copy.
//
// +kubebuilder:validation:XValidation:rule="has(self.patch) || has(self.set) || has(self.remove) || has(self.omit) && self.omit",message="an override must set patch, set, remove or omit"
// +kubebuilder:validation:XValidation:rule="!has(self.omit) || !self.omit || has(self.target) && !has(self.patch) && !has(self.set) && !has(self.remove)",message="an override with omit must set target, and must not set patch, set or remove"
type Override struct {
	// placement selects the members that the override applies to. Defaults to all members.
	// +optional
	Placement *Placement `json:"placement,omitempty"`

	// target selects the manifest to change. If it is not set, the override changes the labels and
	// annotations of the Namespace itself. The override of a workload or an add-on must have a target.
	// +optional
	Target *OverrideTarget `json:"target,omitempty"`

	// patch is merged into the target. For a built-in kind, the items of a list are matched by the
	// same keys as in a server-side apply, and new items are appended. Any other list is replaced.
	// Its maximum size is 64 KiB. It must not contain null: use remove to delete a field.
	// +optional
	// +kubebuilder:pruning:PreserveUnknownFields
	Patch *runtime.RawExtension `json:"patch,omitempty"`

	// set maps JSON pointers, such as /spec/rules/0/host, to the values that they get after the patch
	// is applied. An item of a list must exist, except that - appends one. It has at most 32
	// entries, and its maximum size is 64 KiB. It must not contain null.
	// +optional
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:validation:Type=object
	// +kubebuilder:pruning:PreserveUnknownFields
	Set map[string]runtime.RawExtension `json:"set,omitempty"`

	// remove lists the fields to delete after patch and set are applied, as JSON pointers such as
	// /spec/hard/services. Each field must exist.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=32
	// +kubebuilder:validation:items:MaxLength=512
	// +kubebuilder:validation:items:Pattern=`^/`
	Remove []string `json:"remove,omitempty"`

	// omit leaves the target, which can also be a copy, out of the selected members. In a member
	// that has the object, it is pruned: see status.inventory.
	// +optional
	Omit bool `json:"omit,omitempty"`
}

// OverrideTarget selects a manifest.
type OverrideTarget struct {
	// kind is the kind of the manifest. Use Kind.group if two API groups have a kind with this
	// name.
	// +required
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=317
	Kind string `json:"kind"`

	// namespace is the metadata.namespace of the manifest. It is needed only if an add-on has
	// objects of this kind and name in several namespaces.
	// +optional
	// +kubebuilder:validation:MaxLength=63
	Namespace string `json:"namespace,omitempty"`

	// name is the metadata.name of the manifest.
	// +required
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	Name string `json:"name"`
}
