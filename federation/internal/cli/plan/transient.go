package plan

import (
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/apply"
	"github.com/atoll-federation/atoll/federation/internal/plan"
)

// findTransientDeletions adds the objects that would be pruned between two of the user's objects, although they are
// desired again once all are applied. That can happen because kubectl writes one object at a time, and pruning has no
// delay. It considers only namespaces, since only those get their objects from more than one object on the host.
func (c *comparison) findTransientDeletions(objects []*inputObject) {
	changed := slices.DeleteFunc(slices.Clone(objects), func(o *inputObject) bool { return o.action == actionNone })
	affected := make([][]string, len(changed))
	lastAffectedBy := map[string]int{}
	for i, object := range changed {
		affected[i] = c.namespacesAffectedBy(object)
		for _, name := range affected[i] {
			lastAffectedBy[name] = i
		}
	}

	s := c.current.Clone()
	reported := sets.New[[3]string]()
	for i, object := range changed {
		object.applyTo(s)
		if namespace, ok := object.typed.(*corev1.Namespace); ok {
			_ = s.AutoFederate(namespace) // propose has reported the error
		}

		// Simulate only the namespaces that this object affects, and that a later one will affect again.
		partial := s.Host
		partial.Namespaces = map[string]*v1alpha1.FederatedNamespace{}
		for _, name := range affected[i] {
			if source := s.Namespaces[name]; source != nil && lastAffectedBy[name] > i {
				partial.Namespaces[name] = source
			}
		}
		if len(partial.Namespaces) == 0 {
			continue
		}
		// A namespace's plan depends only on the workloads in it, and simulating all others for each object is slow.
		partial.Workloads = maps.Clone(s.Workloads)
		maps.DeleteFunc(partial.Workloads, func(_ string, w *v1alpha1.FederatedWorkload) bool {
			return partial.Namespaces[w.Namespace] == nil
		})
		for _, deletion := range c.transientDeletions(&partial) {
			key := [3]string{deletion.Namespace, deletion.Member, deletion.Object}
			if !reported.Has(key) {
				reported.Insert(key)
				deletion.Note = fmt.Sprintf("for a moment: %s drops it before a later object adds it again; apply that one first",
					object.kindAndName())
				c.cs.Changes = append(c.cs.Changes, deletion)
			}
		}
	}
}

// transientDeletions returns what a partly applied host would prune, and the fully applied host would not.
func (c *comparison) transientDeletions(partial *plan.Host) []change {
	var deletions []change
	for source, outcome := range plan.Simulate(partial, nil) {
		if source.IsWorkload() {
			continue
		}
		for member, intent := range outcome.Intents {
			before, after := c.before[source].Intents[member].Bundle, c.after[source].Intents[member].Bundle
			actsAtOnce := !intent.Paused && intent.Removal == nil && !followsOtherHost(partial.Clusters[member])
			if before == nil || !actsAtOnce {
				continue
			}
			for _, s := range estimatePrunes(before, intent.Bundle) {
				isSameObject := func(other apply.Step) bool { return other.Object == s.Object }
				if after == nil || !slices.ContainsFunc(estimatePrunes(before, after), isSameObject) {
					deletions = append(deletions, newChange(s.Action, member, source, s.Object.String()))
				}
			}
		}
	}
	return deletions
}

// namespacesAffectedBy returns the FederatedNamespaces whose contents depend on an object, before or after the apply.
func (c *comparison) namespacesAffectedBy(object *inputObject) []string {
	switch object.typed.(type) {
	case *v1alpha1.FederatedNamespace, *corev1.Namespace:
		return []string{object.GetName()}
	case *v1alpha1.NamespaceProfile:
		usesProfile := func(source *v1alpha1.FederatedNamespace) bool {
			return source != nil && slices.Contains(source.Spec.Profiles, object.GetName())
		}
		var names []string
		for name, source := range c.current.Namespaces {
			if usesProfile(source) || usesProfile(c.proposed.Namespaces[name]) {
				names = append(names, name)
			}
		}
		return names
	}
	return nil
}
