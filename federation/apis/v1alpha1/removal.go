package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// DeletionPolicy says what is removed from a member that a source leaves.
//
// +kubebuilder:validation:Enum=Retain;DeleteContents;Delete
type DeletionPolicy string

const (
	// DeletionPolicyRetain leaves everything as it is, marks included.
	DeletionPolicyRetain DeletionPolicy = "Retain"
	// DeletionPolicyDeleteContents deletes the objects that the source keeps in
	// the namespace, PersistentVolumeClaims aside.
	DeletionPolicyDeleteContents DeletionPolicy = "DeleteContents"
	// DeletionPolicyDelete deletes the namespace with all that is in it, if
	// Atoll created it. Otherwise it acts as DeleteContents.
	DeletionPolicyDelete DeletionPolicy = "Delete"
)

// Ledger is the record on which removal from members rests. Nothing is removed
// from a member that it doesn't list.
type Ledger struct {
	// members are those from which something may yet be removed: the placed ones
	// unless deselectPolicy is Retain, and those with a removal.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=2000
	Members []LedgerEntry `json:"members,omitempty"`

	// sealed is true once the source's deletion has been seen. From then on no
	// member is added.
	// +optional
	Sealed bool `json:"sealed,omitempty"`

	// hold names the deletion that is held. The annotation
	// atoll.dev/approve-deletion with this value approves it, and no later one.
	// +optional
	// +kubebuilder:validation:MaxLength=64
	Hold string `json:"hold,omitempty"`
}

// LedgerEntry is one member in a Ledger.
type LedgerEntry struct {
	// name is the member's name.
	// +required
	// +kubebuilder:validation:MaxLength=50
	Name string `json:"name"`

	// uid is that of its Cluster. A member that joins again is another entry.
	// +required
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=128
	UID types.UID `json:"uid"`

	// clusterID is the member's ID. A rebuilt member is another entry.
	// +required
	// +kubebuilder:validation:MaxLength=128
	ClusterID string `json:"clusterID"`

	// removal is unset while nothing is to be removed from the member.
	// +optional
	Removal *Removal `json:"removal,omitempty"`
}

// Removal is what is to be removed from one member, why, and how far it is.
type Removal struct {
	// cause is Deselected or SourceDeleted.
	// +required
	Cause RemovalCause `json:"cause"`

	// policy says what is removed.
	// +required
	Policy DeletionPolicy `json:"policy"`

	// state is Pending while the delay runs; Held or HeldForClaims until it is
	// approved; and Released or ReleasedWithClaims while it is carried out.
	// +required
	State RemovalState `json:"state"`

	// since is when the delay of a Pending removal began. Unset while something,
	// such as a pause, keeps it from running.
	// +optional
	Since *metav1.Time `json:"since,omitempty"`
}

// RemovalCause is the act that asked for a removal.
//
// +kubebuilder:validation:Enum=Deselected;SourceDeleted
type RemovalCause string

const (
	// RemovalCauseDeselected is a member's leaving the placement.
	RemovalCauseDeselected RemovalCause = "Deselected"
	// RemovalCauseSourceDeleted is the deletion of the source.
	RemovalCauseSourceDeleted RemovalCause = "SourceDeleted"
)

// RemovalState is how far a removal has come.
//
// +kubebuilder:validation:Enum=Pending;Held;Released;HeldForClaims;ReleasedWithClaims
type RemovalState string

const (
	// RemovalPending waits for the deletion delay to pass.
	RemovalPending RemovalState = "Pending"
	// RemovalHeld waits for approval, since too many sources waited at once.
	RemovalHeld RemovalState = "Held"
	// RemovalReleased is being carried out. It stops at PersistentVolumeClaims.
	RemovalReleased RemovalState = "Released"
	// RemovalHeldForClaims waits for approval, since the namespace holds a
	// PersistentVolumeClaim.
	RemovalHeldForClaims RemovalState = "HeldForClaims"
	// RemovalReleasedWithClaims is being carried out, claims and all.
	RemovalReleasedWithClaims RemovalState = "ReleasedWithClaims"
)
