// Package orphans implements atollctl orphans. An orphan is an object in a member that has the federation's ownership
// labels and annotations, but that no source manages.
//
// It guarantees that:
//   - it deletes nothing, and writes nothing without --release;
//   - if it can't tell whether an object is an orphan, it skips the object with a warning;
//   - it releases an object only if that has not changed since it was listed.
package orphans

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/atoll-federation/atoll/federation/internal/cli"
	"github.com/atoll-federation/atoll/federation/internal/cli/memberclient"
	"github.com/atoll-federation/atoll/federation/internal/model"
)

const help = `List the objects in members that have this federation's ownership labels and annotations, but that no source
manages. The reasons are:

  SourceGone  its source was deleted
  NotPlaced   its member has left the source's placement, or the workload has left the member
  Evicted     an eviction with the purge mode Never has left it behind
  NotListed   its source doesn't list it and may not delete it, such as a PersistentVolumeClaim, or an object of an
              earlier source with the same name
  Unjoined    its cluster is not a member; name that cluster with --member-context

A copy that several sources hold is listed only once none of them manages it.

An add-on can have any kind, so its objects are searched for in every kind that the member lets you list. Arguments
limit the search to the objects in some namespaces, and to those of some add-ons.

--release asks for confirmation, and then removes the ownership labels and annotations. It deletes nothing, and
skips paused members. The objects are then unmanaged: a source that lists one reports a Conflict unless it adopts
it, and Atoll never deletes a namespace that it has adopted.

A Pull member is searched only if --member-context names it, and only from the host that it follows.

The exit status is 1 if a member could not be searched, or an orphan could not be released.`

type options struct {
	env       *cli.Env
	choice    choice
	members   []string
	release   bool
	yes       bool
	connector memberclient.Connector
	format    cli.Format
}

// Command returns atollctl orphans.
func Command(env *cli.Env) *cobra.Command {
	o := &options{env: env, connector: memberclient.Connector{Env: env}}
	cmd := &cobra.Command{
		Use:   "orphans [NAMESPACE | fedaddon/NAME]...",
		Short: "List what Atoll has left behind in the members",
		Long:  help,
		Example: `  atollctl orphans

  # Hand a namespace over to the team that runs eu-1
  atollctl orphans team-a --member eu-1 --release

  # What a deleted add-on has left
  atollctl orphans fedaddon/ingress

  # With a Pull member
  atollctl orphans --member-context edge-1=admin@edge-1

  # A cluster that was unjoined
  atollctl orphans --member old-1 --member-context old-1=admin@old-1`,
		ValidArgsFunction: cobra.NoFileCompletions,
		PreRunE: func(_ *cobra.Command, args []string) (err error) {
			o.choice, err = parseChoice(args)
			if err != nil {
				return err
			}
			o.connector.ReadOnly = !o.release
			return o.validate()
		},
		RunE: cli.Run(o.run),
	}
	f := cmd.Flags()
	f.StringSliceVar(&o.members, "member", nil, "Search only these members. Defaults to all members.")
	f.BoolVar(&o.release, "release", false, "Remove Atoll's ownership labels and annotations from the orphans.")
	f.BoolVarP(&o.yes, "yes", "y", false, "Release without asking.")
	o.connector.AddFlags(cmd)
	o.format.AddFlag(cmd)
	cli.Complete(cmd, "member", env.CompleteNames(cli.Clusters))
	return cmd
}

func (o *options) validate() error {
	// An unset variable in a script must not widen a release to every member.
	if o.members != nil && len(o.members) == 0 {
		return errors.New("--member is empty: name members, or leave it out")
	}
	return o.connector.Validate()
}

func (o *options) run(ctx context.Context, _ []string) error {
	host, err := o.env.Host(ctx)
	if err != nil {
		return err
	}
	searches, err := o.listManagedObjects(ctx, host)
	if err != nil {
		return err
	}
	warnings, err := o.findOrphans(ctx, host, searches)
	if err != nil {
		return err
	}
	for _, warning := range warnings {
		o.env.Warn("%s", warning)
	}
	out := newOutput(searches, warnings)
	if !o.format.IsSet() {
		if err := out.writeTable(o.env); err != nil {
			return errors.Join(err, out.err())
		}
	}

	if found := len(out.Orphans); o.release && found > 0 {
		if err := o.releaseAll(ctx, host, searches, found); err != nil {
			return err
		}
		out = newOutput(searches, warnings)
		if !o.format.IsSet() {
			o.env.Say("Released %d of %d. Nothing was deleted.", out.countReleased(), found)
		}
	}
	if o.format.IsSet() {
		err = o.format.Print(o.env.Out, out)
	}
	return errors.Join(err, out.err())
}

// output is the output of -o json. Its lists are never null.
type output struct {
	Orphans []orphan `json:"orphans"`
	// Failures are about the members that were not searched, and the orphans that were not released.
	Failures []failure `json:"failures"`
	Warnings []string  `json:"warnings"`
}

type orphan struct {
	Member string `json:"member"`
	// Namespace is empty for a cluster-scoped object other than a Namespace.
	Namespace string `json:"namespace"`
	// Object is Kind/name.
	Object   string          `json:"object"`
	Source   model.SourceRef `json:"source"`
	Reason   reason          `json:"reason"`
	Released bool            `json:"released,omitempty"`
}

type failure struct {
	Member  string `json:"member"`
	Message string `json:"message"`
}

func newOutput(searches []*search, warnings []string) *output {
	out := &output{Orphans: []orphan{}, Failures: []failure{}, Warnings: append([]string{}, warnings...)}
	for _, s := range searches {
		out.Orphans = append(out.Orphans, s.orphans...)
		for _, err := range s.errs {
			out.Failures = append(out.Failures, failure{s.member, err.Error()})
		}
	}
	return out
}

func (out *output) countReleased() int {
	released := 0
	for _, o := range out.Orphans {
		if o.Released {
			released++
		}
	}
	return released
}

// err returns the failures as one error, or nil.
func (out *output) err() error {
	var errs []error
	for _, f := range out.Failures {
		errs = append(errs, fmt.Errorf("member %s: %s", f.Member, f.Message))
	}
	return errors.Join(errs...)
}

func (out *output) writeTable(env *cli.Env) error {
	if len(out.Orphans) == 0 {
		if len(out.Failures) == 0 {
			env.Note("No orphans were found.")
		}
		return nil
	}
	w := tabwriter.NewWriter(env.Out, 0, 0, 3, ' ', 0)
	fmt.Fprintln(w, "MEMBER\tNAMESPACE\tOBJECT\tREASON")
	for _, o := range out.Orphans {
		namespace := cmp.Or(o.Namespace, "-")
		fmt.Fprintf(w, "%s\t%s\t%s\t%s\n", cli.Line(o.Member), cli.Line(namespace), cli.Line(o.Object), o.Reason)
	}
	return w.Flush()
}
