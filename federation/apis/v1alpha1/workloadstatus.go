package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// FederatedWorkloadStatus says where an application runs, how it is there, and
// what moves.
type FederatedWorkloadStatus struct {
	// observedGeneration is the generation that this status describes.
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`

	// placed is the number of members in clusters.
	// +optional
	Placed int32 `json:"placed"`

	// synced is the number of those in which the objects were as wished when last
	// seen.
	// +optional
	Synced int32 `json:"synced"`

	// healthy is the number of those in which the application is Healthy.
	// +optional
	Healthy int32 `json:"healthy"`

	// conditions holds Scheduled, Synced and Healthy.
	// +optional
	// +listType=map
	// +listMapKey=type
	// +kubebuilder:validation:MaxItems=16
	Conditions []metav1.Condition `json:"conditions,omitempty"`

	// clusters are the members that the application is placed in, by name.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=1000
	Clusters []WorkloadCluster `json:"clusters,omitempty"`

	// evictions are the members that it is leaving or has lately left, by name.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=2000
	Evictions []Eviction `json:"evictions,omitempty"`

	// moves counts the failovers of this generation since a copy was last
	// Healthy. At 3 they stop.
	// +optional
	Moves int32 `json:"moves,omitempty"`

	// problems says why members are not in sync, those that need a person first;
	// at most 20.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=20
	Problems []Problem `json:"problems,omitempty"`

	// ledger lists the members from which deletionPolicy may remove something.
	// +optional
	Ledger Ledger `json:"ledger,omitzero"`
}

// WorkloadCluster is an application's copy in one member.
type WorkloadCluster struct {
	// name is the member's name.
	// +required
	// +kubebuilder:validation:MaxLength=50
	Name string `json:"name"`

	// clusterID is the member's ID. Unset until the member has answered.
	// +optional
	// +kubebuilder:validation:MaxLength=128
	ClusterID string `json:"clusterID,omitempty"`

	// replicas is how many the copy's objects were last seen to want.
	// +optional
	Replicas int32 `json:"replicas"`

	// readyReplicas is how many of those are ready; 0 while health is Unknown.
	// +optional
	ReadyReplicas int32 `json:"readyReplicas"`

	// health is Healthy if the copy is fully rolled out as now wished; Unhealthy
	// if it has failed, or is under minReadyPercent; Degraded between the two;
	// and Unknown while the member is silent.
	// +required
	Health Health `json:"health"`

	// message says why it is not Healthy.
	// +optional
	// +kubebuilder:validation:MaxLength=256
	Message string `json:"message,omitempty"`

	// pickedAt is when the member was picked. Under Divided, a replica that could
	// go to either of two members goes to the earlier.
	// +optional
	PickedAt *metav1.Time `json:"pickedAt,omitempty"`

	// startingSince is when the copy's start-up allowance began. Unset once it has
	// been Healthy.
	// +optional
	StartingSince *metav1.Time `json:"startingSince,omitempty"`

	// unhealthySince is since when it has been Unhealthy without a break.
	// +optional
	UnhealthySince *metav1.Time `json:"unhealthySince,omitempty"`

	// downSince is since when the member has been down, as cluster failover
	// counts it.
	// +optional
	DownSince *metav1.Time `json:"downSince,omitempty"`

	// replaces names the member that this one was picked in place of, until the
	// copy there is gone.
	// +optional
	// +kubebuilder:validation:MaxLength=50
	Replaces string `json:"replaces,omitempty"`

	// revision is an opaque digest of the manifests that health is about. Another
	// one is a rollout.
	// +optional
	// +kubebuilder:validation:MaxLength=64
	Revision string `json:"revision,omitempty"`

	// syncedDigest is an opaque digest of all that the member was last seen to be
	// in sync with. Unset while it is not in sync.
	// +optional
	// +kubebuilder:validation:MaxLength=64
	SyncedDigest string `json:"syncedDigest,omitempty"`

	// jobs are those that have run here and may have been removed by their
	// ttlSecondsAfterFinished. They are not created again.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=100
	Jobs []JobRun `json:"jobs,omitempty"`
}

// JobRun records that one version of a Job was created in a member.
type JobRun struct {
	// name is the Job's name.
	// +required
	// +kubebuilder:validation:MaxLength=253
	Name string `json:"name"`

	// digest is an opaque digest of its manifest.
	// +required
	// +kubebuilder:validation:MaxLength=64
	Digest string `json:"digest"`

	// failed is true if it was seen to fail.
	// +optional
	Failed bool `json:"failed,omitempty"`
}

// Health is how an application is in one member. Its values are also the
// reasons of ConditionHealthy.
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

// The conditions of a FederatedWorkload, beside ConditionSynced.
const (
	// ConditionScheduled says whether the application is placed in as many members as wished, and no eviction
	// waits to begin or holds a new copy back.
	ConditionScheduled = "Scheduled"
	// ConditionHealthy says whether it is Healthy in all of them.
	ConditionHealthy = "Healthy"
)

// The reasons of ConditionScheduled, which also has ReasonNoClusters, ReasonProgressing, ReasonPaused,
// ReasonInvalid and ReasonMissingReference.
const (
	ReasonScheduled         = "Scheduled"
	ReasonNotEnoughClusters = "NotEnoughClusters"
	ReasonNoReplacement     = "NoReplacement"
	ReasonFailoverExhausted = "FailoverExhausted"
	// ReasonAwaitingPurge says that under Immediately a new copy waits for an old one to go.
	ReasonAwaitingPurge = "AwaitingPurge"
)

// ReasonNamespaceNotSynced is that of a workload's Problem in a member where its FederatedNamespace is not in sync.
const ReasonNamespaceNotSynced = "NamespaceNotSynced"
