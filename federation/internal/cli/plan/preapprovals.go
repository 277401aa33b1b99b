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
	"github.com/atoll-federation/atoll/federation/internal/manifest"
	"github.com/atoll-federation/atoll/federation/internal/model"
	"github.com/atoll-federation/atoll/federation/internal/plan"
	"github.com/atoll-federation/atoll/federation/internal/removal"
	"github.com/atoll-federation/atoll/federation/internal/snapshot"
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
		bare[i] = object.withoutPreapprovals()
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
		// One annotation is enough for a deletion. The last choice is a profile or a Cluster, which serves many sources.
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
	// The controller-manager may also see the objects change one at a time, and record a prune for each.
	c.applyOneByOne(bare, func(object *inputObject, source model.SourceRef, before, partial plan.Outcome) {
		isRestored := func(id string) bool { return after[source].PruneOf("", manifest.ParseID(id)) == nil }
		for _, p := range newPreapprovals(before, partial) {
			if p.On == object.qualifiedName() && p.Member == "" && !slices.ContainsFunc(p.Objects, isRestored) {
				values[p.On].Insert(p.Value)
			}
		}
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

// newPreapprovals leaves out the deletions that waited before. A change must not approve what it doesn't cause.
func newPreapprovals(before, after plan.Outcome) []plan.Preapproval {
	return slices.DeleteFunc(slices.Clone(after.Preapprovals), func(p plan.Preapproval) bool {
		if p.Member != "" {
			return before.Intents[p.Member].Removal != nil
		}
		return !slices.ContainsFunc(p.Objects, func(id string) bool { return before.PruneOf("", manifest.ParseID(id)) == nil })
	})
}

// qualifiedName returns Kind/name or Kind/namespace/name.
func (o *inputObject) qualifiedName() string {
	return o.GetKind() + "/" + snapshot.Key(o)
}

// withoutPreapprovals returns the object itself if it has none, and otherwise a copy.
func (o *inputObject) withoutPreapprovals() *inputObject {
	annotations := maps.Clone(o.typed.GetAnnotations())
	if annotations[v1alpha1.AnnotationPreapproveDeletion] == "" {
		return o
	}
	delete(annotations, v1alpha1.AnnotationPreapproveDeletion)
	bare := *o
	bare.typed = o.typed.(runtime.Object).DeepCopyObject().(metav1.Object)
	bare.typed.SetAnnotations(annotations)
	return &bare
}
