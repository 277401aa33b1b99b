package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
)

// Work contains the desired state of one source in one Pull member.
// It is in the host namespace atoll-member-<name>. Deleting a Work removes nothing
// from the member. Only Atoll should write it.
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

	// spec is the desired state. The host writes it.
	// +required
	Spec WorkSpec `json:"spec"`

	// status is the state in the member. The agent writes it, and only when it changes.
	// +optional
	Status WorkStatus `json:"status,omitzero"`
}

// WorkSpec contains a source's objects for one member, or a request to remove them.
//
// +kubebuilder:validation:XValidation:rule="!has(self.removal) || !has(self.copiesRevision)",message="a removal has no copies"
type WorkSpec struct {
	// source identifies the source, for example FederatedNamespace/team-a.
	// +required
	// +kubebuilder:validation:MaxLength=384
	Source string `json:"source"`

	// sourceUID is the UID of the source.
	// +required
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=128
	SourceUID types.UID `json:"sourceUID"`

	// namespace is the namespace of the objects in the member. It is empty for an add-on, whose
	// manifests have their own.
	// +required
	// +kubebuilder:validation:MaxLength=63
	Namespace string `json:"namespace"`

	// features lists what an agent must support to carry out this Work. An agent that lacks one of
	// them keeps what it has applied before, and reports that.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=32
	// +kubebuilder:validation:items:MaxLength=64
	Features []string `json:"features,omitempty"`

	// release is set if the manifests are applied in steps.
	// +optional
	Release *WorkRelease `json:"release,omitempty"`

	// extraKinds lists the kinds that the workload's namespace allows or has allowed, each as Kind.group.
	// The agent may delete their objects, in addition to those of the kinds in its announce.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=1000
	// +kubebuilder:validation:items:MaxLength=317
	ExtraKinds []string `json:"extraKinds,omitempty"`

	// adopt allows the agent to take ownership of existing objects that no federation manages.
	// +optional
	Adopt bool `json:"adopt,omitempty"`

	// unmanagedReplicas makes the agent use the replicas in a manifest only when it creates the
	// object.
	// +optional
	UnmanagedReplicas bool `json:"unmanagedReplicas,omitempty"`

	// evicted makes the agent set the annotation atoll.dev/evicted on the objects.
	// +optional
	Evicted bool `json:"evicted,omitempty"`

	// jobs lists the Jobs that the host knows have run. The agent uses this list until the status
	// describes its cluster, so that a recreated Work does not run the Jobs again.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=100
	Jobs []JobRun `json:"jobs,omitempty"`

	// paused stops all writes and deletions for this Work. The agent reports them as pending
	// instead.
	// +optional
	Paused bool `json:"paused,omitempty"`

	// backfill is true if the last change was part of a bulk update, such as an edit of a profile.
	// The agent gives such changes a lower priority.
	// +optional
	Backfill bool `json:"backfill,omitempty"`

	// manifests are the desired objects, with overrides applied and without ownership labels and
	// annotations. Together they must not exceed 1 MiB.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=1000
	Manifests []runtime.RawExtension `json:"manifests,omitempty"`

	// copiesRevision is set if the source has copies. The copies are stored in the Secret with the
	// same name as the Work. That Secret's annotation atoll.dev/revision must have this value.
	// +optional
	// +kubebuilder:validation:MaxLength=64
	CopiesRevision string `json:"copiesRevision,omitempty"`

	// spared lists objects that the agent must not write or delete.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=1000
	Spared []WorkObject `json:"spared,omitempty"`

	// lacking lists desired objects whose content is not available on the host. The agent does not
	// write or delete them, and a prune of an object of the same kind waits for them.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=1000
	Lacking []WorkObject `json:"lacking,omitempty"`

	// withheld lists the objects that the source gives only to other members. While the member has one that no prune
	// lists yet, its Namespace keeps its labels.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=1000
	Withheld []WorkObject `json:"withheld,omitempty"`

	// prunes lists the stale objects that the host has recorded. The agent prunes no other object.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=100
	Prunes []WorkPrune `json:"prunes,omitempty"`

	// transfers lists the desired objects that the agent may take over from another source.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=1000
	Transfers []WorkTransfer `json:"transfers,omitempty"`

	// removal is a request to remove the source from the member. It is not set in a Work that
	// contains desired objects.
	// +optional
	Removal *WorkRemoval `json:"removal,omitempty"`
}

// WorkObject identifies an object in a Work's namespace, or the Namespace itself.
type WorkObject struct {
	// kind is the kind of the object as Kind.group, or as Kind for the core group.
	// +required
	// +kubebuilder:validation:MaxLength=317
	Kind string `json:"kind"`

	// namespace is set for a namespaced object of an add-on.
	// +optional
	// +kubebuilder:validation:MaxLength=63
	Namespace string `json:"namespace,omitempty"`

	// name is the name of the object.
	// +required
	// +kubebuilder:validation:MaxLength=253
	Name string `json:"name"`
}

// WorkPrune says what to do with some stale objects. Objects are written as in an Inventory.
type WorkPrune struct {
	// objects lists the stale objects, sorted.
	// +required
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=5000
	// +kubebuilder:validation:items:MaxLength=635
	Objects []string `json:"objects"`

	// added lists the desired objects that must exist before the stale objects are deleted, sorted.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=5000
	// +kubebuilder:validation:items:MaxLength=635
	Added []string `json:"added,omitempty"`

	// released allows the agent to delete the objects. Until then, it only reports them.
	// +optional
	Released bool `json:"released,omitempty"`

	// forced makes the agent delete released objects without waiting for the desired objects.
	// +optional
	Forced bool `json:"forced,omitempty"`

	// claims allows the agent to delete an object that owns a PersistentVolumeClaim.
	// +optional
	Claims bool `json:"claims,omitempty"`
}

// WorkTransfer allows an object to change its owner. The object keeps its UID.
type WorkTransfer struct {
	// object is the desired object, written as in an Inventory.
	// +required
	// +kubebuilder:validation:MaxLength=635
	Object string `json:"object"`

	// from is the source that has given the object up.
	// +required
	// +kubebuilder:validation:MaxLength=384
	From string `json:"from"`
}

// WorkRemoval is a request to remove a source from a member.
type WorkRemoval struct {
	// clusterID is the ID of the cluster that the request applies to. An agent in any other cluster
	// ignores the request.
	// +required
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=128
	ClusterID string `json:"clusterID"`

	// scope specifies what to delete. Contents deletes the source's objects in the namespace.
	// Namespace deletes the namespace, unless it contains a PersistentVolumeClaim.
	// NamespaceAndClaims deletes the namespace even if it does. Workload deletes the objects of a
	// workload or an add-on, and is complete only when their pods are gone.
	// +required
	// +kubebuilder:validation:Enum=Contents;Namespace;NamespaceAndClaims;Workload
	Scope string `json:"scope"`

	// claims allows the agent to delete an object that owns a PersistentVolumeClaim.
	// +optional
	Claims bool `json:"claims,omitempty"`

	// usedKinds lists the kinds that the source has had objects of, each as Kind.group. The removal
	// does not need the permission to list any other kind. If it is not set, it needs all of them.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=1000
	// +kubebuilder:validation:items:MaxLength=317
	UsedKinds []string `json:"usedKinds,omitempty"`
}

// WorkStatus is the state of a Work in its member.
type WorkStatus struct {
	// observedGeneration is the metadata.generation that this status describes.
	// +optional
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=1000000000000
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`

	// clusterID is the ID of the cluster that this status describes.
	// +optional
	// +kubebuilder:validation:MaxLength=128
	ClusterID string `json:"clusterID,omitempty"`

	// settled is true when the agent has a result for every object. A Work that is settled and has
	// no problems is in sync.
	// +optional
	Settled bool `json:"settled,omitempty"`

	// problems explains why objects are not in sync. It has at most 20 entries. If there are more
	// problems, it includes at least one for each reason.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=20
	Problems []WorkProblem `json:"problems,omitempty"`

	// stale lists up to 500 of the source's objects that are in the member and not in the Work.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=500
	Stale []StaleObject `json:"stale,omitempty"`

	// leftClaims lists up to 100 PersistentVolumeClaims that the Work's prunes or its removal have
	// left in the member.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=100
	LeftClaims []WorkClaim `json:"leftClaims,omitempty"`

	// health summarizes the state of a workload's objects. It is not set for a namespace, or while
	// the health is unknown.
	// +optional
	Health *WorkHealth `json:"health,omitempty"`

	// jobs lists the workload's Jobs that have run. The agent does not create them again.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=100
	Jobs []JobRun `json:"jobs,omitempty"`

	// found lists the workloads that run in the namespace without a Work. The agent looks for them
	// when it first applies this Work. A host that has lost their status uses this list to find out
	// where they run.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=1000
	// +kubebuilder:validation:items:MaxLength=63
	Found []string `json:"found,omitempty"`

	// question is a confirmation request. The agent sets it to a unique value before it deletes
	// anything for this generation. The host then reads the source again, and responds in the
	// annotation atoll.dev/answer.
	// +optional
	// +kubebuilder:validation:MaxLength=64
	// +kubebuilder:validation:Pattern=`^[-0-9a-z]*$`
	Question string `json:"question,omitempty"`

	// acts lists the agent's last 20 notable actions. The host records them as events.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=20
	Acts []WorkAct `json:"acts,omitempty"`
}

// StaleObject is an object that a source has in a member, and no longer lists.
type StaleObject struct {
	// object is the stale object, written as in an Inventory.
	// +required
	// +kubebuilder:validation:MaxLength=635
	Object string `json:"object"`

	// waitsFor says what its released prune waits for in the member.
	// +optional
	// +kubebuilder:validation:MaxLength=1024
	WaitsFor string `json:"waitsFor,omitempty"`

	// ownsClaims is true if the object is kept because deleting it would delete a
	// PersistentVolumeClaim.
	// +optional
	OwnsClaims bool `json:"ownsClaims,omitempty"`
}

// WorkClaim is a PersistentVolumeClaim that was left in a member.
type WorkClaim struct {
	// name is the name of the claim. For an add-on, it is namespace/name.
	// +required
	// +kubebuilder:validation:MaxLength=317
	Name string `json:"name"`

	// from is the manifest that the claim came from, written as in an Inventory. It is a StatefulSet,
	// or the claim itself.
	// +required
	// +kubebuilder:validation:MaxLength=384
	From string `json:"from"`
}

// WorkProblem explains why one object is not in sync.
type WorkProblem struct {
	// object is the affected object, as Kind/name.
	// +required
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=384
	Object string `json:"object"`

	// reason is a machine-readable cause. It has the same meaning as in a source's status.problems.
	// +required
	// +kubebuilder:validation:Enum=DeletionHeld;Conflict;FieldConflict;ApplyFailed;Terminating;Paused;Progressing
	Reason string `json:"reason"`

	// message is a human-readable description of the problem.
	// +required
	// +kubebuilder:validation:MaxLength=1024
	Message string `json:"message"`

	ProblemDetails `json:",inline"`
}

// WorkAct records an action of the agent on an object in the member.
type WorkAct struct {
	// serial is the sequence number of the action within this Work.
	// +required
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=1000000000000
	Serial int64 `json:"serial"`

	// action is Adopted, Deleted, DriftRepaired, ExpansionFailed or LeftBehind. ExpansionFailed means
	// that a claim could not be given the size of its StatefulSet's template. LeftBehind means that a
	// removal kept a namespace, because it was last applied by another source with the same name.
	// +required
	// +kubebuilder:validation:Enum=Adopted;Deleted;DriftRepaired;ExpansionFailed;LeftBehind
	Action string `json:"action"`

	// object is the affected object, as Kind/name.
	// +required
	// +kubebuilder:validation:MaxLength=384
	Object string `json:"object"`

	// detail adds to the action, for example the member's reason for a failure.
	// +optional
	// +kubebuilder:validation:MaxLength=512
	Detail string `json:"detail,omitempty"`
}

// WorkList is a list of Works.
//
// +kubebuilder:object:root=true
type WorkList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []Work `json:"items"`
}
