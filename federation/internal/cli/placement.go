package cli

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
)

// PlacementFlags holds the flags from which federate and wrap build a placement.
type PlacementFlags struct {
	members, regions []string
	selector         string
}

// AddTo adds the flags to cmd.
func (p *PlacementFlags) AddTo(cmd *cobra.Command, env *Env) {
	f := cmd.Flags()
	f.StringSliceVar(&p.members, "member", nil, "Select only these members. Can be repeated.")
	f.StringVar(&p.selector, "member-selector", "",
		"Select only members whose labels match this selector, for example env=prod,tier!=edge.")
	f.StringSliceVar(&p.regions, "region", nil, "Select only members in these regions. Can be repeated.")
	Complete(cmd, "member", env.CompleteNames(Clusters))
	CompleteNothing(cmd, "member-selector", "region")
}

// Parse returns the placement that the flags describe, or nil if none of them is given.
func (p *PlacementFlags) Parse(flags *pflag.FlagSet) (*v1alpha1.Placement, error) {
	selector, err := parseSelector(strings.TrimSpace(p.selector))
	err = cmp.Or(
		TrimNames(flags, "member", p.members),
		TrimNames(flags, "region", p.regions),
		TrimNames(flags, "member-selector", []string{p.selector}),
		err,
	)
	if err != nil {
		return nil, err
	}
	if p.members == nil && p.regions == nil && selector == nil {
		return nil, nil
	}
	return &v1alpha1.Placement{ClusterNames: p.members, ClusterSelector: selector, Regions: p.regions}, nil
}

var selectorOperators = map[selection.Operator]metav1.LabelSelectorOperator{
	selection.Equals:       metav1.LabelSelectorOpIn,
	selection.DoubleEquals: metav1.LabelSelectorOpIn,
	selection.In:           metav1.LabelSelectorOpIn,
	selection.NotEquals:    metav1.LabelSelectorOpNotIn,
	selection.NotIn:        metav1.LabelSelectorOpNotIn,
	selection.Exists:       metav1.LabelSelectorOpExists,
	selection.DoesNotExist: metav1.LabelSelectorOpDoesNotExist,
}

// parseSelector parses a label selector. Unlike metav1.ParseToLabelSelector, it supports !=, and keeps both
// requirements of a=1,a=2.
func parseSelector(expression string) (*metav1.LabelSelector, error) {
	requirements, err := labels.ParseToRequirements(expression)
	if err != nil {
		return nil, fmt.Errorf("--member-selector: %w", err)
	}
	if len(requirements) == 0 {
		return nil, nil
	}
	selector := &metav1.LabelSelector{}
	for _, r := range requirements {
		operator := selectorOperators[r.Operator()]
		values := r.Values().List()
		_, hasKey := selector.MatchLabels[r.Key()]
		switch {
		case operator == "":
			return nil, fmt.Errorf("--member-selector: a placement can't compare numbers, as %s does", r.String())
		case operator == metav1.LabelSelectorOpIn && len(values) == 1 && !hasKey:
			selector.MatchLabels = labels.Merge(selector.MatchLabels, labels.Set{r.Key(): values[0]})
		default:
			selector.MatchExpressions = append(selector.MatchExpressions, metav1.LabelSelectorRequirement{
				Key:      r.Key(),
				Operator: operator,
				Values:   values,
			})
		}
	}
	return selector, nil
}
