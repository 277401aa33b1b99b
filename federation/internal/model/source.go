package model

import "strings"

// The kinds of source.
const (
	KindNamespace = "FederatedNamespace"
	KindWorkload  = "FederatedWorkload"
	KindAddon     = "FederatedAddon"
)

// SourceRef names a source as Kind/name or Kind/namespace/name. Objects in members carry it in the source annotation.
type SourceRef string

// NewSourceRef returns the reference to the source of a kind that has the given cache key.
func NewSourceRef(kind, key string) SourceRef {
	return SourceRef(kind + "/" + key)
}

// NamespaceRef returns the reference to a FederatedNamespace.
func NamespaceRef(name string) SourceRef {
	return NewSourceRef(KindNamespace, name)
}

// WorkloadRef returns the reference to a FederatedWorkload.
func WorkloadRef(namespace, name string) SourceRef {
	return NewSourceRef(KindWorkload, namespace+"/"+name)
}

// AddonRef returns the reference to a FederatedAddon.
func AddonRef(name string) SourceRef {
	return NewSourceRef(KindAddon, name)
}

// Kind returns the source's kind.
func (s SourceRef) Kind() string {
	kind, _, _ := strings.Cut(string(s), "/")
	return kind
}

// Key returns the source's cache key: name, or namespace/name.
func (s SourceRef) Key() string {
	_, key, _ := strings.Cut(string(s), "/")
	return key
}

// Namespace returns the namespace that the source delivers to. It is empty for an add-on, which can deliver to any.
func (s SourceRef) Namespace() string {
	if s.IsAddon() {
		return ""
	}
	namespace, _, _ := strings.Cut(s.Key(), "/")
	return namespace
}

// IsNamespace reports whether the source is a FederatedNamespace.
func (s SourceRef) IsNamespace() bool {
	return strings.HasPrefix(string(s), KindNamespace+"/")
}

// IsAddon reports whether the source is a FederatedAddon.
func (s SourceRef) IsAddon() bool {
	return strings.HasPrefix(string(s), KindAddon+"/")
}

// IsWorkload reports whether the source is a FederatedWorkload.
func (s SourceRef) IsWorkload() bool {
	return strings.HasPrefix(string(s), KindWorkload+"/")
}

// Workload returns the namespace and the name of a FederatedWorkload.
func (s SourceRef) Workload() (namespace, name string) {
	namespace, name, _ = strings.Cut(s.Key(), "/")
	return namespace, name
}
