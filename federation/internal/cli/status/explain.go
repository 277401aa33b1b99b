package status

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/atoll-federation/atoll/federation/internal/cli"
	"github.com/atoll-federation/atoll/federation/internal/cli/ref"
	"github.com/atoll-federation/atoll/federation/internal/report"
	"github.com/atoll-federation/atoll/federation/internal/snapshot"
)

const explainHelp = `For a source (fedns/NAME or fedaddon/NAME), show for each member why the source is or isn't placed there, why
it is or isn't in sync, which profiles and overrides apply, and what waits or is held. An add-on also has a health.
For a member (member/NAME), show its conditions, the same details for each source, and its workloads. For a profile
(nsprofile/NAME), list the sources that use it, and the members that it is limited to.
For a source or a profile, it also says what its rollout waits for.

For a workload (fedwl/NAMESPACE/NAME), show for each member why the workload is or isn't scheduled there, its
replicas and health, which timers are running, when it will move, and what an eviction waits for. If you have
permissions only in its namespace, you get what the workload's own status says.

KIND may be spelled in any way that kubectl accepts, and ns means fedns. It reads only the host.`

// ExplainCommand returns atollctl explain.
func ExplainCommand(env *cli.Env) *cobra.Command {
	var format cli.Format
	var subject ref.Ref
	cmd := &cobra.Command{
		Use:   "explain KIND/NAME",
		Short: "Explain where a namespace, an add-on or a workload is placed, and whether it is in sync",
		Long:  explainHelp,
		Example: `  atollctl explain fedns/team-a
  atollctl explain fedwl/team-a/web
  atollctl explain fedwl/web -n team-a
  atollctl explain fedaddon/ingress
  atollctl explain member eu-1
  atollctl explain nsprofile/baseline -o json`,
		RunE: cli.Run(func(ctx context.Context, _ []string) error {
			e, err := loadExplanation(ctx, env, subject)
			if err != nil {
				return err
			}
			if format.IsSet() {
				return format.Print(env.Out, e)
			}
			_, err = fmt.Fprint(env.Out, drawExplanation(newPage(env), e))
			return err
		}),
	}
	ref.Kinds{ref.Source, ref.Member, ref.Workload, ref.Profile, ref.Addon}.AddArgument(cmd, env, &subject)
	format.AddFlag(cmd)
	return cmd
}

func loadExplanation(ctx context.Context, env *cli.Env, subject ref.Ref) (report.Explanation, error) {
	var scope snapshot.Scope
	if subject.Kind == ref.Workload || subject.Kind == ref.Member {
		scope = snapshot.ScopeOf(subject)
	}
	host, s, err := snapshot.Load(ctx, env, scope.WithRollouts())
	if apierrors.IsForbidden(err) && subject.Kind != ref.Workload {
		namespace := "NAMESPACE"
		if subject.Kind == ref.Source {
			namespace = subject.Name
		}
		err = fmt.Errorf("%w\nTo see the workloads of your own namespace, run %s status -n %s, or %[2]s explain fedwl/%[3]s/NAME",
			err, env.Program, namespace)
	}
	if err != nil {
		return report.Explanation{}, err
	}

	if s.FleetError == nil {
		if err := s.LoadRevisions(ctx, host); err != nil {
			return report.Explanation{}, err
		}
	}
	return s.Reporter().Explain(subject)
}
