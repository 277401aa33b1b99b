// Package orphans is atollctl orphans: the objects in members that carry the federation's marks, and that no
// source looks after. It deletes none.
package orphans

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/atoll-federation/atoll/federation/internal/cli"
	"github.com/atoll-federation/atoll/federation/internal/cli/inspect"
)

type options struct {
	env          *cli.Env
	namespaces   []string
	members      []string
	release, yes bool
	dialer       inspect.Dialer
	format       cli.Format
}

// Command returns atollctl orphans.
func Command(env *cli.Env) *cobra.Command {
	o := &options{env: env, dialer: inspect.Dialer{Env: env}}
	cmd := &cobra.Command{
		Use:   "orphans [NAMESPACE...]",
		Short: "List what Atoll has left behind in the members",
		Long: `List the objects in members that carry this federation's marks, and that no source looks after:

  SourceGone  its source was deleted
  NotPlaced   its member has left the source's placement, or the workload has left the member
  Evicted     an eviction with the purge mode Never has left it
  NotListed   its source doesn't wish it and may not delete it, such as a claim, or an earlier source's object
  Unjoined    its cluster is no member; name it with --member-context

A copy that several sources hold is listed only once none of them looks after it.

--release asks, and then takes the marks off. It deletes nothing, and leaves paused members alone. The objects
are then anybody's: a source that wishes one reports a Conflict unless it adopts it, and Atoll never deletes a
namespace that it has adopted.

A Pull member is searched only if --member-context names it, and only on the host that it follows.

The status is 1 if a member could not be searched, or an orphan not released.`,
		Example: `  atollctl orphans

  # Hand a namespace over to the team that runs eu-1
  atollctl orphans team-a --member eu-1 --release

  # With a Pull member
  atollctl orphans --member-context edge-1=admin@edge-1

  # A cluster that was unjoined
  atollctl orphans --member old-1 --member-context old-1=admin@old-1`,
		ValidArgsFunction: cobra.NoFileCompletions,
		PreRunE:           func(_ *cobra.Command, args []string) error { return o.check(args) },
		RunE:              cli.Run(o.run),
	}
	cmd.Flags().StringSliceVar(&o.members, "member", nil, "Search only these members. Unset: all.")
	cmd.Flags().BoolVar(&o.release, "release", false, "Take Atoll's marks off the orphans.")
	cmd.Flags().BoolVarP(&o.yes, "yes", "y", false, "Release without asking.")
	o.dialer.AddFlags(cmd)
	o.format.AddFlag(cmd)
	cli.Complete(cmd, "member", env.CompleteNames(cli.Clusters))
	return cmd
}

func (o *options) check(namespaces []string) error {
	for _, name := range namespaces {
		if faults := validation.IsDNS1123Label(name); len(faults) > 0 {
			return fmt.Errorf("%q can't be the name of a namespace", name)
		}
	}
	// An unset variable in a script must not widen a release to every member.
	if o.members != nil && len(o.members) == 0 {
		return errors.New("--member is empty: name members, or leave it out")
	}
	o.namespaces, o.dialer.ReadOnly = namespaces, !o.release
	return o.dialer.Check()
}

func (o *options) run(ctx context.Context, _ []string) error {
	host, err := o.env.Host(ctx)
	if err != nil {
		return err
	}
	all, err := o.gather(ctx, host)
	if err != nil {
		return err
	}
	warnings, err := o.judgeAll(ctx, host, all)
	if err != nil {
		return err
	}
	for _, warning := range warnings {
		o.env.Warn("%s", warning)
	}
	found := newReport(all, warnings)
	if !o.format.IsSet() {
		err = found.write(o.env)
	}
	final := found
	if err == nil && o.release && len(found.Orphans) > 0 {
		if err = o.releaseAll(ctx, host, all, len(found.Orphans)); err != nil {
			return err
		}
		if final = newReport(all, warnings); !o.format.IsSet() {
			o.env.Say("Released %d of %d. Nothing was deleted.", final.released(), len(found.Orphans))
		}
	}
	if o.format.IsSet() {
		err = o.format.Print(o.env.Out, final)
	}
	return errors.Join(err, final.err())
}
