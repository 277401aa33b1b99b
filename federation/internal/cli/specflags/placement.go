package specflags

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
	"github.com/atoll-federation/atoll/federation/internal/cli"
)

// Placement is the flags that select members.
type Placement struct {
	members, regions []string
	selector         string
}

// AddTo gives cmd the flags.
func (p *Placement) AddTo(cmd *cobra.Command, env *cli.Env) {
	f := cmd.Flags()
	f.StringSliceVar(&p.members, "member", nil, "Place it only in these members. Repeatable.")
	f.StringVar(&p.selector, "member-selector", "", "Place it only in members whose labels match, as in env=prod,tier!=edge.")
	f.StringSliceVar(&p.regions, "region", nil, "Place it only in members of these regions. Repeatable.")
	cli.Complete(cmd, "member", env.CompleteNames(cli.Clusters))
	cli.Complete(cmd, "member-selector", cobra.NoFileCompletions)
	cli.Complete(cmd, "region", cobra.NoFileCompletions)
}

// Parse returns nil if none of the flags is given.
func (p *Placement) Parse(given *pflag.FlagSet) (*v1alpha1.Placement, error) {
	selector, err := parseSelector(strings.TrimSpace(p.selector))
	err = cmp.Or(TrimNames(given, "member", p.members), TrimNames(given, "region", p.regions), TrimNames(given, "member-selector", []string{p.selector}), err)
	if err != nil || p.members == nil && p.regions == nil && selector == nil {
		return nil, err
	}
	return &v1alpha1.Placement{ClusterNames: p.members, ClusterSelector: selector, Regions: p.regions}, nil
}

var operators = map[selection.Operator]metav1.LabelSelectorOperator{
	selection.Equals: metav1.LabelSelectorOpIn, selection.DoubleEquals: metav1.LabelSelectorOpIn, selection.In: metav1.LabelSelectorOpIn,
	selection.NotEquals: metav1.LabelSelectorOpNotIn, selection.NotIn: metav1.LabelSelectorOpNotIn,
	selection.Exists: metav1.LabelSelectorOpExists, selection.DoesNotExist: metav1.LabelSelectorOpDoesNotExist,
}

// parseSelector does what metav1.ParseToLabelSelector doesn't: it takes !=, and keeps both of a=1,a=2.
func parseSelector(written string) (*metav1.LabelSelector, error) {
	requirements, err := labels.ParseToRequirements(written)
	if err != nil {
		return nil, fmt.Errorf("--member-selector: %w", err)
	}
	if len(requirements) == 0 {
		return nil, nil
	}
	selector := &metav1.LabelSelector{}
	for _, r := range requirements {
		operator, values := operators[r.Operator()], r.Values().List()
		_, taken := selector.MatchLabels[r.Key()]
		switch {
		case operator == "":
			return nil, fmt.Errorf("--member-selector: a placement can't compare numbers, as %s does", r.String())
		case operator == metav1.LabelSelectorOpIn && len(values) == 1 && !taken:
			selector.MatchLabels = labels.Merge(selector.MatchLabels, labels.Set{r.Key(): values[0]})
		default:
			selector.MatchExpressions = append(selector.MatchExpressions, metav1.LabelSelectorRequirement{Key: r.Key(), Operator: operator, Values: values})
		}
	}
	return selector, nil
}
