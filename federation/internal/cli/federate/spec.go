package federate

import (
	"cmp"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/cli"
	"github.com/atoll-federation/atoll/federation/internal/cli/specflags"
	"github.com/atoll-federation/atoll/federation/internal/manifest"
)

var policies = specflags.Choices[v1alpha1.DeletionPolicy]{v1alpha1.DeletionPolicyRetain, v1alpha1.DeletionPolicyDeleteContents, v1alpha1.DeletionPolicyDelete}

// specFlags are the flags that make up a spec.
type specFlags struct {
	placement                      specflags.Placement
	profiles, labels, annotations  []string
	deletionPolicy, deselectPolicy string
	adopt                          bool
}

func (s *specFlags) addTo(cmd *cobra.Command, env *cli.Env) {
	f := cmd.Flags()
	f.StringSliceVar(&s.profiles, "profile", nil, "The NamespaceProfiles that furnish it, in order.")
	f.StringSliceVar(&s.labels, "label", nil, "A label of the namespace in the members, as key=value. Repeatable.")
	f.StringArrayVar(&s.annotations, "annotation", nil, "An annotation of the namespace in the members, as key=value. Repeatable.")
	s.placement.AddTo(cmd, env)
	f.BoolVar(&s.adopt, "adopt", false, "Take over the namespace and its objects where a member already has them.")
	f.StringVar(&s.deletionPolicy, "deletion-policy", "", "What deleting the source removes from the members: Retain (nothing; the default), DeleteContents or Delete.")
	f.StringVar(&s.deselectPolicy, "deselect-policy", "", "The same, for a member that leaves the placement.")
	cli.Complete(cmd, "profile", env.CompleteNames(cli.NamespaceProfiles))
	for _, flag := range []string{"deletion-policy", "deselect-policy"} {
		policies.Complete(cmd, flag)
	}
	for _, flag := range []string{"label", "annotation"} {
		cli.Complete(cmd, flag, cobra.NoFileCompletions)
	}
}

// spec has only what the flags say.
func (s *specFlags) spec(given *pflag.FlagSet) (spec v1alpha1.FederatedNamespaceSpec, err error) {
	if err := specflags.TrimNames(given, "profile", s.profiles); err != nil {
		return spec, err
	}
	if spec.Profiles = s.profiles; s.adopt {
		spec.ConflictPolicy = v1alpha1.ConflictPolicyAdopt
	}
	var errs [5]error
	spec.Labels, errs[0] = cli.ParsePairs("label", s.labels)
	spec.Annotations, errs[1] = cli.ParsePairs("annotation", s.annotations)
	spec.DeletionPolicy, errs[2] = policies.Parse("deletion-policy", s.deletionPolicy)
	spec.DeselectPolicy, errs[3] = policies.Parse("deselect-policy", s.deselectPolicy)
	spec.Placement, errs[4] = s.placement.Parse(given)
	var faults manifest.Errors
	faults.AddFields(manifest.ValidateMetadata(spec.Labels, spec.Annotations, field.NewPath("spec")))
	return spec, cmp.Or(cmp.Or(errs[:]...), faults.Err())
}
