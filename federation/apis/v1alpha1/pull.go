package v1alpha1

// What the host keeps for each Pull member.
const (
	// MemberNamespacePrefix starts the name of each Pull member's namespace on the host.
	MemberNamespacePrefix = "atoll-member-"
	// LabelMember holds the member's name, on that namespace and on the account, role and binding in it.
	LabelMember = KeyPrefix + "member"
	// AgentAccount is the name of the agent's ServiceAccount, Role and RoleBinding there.
	AgentAccount = "agent"
	// HeartbeatLease is the name of the Lease that the agent renews there.
	HeartbeatLease = "heartbeat"
	// DefaultLeaseDurationSeconds stands in for an unset spec.leaseDurationSeconds.
	DefaultLeaseDurationSeconds = 10
)

// MemberNamespace returns the host namespace of a Pull member.
func MemberNamespace(member string) string {
	return MemberNamespacePrefix + member
}
