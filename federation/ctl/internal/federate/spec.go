package federate

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/ctl/internal/cli"
	"github.com/atoll-federation/atoll/federation/internal/manifest"
)

var policies = []string{string(v1alpha1.DeletionPolicyRetain), string(v1alpha1.DeletionPolicyDeleteContents), string(v1alpha1.DeletionPolicyDelete)}

// specFlags are the flags that make up a spec.
type specFlags struct {
	profiles, labels, annotations, members, regions []string
	selector, deletionPolicy, deselectPolicy        string
	adopt                                           bool
}

func (s *specFlags) addTo(cmd *cobra.Command, env *cli.Env) {
	f := cmd.Flags()
	f.StringSliceVar(&s.profiles, "profile", nil, "The NamespaceProfiles that furnish it, in order.")
	f.StringSliceVar(&s.labels, "label", nil, "A label of the namespace in the members, as key=value. Repeatable.")
	f.StringArrayVar(&s.annotations, "annotation", nil, "An annotation of the namespace in the members, as key=value. Repeatable.")
	f.StringSliceVar(&s.members, "member", nil, "Place it only in these members. Repeatable.")
	f.StringVar(&s.selector, "member-selector", "", "Place it only in members whose labels match, as in env=prod,tier!=edge.")
	f.StringSliceVar(&s.regions, "region", nil, "Place it only in members of these regions. Repeatable.")
	f.BoolVar(&s.adopt, "adopt", false, "Take over the namespace and its objects where a member already has them.")
	f.StringVar(&s.deletionPolicy, "deletion-policy", "", "What deleting the source removes from the members: Retain (nothing; the default), DeleteContents or Delete.")
	f.StringVar(&s.deselectPolicy, "deselect-policy", "", "The same, for a member that leaves the placement.")
	cli.Complete(cmd, "profile", env.CompleteNames(cli.NamespaceProfiles))
	cli.Complete(cmd, "member", env.CompleteNames(cli.Clusters))
	for _, flag := range []string{"deletion-policy", "deselect-policy"} {
		cli.Complete(cmd, flag, cobra.FixedCompletions(policies, cobra.ShellCompDirectiveNoFileComp))
	}
	for _, flag := range []string{"label", "annotation", "member-selector", "region"} {
		cli.Complete(cmd, flag, cobra.NoFileCompletions)
	}
}

// spec has only what the flags say. A flag that is given and empty, as from a shell variable that is not
// set, is refused: for a placement it would mean every member.
func (s *specFlags) spec(given *pflag.FlagSet) (spec v1alpha1.FederatedNamespaceSpec, err error) {
	for flag, values := range map[string][]string{"profile": s.profiles, "member": s.members, "region": s.regions, "member-selector": {s.selector}} {
		for i := range values {
			values[i] = strings.TrimSpace(values[i])
		}
		if given.Changed(flag) && (len(values) == 0 || slices.Contains(values, "")) {
			return spec, fmt.Errorf("--%s has an empty value: give one, or leave the flag out", flag)
		}
		if sets.New(values...).Len() < len(values) {
			return spec, fmt.Errorf("--%s has a name twice", flag)
		}
	}
	if spec.Profiles = s.profiles; s.adopt {
		spec.ConflictPolicy = v1alpha1.ConflictPolicyAdopt
	}
	var selector *metav1.LabelSelector
	var errs [5]error
	spec.Labels, errs[0] = cli.ParsePairs("label", s.labels)
	spec.Annotations, errs[1] = cli.ParsePairs("annotation", s.annotations)
	spec.DeletionPolicy, errs[2] = parsePolicy("deletion-policy", s.deletionPolicy)
	spec.DeselectPolicy, errs[3] = parsePolicy("deselect-policy", s.deselectPolicy)
	selector, errs[4] = parseSelector(s.selector)
	if s.members != nil || s.regions != nil || selector != nil {
		spec.Placement = &v1alpha1.Placement{ClusterNames: s.members, ClusterSelector: selector, Regions: s.regions}
	}
	var faults manifest.Faults
	faults.AddFields(manifest.ValidateMetadata(spec.Labels, spec.Annotations, field.NewPath("spec")))
	return spec, cmp.Or(cmp.Or(errs[:]...), faults.Err())
}

func parsePolicy(flag, value string) (v1alpha1.DeletionPolicy, error) {
	if i := slices.IndexFunc(policies, func(policy string) bool { return strings.EqualFold(policy, value) }); i >= 0 {
		return v1alpha1.DeletionPolicy(policies[i]), nil
	}
	if value != "" {
		return "", fmt.Errorf("--%s %q: give one of %s", flag, value, strings.Join(policies, ", "))
	}
	return "", nil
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
