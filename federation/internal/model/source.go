package model

import "strings"

// The kinds of source.
const (
	KindNamespace = "FederatedNamespace"
	KindWorkload  = "FederatedWorkload"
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

// Namespace returns the namespace that the source delivers to.
func (s SourceRef) Namespace() string {
	namespace, _, _ := strings.Cut(s.Key(), "/")
	return namespace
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
