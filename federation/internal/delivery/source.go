package delivery

import "strings"

// Source names the object on the host that a bundle comes from, as the source annotation does.
type Source string

// NewSource returns the Source for the object of a kind with the given cache key.
func NewSource(kind, key string) Source {
	return Source(kind + "/" + key)
}

// Key returns the source's cache key.
func (s Source) Key() string {
	_, key, _ := strings.Cut(string(s), "/")
	return key
}

// The kinds of source.
const (
	KindOfNamespaces = "FederatedNamespace"
	KindOfWorkloads  = "FederatedWorkload"
)

// IsWorkload reports whether the source is a FederatedWorkload.
func (s Source) IsWorkload() bool {
	return strings.HasPrefix(string(s), KindOfWorkloads+"/")
}

// Workload returns the namespace and the name of a source that is a workload.
func (s Source) Workload() (namespace, name string) {
	namespace, name, _ = strings.Cut(s.Key(), "/")
	return namespace, name
}

// NamespaceSource returns the source of a workload's namespace.
func (s Source) NamespaceSource() Source {
	namespace, _ := s.Workload()
	return NewSource(KindOfNamespaces, namespace)
}

// WorkloadSource returns the source of a workload.
func WorkloadSource(namespace, name string) Source {
	return NewSource(KindOfWorkloads, namespace+"/"+name)
}
