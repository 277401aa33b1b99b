package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// FederatedWorkloadStatus reports where a workload runs, the health of each instance, and the
// progress of evictions.
type FederatedWorkloadStatus struct {
	// observedGeneration is the metadata.generation that this status describes. It is -1 until the
	// controller-manager has written a status.
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`

	// placed is the number of members that the workload is scheduled to. They are listed in
	// clusters.
	// +optional
	Placed int32 `json:"placed"`

	// synced is the number of scheduled instances that were in sync when last observed.
	// +optional
	Synced int32 `json:"synced"`

	// healthy is the number of scheduled instances that are Healthy.
	// +optional
	Healthy int32 `json:"healthy"`

	// conditions describe the state of the workload. The types are Scheduled, Synced, Healthy,
	// Ready, Reconciling and Stalled.
	// +optional
	// +listType=map
	// +listMapKey=type
	// +kubebuilder:validation:MaxItems=16
	Conditions []metav1.Condition `json:"conditions,omitempty"`

	// clusters describes the instance in each member that the workload is scheduled to, sorted by
	// member name.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=1000
	Clusters []WorkloadCluster `json:"clusters,omitempty"`

	// evictions lists the current and recent evictions of instances, sorted by member name.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=2000
	Evictions []Eviction `json:"evictions,omitempty"`

	// pendingMoves lists the instances that a change of the placement or of the shares takes
	// replicas from, sorted by member name.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=2000
	PendingMoves []PendingMove `json:"pendingMoves,omitempty"`

	// moves is the number of failovers of this generation since an instance was last Healthy.
	// Failover stops when it reaches 3.
	// +optional
	Moves int32 `json:"moves,omitempty"`

	// problems lists up to 20 reasons why members are not in sync. Problems that need a user's
	// action come first.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=20
	Problems []Problem `json:"problems,omitempty"`

	// ledger records the members from which Atoll may remove objects according to deletionPolicy.
	// +optional
	Ledger Ledger `json:"ledger,omitzero"`

	// completedReleases has an opaque digest for each of the last 20 versions of the manifests that an
	// instance has been in sync with, oldest first. A rollback removes the later ones. It is set only
	// for a workload that has hooks.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=20
	// +kubebuilder:validation:items:MaxLength=64
	CompletedReleases []string `json:"completedReleases,omitempty"`

	// revision identifies the last valid spec, which stays in force while the spec is invalid.
	// +optional
	Revision Revision `json:"revision,omitzero"`

	// rollout is the state of the staged change. It is set only if spec.rolloutStrategy is.
	// +optional
	Rollout *RolloutStatus `json:"rollout,omitempty"`

	// inventory records the objects that are delivered, and the stale objects that wait to be pruned.
	// +optional
	Inventory Inventory `json:"inventory,omitzero"`
}

// WorkloadCluster is the status of an instance in one member. The instance of an add-on has none of
// the fields about scheduling, replica modes and failover.
type WorkloadCluster struct {
	// name is the name of the member.
	// +required
	// +kubebuilder:validation:MaxLength=50
	Name string `json:"name"`

	// clusterID is the member's cluster ID. It is not set until the member has responded.
	// +optional
	// +kubebuilder:validation:MaxLength=128
	ClusterID string `json:"clusterID,omitempty"`

	// replicas is the total number of desired pods of the instance's objects, as last observed in
	// the member.
	// +optional
	Replicas int32 `json:"replicas"`

	// readyReplicas is the number of desired pods that are ready. It is 0 while health is Unknown.
	// +optional
	ReadyReplicas int32 `json:"readyReplicas"`

	// health is the health of the instance. Healthy means that the current desired state is fully
	// rolled out. Unhealthy means that an object has failed, or has fewer ready replicas than
	// minReadyPercent requires. Degraded means neither Healthy nor Unhealthy. Unknown means that
	// the member is not reporting.
	// +required
	Health Health `json:"health"`

	// message explains why the instance is not Healthy.
	// +optional
	// +kubebuilder:validation:MaxLength=512
	Message string `json:"message,omitempty"`

	// pickedAt is the time at which the workload was scheduled to the member. With the replica mode
	// Divided, it breaks ties: the member that was scheduled first gets the extra replica.
	// +optional
	PickedAt *metav1.Time `json:"pickedAt,omitempty"`

	// startingSince is the time at which the instance's startup period began (see startupSeconds).
	// It is cleared when the instance becomes Healthy.
	// +optional
	StartingSince *metav1.Time `json:"startingSince,omitempty"`

	// unhealthySince is the time since which the instance has been continuously Unhealthy.
	// +optional
	UnhealthySince *metav1.Time `json:"unhealthySince,omitempty"`

	// downSince is the time since which the member has been down, for the purpose of cluster
	// failover.
	// +optional
	DownSince *metav1.Time `json:"downSince,omitempty"`

	// replaces is the name of the member whose evicted instance this instance replaces. It is
	// cleared when the old instance is gone.
	// +optional
	// +kubebuilder:validation:MaxLength=50
	Replaces string `json:"replaces,omitempty"`

	// previousRelease is the entry of status.completedReleases that the instance followed when it moved
	// here. The instance starts without hooks if the manifests are still the same, and otherwise
	// with the upgrade hooks.
	// +optional
	// +kubebuilder:validation:MaxLength=64
	PreviousRelease string `json:"previousRelease,omitempty"`

	// incoming is true from when the instance is added, or takes over replicas from another, until
	// it is Healthy and no move is pending. Old instances wait for every incoming one.
	// +optional
	Incoming bool `json:"incoming,omitempty"`

	// recovered is true if this instance of divided replicas may exist already, as after a restore.
	// Nothing is written in the member until it has reported how many replicas it runs.
	// +optional
	Recovered bool `json:"recovered,omitempty"`

	// shares is the number of replicas that Atoll sets for each object, by Kind/name. It is used
	// only with the replica mode Divided. During a move, it can exceed the member's share by weight.
	// +optional
	// +kubebuilder:validation:MaxProperties=100
	Shares map[string]int32 `json:"shares,omitempty"`

	// sizes is the number of replicas of each autoscaled object, by Kind/name, as last observed.
	// +optional
	// +kubebuilder:validation:MaxProperties=100
	Sizes map[string]int32 `json:"sizes,omitempty"`

	// initialSizes is the number of replicas with which each autoscaled object is created, by
	// Kind/name. It comes from the instance that this one replaces.
	// +optional
	// +kubebuilder:validation:MaxProperties=100
	InitialSizes map[string]int32 `json:"initialSizes,omitempty"`

	// reported says, by Kind/name, whether each custom resource had a status when last observed.
	// +optional
	// +kubebuilder:validation:MaxProperties=100
	Reported map[string]bool `json:"reported,omitempty"`

	// completed is true if the instance runs only Jobs, and all have completed. It is not moved.
	// +optional
	Completed bool `json:"completed,omitempty"`

	// revision is an opaque digest of the manifests that health refers to. A new revision means
	// that a rollout has started.
	// +optional
	// +kubebuilder:validation:MaxLength=64
	Revision string `json:"revision,omitempty"`

	// syncedDigest is an opaque digest of the desired state that the instance was last observed to
	// be in sync with. It is not set while the instance is not in sync.
	// +optional
	// +kubebuilder:validation:MaxLength=64
	SyncedDigest string `json:"syncedDigest,omitempty"`

	// jobs lists the Jobs that have run in this member. Atoll does not create them again after
	// their ttlSecondsAfterFinished has deleted them.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=100
	Jobs []JobRun `json:"jobs,omitempty"`
}

// JobRun records that one version of a Job was created in a member.
type JobRun struct {
	// name is the name of the Job. For an add-on, it is namespace/name.
	// +required
	// +kubebuilder:validation:MaxLength=253
	Name string `json:"name"`

	// digest is an opaque digest of the Job's manifest.
	// +required
	// +kubebuilder:validation:MaxLength=64
	Digest string `json:"digest"`

	// failed is true if Atoll observed that the Job failed.
	// +optional
	Failed bool `json:"failed,omitempty"`
}

// Health is the health of a workload's instance. Its values are also the reasons of
// ConditionHealthy.
//
// +kubebuilder:validation:Enum=Healthy;Degraded;Unhealthy;Unknown
type Health string

// The values of Health.
const (
	HealthHealthy   Health = "Healthy"
	HealthDegraded  Health = "Degraded"
	HealthUnhealthy Health = "Unhealthy"
	HealthUnknown   Health = "Unknown"
)

// The condition types of a FederatedWorkload, in addition to ConditionSynced.
const (
	// ConditionScheduled indicates that the workload is scheduled to the desired number of members,
	// and that no eviction is waiting to start or is delaying a new instance.
	ConditionScheduled = "Scheduled"
	// ConditionHealthy indicates that all scheduled instances are Healthy.
	ConditionHealthy = "Healthy"
)

// The reasons of ConditionScheduled. It also uses ReasonNoClusters, ReasonProgressing,
// ReasonPaused, ReasonInvalid and ReasonMissingReference.
const (
	ReasonScheduled         = "Scheduled"
	ReasonNotEnoughClusters = "NotEnoughClusters"
	ReasonNoReplacement     = "NoReplacement"
	ReasonFailoverExhausted = "FailoverExhausted"
	// ReasonAwaitingPurge means that a new instance waits until the old one is deleted, because the
	// purge mode is Immediately.
	ReasonAwaitingPurge = "AwaitingPurge"
)

// ReasonNamespaceNotSynced is the reason of a workload's Problem in a member in which its
// namespace does not exist yet, or has not received its guardrails.
const ReasonNamespaceNotSynced = "NamespaceNotSynced"
