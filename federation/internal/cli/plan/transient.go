package plan

import (
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/model"
	"github.com/atoll-federation/atoll/federation/internal/plan"
	"github.com/atoll-federation/atoll/federation/internal/removal"
)

// findTransientDeletions adds the objects that would be pruned between two of the user's objects, although they are
// desired again once all are applied. That can happen because kubectl writes one object at a time, and not every prune
// has a delay.
func (c *comparison) findTransientDeletions(changed []*inputObject) {
	reported := sets.New[[3]string]()
	c.applyOneByOne(changed, func(object *inputObject, source model.SourceRef, _, partial plan.Outcome) {
		for _, deletion := range c.transientDeletions(source, partial) {
			key := [3]string{deletion.Namespace, deletion.Member, deletion.Object}
			if !reported.Has(key) {
				reported.Insert(key)
				deletion.Note = fmt.Sprintf("for a moment: %s drops it before a later object adds it again; apply that one first",
					object.kindAndName())
				c.cs.Changes = append(c.cs.Changes, deletion)
			}
		}
	})
}

// applyOneByOne simulates the host after each object, and calls visit with the outcomes before and after it for each
// source that it affects. It covers only the namespaces that several of the objects affect. No workload gets its manifests
// from more than one object.
func (c *comparison) applyOneByOne(
	changed []*inputObject, visit func(object *inputObject, source model.SourceRef, before, after plan.Outcome),
) {
	affected := make([][]string, len(changed))
	changes := map[string]int{}
	for i, object := range changed {
		affected[i] = c.namespacesAffectedBy(object)
		for _, name := range affected[i] {
			changes[name]++
		}
	}

	s := c.current.Clone()
	latest := maps.Clone(c.before)
	for i, object := range changed {
		object.applyTo(s)
		if namespace, ok := object.typed.(*corev1.Namespace); ok {
			_ = s.AutoFederate(namespace) // propose has reported the error
		}

		partial := s.Host
		partial.Namespaces = map[string]*v1alpha1.FederatedNamespace{}
		for _, name := range affected[i] {
			if source := s.Namespaces[name]; source != nil && changes[name] > 1 {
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
		for source, outcome := range plan.Simulate(&partial, latest) {
			if !source.IsWorkload() {
				visit(object, source, latest[source], outcome)
				latest[source] = outcome
			}
		}
	}
}

// transientDeletions returns what a source would prune at once on a partly applied host, and not at all on the fully
// applied one.
func (c *comparison) transientDeletions(source model.SourceRef, partial plan.Outcome) []change {
	var deletions []change
	for member, intent := range partial.Intents {
		before, after := c.before[source].Intents[member].Bundle, c.after[source].Intents[member].Bundle
		actsAtOnce := !intent.Paused && intent.Removal == nil && !followsOtherHost(c.proposed.Clusters[member])
		if before == nil || after == nil || !actsAtOnce {
			continue
		}
		for _, s := range estimatePrunes(before, intent.Bundle) {
			prune := partial.PruneOf(member, s.Object)
			if prune == nil || !after.Includes(s.Object) {
				continue
			}
			hasNoDelay := prune.State == v1alpha1.RemovalPending && c.current.Config.DeletionDelay.Duration == 0
			if hasNoDelay || removal.HasPassedBrake(*prune) {
				deletions = append(deletions, newChange(s.Action, member, source, s.Object.String()))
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
