package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// DeletionPolicy specifies what Atoll removes from a member when a source is deleted or no longer
// selects the member.
//
// +kubebuilder:validation:Enum=Retain;DeleteContents;Delete
type DeletionPolicy string

const (
	// DeletionPolicyRetain changes nothing. The objects also keep their ownership labels and
	// annotations.
	DeletionPolicyRetain DeletionPolicy = "Retain"
	// DeletionPolicyDeleteContents deletes the objects that the source manages in the namespace,
	// except PersistentVolumeClaims.
	DeletionPolicyDeleteContents DeletionPolicy = "DeleteContents"
	// DeletionPolicyDelete deletes the namespace and everything in it, if Atoll created the
	// namespace. Otherwise it is the same as DeletionPolicyDeleteContents.
	DeletionPolicyDelete DeletionPolicy = "Delete"
)

// Ledger records the members from which Atoll may remove a source's objects. Atoll never starts a
// removal in a member that is not listed.
type Ledger struct {
	// members lists the members from which objects may be removed later. These are the members that
	// have a removal and, unless deselectPolicy is Retain, all selected members.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=2000
	Members []LedgerEntry `json:"members,omitempty"`

	// sealed is true once Atoll has observed that the source is being deleted. No member is added
	// to a sealed ledger.
	// +optional
	Sealed bool `json:"sealed,omitempty"`

	// hold identifies the deletion that is waiting for approval. To approve it, set the annotation
	// atoll.dev/approve-deletion to this value. The approval does not apply to any later deletion.
	// +optional
	// +kubebuilder:validation:MaxLength=64
	Hold string `json:"hold,omitempty"`
}

// LedgerEntry identifies one member in a Ledger.
type LedgerEntry struct {
	// name is the name of the member.
	// +required
	// +kubebuilder:validation:MaxLength=50
	Name string `json:"name"`

	// uid is the UID of the member's Cluster object. A member that is unjoined and joined again
	// needs a new entry.
	// +required
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=128
	UID types.UID `json:"uid"`

	// clusterID is the member's cluster ID. A rebuilt member needs a new entry.
	// +required
	// +kubebuilder:validation:MaxLength=128
	ClusterID string `json:"clusterID"`

	// earlierPreapprovals is a digest of the atoll.dev/preapprove-deletion annotations that the source
	// and the Cluster had when the member was last selected anew. They approve no later removal.
	// +optional
	// +kubebuilder:validation:MaxLength=64
	EarlierPreapprovals string `json:"earlierPreapprovals,omitempty"`

	// removal describes the removal from this member. It is not set if no removal has been
	// requested.
	// +optional
	Removal *Removal `json:"removal,omitempty"`
}

// Removal describes what Atoll will remove from one member, why, and its progress.
type Removal struct {
	// cause is Deselected if the placement no longer selects the member, or SourceDeleted if the
	// source was deleted.
	// +required
	Cause RemovalCause `json:"cause"`

	// policy is the deletion policy that determines what is removed.
	// +required
	Policy DeletionPolicy `json:"policy"`

	// state is the progress of the removal. Pending waits for the deletion delay. Held waits for
	// approval of a bulk deletion. HeldForClaims waits for approval because the removal would delete
	// a PersistentVolumeClaim, or an add-on's CustomResourceDefinition, Namespace or
	// PersistentVolume. Released and ReleasedWithClaims have passed the deletion brake, and
	// proceed unless status.pendingMoves has a wait for the member. Only ReleasedWithClaims can
	// delete PersistentVolumeClaims.
	// +required
	State RemovalState `json:"state"`

	// since is the time at which the deletion delay of a Pending removal started. It is not set
	// while the delay is not running, for example during a pause.
	// +optional
	Since *metav1.Time `json:"since,omitempty"`
}

// RemovalCause is the event that caused a removal.
//
// +kubebuilder:validation:Enum=Deselected;SourceDeleted
type RemovalCause string

const (
	// RemovalCauseDeselected means that the placement no longer selects the member.
	RemovalCauseDeselected RemovalCause = "Deselected"
	// RemovalCauseSourceDeleted means that the source was deleted.
	RemovalCauseSourceDeleted RemovalCause = "SourceDeleted"
)

// RemovalState is the progress of a removal.
//
// +kubebuilder:validation:Enum=Pending;Held;Released;HeldForClaims;ReleasedWithClaims
type RemovalState string

const (
	// RemovalPending means that the removal waits for the deletion delay to end.
	RemovalPending RemovalState = "Pending"
	// RemovalHeld means that the removal waits for approval, because the deletion budget
	// (--max-pending-deletions) was exceeded.
	RemovalHeld RemovalState = "Held"
	// RemovalReleased means that the removal has passed the deletion brake. It deletes no
	// PersistentVolumeClaim.
	RemovalReleased RemovalState = "Released"
	// RemovalHeldForClaims means that the removal waits for approval, because it would delete a
	// PersistentVolumeClaim: one in the namespace, or one that a custom resource owns. An add-on's
	// removal is also in this state before it deletes a CustomResourceDefinition, a Namespace or a
	// PersistentVolume.
	RemovalHeldForClaims RemovalState = "HeldForClaims"
	// RemovalReleasedWithClaims means that the removal is in progress, and may delete
	// PersistentVolumeClaims.
	RemovalReleasedWithClaims RemovalState = "ReleasedWithClaims"
)
