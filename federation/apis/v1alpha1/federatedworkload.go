package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// FederatedWorkload runs an application in members, in the namespace that it
// is in, and can move it when it or its member fails. It is applied only where
// the FederatedNamespace of that name is in sync.
//
// +genclient
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:categories=atoll,shortName=fedwl
// +kubebuilder:printcolumn:name="Scheduled",type=string,JSONPath=`.status.conditions[?(@.type=="Scheduled")].reason`
// +kubebuilder:printcolumn:name="Synced",type=string,JSONPath=`.status.conditions[?(@.type=="Synced")].reason`
// +kubebuilder:printcolumn:name="Health",type=string,JSONPath=`.status.conditions[?(@.type=="Healthy")].reason`
// +kubebuilder:printcolumn:name="Placed",type=integer,JSONPath=`.status.placed`
// +kubebuilder:printcolumn:name="Healthy",type=integer,JSONPath=`.status.healthy`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Message",type=string,JSONPath=`.status.conditions[?(@.type=="Scheduled")].message`,priority=1
// +kubebuilder:validation:XValidation:rule="self.metadata.name.size() <= 63",message="metadata.name may have at most 63 characters"
type FederatedWorkload struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// spec is the wished application.
	// +required
	Spec FederatedWorkloadSpec `json:"spec"`

	// status says where the application runs, how it is there, and what moves.
	// The controller continues from it after a restart.
	// +optional
	Status FederatedWorkloadStatus `json:"status,omitzero"`
}

// FederatedWorkloadSpec is an application, where it should run, and when it
// should move.
type FederatedWorkloadSpec struct {
	// manifests are the application's objects, of the kinds in the controller's
	// --workload-kinds. One that is dropped here is deleted in the members at
	// once. Each may take 256 KiB, and all together 1 MiB.
	// +required
	// +listType=atomic
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=100
	Manifests []runtime.RawExtension `json:"manifests"`

	// copies are Secrets and ConfigMaps of this namespace on the host, to keep
	// beside the application. A copy that other sources name too is deleted with
	// the last of them.
	// +optional
	// +listType=map
	// +listMapKey=kind
	// +listMapKey=name
	// +kubebuilder:validation:MaxItems=50
	Copies []Copy `json:"copies,omitempty"`

	// propagateDependencies, when true, also copies the Secrets and ConfigMaps
	// that the manifests' pods name. They too need the label atoll.dev/copy=true.
	// +optional
	PropagateDependencies bool `json:"propagateDependencies,omitempty"`

	// overrides change manifests in some members, in order. Each needs a target.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=50
	// +kubebuilder:validation:XValidation:rule="self.all(o, has(o.target))",message="a workload's override needs a target"
	Overrides []Override `json:"overrides,omitempty"`

	// placement selects the members that may run the application, among those
	// that have its namespace. Unset means all of those.
	// +optional
	Placement *Placement `json:"placement,omitempty"`

	// scheduling says how many of those members run it, and with how many
	// replicas. Unset means each of them, with the replicas in the manifests.
	// +optional
	Scheduling Scheduling `json:"scheduling,omitzero"`

	// failover says when the application leaves a member. Unset means that it
	// never moves by itself.
	// +optional
	Failover *Failover `json:"failover,omitempty"`

	// conflictPolicy says what to do in a member that already has an unmarked
	// object of a wished name: Refuse, the default, leaves it untouched and
	// reports a Conflict; Adopt takes it over, if the FederatedNamespace has
	// Adopt too.
	// +optional
	// +kubebuilder:default=Refuse
	ConflictPolicy ConflictPolicy `json:"conflictPolicy,omitempty"`

	// deletionPolicy says what becomes of the application in a member when this
	// object is deleted, or the member leaves the placement: Delete, the default,
	// deletes it after the deletion delay, PersistentVolumeClaims aside; Retain
	// leaves it running.
	// +optional
	// +kubebuilder:default=Delete
	// +kubebuilder:validation:XValidation:rule="self != 'DeleteContents'",message="a workload's deletionPolicy is Delete or Retain"
	DeletionPolicy DeletionPolicy `json:"deletionPolicy,omitempty"`

	// paused, when true, stops every write, delete and move of the application.
	// Its status is still kept, and its timers start anew afterwards.
	// +optional
	Paused bool `json:"paused,omitempty"`
}

// Scheduling says how many members run an application, and with how many
// replicas.
//
// +kubebuilder:validation:XValidation:rule="!has(self.spreadBy) || has(self.clusterCount)",message="spreadBy needs clusterCount"
// +kubebuilder:validation:XValidation:rule="!has(self.weights) || has(self.replicaMode) && self.replicaMode == 'Divided'",message="weights need replicaMode: Divided"
type Scheduling struct {
	// clusterCount is how many members run it. Picks are sticky, and prefer the
	// order of placement.clusterNames. Unset means every member that matches.
	// +optional
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=1000
	ClusterCount *int32 `json:"clusterCount,omitempty"`

	// spreadBy, set to Region, picks members in as many regions as there are.
	// +optional
	SpreadBy SpreadBy `json:"spreadBy,omitempty"`

	// replicaMode says what spec.replicas of a Deployment or StatefulSet means:
	// with Duplicated, the default, each member runs that many; with Divided, the
	// members share them by weight; with Unmanaged, a new copy starts with that
	// many, and the number is then the member's to change.
	// +optional
	// +kubebuilder:default=Duplicated
	ReplicaMode ReplicaMode `json:"replicaMode,omitempty"`

	// weights are the members' shares under Divided. The first entry that selects
	// a member counts, and a member that none selects has the weight 1.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=50
	Weights []Weight `json:"weights,omitempty"`
}

// SpreadBy is what picks should differ in.
//
// +kubebuilder:validation:Enum=Region
type SpreadBy string

// SpreadByRegion spreads by the members' status.region.
const SpreadByRegion SpreadBy = "Region"

// ReplicaMode says what the replicas in a manifest mean.
//
// +kubebuilder:validation:Enum=Duplicated;Divided;Unmanaged
type ReplicaMode string

// The values of ReplicaMode.
const (
	ReplicaModeDuplicated ReplicaMode = "Duplicated"
	ReplicaModeDivided    ReplicaMode = "Divided"
	ReplicaModeUnmanaged  ReplicaMode = "Unmanaged"
)

// Weight is the share of replicas that some members get.
type Weight struct {
	// placement selects the members.
	// +required
	Placement Placement `json:"placement"`

	// weight is the share of each of them.
	// +required
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=1000000
	Weight int32 `json:"weight"`
}

// FederatedWorkloadList is a list of FederatedWorkloads.
//
// +kubebuilder:object:root=true
type FederatedWorkloadList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []FederatedWorkload `json:"items"`
}
