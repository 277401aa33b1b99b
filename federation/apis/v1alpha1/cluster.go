package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Cluster registers a member with the federation. Deleting it changes nothing
// in the member.
//
// +genclient
// +genclient:nonNamespaced
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:scope=Cluster,categories=atoll,shortName=member;members
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name="Mode",type=string,JSONPath=`.spec.mode`
// +kubebuilder:printcolumn:name="Version",type=string,JSONPath=`.status.kubernetesVersion`
// +kubebuilder:printcolumn:name="Region",type=string,JSONPath=`.status.region`
// +kubebuilder:printcolumn:name="Nodes",type=integer,JSONPath=`.status.nodeCount`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Zones",type=string,JSONPath=`.status.zones`,priority=1
// +kubebuilder:printcolumn:name="Paused",type=boolean,JSONPath=`.spec.paused`,priority=1
// +kubebuilder:printcolumn:name="Unschedulable",type=boolean,JSONPath=`.spec.unschedulable`,priority=1
// +kubebuilder:printcolumn:name="Message",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`,priority=1
// +kubebuilder:validation:XValidation:rule="self.metadata.name.size() <= 50 && !self.metadata.name.contains('.')",message="metadata.name must be a DNS label of at most 50 characters"
type Cluster struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// spec says how to reach the member.
	// +required
	Spec ClusterSpec `json:"spec"`

	// status is what the controller last saw of the member. It is written only
	// when it changes.
	// +optional
	Status ClusterStatus `json:"status,omitzero"`
}

// ClusterMode says which side opens the connection between the host and a
// member.
//
// +kubebuilder:validation:Enum=Push;Pull
type ClusterMode string

const (
	// ClusterModePush means that the controller dials the member's API server.
	ClusterModePush ClusterMode = "Push"
	// ClusterModePull means that an agent in the member dials the host, which
	// never dials the member.
	ClusterModePull ClusterMode = "Pull"
)

// ClusterSpec says how to reach a member.
//
// +kubebuilder:validation:XValidation:rule="self.mode != 'Push' || has(self.secretRef)",message="a Push member needs secretRef"
// +kubebuilder:validation:XValidation:rule="self.mode != 'Pull' || !has(self.secretRef) && !has(self.apiEndpoint)",message="a Pull member is never dialled, so it takes neither secretRef nor apiEndpoint"
// +kubebuilder:validation:XValidation:rule="self.mode == 'Pull' || !has(self.leaseDurationSeconds)",message="leaseDurationSeconds is for a Pull member"
type ClusterSpec struct {
	// mode is Push, the default, if the controller dials the member, and Pull if
	// the member's agent dials the host. It can't be changed.
	// +optional
	// +kubebuilder:default=Push
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="mode is immutable"
	Mode ClusterMode `json:"mode,omitempty"`

	// apiEndpoint is the https URL of the member's API server, with a path prefix
	// if a gateway needs one. Unset, it is the server of the kubeconfig in the
	// Secret.
	// +optional
	// +kubebuilder:validation:MaxLength=2048
	// +kubebuilder:validation:XValidation:rule="self.matches('^https://[^/?#@ ]+(/[^?# ]*)?$')",message="apiEndpoint must look like https://host[:port][/prefix], with no user, query or fragment"
	APIEndpoint string `json:"apiEndpoint,omitempty"`

	// secretRef names the Secret on the host that holds the member's credentials:
	// a kubeconfig (key kubeconfig, value or config), or token, or tls.crt and
	// tls.key, the last two with an optional ca.crt.
	// +optional
	SecretRef *SecretReference `json:"secretRef,omitempty"`

	// clusterID pins the member to the UID of its kube-system namespace: another
	// cluster at the same address gets nothing. Unset, a member whose ID changes
	// counts as rebuilt and is filled anew.
	// +optional
	// +kubebuilder:validation:MaxLength=128
	ClusterID string `json:"clusterID,omitempty"`

	// accepted, when false, suspends the member: it is neither probed nor written
	// to, its agent loses its rights on the host, and what it holds stays. Unset
	// means true.
	// +optional
	// +kubebuilder:default=true
	Accepted *bool `json:"accepted,omitempty"`

	// paused, when true, stops every write and delete in the member. It is still
	// probed and watched, and sources report what waits for it.
	// +optional
	Paused bool `json:"paused,omitempty"`

	// unschedulable, when true, keeps workloads from being placed in the member.
	// Those that it has stay, and namespaces are not affected.
	// +optional
	Unschedulable bool `json:"unschedulable,omitempty"`

	// leaseDurationSeconds is the time between the heartbeats of a Pull member's
	// agent. After 3 of them in silence it is not Connected, and after 5 not
	// Ready. Unset means 10.
	// +optional
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=86400
	LeaseDurationSeconds *int32 `json:"leaseDurationSeconds,omitempty"`
}

// SecretReference names a Secret on the host.
type SecretReference struct {
	// name is the Secret's name.
	// +required
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$`
	Name string `json:"name"`

	// namespace is the Secret's namespace. Unset means the controller's own; any
	// other must be listed in the controller's --credential-namespaces.
	// +optional
	// +kubebuilder:validation:MaxLength=63
	Namespace string `json:"namespace,omitempty"`
}

// ClusterStatus is what the controller last saw of a member.
type ClusterStatus struct {
	// conditions holds Ready, and NodesListed for as long as the member's nodes
	// can't be listed. A Pull member also has Connected and ImportsResources, and
	// Provisioned for as long as its namespace on the host can't be set up.
	// +optional
	// +listType=map
	// +listMapKey=type
	// +kubebuilder:validation:MaxItems=16
	Conditions []metav1.Condition `json:"conditions,omitempty"`

	// clusterID is the UID of the member's kube-system namespace. Unset until the
	// member has answered.
	// +optional
	// +kubebuilder:validation:MaxLength=128
	ClusterID string `json:"clusterID,omitempty"`

	// kubernetesVersion is the version of the member's API server.
	// +optional
	// +kubebuilder:validation:MaxLength=128
	KubernetesVersion string `json:"kubernetesVersion,omitempty"`

	// region is the commonest region among the member's nodes when it was chosen.
	// It stays while any node carries it or no node has a region.
	// +optional
	// +kubebuilder:validation:MaxLength=63
	Region string `json:"region,omitempty"`

	// zones are the zones of the member's nodes, sorted; the first 128 if there
	// are more.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=128
	// +kubebuilder:validation:items:MaxLength=63
	Zones []string `json:"zones,omitempty"`

	// nodeCount is the number of nodes in the member. Unset until they have been
	// listed.
	// +optional
	NodeCount *int32 `json:"nodeCount,omitempty"`

	// agentVersion is the version of a Pull member's agent.
	// +optional
	// +kubebuilder:validation:MaxLength=128
	AgentVersion string `json:"agentVersion,omitempty"`

	// standby is true while a Pull member's agent follows a host that it prefers
	// to this one. Nothing is removed from the member on this host's account.
	// +optional
	Standby bool `json:"standby,omitempty"`

	// objection says why a Pull member's agent will never follow this host, even
	// if no other host responds. It is set only while the agent is connected.
	// +optional
	// +kubebuilder:validation:MaxLength=1024
	Objection string `json:"objection,omitempty"`

	// multipleHosts is true if a Pull member's agent has other hosts too. They
	// would pick differently, so it takes no workload with clusterCount, Divided
	// or failover.
	// +optional
	MultipleHosts bool `json:"multipleHosts,omitempty"`
}

// The conditions of a Cluster.
const (
	// ConditionReady says whether the member answers, is the right cluster, and
	// may be written to.
	ConditionReady = "Ready"
	// ConditionNodesListed is present, as False, only while the member forbids
	// listing its nodes or has failed every listing so far.
	ConditionNodesListed = "NodesListed"
	// ConditionConnected says whether a Pull member's heartbeats arrive.
	ConditionConnected = "Connected"
	// ConditionImportsResources says whether a Pull member applies the Works of
	// this host.
	ConditionImportsResources = "ImportsResources"
	// ConditionProvisioned is present, as False, only while a Pull member's
	// namespace, account, role or Lease on the host can't be set up.
	ConditionProvisioned = "Provisioned"
)

// ReasonListFailed is the reason of ConditionNodesListed.
const ReasonListFailed = "ListFailed"

// ReasonProvisioningFailed is the reason of ConditionProvisioned.
const ReasonProvisioningFailed = "ProvisioningFailed"

// The reasons of ConditionConnected and ConditionImportsResources, which also
// have ReasonNeverConnected and ReasonNotAccepted.
const (
	ReasonConnected     = "Connected"
	ReasonDisconnected  = "Disconnected"
	ReasonElectedLeader = "ElectedLeader"
	// ReasonNotElectedLeader is also that of a source's Problem in such a member.
	ReasonNotElectedLeader = "NotElectedLeader"
	ReasonNoLeaderElected  = "NoLeaderElected"
)

// The reasons of ConditionReady.
const (
	ReasonHealthy            = "Healthy"
	ReasonNeverConnected     = "NeverConnected"
	ReasonUnhealthy          = "Unhealthy"
	ReasonUnreachable        = "Unreachable"
	ReasonUnauthorized       = "Unauthorized"
	ReasonInvalidCredentials = "InvalidCredentials"
	ReasonNotAccepted        = "NotAccepted"
	ReasonDuplicateCluster   = "DuplicateCluster"
	ReasonIdentityMismatch   = "IdentityMismatch"
	ReasonLeaseUpdateStopped = "LeaseUpdateStopped"
)

// ClusterList is a list of Clusters.
//
// +kubebuilder:object:root=true
type ClusterList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []Cluster `json:"items"`
}
