package plan

import (
	"fmt"
	"maps"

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
	c.applyOneByOne(changed, func(object *inputObject, source model.SourceRef, _, partial plan.Outcome) []string {
		for _, deletion := range c.transientDeletions(source, partial) {
			key := [3]string{string(source), deletion.Member, deletion.Object}
			if !reported.Has(key) {
				reported.Insert(key)
				deletion.Note = fmt.Sprintf("for a moment: %s drops it before a later object adds it again; apply that one first",
					object.kindAndName())
				c.cs.Changes = append(c.cs.Changes, deletion)
			}
		}
		return nil
	})
}

// applyOneByOne simulates the host after each object, and calls visit with the outcomes before and after it for each
// source that it affects. It covers only the sources that several of the objects affect. A Cluster counts for the sources
// that other kinds of object affect, since the order of Clusters alone makes no difference to any member.
//
// The later steps assume that the object has the preapprovals that visit returns.
func (c *comparison) applyOneByOne(
	changed []*inputObject, visit func(object *inputObject, source model.SourceRef, before, after plan.Outcome) []string,
) {
	covered := c.sourcesCoveredBy(changed)
	affected := make([]sets.Set[model.SourceRef], len(changed))
	changes := map[model.SourceRef]int{}
	for i, object := range changed {
		affected[i] = c.sourcesCoveredBy(changed[i : i+1])
		if c.changesMember(object) {
			affected[i] = covered
		}
		for source := range affected[i] {
			changes[source]++
		}
	}

	s := c.current.Clone()
	latest := maps.Clone(c.before)
	for i, object := range changed {
		object.applyTo(s)
		if namespace, ok := object.typed.(*corev1.Namespace); ok {
			_ = s.AutoFederate(namespace) // propose has reported the error
		}
		sources := affected[i].Clone()
		maps.DeleteFunc(sources, func(source model.SourceRef, _ sets.Empty) bool { return changes[source] == 1 })
		if sources.Len() == 0 {
			continue
		}
		outcomes := plan.Simulate(hostWithOnly(s.Host, sources), latest)
		preapprovals := sets.New[string]()
		for _, source := range sets.List(sources.Intersection(sets.KeySet(outcomes))) {
			preapprovals.Insert(visit(object, source, latest[source], outcomes[source])...)
		}
		if preapprovals.Len() > 0 {
			object.withPreapprovals(sets.List(preapprovals)...).applyTo(s)
			outcomes = plan.Simulate(hostWithOnly(s.Host, sources), outcomes)
		}
		for source := range sources {
			latest[source] = outcomes[source]
		}
	}
}

// hostWithOnly returns a host with some of its sources, and with all else in their namespaces. Their prunes depend on no
// more than that, and simulating all others for each object is slow.
func hostWithOnly(host plan.Host, sources sets.Set[model.SourceRef]) *plan.Host {
	namespaces := sets.New[string]()
	for source := range sources {
		namespaces.Insert(source.Namespace())
	}
	host.Namespaces = maps.Clone(host.Namespaces)
	host.Workloads = maps.Clone(host.Workloads)
	host.Addons = maps.Clone(host.Addons)
	maps.DeleteFunc(host.Namespaces, func(name string, _ *v1alpha1.FederatedNamespace) bool { return !namespaces.Has(name) })
	maps.DeleteFunc(host.Workloads, func(_ string, w *v1alpha1.FederatedWorkload) bool { return !namespaces.Has(w.Namespace) })
	maps.DeleteFunc(host.Addons, func(name string, _ *v1alpha1.FederatedAddon) bool {
		return !sources.Has(model.AddonRef(name))
	})
	return &host
}

// changesMember reports whether an object changes what a placement can select a registered member by.
func (c *comparison) changesMember(object *inputObject) bool {
	cluster, isCluster := object.typed.(*v1alpha1.Cluster)
	if !isCluster || c.current.Clusters[cluster.Name] == nil {
		return false
	}
	before, after := model.MemberFromCluster(c.current.Clusters[cluster.Name]), model.MemberFromCluster(cluster)
	return !maps.Equal(before.Labels, after.Labels) || before.Region != after.Region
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
