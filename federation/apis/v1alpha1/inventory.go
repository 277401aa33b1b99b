package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Revision identifies the last valid spec of a source, together with its profiles. It stays in
// force while the spec is invalid.
type Revision struct {
	// name is the name of the ControllerRevision that contains the spec, in the controller-manager's
	// namespace.
	// +required
	// +kubebuilder:validation:MaxLength=253
	Name string `json:"name"`

	// spec is the spec as JSON, if it has no manifests and no overrides. Such a spec needs no
	// ControllerRevision.
	// +optional
	// +kubebuilder:validation:MaxLength=1048576
	Spec string `json:"spec,omitempty"`

	// profiles lists the names of the ControllerRevisions of the profiles, in the order of the
	// spec's profiles.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=16
	// +kubebuilder:validation:items:MaxLength=253
	Profiles []string `json:"profiles,omitempty"`
}

// Inventory records the objects that a source delivers, and the stale objects that are still in a
// member. Atoll prunes an object only if the inventory has a prune for it. Objects are written as
// Kind.group/name, or as Kind/name for the core group. The namespaced objects of an add-on are
// written as Kind.group/namespace/name.
type Inventory struct {
	// objects lists the manifests and copies of the last valid spec, sorted.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=5000
	// +kubebuilder:validation:items:MaxLength=635
	Objects []string `json:"objects,omitempty"`

	// prunes lists the deletions of stale objects that are not yet complete in every member, oldest
	// first.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=50
	Prunes []Prune `json:"prunes,omitempty"`

	// leftClaims lists the PersistentVolumeClaims that prunes, purges and removals have left in
	// members, sorted by member and name. A claim is listed for 7 days, or until the member gets its
	// manifest again. If there are more than 250, the oldest are left out.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=250
	LeftClaims []LeftClaim `json:"leftClaims,omitempty"`
}

// LeftClaim is a PersistentVolumeClaim that the source no longer uses in a member.
type LeftClaim struct {
	// cluster is the name of the member.
	// +required
	// +kubebuilder:validation:MaxLength=253
	Cluster string `json:"cluster"`

	WorkClaim `json:",inline"`

	// since is the time at which the member first reported the claim.
	// +required
	Since metav1.Time `json:"since"`
}

// Prune describes the deletion of stale objects from the members that a source is placed in. In
// each member, a released prune waits until the added and changed objects are applied, a workload's
// pods have rolled out, and no other source lists the object.
type Prune struct {
	// cause is Dropped if a change removed the objects from the source. It is Revoked if that change
	// removed only Roles and RoleBindings. It is Unexplained if the objects were found in a member
	// and no recorded change removed them, for example after the host was restored.
	// +required
	Cause PruneCause `json:"cause"`

	// objects lists the objects to delete, sorted. An object that the source lists again is removed
	// from this list.
	// +required
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=5000
	// +kubebuilder:validation:items:MaxLength=635
	Objects []string `json:"objects"`

	// clusters lists the members that the prune is limited to, sorted. It is set if the source still
	// lists the objects, and these members no longer get them, for example because of an override
	// with omit or the placement of a profile.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=1000
	// +kubebuilder:validation:items:MaxLength=50
	Clusters []string `json:"clusters,omitempty"`

	// added lists the objects that the same change added.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=5000
	// +kubebuilder:validation:items:MaxLength=635
	Added []string `json:"added,omitempty"`

	// profiles lists the NamespaceProfiles that had changed when the objects were dropped.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=16
	// +kubebuilder:validation:items:MaxLength=253
	Profiles []string `json:"profiles,omitempty"`

	// state is the progress of the prune. Pending waits for the deletion delay, and Held for
	// approval, as the prune of a CustomResourceDefinition, a Namespace or a PersistentVolume always
	// does. HeldForClaims waits for approval because an object owns a PersistentVolumeClaim.
	// Released and ReleasedWithClaims are in progress, and only ReleasedWithClaims can delete such an
	// object.
	// +required
	State RemovalState `json:"state"`

	// forced is true if a released prune waits for nothing in the members.
	// +optional
	Forced bool `json:"forced,omitempty"`

	// since is the time at which the deletion delay of a Pending prune started. It is not set while
	// the delay is not running, for example during a pause.
	// +optional
	Since *metav1.Time `json:"since,omitempty"`

	// hold is the value for the annotation atoll.dev/approve-deletion that approves this prune.
	// Approving a held prune releases it. Approving a released prune forces it.
	// +optional
	// +kubebuilder:validation:MaxLength=64
	Hold string `json:"hold,omitempty"`
}

// PruneCause is the reason why objects are stale.
//
// +kubebuilder:validation:Enum=Dropped;Revoked;Unexplained
type PruneCause string

// The values of PruneCause.
const (
	PruneCauseDropped     PruneCause = "Dropped"
	PruneCauseRevoked     PruneCause = "Revoked"
	PruneCauseUnexplained PruneCause = "Unexplained"
)
