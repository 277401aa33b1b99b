// Package placement decides which members a source goes to. It is pure, and imports no client.
package placement

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metav1validation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/model"
)

// Rule is a checked Placement. The zero Rule selects every member.
type Rule struct {
	// Each is nil if that part was not given. Given and empty, a list selects nothing.
	names    sets.Set[string]
	regions  []string
	selector labels.Selector
}

// Compile checks p, which may be nil, and names its faults by path.
func Compile(p *v1alpha1.Placement, path *field.Path) (Rule, field.ErrorList) {
	if p == nil {
		return Rule{}, nil
	}
	rule := Rule{regions: p.Regions}
	if p.ClusterNames != nil {
		rule.names = sets.New(p.ClusterNames...)
	}
	if p.ClusterSelector == nil {
		return rule, nil
	}
	path = path.Child("clusterSelector")
	if errs := metav1validation.ValidateLabelSelector(p.ClusterSelector, metav1validation.LabelSelectorValidationOptions{}, path); len(errs) > 0 {
		return Rule{}, errs
	}
	var err error
	if rule.selector, err = metav1.LabelSelectorAsSelector(p.ClusterSelector); err != nil {
		return Rule{}, field.ErrorList{field.Invalid(path, field.OmitValueType{}, err.Error())}
	}
	return rule, nil
}

// Reason says whether a member is placed, and if not, why.
type Reason string

// The verdicts. All but Placed read as the end of a sentence about members.
const (
	Placed       Reason = ""
	NotNamed     Reason = "not in clusterNames"
	NotSelected  Reason = "not matched by clusterSelector"
	NotInRegions Reason = "not in regions"
	IsDuplicate  Reason = "a duplicate of another Cluster"
)

// IsUncertain reports whether the verdict on c rests on a region that is not known.
func (v Reason) IsUncertain(c model.Member) bool {
	return v == NotInRegions && c.Region == ""
}

// Evaluate returns the first part of the rule that c fails, or Placed.
func (r Rule) Evaluate(c model.Member) Reason {
	switch {
	case r.names != nil && !r.names.Has(c.Name):
		return NotNamed
	case r.selector != nil && !r.selector.Matches(labels.Set(c.Labels)):
		return NotSelected
	case r.regions != nil && !slices.Contains(r.regions, c.Region):
		return NotInRegions
	case c.IsDuplicate():
		return IsDuplicate
	}
	return Placed
}

// Matches reports whether the rule selects a member.
func (r Rule) Matches(member model.Member) bool {
	return r.Evaluate(member) == Placed
}

// Unregistered returns, sorted, the names in clusterNames that no candidate has.
func (r Rule) Unregistered(candidates []model.Member) []string {
	if r.names == nil {
		return nil
	}
	missing := r.names.Clone()
	for _, c := range candidates {
		missing.Delete(c.Name)
	}
	return sets.List(missing)
}
