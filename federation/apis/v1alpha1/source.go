package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Placement selects members. A member must match every part that is given.
type Placement struct {
	// The lists are omitzero, so that an empty one reaches the API server and is
	// refused rather than meaning every member.

	// clusterNames lists members by name. Unset means any; an empty list is
	// refused.
	// +optional
	// +listType=set
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=1000
	// +kubebuilder:validation:items:MinLength=1
	// +kubebuilder:validation:items:MaxLength=50
	ClusterNames []string `json:"clusterNames,omitzero"`

	// clusterSelector selects members by the labels of their Cluster. Unset or
	// empty means any.
	// +optional
	ClusterSelector *metav1.LabelSelector `json:"clusterSelector,omitempty"`

	// regions selects members by status.region. Unset means any; an empty list is
	// refused.
	// +optional
	// +listType=set
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=100
	// +kubebuilder:validation:items:MinLength=1
	// +kubebuilder:validation:items:MaxLength=63
	Regions []string `json:"regions,omitzero"`
}

// ConflictPolicy says what to do when a member already has an object of the
// same name that no federation has marked.
//
// +kubebuilder:validation:Enum=Refuse;Adopt
type ConflictPolicy string

const (
	// ConflictPolicyRefuse leaves the object untouched and reports a Conflict.
	ConflictPolicyRefuse ConflictPolicy = "Refuse"
	// ConflictPolicyAdopt takes the object over and marks it as adopted.
	ConflictPolicyAdopt ConflictPolicy = "Adopt"
)

// Problem is why a source is not as wished in one member.
type Problem struct {
	// cluster is the member's name.
	// +required
	// +kubebuilder:validation:MaxLength=50
	Cluster string `json:"cluster"`

	// object is the object at fault, as Kind/name. Unset if the problem is the
	// whole member's.
	// +optional
	// +kubebuilder:validation:MaxLength=320
	Object string `json:"object,omitempty"`

	// reason is DeletionHeld, DeletionPending, Conflict, FieldConflict,
	// ApplyFailed, Terminating, Paused, NamespaceNotSynced, ClusterNotReady,
	// NotElectedLeader or Progressing.
	// +required
	// +kubebuilder:validation:MaxLength=64
	Reason string `json:"reason"`

	// message gives the cause.
	// +required
	// +kubebuilder:validation:MaxLength=1024
	Message string `json:"message"`

	ProblemDetails `json:",inline"`
}

// ProblemDetails are the facts about a problem that a tool can act on. A
// message is for people, and may change between releases.
type ProblemDetails struct {
	// owner is the source that the object belongs to, as Kind/name or
	// Kind/namespace/name. It is set for a Conflict with another source of this
	// federation.
	// +optional
	// +kubebuilder:validation:MaxLength=340
	Owner string `json:"owner,omitempty"`

	// adoptable is true for a Conflict that conflictPolicy: Adopt would resolve.
	// +optional
	Adoptable bool `json:"adoptable,omitempty"`

	// pendingAction is the write that a pause is holding back: create, update or
	// adopt.
	// +optional
	// +kubebuilder:validation:MaxLength=16
	// +kubebuilder:validation:Pattern=`^[a-z]*$`
	PendingAction string `json:"pendingAction,omitempty"`
}

// ConditionSynced says whether a source is as wished in every member that it
// is placed in.
const ConditionSynced = "Synced"

// The reasons of ConditionSynced and of a Problem.
const (
	ReasonSynced           = "Synced"
	ReasonProgressing      = "Progressing"
	ReasonNoClusters       = "NoClusters"
	ReasonInvalid          = "Invalid"
	ReasonConflict         = "Conflict"
	ReasonFieldConflict    = "FieldConflict"
	ReasonClusterNotReady  = "ClusterNotReady"
	ReasonApplyFailed      = "ApplyFailed"
	ReasonTerminating      = "Terminating"
	ReasonMissingReference = "MissingReference"
	ReasonPaused           = "Paused"
	ReasonDeletionPending  = "DeletionPending"
	ReasonDeletionHeld     = "DeletionHeld"
)
