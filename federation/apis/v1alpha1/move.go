package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// PendingMove describes an instance that must give up replicas for another cause than an eviction.
// It keeps them until its replacement is Healthy at full size.
type PendingMove struct {
	// cluster is the name of the member that has the old instance.
	// +required
	// +kubebuilder:validation:MaxLength=50
	Cluster string `json:"cluster"`

	// reason is Deselected if the member has left the placement, and Rebalanced if its share of
	// divided replicas has shrunk.
	// +required
	Reason MoveReason `json:"reason"`

	// replaced is true while the move waits for nothing, so that the removal in the ledger may
	// proceed.
	// +optional
	Replaced bool `json:"replaced,omitempty"`

	// idle is true if the old instance had no ready pods when it was deselected. It then waits only
	// for instances that are new.
	// +optional
	Idle bool `json:"idle,omitempty"`

	// pickedAt is the time at which a deselected instance was scheduled. It gets that time back,
	// and so its share, if its member is selected again.
	// +optional
	PickedAt *metav1.Time `json:"pickedAt,omitempty"`

	Move `json:",inline"`
}

// MoveReason is the cause of a PendingMove.
//
// +kubebuilder:validation:Enum=Deselected;Rebalanced
type MoveReason string

// The values of MoveReason.
const (
	MoveDeselected MoveReason = "Deselected"
	MoveRebalanced MoveReason = "Rebalanced"
)

// Move describes an old instance, and what must happen before it gives up its replicas.
type Move struct {
	// message explains what the move is waiting for.
	// +optional
	// +kubebuilder:validation:MaxLength=1024
	Message string `json:"message,omitempty"`

	// waitsFor is the wait that an approval of hold would end: Replacement, Jobs or Claims.
	// +optional
	WaitsFor MoveWait `json:"waitsFor,omitempty"`

	// hold is the value for the annotation atoll.dev/approve-deletion that ends the wait which
	// message describes. It is not set if no approval can end that wait.
	// +optional
	// +kubebuilder:validation:MaxLength=64
	Hold string `json:"hold,omitempty"`

	// approved lists the waits that an approval has ended.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=3
	Approved []MoveWait `json:"approved,omitempty"`

	// replicas is the total number of desired pods of the old instance, as last observed.
	// +optional
	Replicas int32 `json:"replicas,omitempty"`

	// shares is the number of replicas that each object of the old instance keeps until it is
	// deleted, by Kind/name. It is used only with the replica mode Divided.
	// +optional
	// +kubebuilder:validation:MaxProperties=100
	Shares map[string]int32 `json:"shares,omitempty"`

	// sizes is the number of replicas of each autoscaled object of the old instance, by Kind/name.
	// It is cleared once the replacement has reached these sizes.
	// +optional
	// +kubebuilder:validation:MaxProperties=100
	Sizes map[string]int32 `json:"sizes,omitempty"`

	// reported says, by Kind/name, whether each custom resource of the old instance had a status.
	// If so, it needs one in the replacement too.
	// +optional
	// +kubebuilder:validation:MaxProperties=100
	Reported map[string]bool `json:"reported,omitempty"`

	// jobs lists the Jobs that have run in the old instance.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=100
	Jobs []JobRun `json:"jobs,omitempty"`

	// graceSince is the time at which the grace period started. It is not set while the grace
	// period is not running.
	// +optional
	GraceSince *metav1.Time `json:"graceSince,omitempty"`

	// replacedSince is when all of these became true: the new instance is Healthy, the old instance's
	// member is reachable, and nothing else is awaited. The old instance stays until the new instance's member has
	// responded again after this time.
	// +optional
	ReplacedSince *metav1.Time `json:"replacedSince,omitempty"`

	// suspendedSince is the time at which Atoll decided to suspend the old instance's CronJobs.
	// From then on, their running Jobs have gracePeriodSeconds, or an hour, to finish.
	// +optional
	SuspendedSince *metav1.Time `json:"suspendedSince,omitempty"`
}

// MoveWait is something that a move waits for, and that an approval can skip.
//
// +kubebuilder:validation:Enum=Replacement;Jobs;Claims
type MoveWait string

const (
	// WaitReplacement means that the replacement is not yet Healthy at full size.
	WaitReplacement MoveWait = "Replacement"
	// WaitJobs means that Jobs of the old instance's CronJobs may still be running.
	WaitJobs MoveWait = "Jobs"
	// WaitClaims means that purging the old instance would delete PersistentVolumeClaims.
	WaitClaims MoveWait = "Claims"
)
