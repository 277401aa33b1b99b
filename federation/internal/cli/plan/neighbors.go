package plan

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/apply"
	"github.com/atoll-federation/atoll/federation/internal/bundle"
	"github.com/atoll-federation/atoll/federation/internal/manifest"
	"github.com/atoll-federation/atoll/federation/internal/model"
	"github.com/atoll-federation/atoll/federation/internal/plan"
)

// This file finds the objects that several sources list for one member.

// bundleIndex holds bundles by member, and then by namespace. Those of add-ons are under the empty namespace.
type bundleIndex map[string]map[string][]*bundle.Bundle

func indexBundles(outcomes plan.Outcomes) bundleIndex {
	index := bundleIndex{}
	for source, outcome := range outcomes {
		for member, intent := range outcome.Intents {
			if index[member] == nil {
				index[member] = map[string][]*bundle.Bundle{}
			}
			index[member][source.Namespace()] = append(index[member][source.Namespace()], intent.Bundle)
		}
	}
	return index
}

// neighborsOf returns the bundles of the other sources that could list one of a source's objects, sorted by source.
func (index bundleIndex) neighborsOf(source model.SourceRef, member string) []*bundle.Bundle {
	byNamespace := index[member]
	neighbors := slices.Concat(byNamespace[source.Namespace()], byNamespace[""])
	if source.IsAddon() {
		neighbors = slices.Concat(slices.Collect(maps.Values(byNamespace))...)
	}
	slices.SortFunc(neighbors, func(a, b *bundle.Bundle) int { return cmp.Compare(a.Source, b.Source) })
	return slices.DeleteFunc(neighbors, func(b *bundle.Bundle) bool { return b.Source == source })
}

// isListedBy reports whether another source's bundle has one of the task's objects.
func (t task) isListedBy(other *bundle.Bundle, object manifest.Ref) bool {
	if object.GroupKind == manifest.Namespace && other.Source.IsWorkload() {
		return false // a workload only protects its namespace
	}
	return other.Includes(object.Translate(t.after.Namespace, other.Namespace))
}

func (t task) isListedByNeighbor(object manifest.Ref) bool {
	return slices.ContainsFunc(t.neighbors, func(other *bundle.Bundle) bool { return t.isListedBy(other, object) })
}

// leavesToNeighbor reports whether an object that a problem names stays, because another source lists it.
func (t task) leavesToNeighbor(name string) bool {
	if t.before == nil || t.before.FindByName(name) == nil {
		return false
	}
	return t.isKeptForNeighbor(apply.Step{Object: t.before.FindByName(name).Ref, Action: actionDelete})
}

// addConflicts adds a problem for each object that a task would create, although an add-on and another source both list it.
// No dry run shows that while neither has created it.
func (cs *changeSet) addConflicts(t task, changes []change) {
	for _, c := range changes {
		object := t.after.FindByName(c.Object)
		if c.Action != actionCreate || object == nil || object.Origin != "" {
			continue
		}
		for _, other := range t.neighbors {
			if (t.after.Source.IsAddon() || other.Source.IsAddon()) && t.isListedBy(other, object.Ref) {
				message := fmt.Sprintf("%s lists it too, and only one source can have it", other.Source)
				problem := model.Problem{Cluster: t.member, Object: c.Object, Reason: v1alpha1.ReasonConflict, Message: message}
				cs.addProblem(t.after.Source, problem)
			}
		}
	}
}
