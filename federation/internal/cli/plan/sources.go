package plan

import (
	"iter"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/failover"
	"github.com/atoll-federation/atoll/federation/internal/model"
	"github.com/atoll-federation/atoll/federation/internal/plan"
	"github.com/atoll-federation/atoll/federation/internal/snapshot"
)

// This file lets the others treat the kinds of source alike.

// storedSource is a source in a snapshot. A field that its kind lacks is zero.
type storedSource struct {
	plan.Source
	spec        any
	restartedAt *metav1.Time
	problems    []model.Problem
	instances   failover.State
}

// findSource returns nil if there is no such source.
func findSource(s *snapshot.Snapshot, source model.SourceRef) *storedSource {
	namespace, workload, addon := s.Namespaces[source.Key()], s.Workloads[source.Key()], s.Addons[source.Key()]
	switch {
	case source.IsNamespace() && namespace != nil:
		return &storedSource{
			Source:   plan.NamespaceSource(namespace),
			spec:     &namespace.Spec,
			problems: namespace.Status.Problems,
		}
	case source.IsWorkload() && workload != nil:
		return &storedSource{
			Source:      plan.WorkloadSource(workload),
			spec:        &workload.Spec,
			restartedAt: workload.Spec.RestartedAt,
			problems:    workload.Status.Problems,
			instances:   failover.StateOf(workload.Status),
		}
	case source.IsAddon() && addon != nil:
		return &storedSource{
			Source:      plan.AddonSource(addon),
			spec:        &addon.Spec,
			restartedAt: addon.Spec.RestartedAt,
			problems:    addon.Status.Problems,
			instances:   failover.State{Clusters: addon.Status.Clusters},
		}
	}
	return nil
}

// lastingSources returns the sources that both hosts have, as they are and as they would be, in a stable order.
func (c *comparison) lastingSources() iter.Seq2[*storedSource, *storedSource] {
	sources := slices.Concat(
		refsOf(model.KindNamespace, c.current.Namespaces),
		refsOf(model.KindWorkload, c.current.Workloads),
		refsOf(model.KindAddon, c.current.Addons),
	)
	return func(yield func(before, after *storedSource) bool) {
		for _, source := range sources {
			after := findSource(c.proposed, source)
			if after != nil && !yield(findSource(c.current, source), after) {
				return
			}
		}
	}
}

func refsOf[T any](kind string, byKey map[string]T) (refs []model.SourceRef) {
	for _, key := range slices.Sorted(maps.Keys(byKey)) {
		refs = append(refs, model.NewSourceRef(kind, key))
	}
	return refs
}

// sourcesCoveredBy returns the sources among the objects, and those that get their contents from one of them, before or after
// the apply.
func (c *comparison) sourcesCoveredBy(objects []*inputObject) sets.Set[model.SourceRef] {
	sources := sourcesAmong(objects)
	for _, object := range objects {
		switch object.typed.(type) {
		case *corev1.Namespace:
			sources.Insert(model.NamespaceRef(object.GetName()))
		case *v1alpha1.NamespaceProfile:
			for _, s := range []*snapshot.Snapshot{c.current, c.proposed} {
				for name, namespace := range s.Namespaces {
					if slices.Contains(namespace.Spec.Profiles, object.GetName()) {
						sources.Insert(model.NamespaceRef(name))
					}
				}
			}
		}
	}
	return sources
}
