package status

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/atoll-federation/atoll/federation/internal/cli"
	"github.com/atoll-federation/atoll/federation/internal/cli/observe"
	"github.com/atoll-federation/atoll/federation/internal/cli/ref"
)

// ExplainCommand returns the command explain.
func ExplainCommand(env *cli.Env) *cobra.Command {
	var format cli.Format
	var subject ref.Ref
	kinds := ref.Kinds{ref.Source, ref.Member, ref.Workload, ref.Profile}
	cmd := &cobra.Command{
		Use:   "explain KIND/NAME",
		Short: "Say why a source or a workload is or isn't in a member, and why it is or isn't in sync",
		Long: `For a source (fedns/NAME), say of each member why it is placed or not, whether it is in sync and else why,
which overrides hold there, and what is to be deleted. For a member (member/NAME), give its condition and
say the same of each source, and list its workloads. For a profile (nsprofile/NAME), list the sources that use it.

For a workload (fedwl/NAMESPACE/NAME), say of each member why it is picked or not, its replicas and health there,
which timers run, when it will move, and what an eviction waits for. With rights in its namespace only, you get
what its own status says.

KIND may be spelled in any way that kubectl takes, and ns stands for fedns. It reads only the host.`,
		Example: `  atollctl explain fedns/team-a
  atollctl explain fedwl/team-a/web
  atollctl explain member eu-1
  atollctl explain nsprofile/baseline -o json`,
		ValidArgsFunction: kinds.Complete(env),
		PreRunE: func(_ *cobra.Command, args []string) error {
			refs, err := kinds.Parse(args)
			if err != nil {
				return err
			}
			if subject = refs[0]; len(refs) > 1 {
				return errors.New("give only one object")
			}
			return nil
		},
		RunE: cli.Run(func(ctx context.Context, _ []string) error {
			e, err := readExplanation(ctx, env, subject)
			if err != nil {
				return err
			}
			if format.IsSet() {
				return format.Print(env.Out, e)
			}
			_, err = fmt.Fprint(env.Out, e.draw(newPage(env)))
			return err
		}),
	}
	format.AddFlag(cmd)
	return cmd
}

func readExplanation(ctx context.Context, env *cli.Env, subject ref.Ref) (explanation, error) {
	var scope observe.Scope
	if subject.Kind == ref.Workload || subject.Kind == ref.Member {
		scope = observe.About(subject)
	}
	host, snapshot, err := scope.Read(ctx, env)
	if err != nil {
		return explanation{}, err
	}
	if snapshot.FleetError != nil {
		return explain(snapshot, nil, subject)
	}
	profiles, err := host.Atoll.NamespaceProfiles().List(ctx, metav1.ListOptions{})
	if apierrors.IsForbidden(err) && subject.Kind != ref.Profile {
		e, failed := explain(snapshot, nil, subject)
		if subject.Kind != ref.Workload {
			e.Warnings = append(e.Warnings, fmt.Sprintf("the overrides of profiles are left out: %v", err))
		}
		return e, failed
	}
	if err != nil {
		return explanation{}, fmt.Errorf("listing the profiles: %w", host.Explain(err))
	}
	return explain(snapshot, profiles.Items, subject)
}
