package agent

import (
	"slices"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/bundle"
	"github.com/atoll-federation/atoll/federation/internal/model"
)

// The status.found of a namespace's Work lists the workloads that run in the namespace and have no Work. A host that
// has lost its Works, or a standby host that takes over, learns from it where its workloads already run.

// These are the schema's limits for status.found.
const (
	maxFoundWorkloads  = 1000
	maxFoundNameLength = 63
)

// initFoundWorkloadsLocked handles a Work that is new to the follower. A namespace is searched only if this cluster has
// never reported on it to this host.
func (f *follower) initFoundWorkloadsLocked(r *record, work *v1alpha1.Work) {
	switch {
	case r.source.IsWorkload():
		// The workload has a Work, so its namespace must stop listing it.
		name := bundle.WorkName(model.NamespaceRef(r.source.Namespace()))
		if namespace := f.records[name]; namespace != nil && len(namespace.foundWorkloads) > 0 {
			namespace.foundWorkloads = f.workloadsWithoutWork(work.Spec.Namespace, namespace.foundWorkloads)
			f.statusQueue.Backfill(name)
		}
	case r.source.IsAddon():
		return
	case f.hasOwnStatus(work):
		r.foundWorkloads = work.Status.Found
	default:
		r.findingWorkloads = true
	}
}

// updateFoundWorkloadsLocked updates a record from the lane's result, and returns the value for status.found.
func (f *follower) updateFoundWorkloadsLocked(r *record, work *v1alpha1.Work, result model.Result) []string {
	if r.findingWorkloads && len(result.FoundWorkloads) > 0 {
		r.findingWorkloads = false
		r.foundWorkloads = slices.DeleteFunc(slices.Clone(result.FoundWorkloads), func(name string) bool {
			return name == "" || len(name) > maxFoundNameLength
		})
	}
	r.foundWorkloads = f.workloadsWithoutWork(work.Spec.Namespace, r.foundWorkloads)
	return r.foundWorkloads[:min(len(r.foundWorkloads), maxFoundWorkloads)]
}

// workloadsWithoutWork returns those of the named workloads that have no Work.
func (f *follower) workloadsWithoutWork(namespace string, names []string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		return f.getWork(bundle.WorkName(model.WorkloadRef(namespace, name))) != nil
	})
}
