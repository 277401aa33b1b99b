package plan

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/tools/cache"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/apply"
	"github.com/atoll-federation/atoll/federation/internal/bundle"
	"github.com/atoll-federation/atoll/federation/internal/manifest"
	"github.com/atoll-federation/atoll/federation/internal/member"
	"github.com/atoll-federation/atoll/federation/internal/model"
	"github.com/atoll-federation/atoll/util/text"
)

// An object depends on its Namespace, and on the CustomResourceDefinition of its kind. This file handles the plans that
// create, change or delete those.

// prerequisites holds the steps of one member's dry runs that other objects depend on.
type prerequisites struct {
	namespaces  map[string]apply.Step
	definitions map[schema.GroupKind]apply.Step
}

func findPrerequisites(tasks []task, results []*dryRunResult) prerequisites {
	p := prerequisites{namespaces: map[string]apply.Step{}, definitions: map[schema.GroupKind]apply.Step{}}
	for i, result := range results {
		if result == nil {
			continue
		}
		for _, s := range result.steps {
			desired := tasks[i].after.Find(s.Object)
			switch {
			case s.Object.GroupKind == manifest.Namespace && s.Action == actionCreate:
				p.namespaces[s.Object.Name] = s
			case s.Object.GroupKind == manifest.CRD && desired != nil:
				kind, _ := desired.DefinedKind()
				p.definitions[kind] = s
			}
		}
	}
	return p
}

// of returns the step that one of a bundle's objects depends on. A dry run allows for the bundle's own Namespaces by itself.
func (p prerequisites) of(b *bundle.Bundle, object manifest.Ref) (step apply.Step, found bool) {
	step, found = p.namespaces[b.NameOf(object).Namespace]
	if !found || b.Find(step.Object) != nil {
		step, found = p.definitions[object.GroupKind]
	}
	return step, found
}

// repeatWithoutDependents corrects the results in which a member has refused an object that depends on a step, since a dry run
// doesn't take that step. The changes of all such objects are estimated, and dryRun is called again for the others.
func repeatWithoutDependents(tasks []task, results []*dryRunResult, dryRun func(task) *dryRunResult) {
	p := findPrerequisites(tasks, results)
	for i, t := range tasks {
		if results[i] == nil || len(results[i].problems) == 0 {
			continue
		}
		steps, notes := t.estimateDependents(p)
		isDependent := func(problem model.Problem) bool {
			return problem.Reason == v1alpha1.ReasonApplyFailed && notes[problem.Object] != ""
		}
		if !slices.ContainsFunc(results[i].problems, isDependent) {
			continue
		}
		t.after = withProtected(t.after, steps)
		results[i] = dryRun(t)
		if r := results[i]; r != nil {
			r.steps = append(r.steps, steps...)
			r.untried = sets.KeySet(notes)
			maps.Copy(notes, r.notes)
			r.notes = notes
		}
	}
}

// estimateDependents returns the writes of the objects that depend on a step, with a note for each object's name.
func (t task) estimateDependents(p prerequisites) (steps []apply.Step, notes map[string]string) {
	notes = map[string]string{}
	add := func(before *bundle.Bundle, isNew bool) {
		for _, s := range apply.Estimate(before, t.after) {
			needed, found := p.of(t.after, s.Object)
			if found && !isPrune(s) && isNew == (needed.Action == actionCreate) {
				steps = append(steps, s)
				notes[s.Object.String()] = fmt.Sprintf("the member can't check it until %s is applied", needed.Object)
			}
		}
	}
	add(nil, true) // no object exists before its namespace or its kind does
	add(t.before, false)
	return steps, notes
}

// withProtected returns a bundle that neither writes nor deletes the objects of some steps.
func withProtected(b *bundle.Bundle, steps []apply.Step) *bundle.Bundle {
	rest := b.WithChanges(b.Prunes, b.Transfers)
	rest.Protected = slices.Clone(b.Protected)
	for _, s := range steps {
		rest.Protected = append(rest.Protected, s.Object)
	}
	isProtected := func(o bundle.Object) bool { return slices.Contains(rest.Protected, o.Ref) }
	rest.Objects = slices.DeleteFunc(slices.Clone(b.Objects), isProtected)
	rest.Hooks = slices.DeleteFunc(slices.Clone(b.Hooks), isProtected)
	return rest
}

// describeCustomResources returns a note for each CustomResourceDefinition that a result deletes, at once or on approval. It
// names the objects that the member has of that kind, whoever created them.
func (t task) describeCustomResources(ctx context.Context, session member.Session, r dryRunResult) map[string]string {
	if t.before == nil {
		return nil
	}
	notes := map[string]string{}
	for definition := range t.before.All() {
		isHeld := func(p model.Problem) bool {
			return p.Reason == v1alpha1.ReasonDeletionHeld && p.Object == definition.String()
		}
		if definition.GroupKind == manifest.CRD &&
			(indexOfStep(r.steps, definition.Ref, actionDelete) >= 0 || slices.ContainsFunc(r.problems, isHeld)) {
			notes[definition.String()] = describeObjectsOf(ctx, session, &definition.Object)
		}
	}
	return notes
}

func describeObjectsOf(ctx context.Context, session member.Session, definition *manifest.Object) string {
	const limit = 500
	ctx, cancel := context.WithTimeout(ctx, apply.RequestTimeout)
	defer cancel()
	list, err := session.Client().Resource(resourceOf(definition)).List(ctx, metav1.ListOptions{Limit: limit})
	if err != nil {
		return "its objects can't be listed: " + session.Describe(err)
	}
	var names []string
	for i := range list.Items {
		names = append(names, cache.MetaObjectToName(&list.Items[i]).String())
	}
	switch {
	case len(names) == 0:
		return "the member has no such objects now"
	case list.Continue != "":
		return "deleted with it: at least " + text.List(names)
	}
	return "deleted with it: " + text.List(names)
}

// resourceOf returns the resource that a CustomResourceDefinition defines, in a version that is served.
func resourceOf(definition *manifest.Object) (resource schema.GroupVersionResource) {
	resource.Resource, resource.Group, _ = strings.Cut(definition.Name, ".")
	value, _, _ := unstructured.NestedFieldNoCopy(definition.Content, "spec", "versions")
	versions, _ := value.([]any)
	for _, item := range versions {
		if version, _ := item.(map[string]any); version["served"] == true {
			resource.Version, _ = version["name"].(string)
		}
	}
	return resource
}
