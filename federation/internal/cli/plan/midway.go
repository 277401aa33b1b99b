package plan

import (
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/bundle"
	"github.com/atoll-federation/atoll/federation/internal/cli/inspect"
	"github.com/atoll-federation/atoll/federation/internal/cli/standing"
	"github.com/atoll-federation/atoll/federation/internal/delivery"
	"github.com/atoll-federation/atoll/federation/internal/plan"
)

// findMidwayDeletions adds what the controller would delete between two of the objects, though a later one wishes
// it again: kubectl writes them one at a time, and pruning has no delay. Only sources and profiles can drop an
// object, so no other kind is followed. It is pure.
func (p *changeSet) findMidwayDeletions(now, next *inspect.State, objects []*given, before, after plan.Outcomes) {
	changed := slices.DeleteFunc(slices.Clone(objects), func(g *given) bool { return g.action == actionNone })
	touched, lastTouch := make([][]string, len(changed)), map[string]int{}
	for i, g := range changed {
		touched[i] = g.bearsOn(now, next)
		for _, name := range touched[i] {
			lastTouch[name] = i
		}
	}

	s, found := now.Clone(), map[[3]string]bool{}
	for i, g := range changed {
		g.putInto(s)
		if namespace, is := g.typed.(*corev1.Namespace); is {
			_ = s.FollowShortWay(namespace) // suppose has reported it
		}
		unfinished := *s
		unfinished.Namespaces = map[string]*v1alpha1.FederatedNamespace{}
		for _, name := range touched[i] {
			if source := s.Namespaces[name]; source != nil && lastTouch[name] > i {
				unfinished.Namespaces[name] = source
			}
		}
		if len(unfinished.Namespaces) == 0 {
			continue
		}
		for source, outlook := range plan.Simulate(&unfinished.Host, nil) {
			if source.IsWorkload() {
				continue
			}
			name := source.Key()
			for member, midway := range outlook.Intents {
				if standing.AgentOf(s.Clusters[member]).FollowsAnother() {
					continue // the moment passes it by
				}
				for _, step := range onlyMidway(before[source].Intents[member], midway, after[source].Intents[member]) {
					if key := [3]string{name, member, step.Object.String()}; !found[key] {
						found[key] = true
						c := job{after: midway.Bundle}.change(member, step.Action, step.Object.String())
						c.Note = fmt.Sprintf("for a moment: %s/%s drops it before a later object wishes it again; apply that one first", g.GetKind(), g.GetName())
						p.Changes = append(p.Changes, c)
					}
				}
			}
		}
	}
}

// bearsOn returns the sources whose objects depend on g, before or after the apply.
func (g *given) bearsOn(now, next *inspect.State) []string {
	switch g.typed.(type) {
	case *v1alpha1.FederatedNamespace, *corev1.Namespace:
		return []string{g.GetName()}
	case *v1alpha1.NamespaceProfile:
		uses := func(source *v1alpha1.FederatedNamespace) bool {
			return source != nil && slices.Contains(source.Spec.Profiles, g.GetName())
		}
		return slices.DeleteFunc(slices.Collect(maps.Keys(now.Namespaces)), func(name string) bool { return !uses(now.Namespaces[name]) && !uses(next.Namespaces[name]) })
	}
	return nil
}

// onlyMidway returns what is taken away on the way from before to midway, and not on the way to after.
func onlyMidway(before, midway, after plan.Intent) []delivery.Step {
	if before.Bundle == nil || midway.Paused || midway.Removal != nil {
		return nil
	}
	takenAway := func(to *bundle.Bundle) []delivery.Step {
		return slices.DeleteFunc(delivery.Estimate(before.Bundle, to), func(s delivery.Step) bool { return !takesAway(s) })
	}
	steps := takenAway(midway.Bundle)
	if len(steps) == 0 || after.Bundle == nil {
		return steps
	}
	forGood := takenAway(after.Bundle)
	return slices.DeleteFunc(steps, func(s delivery.Step) bool {
		return slices.ContainsFunc(forGood, func(other delivery.Step) bool { return other.Object == s.Object })
	})
}
