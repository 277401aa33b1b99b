package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Failover says when an application leaves a member, and what becomes of the
// copy there. With neither application nor cluster, it only says how evictions
// by hand are carried out.
//
// +kubebuilder:validation:XValidation:rule="!has(self.gracePeriodSeconds) || self.purgeMode in ['Gracefully', 'Graciously']",message="gracePeriodSeconds needs purgeMode: Gracefully"
type Failover struct {
	// application moves a copy that stays Unhealthy. Unset means never.
	// +optional
	Application *ApplicationFailover `json:"application,omitempty"`

	// cluster moves a copy whose member stays Unreachable, Unhealthy or
	// LeaseUpdateStopped. Unset means never.
	// +optional
	Cluster *ClusterFailover `json:"cluster,omitempty"`

	// purgeMode says when the old copy is deleted: with Gracefully, the default,
	// once the new one is Healthy; with Immediately, before the new one starts;
	// with Never, not at all. Graciously means Gracefully.
	// +optional
	// +kubebuilder:default=Gracefully
	PurgeMode PurgeMode `json:"purgeMode,omitempty"`

	// gracePeriodSeconds is how long Gracefully waits for the new copy at most.
	// Unset means for as long as it takes.
	// +optional
	// +kubebuilder:validation:Minimum=0
	GracePeriodSeconds *int32 `json:"gracePeriodSeconds,omitempty"`

	// cooldownSeconds is how long the application doesn't return to a member that
	// it was evicted from. Unset means 600.
	// +optional
	// +kubebuilder:default=600
	// +kubebuilder:validation:Minimum=0
	CooldownSeconds *int32 `json:"cooldownSeconds,omitempty"`
}

// ApplicationFailover says when an application has failed in a member.
type ApplicationFailover struct {
	// tolerationSeconds is how long a copy may be Unhealthy without a break.
	// Unset means 300.
	// +optional
	// +kubebuilder:default=300
	// +kubebuilder:validation:Minimum=0
	TolerationSeconds *int32 `json:"tolerationSeconds,omitempty"`

	// startupSeconds is how long a new copy or a rollout has before its
	// toleration runs, unless it is Healthy sooner. Unset means 600.
	// +optional
	// +kubebuilder:default=600
	// +kubebuilder:validation:Minimum=0
	StartupSeconds *int32 `json:"startupSeconds,omitempty"`

	// minReadyPercent is the share of each object's replicas that must be ready
	// for a copy not to be Unhealthy. Unset means 50.
	// +optional
	// +kubebuilder:default=50
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=100
	MinReadyPercent *int32 `json:"minReadyPercent,omitempty"`
}

// ClusterFailover says when a member has failed.
type ClusterFailover struct {
	// tolerationSeconds is how long the member may be down without a break. Unset
	// means 300.
	// +optional
	// +kubebuilder:default=300
	// +kubebuilder:validation:Minimum=0
	TolerationSeconds *int32 `json:"tolerationSeconds,omitempty"`
}

// PurgeMode says when an evicted copy is deleted.
//
// +kubebuilder:validation:Enum=Gracefully;Graciously;Immediately;Never
type PurgeMode string

// The values of PurgeMode.
const (
	PurgeGracefully PurgeMode = "Gracefully"
	// PurgeGraciously is another spelling of PurgeGracefully.
	PurgeGraciously  PurgeMode = "Graciously"
	PurgeImmediately PurgeMode = "Immediately"
	PurgeNever       PurgeMode = "Never"
)

// Eviction is an application's leaving one member.
type Eviction struct {
	// cluster is the member's name.
	// +required
	// +kubebuilder:validation:MaxLength=50
	Cluster string `json:"cluster"`

	// clusterID is the member's ID. Nothing is purged from any other cluster.
	// +optional
	// +kubebuilder:validation:MaxLength=128
	ClusterID string `json:"clusterID,omitempty"`

	// reason is ApplicationFailure, ClusterFailure or Manual.
	// +required
	Reason EvictionReason `json:"reason"`

	// state is Waiting until the move can begin; then Replacing while the old
	// copy waits for the new one, Purging, and Purged until the cooldown is over.
	// Under Never it is Marking, and then Kept.
	// +required
	State EvictionState `json:"state"`

	// since is when the move began, and with it the cooldown; while Waiting, when
	// it became due.
	// +required
	Since metav1.Time `json:"since"`

	// message says what it waits for.
	// +optional
	// +kubebuilder:validation:MaxLength=1024
	Message string `json:"message,omitempty"`

	// generation is the workload's when the move began.
	// +optional
	Generation int64 `json:"generation,omitempty"`

	// pickedAt is the old copy's, for as long as it has a share.
	// +optional
	PickedAt *metav1.Time `json:"pickedAt,omitempty"`

	// purgeMode is the one that the move began under.
	// +optional
	PurgeMode PurgeMode `json:"purgeMode,omitempty"`

	// forced is true if the new copy doesn't wait for the old one's pods to go.
	// +optional
	Forced bool `json:"forced,omitempty"`

	// replicas is how many the old copy was last seen to want.
	// +optional
	Replicas int32 `json:"replicas,omitempty"`

	// shares are the replicas, by Kind/name, that the old copy keeps under
	// Divided until it is purged.
	// +optional
	// +kubebuilder:validation:MaxProperties=100
	Shares map[string]int32 `json:"shares,omitempty"`

	// jobs are those that have run in the old copy.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=100
	Jobs []JobRun `json:"jobs,omitempty"`

	// graceSince is when the grace period began to run. Unset while it doesn't.
	// +optional
	GraceSince *metav1.Time `json:"graceSince,omitempty"`

	// replacedSince is since when the new copy has been Healthy and the old one
	// within reach. A graceful purge waits until the new one's member has
	// answered after that.
	// +optional
	ReplacedSince *metav1.Time `json:"replacedSince,omitempty"`
}

// EvictionReason is why an application leaves a member.
//
// +kubebuilder:validation:Enum=ApplicationFailure;ClusterFailure;Manual
type EvictionReason string

// The values of EvictionReason.
const (
	EvictionApplicationFailure EvictionReason = "ApplicationFailure"
	EvictionClusterFailure     EvictionReason = "ClusterFailure"
	EvictionManual             EvictionReason = "Manual"
)

// EvictionState is how far an eviction has come.
//
// +kubebuilder:validation:Enum=Waiting;Replacing;Purging;Purged;Marking;Kept
type EvictionState string

const (
	// EvictionWaiting is due, but has changed nothing yet. It is dropped if its
	// cause ends.
	EvictionWaiting EvictionState = "Waiting"
	// EvictionReplacing keeps the old copy until the new one is Healthy.
	EvictionReplacing EvictionState = "Replacing"
	// EvictionPurging deletes the old copy, and waits for its pods to go.
	EvictionPurging EvictionState = "Purging"
	// EvictionPurged is done, and is listed until its cooldown is over.
	EvictionPurged EvictionState = "Purged"
	// EvictionMarking has yet to put AnnotationEvicted on the old copy.
	EvictionMarking EvictionState = "Marking"
	// EvictionKept has left the old copy marked, and no longer tends it.
	EvictionKept EvictionState = "Kept"
)

// An annotation on a FederatedWorkload whose key is AnnotationEvictPrefix and a member's name asks to evict the
// copy there. The controller takes it off once the move can no longer be called off, or if the member has no copy.
const (
	AnnotationEvictPrefix = "evict." + KeyPrefix

	// EvictPlainly is the value of an ordinary request.
	EvictPlainly = "true"
	// EvictForDrain is the same, but tells that uncordoning the member may withdraw the request.
	EvictForDrain = "drain"
	// EvictByForce has the new copy start without waiting for the old one's pods to go.
	EvictByForce = "force"
)
