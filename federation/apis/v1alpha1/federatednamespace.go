package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// FederatedNamespace keeps a namespace of the same name, and a baseline of
// objects in it, in the members. Deleting it leaves them as they are, unless
// deletionPolicy says otherwise.
//
// +genclient
// +genclient:nonNamespaced
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:scope=Cluster,categories=atoll,shortName=fedns
// +kubebuilder:printcolumn:name="Synced",type=string,JSONPath=`.status.conditions[?(@.type=="Synced")].status`
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=`.status.conditions[?(@.type=="Synced")].reason`
// +kubebuilder:printcolumn:name="Placed",type=integer,JSONPath=`.status.placed`
// +kubebuilder:printcolumn:name="In-Sync",type=integer,JSONPath=`.status.synced`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Message",type=string,JSONPath=`.status.conditions[?(@.type=="Synced")].message`,priority=1
// +kubebuilder:validation:XValidation:rule="self.metadata.name.size() <= 63 && !self.metadata.name.contains('.')",message="metadata.name is the namespace's name, so it must be a DNS label of at most 63 characters"
// +kubebuilder:validation:XValidation:rule="self.metadata.name != 'default' && !self.metadata.name.startsWith('kube-') && !self.metadata.name.startsWith('atoll-member-')",message="the namespaces default, kube-* and atoll-member-* can't be federated"
type FederatedNamespace struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// spec is the wished namespace. Unset means a bare namespace in every member.
	// +optional
	// +kubebuilder:default={}
	Spec FederatedNamespaceSpec `json:"spec,omitzero"`

	// status says in which members the namespace is not as wished, and why.
	// +optional
	Status FederatedNamespaceStatus `json:"status,omitzero"`
}

// FederatedNamespaceSpec is a wished namespace, and where it should be.
type FederatedNamespaceSpec struct {
	// profiles names NamespaceProfiles. They are merged in order, and this spec
	// last: a later key, or object of one kind and name, replaces an earlier.
	// While one is missing or invalid, nothing changes in the members.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=16
	// +kubebuilder:validation:items:MaxLength=253
	// +kubebuilder:validation:items:Pattern=`^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$`
	// +kubebuilder:validation:XValidation:rule="self.all(a, self.exists_one(b, a == b))",message="a profile may be named once"
	Profiles []string `json:"profiles,omitempty"`

	// labels are set on the namespace in each member. One that is dropped here is
	// removed there; labels that others set are left alone. Keys under atoll.dev/
	// are reserved.
	// +optional
	// +kubebuilder:validation:MaxProperties=256
	Labels map[string]string `json:"labels,omitempty"`

	// annotations are set on the namespace in each member, by the same rules as
	// labels. With those of the profiles, they may take 128 KiB.
	// +optional
	// +kubebuilder:validation:MaxProperties=256
	Annotations map[string]string `json:"annotations,omitempty"`

	// manifests are objects to keep in the namespace, of the kinds in the
	// controller's --namespace-kinds. One that is dropped here is deleted in the
	// members at once. Each may take 256 KiB; with its profiles, a namespace may
	// have 250 manifests and copies, with 1 MiB of manifests.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=100
	Manifests []runtime.RawExtension `json:"manifests,omitempty"`

	// copies are Secrets and ConfigMaps of the host to keep in the namespace.
	// One that is dropped here is deleted in the members; one that goes missing
	// on the host stays there as it is.
	// +optional
	// +listType=map
	// +listMapKey=kind
	// +listMapKey=name
	// +kubebuilder:validation:MaxItems=50
	Copies []Copy `json:"copies,omitempty"`

	// overrides change objects in some members, in order, after those of the
	// profiles.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=50
	Overrides []Override `json:"overrides,omitempty"`

	// placement selects the members that get the namespace. Unset means every
	// member.
	// +optional
	Placement *Placement `json:"placement,omitempty"`

	// conflictPolicy says what to do in a member that already has an unmarked
	// namespace or object of a wished name: Refuse, the default, leaves it
	// untouched and reports a Conflict; Adopt takes it over.
	// +optional
	// +kubebuilder:default=Refuse
	ConflictPolicy ConflictPolicy `json:"conflictPolicy,omitempty"`

	// deletionPolicy says what deleting this object removes from the placed
	// members, after the deletion delay: with Retain, the default, nothing; with
	// DeleteContents, its manifests and copies; with Delete, also the namespace
	// and all that is in it, if Atoll created it. An object that a host Namespace
	// owns is always retained.
	// +optional
	// +kubebuilder:default=Retain
	DeletionPolicy DeletionPolicy `json:"deletionPolicy,omitempty"`

	// deselectPolicy says the same for a member that leaves the placement.
	// A placement that selects no member at all starts no removal.
	// +optional
	// +kubebuilder:default=Retain
	DeselectPolicy DeletionPolicy `json:"deselectPolicy,omitempty"`

	// paused, when true, stops every write and delete for this namespace in the
	// members. Its status is still kept.
	// +optional
	Paused bool `json:"paused,omitempty"`
}

// FederatedNamespaceStatus says in which members a namespace is not as
// wished, and why.
type FederatedNamespaceStatus struct {
	// observedGeneration is the generation that this status describes.
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`

	// placed is the number of members that the placement selects.
	// +optional
	Placed int32 `json:"placed"`

	// synced is the number of those in which the namespace was as wished when
	// last seen. A member that goes down stays counted.
	// +optional
	Synced int32 `json:"synced"`

	// placementDigest is an opaque digest of the members that placed counts, and
	// of the versions of the profiles and copies that they get. A restarted
	// controller tells from it whether this status covers a member that it can't
	// reach.
	// +optional
	// +kubebuilder:validation:MaxLength=64
	PlacementDigest string `json:"placementDigest,omitempty"`

	// conditions holds Synced.
	// +optional
	// +listType=map
	// +listMapKey=type
	// +kubebuilder:validation:MaxItems=16
	Conditions []metav1.Condition `json:"conditions,omitempty"`

	// problems says why members are not in sync, those that need a person first;
	// at most 20.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=20
	Problems []Problem `json:"problems,omitempty"`

	// ledger lists the members from which something may be removed. Unset while
	// nothing can be.
	// +optional
	Ledger Ledger `json:"ledger,omitzero"`
}

// FederatedNamespaceList is a list of FederatedNamespaces.
//
// +kubebuilder:object:root=true
type FederatedNamespaceList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []FederatedNamespace `json:"items"`
}
