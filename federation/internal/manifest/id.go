package manifest

import (
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Role is the kind whose rules a RoleBinding grants.
var Role = schema.GroupKind{Group: rbacv1.GroupName, Kind: "Role"}

var guardrails = []schema.GroupKind{networkPolicy, {Kind: "ResourceQuota"}, {Kind: "LimitRange"}}

// IsGuardrail reports whether the objects of a kind restrict what can be done in their namespace.
func IsGuardrail(kind schema.GroupKind) bool {
	return slices.Contains(guardrails, kind)
}

// GrantsAccess reports whether deleting an object of a kind revokes permissions.
func GrantsAccess(kind schema.GroupKind) bool {
	return kind == Role || kind == RoleBinding
}

// ID returns the object as inventories write it: Kind.group/name, or Kind/name for the core group.
func (r Ref) ID() string {
	return r.GroupKind.String() + "/" + r.Name
}

// ParseID is the inverse of Ref.ID.
func ParseID(id string) Ref {
	kind, name, _ := strings.Cut(id, "/")
	return Ref{GroupKind: schema.ParseGroupKind(kind), Name: name}
}

// ShortNames returns the objects with the given IDs as Kind/name, for messages.
func ShortNames(ids []string) []string {
	names := make([]string, len(ids))
	for i, id := range ids {
		names[i] = ParseID(id).String()
	}
	return names
}
