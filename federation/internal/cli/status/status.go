// Package status is the commands status and explain, which show how the fleet stands.
package status

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/atoll-federation/atoll/federation/internal/cli"
	"github.com/atoll-federation/atoll/federation/internal/cli/observe"
	"github.com/atoll-federation/atoll/federation/internal/cli/ref"
	"github.com/atoll-federation/atoll/federation/internal/cli/standing"
)

type options struct {
	filter
	format     cli.Format
	all, watch bool
}

// Command returns the command status.
func Command(env *cli.Env) *cobra.Command {
	var o options
	var selector, memberSelector string
	kinds := ref.Kinds{ref.Source, ref.Workload}
	cmd := &cobra.Command{
		Use:   "status [SOURCE | fedwl/NAMESPACE/NAME]...",
		Short: "Show the members, each source in each member, the workloads, and what is wrong",
		Long: `Show the members, a grid of sources by members, where each workload runs and how it is there, and the causes
of their problems. Problems come first. A source is shown with the workloads in its namespace, and a workload
with the source of its namespace. For workloads that are named, the right to list those in their namespace is enough.

A large fleet is folded: sources that are in sync share a row, and so do those with the same problems. Where
the members' names don't fit above the grid, its columns have the numbers that the table of members gives.

It reads only the host, and shows what the controller-manager last reported there; it warns if none leads.
The exit status is 0 whenever it could report, whatever the state of the fleet.`,
		Example: `  atollctl status
  atollctl status --watch

  # Some sources, workloads or members
  atollctl status team-a team-b
  atollctl status fedwl/team-a/web
  atollctl status --member eu-1,eu-2 --all
  atollctl status --member-selector env=prod -o json`,
		ValidArgsFunction: kinds.Complete(env),
		PreRunE: func(cmd *cobra.Command, args []string) (err error) {
			if len(args) > 0 {
				if o.sources, err = kinds.Parse(args); err != nil {
					return err
				}
			}
			if cmd.Flags().Changed("member") && (len(o.members) == 0 || slices.Contains(o.members, "")) {
				return errors.New("--member needs a name")
			}
			if o.selector, err = labels.Parse(selector); err != nil {
				return fmt.Errorf("--selector: %w", err)
			}
			if o.memberSelector, err = labels.Parse(memberSelector); err != nil {
				return fmt.Errorf("--member-selector: %w", err)
			}
			return nil
		},
		RunE: cli.Run(func(ctx context.Context, _ []string) error {
			if o.watch {
				return o.follow(ctx, env)
			}
			return o.show(ctx, env)
		}),
	}
	f := cmd.Flags()
	f.BoolVarP(&o.watch, "watch", "w", false, "Keep the report current until Ctrl-C. Into a pipe, print one after each change.")
	f.BoolVar(&o.all, "all", false, "Fold nothing: show every member, source, workload and cause.")
	f.StringVarP(&selector, "selector", "l", "", "Show only the sources and workloads whose own labels (metadata.labels) match.")
	f.StringSliceVar(&o.members, "member", nil, "Show only these members, and the sources and workloads in them.")
	f.StringVar(&memberSelector, "member-selector", "", "Show only the members whose labels match, and the sources and workloads in them.")
	o.format.AddFlag(cmd)
	cli.Complete(cmd, "member", env.CompleteNames(cli.Clusters))
	cli.Complete(cmd, "selector", cobra.NoFileCompletions)
	cli.Complete(cmd, "member-selector", cobra.NoFileCompletions)
	return cmd
}

func (o *options) show(ctx context.Context, env *cli.Env) error {
	_, snapshot, err := observe.About(o.sources...).Read(ctx, env)
	if err != nil {
		return err
	}
	fleet := standing.Assess(snapshot)
	if err := o.missing(fleet); err != nil {
		return err
	}
	if fleet = o.apply(fleet); o.format.IsSet() {
		return o.format.Print(env.Out, fleet)
	}
	_, err = fmt.Fprint(env.Out, o.report(env, fleet))
	return err
}

func (o *options) report(env *cli.Env, fleet standing.Fleet) report {
	most := usual
	if o.all {
		most = unlimited
	}
	return newReport(newPage(env), most, fleet, o.isSet())
}

// filter picks the part of the fleet that is shown.
type filter struct {
	// sources are of either kind.
	sources                  []ref.Ref
	members                  []string
	selector, memberSelector labels.Selector
}

func (f filter) picksMembers() bool {
	return f.members != nil || !f.memberSelector.Empty()
}

func (f filter) isSet() bool {
	return f.sources != nil || !f.selector.Empty() || f.picksMembers()
}

func (f filter) apply(fleet standing.Fleet) standing.Fleet {
	return fleet.Select(func(m standing.Member) bool {
		return (f.members == nil || slices.Contains(f.members, m.Name)) && f.memberSelector.Matches(labels.Set(m.Labels))
	}, func(s standing.Source) bool {
		named := slices.ContainsFunc(f.sources, func(r ref.Ref) bool { return cmp.Or(r.Namespace, r.Name) == s.Name })
		return f.keeps(named, len(s.Standings), s.Object.Labels)
	}, func(w standing.Workload) bool {
		named := slices.Contains(f.sources, w.Ref()) || slices.Contains(f.sources, ref.Source.Named(w.Namespace))
		return f.keeps(named, len(w.Standings), w.Object.Labels)
	})
}

func (f filter) keeps(named bool, standings int, own labels.Set) bool {
	return (named || f.sources == nil && (!f.picksMembers() || standings > 0)) && f.selector.Matches(own)
}

// missing returns the error for the first name that the fleet lacks.
func (f filter) missing(fleet standing.Fleet) error {
	if fleet.MembersHidden && f.picksMembers() {
		return errors.New("--member and --member-selector need the right to list the members")
	}
	named := slices.Clone(f.sources)
	for _, name := range f.members {
		named = append(named, ref.Member.Named(name))
	}
	for _, r := range named {
		if err := fleet.Lacks(r); err != nil {
			return err
		}
	}
	return nil
}
