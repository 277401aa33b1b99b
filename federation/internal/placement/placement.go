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
)

// Candidate is what placement knows of a member. Readiness is no part of it: a member that is down stays
// placed.
type Candidate struct {
	Name   string
	Labels map[string]string
	Region string
	// Duplicate marks a second registration of a member. It is never placed.
	Duplicate bool
}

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

// Verdict says whether a member is placed, and if not, why.
type Verdict string

// The verdicts. All but Placed read as the end of a sentence about members.
const (
	Placed       Verdict = ""
	NotNamed     Verdict = "not in clusterNames"
	NotSelected  Verdict = "not matched by clusterSelector"
	NotInRegions Verdict = "not in regions"
	IsDuplicate  Verdict = "a duplicate of another Cluster"
)

// IsUnsure reports whether the verdict on c rests on a region that is not known.
func (v Verdict) IsUnsure(c Candidate) bool {
	return v == NotInRegions && c.Region == ""
}

// Judge returns the first part of the rule that c fails, or Placed.
func (r Rule) Judge(c Candidate) Verdict {
	switch {
	case r.names != nil && !r.names.Has(c.Name):
		return NotNamed
	case r.selector != nil && !r.selector.Matches(labels.Set(c.Labels)):
		return NotSelected
	case r.regions != nil && !slices.Contains(r.regions, c.Region):
		return NotInRegions
	case c.Duplicate:
		return IsDuplicate
	}
	return Placed
}

// Unregistered returns, sorted, the names in clusterNames that no candidate has.
func (r Rule) Unregistered(candidates []Candidate) []string {
	if r.names == nil {
		return nil
	}
	missing := r.names.Clone()
	for _, c := range candidates {
		missing.Delete(c.Name)
	}
	return sets.List(missing)
}
