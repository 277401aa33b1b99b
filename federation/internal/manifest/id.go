package manifest

import (
	"cmp"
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
	return kind == Role || kind == RoleBinding || kind == ClusterRole || kind == ClusterRoleBinding
}

// ID returns the object as inventories write it: Kind.group/name, or Kind/name for the core group. If the Ref has a
// namespace, that comes before the name.
func (r Ref) ID() string {
	return r.GroupKind.String() + "/" + r.Key()
}

// Key returns name, or namespace/name.
func (r Ref) Key() string {
	if r.Namespace == "" {
		return r.Name
	}
	return r.Namespace + "/" + r.Name
}

// RefTo is the inverse of Ref.Key.
func RefTo(kind schema.GroupKind, key string) Ref {
	namespace, name, isQualified := strings.Cut(key, "/")
	if !isQualified {
		return Ref{GroupKind: kind, Name: key}
	}
	return Ref{GroupKind: kind, Namespace: namespace, Name: name}
}

// Translate returns the Ref under which a source that delivers to the namespace "to" knows an object of a source that
// delivers to the namespace "from". The namespace of an add-on is empty.
func (r Ref) Translate(from, to string) Ref {
	if r.GroupKind != Namespace {
		r.Namespace = cmp.Or(from, r.Namespace)
	}
	if r.Namespace == to {
		r.Namespace = ""
	}
	return r
}

// ParseID is the inverse of Ref.ID.
func ParseID(id string) Ref {
	kind, key, _ := strings.Cut(id, "/")
	return RefTo(schema.ParseGroupKind(kind), key)
}

// KindsOf returns the kinds of the objects with the given IDs, in their order and without duplicates.
func KindsOf(ids []string) (kinds Kinds) {
	for _, id := range ids {
		kinds = kinds.Union(Kinds{ParseID(id).GroupKind})
	}
	return kinds
}

// ShortNames returns the objects with the given IDs as Kind/name, for messages.
func ShortNames(ids []string) []string {
	names := make([]string, len(ids))
	for i, id := range ids {
		names[i] = ParseID(id).String()
	}
	return names
}
