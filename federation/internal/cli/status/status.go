// Package status implements atollctl status and atollctl explain. Package report decides what they say; this package
// lays it out for a terminal.
//
// It guarantees that text from the host is escaped, so that it can't control the terminal, and that nothing is cut or
// wrapped in a pipe.
package status

import (
	"context"
	"fmt"
	"io"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/atoll-federation/atoll/federation/internal/cli"
	"github.com/atoll-federation/atoll/federation/internal/report"
	"github.com/atoll-federation/atoll/federation/internal/snapshot"
)

const statusHelp = `Show the members, a grid of sources by members, the members and the health of each add-on and workload,
and the causes of all problems. Problems come first. A FederatedNamespace is shown with its workloads, and a
workload with its FederatedNamespace. If you may not list add-ons, they are left out.

If you name a namespace or workloads, you need only permission to list the workloads in that namespace. The report
then has what their own statuses say.

A large fleet is folded: sources that are in sync share a row, and so do those with the same problems. If the
members' names don't fit above the grid, its columns have the numbers from the table of members.

It reads only the host, and shows what the controller-manager last reported there. It warns if no
controller-manager is the leader. The exit status is 0 whenever there is a report, whatever the state of the fleet.`

type statusOptions struct {
	env    *cli.Env
	filter filter
	format cli.Format
	all    bool
	watch  bool
}

// Command returns atollctl status.
func Command(env *cli.Env) *cobra.Command {
	o := &statusOptions{env: env}
	cmd := &cobra.Command{
		Use:   "status [SOURCE | fedwl/NAMESPACE/NAME | fedaddon/NAME]...",
		Short: "Show the members, each source in each member, the workloads, and what is wrong",
		Long:  statusHelp,
		Example: `  atollctl status
  atollctl status --watch

  # Some sources, workloads or members
  atollctl status -n team-a
  atollctl status team-a team-b
  atollctl status fedwl/team-a/web fedaddon/ingress
  atollctl status --member eu-1,eu-2 --all
  atollctl status --member-selector env=prod -o json`,
		RunE: cli.Run(func(ctx context.Context, _ []string) error {
			if o.watch {
				return o.runWatch(ctx)
			}
			return o.runOnce(ctx)
		}),
	}
	cmd.Flags().BoolVarP(&o.watch, "watch", "w", false,
		"Keep the report current until Ctrl-C. In a pipe, print a new report after each change.")
	cmd.Flags().BoolVar(&o.all, "all", false, "Show every member, source, workload and cause.")
	o.filter.addTo(cmd, env)
	o.format.AddFlag(cmd)
	return cmd
}

func (o *statusOptions) runOnce(ctx context.Context) error {
	_, s, err := snapshot.Load(ctx, o.env, o.filter.scope())
	if err != nil {
		return o.withAdvice(err)
	}
	if err := o.filter.check(s); err != nil {
		return err
	}
	fleet := o.filter.apply(s.Fleet())
	return write(o.env.Out, o.format, fleet, o.overview(fleet))
}

// withAdvice tells a user who may not read the whole fleet how to ask for less.
func (o *statusOptions) withAdvice(err error) error {
	if o.filter.sources == nil && apierrors.IsForbidden(err) {
		return fmt.Errorf("%w\nTo see the workloads of your own namespace, run %s status -n NAMESPACE", err, o.env.Program)
	}
	return err
}

// write prints a report in the format or, if none is set, its drawing.
func write(out io.Writer, format cli.Format, value any, drawing fmt.Stringer) error {
	if format.IsSet() {
		return format.Print(out, value)
	}
	_, err := io.WriteString(out, drawing.String())
	return err
}

func (o *statusOptions) overview(fleet report.Fleet) overview {
	l := defaultLimits
	if o.all {
		l = noLimits
	}
	return newOverview(newPage(o.env), l, fleet, o.filter.isSet())
}
