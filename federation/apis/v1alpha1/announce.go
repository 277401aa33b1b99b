package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// An agent is not trusted, and one object that the controller can't decode would fail its list for all
// members. So every field that an agent writes is a bounded string, number or list, and none is a time.

// MemberClusterAnnounce is what a Pull member's agent says of its cluster, and
// the host's answer. It has the member's name, in the host namespace
// atoll-member-<name>. People read it; only Atoll writes it.
//
// +genclient
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:categories=atoll,shortName=announce;announces
// +kubebuilder:printcolumn:name="Cluster",type=string,JSONPath=`.spec.clusterID`
// +kubebuilder:printcolumn:name="Leader",type=string,JSONPath=`.spec.leaderClusterID`
// +kubebuilder:printcolumn:name="Agent",type=string,JSONPath=`.spec.agentVersion`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type MemberClusterAnnounce struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// spec is written by the agent, when it changes.
	// +required
	Spec MemberClusterAnnounceSpec `json:"spec"`

	// status is written by the host. The agent applies nothing until it names
	// the agent's cluster.
	// +optional
	Status MemberClusterAnnounceStatus `json:"status,omitzero"`
}

// MemberClusterAnnounceSpec is what an agent says of its cluster.
type MemberClusterAnnounceSpec struct {
	// clusterID is the UID of the member's kube-system namespace.
	// +required
	// +kubebuilder:validation:MaxLength=128
	// +kubebuilder:validation:Pattern=`^[!-~]+$`
	ClusterID string `json:"clusterID"`

	// leaderClusterID is the ID of the host whose Works the agent applies. Unset
	// while it has elected none.
	// +optional
	// +kubebuilder:validation:MaxLength=128
	// +kubebuilder:validation:Pattern=`^[!-~]*$`
	LeaderClusterID string `json:"leaderClusterID,omitempty"`

	// standby is true if the agent prefers that host to this one.
	// +optional
	Standby bool `json:"standby,omitempty"`

	// multipleHosts is true if the agent was given more than one host.
	// +optional
	MultipleHosts bool `json:"multipleHosts,omitempty"`

	// objection says why the agent would not elect this host even if no other
	// answered. Unset if it would.
	// +optional
	// +kubebuilder:validation:MaxLength=1024
	Objection string `json:"objection,omitempty"`

	// failure says why the member fails the agent's probes. Unset while it
	// passes them.
	// +optional
	Failure *ProbeFailure `json:"failure,omitempty"`

	// agentVersion is the version of the agent.
	// +optional
	// +kubebuilder:validation:MaxLength=128
	AgentVersion string `json:"agentVersion,omitempty"`

	// kubernetesVersion is the version of the member's API server.
	// +optional
	// +kubebuilder:validation:MaxLength=128
	KubernetesVersion string `json:"kubernetesVersion,omitempty"`

	// region is the member's region, by the rule of a Cluster's status.region.
	// +optional
	// +kubebuilder:validation:MaxLength=63
	Region string `json:"region,omitempty"`

	// zones are the zones of the member's nodes.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=128
	// +kubebuilder:validation:items:MaxLength=63
	Zones []string `json:"zones,omitempty"`

	// nodeCount is the number of nodes in the member. Unset until they have been
	// listed.
	// +optional
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=1000000
	NodeCount *int32 `json:"nodeCount,omitempty"`

	// nodesProblem says why the nodes can't be listed. Unset if they can.
	// +optional
	// +kubebuilder:validation:MaxLength=1024
	NodesProblem string `json:"nodesProblem,omitempty"`
}

// ProbeFailure is why a member fails its probes.
type ProbeFailure struct {
	// reason becomes that of the Cluster's Ready condition.
	// +required
	// +kubebuilder:validation:Enum=Unhealthy;Unreachable;Unauthorized;InvalidCredentials
	Reason string `json:"reason"`

	// message gives the cause.
	// +required
	// +kubebuilder:validation:MaxLength=1024
	Message string `json:"message"`
}

// MemberClusterAnnounceStatus is the host's answer to an agent.
type MemberClusterAnnounceStatus struct {
	// clusterID is the cluster that the member's name stands for. An agent in
	// any other is refused.
	// +optional
	// +kubebuilder:validation:MaxLength=128
	ClusterID string `json:"clusterID,omitempty"`

	// refusal says why the host refuses even that cluster. Unset if it doesn't.
	// +optional
	// +kubebuilder:validation:MaxLength=1024
	Refusal string `json:"refusal,omitempty"`

	// hostClusterID is the UID of the host's kube-system namespace.
	// +optional
	// +kubebuilder:validation:MaxLength=128
	HostClusterID string `json:"hostClusterID,omitempty"`

	// federation is the name that marks objects in the member.
	// +optional
	// +kubebuilder:validation:MaxLength=63
	Federation string `json:"federation,omitempty"`

	// kinds are those, as Kind.group, that the agent may delete objects of for a
	// FederatedNamespace.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=1000
	// +kubebuilder:validation:items:MaxLength=317
	Kinds []string `json:"kinds,omitempty"`

	// workloadKinds are the same for a FederatedWorkload.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=1000
	// +kubebuilder:validation:items:MaxLength=317
	WorkloadKinds []string `json:"workloadKinds,omitempty"`

	// healthPath is the path that the agent's probes ask for.
	// +optional
	// +kubebuilder:validation:MaxLength=2048
	HealthPath string `json:"healthPath,omitempty"`

	// paused is true while the member or the fleet is paused.
	// +optional
	Paused bool `json:"paused,omitempty"`
}

// MemberClusterAnnounceList is a list of MemberClusterAnnounces.
//
// +kubebuilder:object:root=true
type MemberClusterAnnounceList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []MemberClusterAnnounce `json:"items"`
}
