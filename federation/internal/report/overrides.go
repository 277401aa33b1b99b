package report

import (
	"path"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/placement"
	"github.com/atoll-federation/atoll/federation/internal/plan"
)

// This file works out which profiles and overrides apply in a member.

// OverrideView identifies an entry of spec.overrides.
type OverrideView struct {
	// Profile is empty for one of the source's own overrides.
	Profile string `json:"profile,omitempty"`
	Index   int    `json:"index"`
	// Target is Kind/name, Kind/namespace/name, or Namespace.
	Target string `json:"target"`
	// Omit is true if the override leaves its target out.
	Omit bool `json:"omit,omitempty"`
}

// SkippedProfile is a profile that doesn't apply in a member.
type SkippedProfile struct {
	Name string `json:"name"`
	// Placement says why the profile's placement doesn't select the member.
	Placement string `json:"placement"`
}

// layer is a profile or, if it has no profile, the source's own spec. A rule is nil if its placement is invalid.
type layer struct {
	profile   string
	rule      *placement.Rule
	overrides []v1alpha1.Override
	// rules has the rule of each override.
	rules []*placement.Rule
}

func newLayer(profile string, p *v1alpha1.Placement, overrides []v1alpha1.Override) layer {
	l := layer{profile: profile, rule: compilePlacement(p), overrides: overrides}
	for _, o := range overrides {
		l.rules = append(l.rules, compilePlacement(o.Placement))
	}
	return l
}

// layersOf returns a source's layers in the order in which they apply: its profiles, and then its own spec.
func (x Explainer) layersOf(s *SourceView) []layer {
	var layers []layer
	if namespace, ok := s.Object.(*v1alpha1.FederatedNamespace); ok {
		for _, name := range namespace.Spec.Profiles {
			if profile := x.host.Profiles[name]; profile != nil {
				layers = append(layers, newLayer(name, profile.Spec.Placement, profile.Spec.Overrides))
			}
		}
	}
	return append(layers, newLayer("", nil, s.Source.Overrides))
}

// addLayers sets Overrides and SkippedProfiles.
func (d *Detail) addLayers(layers []layer, outcome plan.Outcome) {
	member := d.MemberView.Model
	for _, l := range layers {
		if l.rule != nil && !l.rule.Matches(member) {
			d.SkippedProfiles = append(d.SkippedProfiles, SkippedProfile{Name: l.profile, Placement: l.rule.Explain(member)})
			continue
		}
		for i, o := range l.overrides {
			if l.rules[i] == nil || !l.rules[i].Matches(member) || !o.Omit && lacksTarget(outcome, member.Name, o.Target) {
				continue
			}
			view := OverrideView{Profile: l.profile, Index: i, Target: "Namespace", Omit: o.Omit}
			if o.Target != nil {
				view.Target = path.Join(o.Target.Kind, o.Target.Namespace, o.Target.Name)
			}
			d.Overrides = append(d.Overrides, view)
		}
	}
}

// lacksTarget reports whether a member is known not to get an override's target, because that is omitted there or comes from
// a profile that doesn't apply there.
func lacksTarget(outcome plan.Outcome, member string, target *v1alpha1.OverrideTarget) bool {
	b := outcome.Intents[member].Bundle
	if target == nil || b == nil || b.IsRemoval() || outcome.Frozen {
		return false
	}
	kind := schema.ParseGroupKind(target.Kind)
	for o := range b.All() {
		isInNamespace := o.Namespace == "" || target.Namespace == "" || o.Namespace == target.Namespace
		if o.Kind == kind.Kind && (kind.Group == "" || o.Group == kind.Group) && o.Name == target.Name && isInNamespace {
			return false
		}
	}
	return true
}
