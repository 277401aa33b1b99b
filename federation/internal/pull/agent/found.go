package agent

import (
	"slices"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/bundle"
	"github.com/atoll-federation/atoll/federation/internal/model"
)

// The limits of status.found in the schema.
const (
	maxFound     = 1000
	maxFoundName = 63
)

// beginFound takes in a Work that is new to the follower. A namespace is surveyed only for a host that has never
// heard of it from this cluster. It needs the lock held.
func (f *follower) beginFound(r *record, work *v1alpha1.Work) {
	switch {
	case r.source.IsWorkload():
		name := bundle.WorkName(model.NamespaceRef(r.source.Namespace()))
		if namespace := f.records[name]; namespace != nil && len(namespace.found) > 0 {
			namespace.found = f.withoutWork(work.Spec.Namespace, namespace.found)
			f.reports.Backfill(name)
		}
	case work.Status.ClusterID == f.leader.Terms.ClusterID:
		r.found = work.Status.Found
	default:
		r.surveying = true
	}
}

// found returns status.found for a Work. It needs the lock held.
func (f *follower) found(r *record, work *v1alpha1.Work, result model.Result) []string {
	if r.surveying && len(result.FoundWorkloads) > 0 {
		r.surveying = false
		r.found = slices.DeleteFunc(slices.Clone(result.FoundWorkloads), func(name string) bool { return name == "" || len(name) > maxFoundName })
	}
	r.found = f.withoutWork(work.Spec.Namespace, r.found)
	return r.found[:min(len(r.found), maxFound)]
}

// withoutWork returns those of some workloads that have no Work.
func (f *follower) withoutWork(namespace string, names []string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		return f.work(bundle.WorkName(model.WorkloadRef(namespace, name))) != nil
	})
}
