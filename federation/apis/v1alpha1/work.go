package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
)

// Work is all that one source wishes in one Pull member, in the host namespace
// atoll-member-<name>. A Work that vanishes removes nothing. People read it;
// only Atoll writes it.
//
// +genclient
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:categories=atoll
// +kubebuilder:printcolumn:name="Settled",type=boolean,JSONPath=`.status.settled`
// +kubebuilder:printcolumn:name="Problem",type=string,JSONPath=`.status.problems[0].reason`
// +kubebuilder:printcolumn:name="Removal",type=string,JSONPath=`.spec.removal.scope`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Message",type=string,JSONPath=`.status.problems[0].message`,priority=1
type Work struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// spec is written by the host.
	// +required
	Spec WorkSpec `json:"spec"`

	// status is written by the agent, when it changes.
	// +optional
	Status WorkStatus `json:"status,omitzero"`
}

// WorkSpec is a source's objects for one member, or the order to remove them.
//
// +kubebuilder:validation:XValidation:rule="!has(self.removal) || !has(self.copiesRevision)",message="a removal has no copies"
type WorkSpec struct {
	// source names the source, as in FederatedNamespace/team-a.
	// +required
	// +kubebuilder:validation:MaxLength=384
	Source string `json:"source"`

	// sourceUID is the source's UID.
	// +required
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=128
	SourceUID types.UID `json:"sourceUID"`

	// namespace is the namespace in the member that holds the objects.
	// +required
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=63
	Namespace string `json:"namespace"`

	// adopt allows taking over objects that no federation has marked.
	// +optional
	Adopt bool `json:"adopt,omitempty"`

	// unmanagedReplicas has the manifests' replicas count only when an object is
	// created.
	// +optional
	UnmanagedReplicas bool `json:"unmanagedReplicas,omitempty"`

	// evicted has the agent mark the objects as evicted.
	// +optional
	Evicted bool `json:"evicted,omitempty"`

	// jobs are those that the host knows to have run. They count until the status
	// is about the agent's cluster, so that a Work that is made anew runs none again.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=100
	Jobs []JobRun `json:"jobs,omitempty"`

	// paused has the agent report what it would write or delete, and do neither.
	// +optional
	Paused bool `json:"paused,omitempty"`

	// backfill is true if the last change was one of many, such as a profile's,
	// which the agent lets others overtake.
	// +optional
	Backfill bool `json:"backfill,omitempty"`

	// manifests are the objects, after overrides and without their marks. They
	// may take 1 MiB.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=1000
	Manifests []runtime.RawExtension `json:"manifests,omitempty"`

	// copiesRevision is set if there are copies. They travel in the Secret of the
	// Work's name, whose annotation atoll.dev/revision must have this value.
	// +optional
	// +kubebuilder:validation:MaxLength=64
	CopiesRevision string `json:"copiesRevision,omitempty"`

	// spared objects are neither written nor deleted.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=1000
	Spared []WorkObject `json:"spared,omitempty"`

	// lacking objects are wished but can't be had. They are spared, and nothing
	// of their kind is pruned.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=1000
	Lacking []WorkObject `json:"lacking,omitempty"`

	// removal is the order to remove the source from the member. Unset in a Work
	// that wishes objects.
	// +optional
	Removal *WorkRemoval `json:"removal,omitempty"`
}

// WorkObject names an object in a Work's namespace, or the Namespace itself.
type WorkObject struct {
	// kind is Kind.group, or Kind in the core group.
	// +required
	// +kubebuilder:validation:MaxLength=317
	Kind string `json:"kind"`

	// name is the object's name.
	// +required
	// +kubebuilder:validation:MaxLength=253
	Name string `json:"name"`
}

// WorkRemoval is an order to remove a source from a member.
type WorkRemoval struct {
	// clusterID is the cluster that the order is for. Any other ignores it.
	// +required
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=128
	ClusterID string `json:"clusterID"`

	// scope is Contents for what the source put in the namespace, Namespace for
	// all of it unless it holds a PersistentVolumeClaim, NamespaceAndClaims, or
	// Workload for a workload's objects, which ends only once their pods are gone.
	// +required
	// +kubebuilder:validation:Enum=Contents;Namespace;NamespaceAndClaims;Workload
	Scope string `json:"scope"`
}

// WorkStatus is how a Work stands in its member.
type WorkStatus struct {
	// observedGeneration is the generation that this status is about.
	// +optional
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=1000000000000
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`

	// clusterID is the cluster that this status is about.
	// +optional
	// +kubebuilder:validation:MaxLength=128
	ClusterID string `json:"clusterID,omitempty"`

	// settled is true once the member has answered for every object. With no
	// problems, the Work is then in sync.
	// +optional
	Settled bool `json:"settled,omitempty"`

	// problems are why objects are not as wished; one of each reason, and the
	// first of the rest, if there are more than 20.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=20
	Problems []WorkProblem `json:"problems,omitempty"`

	// health is how a workload's objects are doing. Unset for a namespace, and
	// while it is not known.
	// +optional
	Health *WorkHealth `json:"health,omitempty"`

	// jobs are those of a workload that have run, and are not created again.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=100
	Jobs []JobRun `json:"jobs,omitempty"`

	// found names the workloads that ran in a namespace before this Work of it was
	// first applied, and have had no Work since. A host that has lost their status
	// learns from it where they run.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=1000
	// +kubebuilder:validation:items:MaxLength=63
	Found []string `json:"found,omitempty"`

	// question is set, to a value that is never used twice, while the agent asks
	// whether it may delete for this generation. The host reads the source anew,
	// and answers in the annotation atoll.dev/answer.
	// +optional
	// +kubebuilder:validation:MaxLength=64
	// +kubebuilder:validation:Pattern=`^[-0-9a-z]*$`
	Question string `json:"question,omitempty"`

	// acts are the last 20 of which the host makes events.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=20
	Acts []WorkAct `json:"acts,omitempty"`
}

// WorkHealth is what a member shows of a workload's objects. The host judges it.
type WorkHealth struct {
	// replicas is how many pods the objects want.
	// +optional
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=1000000000
	Replicas int32 `json:"replicas,omitempty"`

	// readyReplicas is how many of those are ready.
	// +optional
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=1000000000
	ReadyReplicas int32 `json:"readyReplicas,omitempty"`

	// readyPercent is the share of ready pods in the object that has the smallest,
	// rounded down; 100 if none wants any.
	// +optional
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=100
	ReadyPercent int32 `json:"readyPercent,omitempty"`

	// rolledOut is true if every object is as wished, and has all that it wants.
	// +optional
	RolledOut bool `json:"rolledOut,omitempty"`

	// failed is true if an object has failed for good, as a Job can.
	// +optional
	Failed bool `json:"failed,omitempty"`

	// message names the object that is worst off, and says how.
	// +optional
	// +kubebuilder:validation:MaxLength=256
	Message string `json:"message,omitempty"`
}

// WorkProblem is why one object is not as wished.
type WorkProblem struct {
	// object is the object at fault, as Kind/name.
	// +required
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=320
	Object string `json:"object"`

	// reason is as in a source's problems.
	// +required
	// +kubebuilder:validation:Enum=DeletionHeld;Conflict;FieldConflict;ApplyFailed;Terminating;Paused;Progressing
	Reason string `json:"reason"`

	// message gives the cause.
	// +required
	// +kubebuilder:validation:MaxLength=1024
	Message string `json:"message"`

	ProblemDetails `json:",inline"`
}

// WorkAct is something that was done to an object in the member.
type WorkAct struct {
	// serial counts the Work's acts.
	// +required
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=1000000000000
	Serial int64 `json:"serial"`

	// action is Adopted, Deleted, or LeftBehind for a namespace that a removal
	// left because another source of that name had applied it last.
	// +required
	// +kubebuilder:validation:Enum=Adopted;Deleted;LeftBehind
	Action string `json:"action"`

	// object is the object, as Kind/name.
	// +required
	// +kubebuilder:validation:MaxLength=320
	Object string `json:"object"`
}

// WorkList is a list of Works.
//
// +kubebuilder:object:root=true
type WorkList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []Work `json:"items"`
}
