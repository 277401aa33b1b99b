package render

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/manifest"
	"github.com/atoll-federation/atoll/federation/internal/model"
	"github.com/atoll-federation/atoll/federation/internal/placement"
)

// override is a validated Override. Its target is looked up only when the layers are composed.
type override struct {
	change manifest.Change
	omit   bool
	// target is nil for the Namespace.
	target *v1alpha1.OverrideTarget
	// rule is the override's placement, and layerRule that of its profile. Each is nil if it selects every member.
	rule, layerRule *placement.Rule
	// entry names the override in messages.
	entry string
}

func (o *override) appliesTo(member model.Member) bool {
	return (o.rule == nil || o.rule.Matches(member)) && (o.layerRule == nil || o.layerRule.Matches(member))
}

// targetRef returns a target as it is written, or the zero Ref for nil.
func targetRef(target *v1alpha1.OverrideTarget) manifest.Ref {
	if target == nil {
		return manifest.Ref{}
	}
	return manifest.Ref{GroupKind: schema.ParseGroupKind(target.Kind), Namespace: target.Namespace, Name: target.Name}
}

// isTarget reports whether a target selects an object. A kind without a group matches every group. To tell a core kind from
// another of the same name, users write its empty group, as in "Service.".
func isTarget(target *v1alpha1.OverrideTarget, ref manifest.Ref) bool {
	want := targetRef(target)
	return ref.Name == want.Name && ref.Kind == want.Kind &&
		(!strings.Contains(target.Kind, ".") || ref.Group == want.Group) &&
		(want.Namespace == "" || ref.Namespace == "" || ref.Namespace == want.Namespace)
}

// IsOmitted reports whether overrides that have not been validated leave an object out of a member.
func IsOmitted(overrides []v1alpha1.Override, ref manifest.Ref, member model.Member) bool {
	return slices.ContainsFunc(overrides, func(o v1alpha1.Override) bool {
		if !o.Omit || o.Target == nil || !isTarget(o.Target, ref) {
			return false
		}
		rule, _ := CompilePlacement(o.Placement)
		return rule != nil && rule.Matches(member)
	})
}

// resolvedOverride is an override whose target has been found.
type resolvedOverride struct {
	*override
	ref manifest.Ref
}

// resolveOverrides finds the target of each override, and tries the override on it. Which earlier overrides apply too
// depends on the member. So an override is accepted if it works on the original target, or on the result of any earlier
// override.
func (c *Contents) resolveOverrides(layers []*Layer) manifest.Errors {
	var errs manifest.Errors
	// versions holds, for each target, its originals and the results of its overrides so far.
	versions := map[manifest.Ref][]*manifest.Manifest{}
	for i, l := range layers {
		for _, o := range l.overrides {
			originals, err := c.findTarget(o)
			if err != nil {
				errs = append(errs, manifest.EntryError(o.entry, targetRef(o.target), err))
				continue
			}
			ref := originals[0].Ref
			if l.selfService && c.overridesAdministrator(o, originals[0], layers[i+1:]) {
				continue
			}
			c.overrides = append(c.overrides, resolvedOverride{override: o, ref: ref})
			if o.omit {
				continue
			}
			if versions[ref] == nil {
				for _, it := range originals {
					versions[ref] = append(versions[ref], &it.Manifest)
				}
			}
			changed, err := c.applyToAny(o, versions[ref])
			if err != nil {
				errs = append(errs, manifest.EntryError(o.entry, ref, err))
				continue
			}
			versions[ref] = append(versions[ref], changed)
		}
	}
	return errs
}

// findTarget returns the versions of an override's target.
func (c *Contents) findTarget(o *override) (versions []*item, err error) {
	if o.target == nil {
		return c.items[:1], nil
	}
	kinds, namespaces := sets.New[string](), sets.New[string]()
	for _, it := range c.items {
		if isTarget(o.target, it.Ref) && (c.namespace == "" || cmp.Or(o.target.Namespace, c.namespace) == c.namespace) {
			versions = append(versions, it)
			kinds.Insert(it.Kind + "." + it.Group)
			namespaces.Insert(it.Namespace)
		}
	}
	copyIndex := slices.IndexFunc(versions, func(it *item) bool { return it.isCopy })
	switch {
	case len(versions) == 0 && targetRef(o.target).GroupKind == manifest.Namespace && c.namespace != "":
		return nil, errors.New("the target is another namespace; leave it out to change this one")
	case len(versions) == 0:
		return nil, fmt.Errorf("no manifest has the kind %q and the name %q", o.target.Kind, targetRef(o.target).Key())
	case kinds.Len() > 1:
		return nil, fmt.Errorf("the target is ambiguous; write its kind as one of %q", sets.List(kinds))
	case namespaces.Len() > 1:
		return nil, fmt.Errorf("the target is ambiguous; set its namespace to one of %q", sets.List(namespaces))
	case o.omit && versions[0] == c.items[0]:
		return nil, errors.New("the Namespace can't be omitted; leave the members out of the placement")
	case copyIndex >= 0 && !o.omit:
		return nil, fmt.Errorf("the target is a copy (%s), which can't be overridden", versions[copyIndex].entry)
	}
	return versions, nil
}

// applyToAny applies an override to the latest version of its target that it works on, so that changes accumulate. If it
// works on none, the error is the one for the first version.
func (c *Contents) applyToAny(o *override, versions []*manifest.Manifest) (changed *manifest.Manifest, err error) {
	for _, version := range slices.Backward(versions) {
		changed, err = c.apply(o, version, manifest.Placeholder)
		if err == nil {
			break
		}
	}
	return changed, err
}

// apply returns the result of an override. It doesn't modify the target.
func (c *Contents) apply(o *override, target *manifest.Manifest, lookup manifest.Lookup) (*manifest.Manifest, error) {
	change, err := o.change.Expand(lookup)
	if err != nil {
		return nil, err
	}
	changed, err := change.Apply(target, c.namespace)
	if err != nil {
		return nil, err
	}
	if changed.Ref != c.items[0].Ref {
		return &changed, nil
	}

	// The Namespace has its own limits, and doesn't count towards the size of the manifests.
	changed.Size = 0
	var errs manifest.Errors
	errs.AddFields(validateNameLabel(changed.Labels, c.namespace, field.NewPath("metadata")))
	errs.AddFields(validateAnnotationSize(changed.Annotations, field.NewPath("metadata")))
	return &changed, errs.Err()
}

// unknownValue is a label value that no override sets. It is random, so that no variable has it either.
var unknownValue = rand.Text()

// withUnknownValues returns a Namespace in which some labels have unknownValue. It shows which of them an override sets.
func withUnknownValues(namespace manifest.Manifest, labels map[string]string) manifest.Manifest {
	namespace.Labels = maps.Clone(namespace.Labels)
	for key := range labels {
		// Overrides are valid only if this label has the namespace's name.
		if key != corev1.LabelMetadataName {
			namespace.Labels[key] = unknownValue
		}
	}
	return namespace
}

// UnusedOverrides returns, in order, the entries of the overrides whose placement selects none of the members.
func (c *Contents) UnusedOverrides(members []model.Member) []string {
	var entries []string
	for _, o := range c.overrides {
		if o.rule != nil && !slices.ContainsFunc(members, o.appliesTo) {
			entries = append(entries, o.entry)
		}
	}
	return entries
}
