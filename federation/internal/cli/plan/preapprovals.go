package plan

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/bundle"
	"github.com/atoll-federation/atoll/federation/internal/manifest"
	"github.com/atoll-federation/atoll/federation/internal/model"
	"github.com/atoll-federation/atoll/federation/internal/plan"
	"github.com/atoll-federation/atoll/federation/internal/removal"
	"github.com/atoll-federation/atoll/federation/internal/report"
	"github.com/atoll-federation/atoll/federation/internal/snapshot"
	"github.com/atoll-federation/atoll/util/text"
)

// preapproval is an annotation for one of the user's objects. Value replaces any that the object has.
type preapproval struct {
	Object     string `json:"object"`
	Namespace  string `json:"namespace,omitempty"`
	Location   string `json:"location"`
	Annotation string `json:"annotation"`
	Value      string `json:"value"`
}

// findPreapprovals adds the annotations that the changed objects lack to approve the deletions that they cause.
func (c *comparison) findPreapprovals(changed []*inputObject) {
	// A value must be complete, so it is worked out as if the objects had none yet.
	proposed := c.proposed.Clone()
	bare := make([]*inputObject, len(changed))
	after := c.after
	for i, object := range changed {
		bare[i] = object.withPreapprovals()
		if bare[i] != object {
			bare[i].applyTo(proposed)
		}
	}
	if !slices.Equal(bare, changed) {
		after = plan.Simulate(&proposed.Host, c.before)
	}

	values := map[string]sets.Set[string]{}
	for _, object := range changed {
		values[object.qualifiedName()] = sets.New[string]()
	}
	for source, outcome := range after {
		// One way to approve each deletion is enough. The last is on a profile or a Cluster, which serve many sources.
		chosen := map[string]plan.Preapproval{}
		for _, p := range newPreapprovals(c.before[source], outcome) {
			if values[p.On] != nil {
				chosen[fmt.Sprint(p.Member, p.Objects)] = p
			}
		}
		for _, p := range chosen {
			values[p.On].Insert(p.Value)
		}
	}
	c.warnAboutUncovered(after, func(p plan.Preapproval) bool { return values[p.On] != nil })

	// The controller-manager may also see the objects change one at a time, and record a prune for each.
	c.applyOneByOne(bare, func(object *inputObject, source model.SourceRef, before, partial plan.Outcome) []string {
		for _, p := range newPreapprovals(before, partial) {
			prune := pruneFor(partial, p)
			if p.On == object.qualifiedName() && p.Member == "" && isWithin(prune, after[source]) {
				values[p.On].Insert(p.Value)
			}
		}
		return values[object.qualifiedName()].UnsortedList()
	})

	for _, object := range changed {
		needed := sets.List(values[object.qualifiedName()])
		present := object.typed.GetAnnotations()[v1alpha1.AnnotationPreapproveDeletion]
		if slices.ContainsFunc(needed, func(value string) bool { return !removal.Lists(present, value) }) {
			c.cs.Preapprovals = append(c.cs.Preapprovals, preapproval{
				Object:     object.kindAndName(),
				Namespace:  object.GetNamespace(),
				Location:   object.Location,
				Annotation: v1alpha1.AnnotationPreapproveDeletion,
				Value:      strings.Join(needed, ","),
			})
		}
	}
}

// warnAboutUncovered names the sources with a new prune for which isUncovered leaves out a preapproval on a changed object.
func (c *comparison) warnAboutUncovered(after plan.Outcomes, isChanged func(plan.Preapproval) bool) {
	var names []string
	for _, source := range slices.Sorted(maps.Keys(after)) {
		isLeftOut := func(p plan.Preapproval) bool { return isChanged(p) && isUncovered(c.before[source], after[source], p) }
		if slices.ContainsFunc(after[source].Preapprovals, isLeftOut) {
			names = append(names, report.DisplayName(source))
		}
	}
	if len(names) > 0 {
		c.cs.warn("some deletions can't be approved in advance, since they would join an earlier prune that still waits, or "+
			"reach their members in stages; if they are held, approve them afterwards: %s", text.List(names))
	}
}

// newPreapprovals leaves out the deletions that waited before. A change must not approve what it doesn't cause.
func newPreapprovals(before, after plan.Outcome) []plan.Preapproval {
	return slices.DeleteFunc(slices.Clone(after.Preapprovals), func(p plan.Preapproval) bool {
		if p.Member != "" {
			return before.Intents[p.Member].Removal != nil
		}
		return isWithin(pruneFor(after, p), before) || isUncovered(before, after, p)
	})
}

// isUncovered reports whether a preapproval is for a new prune of several members, and can't be used. Either it would also
// approve what waited before in one of them, or a rollout would record the prune for fewer members than its value names.
func isUncovered(before, after plan.Outcome, p plan.Preapproval) bool {
	prune := pruneFor(after, p)
	if len(prune.Clusters) < 2 || isWithin(prune, before) {
		return false
	}
	waited := func(member string) bool { return hasPrunesOf(before, member, prune.Objects) }
	return slices.ContainsFunc(prune.Clusters, waited) || len(after.Rollouts) > 0
}

// pruneFor returns the prune that a preapproval is for. For a removal, it returns the zero value.
func pruneFor(outcome plan.Outcome, p plan.Preapproval) v1alpha1.Prune {
	for _, prune := range outcome.Inventory.Prunes {
		if !removal.HasPassedBrake(prune) && slices.Equal(prune.Objects, p.Objects) {
			return prune
		}
	}
	return v1alpha1.Prune{}
}

// isWithin reports whether an outcome prunes all of a prune's objects too, in all of its members.
func isWithin(prune v1alpha1.Prune, outcome plan.Outcome) bool {
	if len(prune.Clusters) == 0 {
		return hasPrunesOf(outcome, "", prune.Objects) // only a prune for all members applies to a member without a name
	}
	lacksOne := func(member string) bool { return !hasPrunesOf(outcome, member, prune.Objects) }
	return !slices.ContainsFunc(prune.Clusters, lacksOne)
}

func hasPrunesOf(outcome plan.Outcome, member string, objects []string) bool {
	return !slices.ContainsFunc(objects, func(id string) bool { return outcome.PruneOf(member, manifest.ParseID(id)) == nil })
}

// qualifiedName returns Kind/name or Kind/namespace/name.
func (o *inputObject) qualifiedName() string {
	return o.GetKind() + "/" + snapshot.Key(o)
}

// withPreapprovals returns the object itself if it has exactly the given ones, and otherwise a copy that has.
func (o *inputObject) withPreapprovals(values ...string) *inputObject {
	const key = v1alpha1.AnnotationPreapproveDeletion
	value := strings.Join(values, ",")
	if o.typed.GetAnnotations()[key] == value {
		return o
	}
	changed := *o
	changed.typed = o.typed.(runtime.Object).DeepCopyObject().(metav1.Object)
	changed.typed.SetAnnotations(bundle.With(o.typed.GetAnnotations(), key, value))
	return &changed
}
