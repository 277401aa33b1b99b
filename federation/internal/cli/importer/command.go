// Package importer implements atollctl import, which turns the namespaces that members already have into
// NamespaceProfiles and FederatedNamespaces.
//
// It guarantees that:
//   - it writes to no cluster, and reads no Secret in a member;
//   - it prints nothing unless it has read every list of every chosen member;
//   - it prints nothing unless the output renders, for each member, to exactly the objects that it has imported;
//   - the same objects always give the same output.
package importer

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/cli"
	"github.com/atoll-federation/atoll/federation/internal/cli/memberclient"
	"github.com/atoll-federation/atoll/federation/internal/snapshot"
	"github.com/atoll-federation/atoll/util/text"
)

const help = `Read namespaces in the members, and print NamespaceProfiles for what they share and a FederatedNamespace for each,
with overrides where members differ. Nothing is written. Applying the output adopts the namespaces and their objects
as they are, in the members that have them.

Only the kinds in the controller-manager's --namespace-kinds are read, and never Secrets. These are left out, and
listed on standard error:

  - what controllers made, such as objects with owner references and unchanged default ServiceAccounts
  - the labels and annotations with which other tools track their objects
  - what Atoll manages already
  - system namespaces and namespaces with owner references, unless you name them

If a member can't be read or a namespace exceeds a limit, nothing is printed and the exit status is 1.`

type options struct {
	env           *cli.Env
	connector     memberclient.Connector
	memberFlags   cli.PlacementFlags
	selector      string
	exclude       []string
	minNamespaces int
	format        cli.Format

	// These are set by validate.
	members *v1alpha1.Placement
	filter  filter
}

// Command returns atollctl import.
func Command(env *cli.Env) *cobra.Command {
	o := &options{env: env, connector: memberclient.Connector{Env: env, ReadOnly: true}}
	cmd := &cobra.Command{
		Use:   "import [NAMESPACE...]",
		Short: "Print profiles and FederatedNamespaces for the namespaces that members already have",
		Long:  help,
		Example: `  atollctl import >namespaces.yaml
  atollctl plan -f namespaces.yaml

  # The teams' namespaces in production, without their ConfigMaps
  atollctl import -l team --member-selector env=prod --exclude ConfigMap

  # With a Pull member
  atollctl import team-a team-b --member-context edge-1=admin@edge-1`,
		ValidArgsFunction: cobra.NoFileCompletions,
		PreRunE:           func(cmd *cobra.Command, args []string) error { return o.validate(cmd.Flags(), args) },
		RunE:              cli.Run(o.run),
	}
	f := cmd.Flags()
	f.StringVarP(&o.selector, "selector", "l", "",
		"Import a namespace only from the members in which its labels match this selector.")
	f.StringSliceVar(&o.exclude, "exclude", nil,
		"Leave out objects, as KIND or KIND/NAME, where NAME can contain *. Namespace/NAME leaves out namespaces. Repeatable.")
	f.IntVar(&o.minNamespaces, "min-namespaces", 0,
		"How many namespaces must share an object for it to go into a profile. Defaults to 2% of them, and at least 2.")
	o.memberFlags.AddTo(cmd, env)
	o.connector.AddFlags(cmd)
	f.Lookup("member-timeout").Usage = "How long a member may take to respond to the first request."
	o.format.AddFlagWithUsage(cmd, "Print the objects as json or yaml. Defaults to yaml.")
	cli.CompleteNothing(cmd, "selector", "exclude", "min-namespaces")
	return cmd
}

func (o *options) validate(flags *pflag.FlagSet, names []string) (err error) {
	for _, name := range names {
		if len(validation.IsDNS1123Label(name)) > 0 {
			return fmt.Errorf("%q can't be the name of a namespace", name)
		}
	}
	o.filter.names = sets.New(names...)
	if flags.Changed("min-namespaces") && o.minNamespaces < 2 {
		return errors.New("--min-namespaces must be 2 or more")
	}
	if err := cli.TrimNames(flags, "selector", []string{o.selector}); err != nil {
		return err
	}
	o.filter.selector, err = labels.Parse(o.selector)
	if err != nil {
		return fmt.Errorf("--selector: %w", err)
	}
	if err := cli.TrimNames(flags, "exclude", o.exclude); err != nil {
		return err
	}
	o.members, err = o.memberFlags.Parse(flags)
	if err != nil {
		return err
	}
	return o.connector.Validate()
}

func (o *options) run(ctx context.Context, _ []string) error {
	host, err := o.env.Host(ctx)
	if err != nil {
		return err
	}
	hostState, err := snapshot.LoadForPlanning(ctx, o.env, host)
	if err != nil {
		return err
	}
	if err := hostState.LoadAutoFederated(ctx, host); err != nil {
		return err
	}
	if warning := hostState.ConfigWarning(); warning != "" {
		o.env.Warn("%s", warning)
	}
	o.filter.host = hostState
	o.filter.exclusions, err = parseExclusions(o.exclude, hostState.Config.NamespaceKinds)
	if err != nil {
		return err
	}

	imported, err := o.readMembers(ctx, host, hostState)
	if err != nil {
		return err
	}
	for _, line := range o.filter.leftOut.lines() {
		o.env.Note("%s", line)
	}
	if err := o.checkFound(imported); err != nil {
		return err
	}

	progress := o.env.Progress("Comparing the namespaces")
	out, err := build(imported, hostState, o.minNamespaces)
	progress.Done()
	if err != nil {
		return err
	}
	if err := o.print(out); err != nil {
		return err
	}
	o.env.Note("not read: Secrets, and any other kind but %s", strings.Join(hostState.Config.NamespaceKinds.Names(), ", "))
	o.summarize(out)
	return nil
}

// checkFound fails if the result is empty, or lacks a namespace that the user has named.
func (o *options) checkFound(imported namespaces) error {
	missing := o.filter.names.Difference(sets.KeySet(imported))
	if missing.Len() > 0 {
		return fmt.Errorf("these namespaces are in none of the chosen members, or were left out: %s", text.List(sets.List(missing)))
	}
	if len(imported) == 0 {
		return errors.New("the chosen members have no namespace to import")
	}
	return nil
}

func (o *options) summarize(out *output) {
	users := map[string][]string{}
	for _, source := range out.sources {
		for _, profile := range source.Spec.Profiles {
			users[profile] = append(users[profile], source.Name)
		}
	}
	for _, profile := range out.profiles {
		o.env.Note("nsprofile/%s is for %s", profile.Name, text.List(users[profile.Name]))
	}
	o.env.Note("FederatedNamespaces: %d, NamespaceProfiles: %d. Nothing was written. Check the output with %s plan -f FILE.",
		len(out.sources), len(out.profiles), o.env.Program)
}
