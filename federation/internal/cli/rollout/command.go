// Package rollout implements atollctl rollout, apart from the subcommand status, which package status draws.
//
// It guarantees that:
//   - a request is made only on a status of the latest generation, and is never applied to another rollout or stage than
//     the one that was read first;
//   - a command succeeds only once the status reflects its request, so that the next command can't see the old state;
//   - it needs permissions only on the object that it is given.
package rollout

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/cli"
	"github.com/atoll-federation/atoll/federation/internal/cli/ref"
	"github.com/atoll-federation/atoll/federation/internal/cli/status"
)

// otherVerbs says what takes the place of kubectl's other verbs.
var otherVerbs = map[string]string{
	"undo":   "use rollout abort, or apply the earlier spec if the rollout is complete",
	"pause":  "use the command pause",
	"resume": "use the command resume",
}

// Command returns atollctl rollout.
func Command(env *cli.Env) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "rollout COMMAND",
		Short: "Follow, promote, abort or retry a staged change, or restart pods",
		Long: `Follow or control the rollout of a workload (fedwl/NAMESPACE/NAME), an add-on (fedaddon/NAME), a
FederatedNamespace (fedns/NAME, or NAME) or a profile (nsprofile/NAME). For a workload, a team's role is enough.

promote, abort and retry set an annotation that names the current rollout, print it, and wait until the
controller-manager has acted on it. With --dry-run they only print it, so that you can commit it to Git instead. The
annotation has no effect on a later rollout, so it can stay on the object.`,
		Example: `  atollctl rollout status fedwl/team-a/web --watch
  atollctl rollout promote fedwl/team-a/web`,
		// Without these, cobra would print the help for an unknown subcommand, and exit with status 0.
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) > 0 && otherVerbs[args[0]] != "" {
				return fmt.Errorf("there is no rollout %s; %s", args[0], otherVerbs[args[0]])
			}
			return cobra.NoArgs(cmd, args)
		},
		RunE: func(*cobra.Command, []string) error {
			return errors.New("give one of status, promote, abort, retry and restart")
		},
	}
	cmd.AddCommand(status.RolloutCommand(env), promoteCommand(env), abortCommand(env), retryCommand(env), restartCommand(env))
	return cmd
}

func promoteCommand(env *cli.Env) *cobra.Command {
	var full bool
	cmd := &cobra.Command{
		Use:   "promote KIND/NAME",
		Short: "Start the next stage of a rollout, or skip all stages",
		Long: `End the current stage's soak, its wait for approval, or its wait for members that are down or paused. After a
takeover from another host, start the rollout of this host's revision.

With --full, give every member the target revision at once, even if the rollout has failed. That revision becomes the
stable one, so nothing rolls it back.`,
		Example: `  atollctl rollout promote fedwl/team-a/web
  atollctl rollout promote team-a --full

  # Print the annotation, for Git
  atollctl rollout promote nsprofile/baseline --dry-run`,
	}
	cmd.Flags().BoolVar(&full, "full", false, "Give every member the target revision at once.")
	return withAction(cmd, env, ref.RolloutKinds, func() action {
		if full {
			return request{annotation: v1alpha1.AnnotationPromoteFull, done: "promoted in all members"}
		}
		return request{annotation: v1alpha1.AnnotationPromote, done: "promoted"}
	})
}

func abortCommand(env *cli.Env) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "abort KIND/NAME",
		Short: "End a rollout, and return every member to the stable revision",
		Long: `Return every member to the stable revision, also after a rollout has halted. The first rollout of a workload or an
add-on has no stable revision, so it only halts. The spec stays as it is: change it, or run rollout retry.

To undo a rollout that is complete, apply the earlier spec.`,
		Example: `  atollctl rollout abort fedwl/team-a/web`,
	}
	return withAction(cmd, env, ref.RolloutKinds, func() action {
		return request{annotation: v1alpha1.AnnotationAbort, done: "aborted"}
	})
}

func retryCommand(env *cli.Env) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "retry KIND/NAME",
		Short: "Start a rollout again at its first stage",
		Long: `Start the rollout of the same revision again at the first stage. Use it after a rollback or a halt, or after the
strategy has changed. Earlier approvals no longer count.`,
		Example: `  atollctl rollout retry fedwl/team-a/web`,
	}
	return withAction(cmd, env, ref.RolloutKinds, func() action {
		return request{annotation: v1alpha1.AnnotationRetry, done: "retried"}
	})
}

func restartCommand(env *cli.Env) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "restart fedwl/NAMESPACE/NAME | fedaddon/NAME",
		Short: "Restart the pods of a workload or an add-on",
		Long: `Replace the pods of a source's Deployments, StatefulSets and DaemonSets, as kubectl rollout restart does. It sets
spec.restartedAt, which reaches the members like any other change: in stages if the source has a strategy.

A rollout that is under way starts again at its first stage. After a rollout has failed, restart is refused, because
it would roll out the failed change again.`,
		Example: `  atollctl rollout restart fedwl/team-a/web
  atollctl rollout restart web -n team-a
  atollctl rollout restart fedaddon/ingress`,
	}
	return withAction(cmd, env, ref.Kinds{ref.Workload, ref.Addon}, func() action { return restart{} })
}

// withAction gives cmd its argument and the shared flags. newAction is called once the flags are parsed.
func withAction(cmd *cobra.Command, env *cli.Env, kinds ref.Kinds, newAction func() action) *cobra.Command {
	o := &options{env: env}
	kinds.AddArgument(cmd, env, &o.subject)
	cmd.Flags().BoolVar(&o.dryRun, "dry-run", false, "Print what would be set, and change nothing.")
	cmd.Flags().DurationVar(&o.timeout, "timeout", 30*time.Second,
		"How long to wait for a current status, and then for the controller-manager to act.")
	cli.CompleteNothing(cmd, "timeout")
	o.format.AddFlag(cmd)
	cmd.PreRunE = func(*cobra.Command, []string) error {
		if o.timeout <= 0 {
			return cli.ErrTimeout
		}
		return nil
	}
	cmd.RunE = cli.Run(func(ctx context.Context, _ []string) error { return o.run(ctx, newAction()) })
	return cmd
}
