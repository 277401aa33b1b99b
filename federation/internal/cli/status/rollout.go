package status

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/atoll-federation/atoll/federation/internal/cli"
	"github.com/atoll-federation/atoll/federation/internal/cli/ref"
	"github.com/atoll-federation/atoll/federation/internal/report"
	"github.com/atoll-federation/atoll/federation/internal/snapshot"
)

const rolloutHelp = `Show the stages of a rollout in order, the state and the revision of each member, and what the rollout waits
for. Without a strategy, show the members, and whether the object is Ready. A status that is about an earlier
generation counts as in progress.

With --watch, keep the report current until the object is Ready, has failed, or awaits approval. In a pipe, print
the report once, and then each line that changes.

For a workload, a team's role is enough. If you may not read the strategy, the stages lack their settings, and those
that have not started may be out of order.

Exit status: 0 if it is Ready, 3 if it is rolled back, halted or stalled, 4 if it awaits approval, and 5 if it is still
in progress, as after a timeout. As for other commands, it is 1 after an error, and 2 for wrong arguments.`

var outcomeStatuses = map[report.Outcome]int{
	report.OutcomeFailed:           3,
	report.OutcomeAwaitingApproval: 4,
	report.OutcomeProgressing:      5,
}

type rolloutOptions struct {
	env     *cli.Env
	subject ref.Ref
	format  cli.Format
	watch   bool
	timeout time.Duration
}

// RolloutCommand returns atollctl rollout status.
func RolloutCommand(env *cli.Env) *cobra.Command {
	o := &rolloutOptions{env: env}
	cmd := &cobra.Command{
		Use:   "status KIND/NAME",
		Short: "Show the stages and the members of a rollout, or wait for its outcome",
		Long:  rolloutHelp,
		Example: `  atollctl rollout status fedwl/team-a/web
  atollctl rollout status nsprofile/baseline -o json

  # In a pipeline, after kubectl apply
  atollctl rollout status web -n team-a --watch --timeout 30m`,
		PreRunE: func(cmd *cobra.Command, _ []string) error {
			if o.timeout < 0 {
				return errors.New("--timeout must not be negative")
			}
			if cmd.Flags().Changed("timeout") && !o.watch {
				return errors.New("--timeout needs --watch")
			}
			return nil
		},
		RunE: cli.Run(o.run),
	}
	ref.RolloutKinds.AddArgument(cmd, env, &o.subject)
	cmd.Flags().BoolVarP(&o.watch, "watch", "w", false, "Keep the report current until the outcome is known.")
	cmd.Flags().DurationVar(&o.timeout, "timeout", 0, "How long to watch. By default, there is no limit.")
	cli.CompleteNothing(cmd, "timeout")
	o.format.AddFlag(cmd)
	return cmd
}

func (o *rolloutOptions) run(ctx context.Context, _ []string) error {
	show := o.showOnce
	if o.watch {
		show = o.showUntilDecided
	}
	outcome, err := show(ctx)
	if err != nil || outcome == report.OutcomeReady {
		return err
	}
	exit := &cli.Exit{Status: outcomeStatuses[outcome]}
	if o.watch && outcome == report.OutcomeProgressing {
		exit.Err = fmt.Errorf("%s is still in progress after %s", o.subject, o.timeout)
	}
	return exit
}

func (o *rolloutOptions) scope() snapshot.Scope {
	if o.subject.Kind == ref.Workload {
		return snapshot.ScopeOf(o.subject).WithRollouts()
	}
	return snapshot.Scope{}.WithRollouts()
}

func (o *rolloutOptions) showOnce(ctx context.Context) (report.Outcome, error) {
	_, s, err := snapshot.Load(ctx, o.env, o.scope())
	if err != nil {
		return "", err
	}
	progress, err := s.Reporter().Progress(o.subject)
	if err != nil {
		return "", err
	}
	return progress.Outcome, write(o.env.Out, o.format, progress, rolloutDrawing{newPage(o.env), progress})
}

// showUntilDecided returns OutcomeProgressing only after the timeout.
func (o *rolloutOptions) showUntilDecided(ctx context.Context) (report.Outcome, error) {
	host, err := o.env.Host(ctx)
	if err != nil {
		return "", err
	}
	watchCtx, stop := context.WithCancel(ctx)
	defer stop()
	view := openLiveView(o.env, o.format)
	view.onlyNewLines = true
	defer view.close()

	var last report.Progress
	var showErr error
	err = snapshot.Watch(watchCtx, host, o.scope(), func(s *snapshot.Snapshot) bool {
		// The timeout starts with the first report, so that even a short one has a report to go by.
		if last.Outcome == "" && o.timeout > 0 {
			time.AfterFunc(o.timeout, stop)
		}
		last, showErr = s.Reporter().Progress(o.subject)
		if showErr == nil {
			showErr = view.show(last, rolloutDrawing{newPage(o.env), last})
		}
		return showErr != nil || last.Outcome != report.OutcomeProgressing
	})
	hasTimedOut := watchCtx.Err() != nil && ctx.Err() == nil
	if err != nil && !hasTimedOut {
		return "", err
	}
	if showErr == nil && view.onScreen {
		view.close()
		showErr = write(o.env.Out, o.format, last, rolloutDrawing{newPage(o.env), last})
	}
	return last.Outcome, showErr
}
