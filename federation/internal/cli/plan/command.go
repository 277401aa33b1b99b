// Package plan implements atollctl plan, which shows what applying some objects to the host would do in the members.
// options.plan lists the steps.
//
// It guarantees that:
//   - it writes nothing: every request is a GET or a dry run, and the transport refuses any other;
//   - it reuses the real rules: the host's API server merges and validates the objects, plan.Simulate decides on bundles
//     and removals, and the lanes' own applier runs the dry runs in the members;
//   - it prints no value of a Secret.
package plan

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/atoll-federation/atoll/federation/internal/cli"
	"github.com/atoll-federation/atoll/federation/internal/cli/input"
	"github.com/atoll-federation/atoll/federation/internal/cli/memberclient"
	"github.com/atoll-federation/atoll/federation/internal/snapshot"
	"github.com/atoll-federation/atoll/util/text"
)

// The first two exit statuses are those of kubectl diff.
const (
	statusDifferences = 1
	statusFailure     = 2
	statusRefused     = 3
)

const help = `Show what kubectl apply of these objects would create, change, adopt and delete in which members,
deletions first. It writes nothing.

It reads FederatedNamespaces, FederatedWorkloads, FederatedAddons, NamespaceProfiles, RolloutStrategies, Clusters,
Namespaces, Secrets and ConfigMaps, and skips other kinds. It sends dry runs to each affected member, to see how its
objects would change. For a member that can't be reached, or a Pull member that --member-context doesn't name, it
estimates the changes from the host alone, and says so. The values of Secrets are masked. It shows the warnings that the
members send.

It shows the value that each member gets for each variable. A member that lacks a value keeps what it has, which counts
as a refusal.

For a source or a profile that has a strategy, it shows what the members end up with, and the order in which they get it.

With permissions only for the workloads of your namespace, it validates those, estimates the changes in the members
that their statuses list, and says what it could not check.

For each deletion, it says what that waits for. If the deletion brake would delay or hold one, it prints the annotation
atoll.dev/preapprove-deletion. Applied with the change, that approves these deletions and no others. It never approves
the deletion of a PersistentVolumeClaim, and ends no wait for a rollout or a replacement.

Exit status: 0 if nothing would change, and 1 if something would. It is 2 after an error, or if a source would be
invalid, or would lack a profile, its strategy or its FederatedNamespace. Otherwise, with --fail-on-refusal, it is 3 if
a member would refuse an object (ApplyFailed or Conflict), or refuses it now and the objects change nothing about that.`

type options struct {
	env           *cli.Env
	paths         []string
	reader        input.Reader
	kubectl       kubectlOptions
	connector     memberclient.Connector
	showDiffs     bool
	failOnRefusal bool
	format        cli.Format
}

// Command returns atollctl plan.
func Command(env *cli.Env) *cobra.Command {
	o := &options{
		env:       env,
		reader:    input.Reader{In: env.In, Warn: env.Warn},
		connector: memberclient.Connector{Env: env, ReadOnly: true},
	}
	cmd := &cobra.Command{
		Use:   "plan -f FILE|DIR|-",
		Short: "Show what applying objects would do in the members",
		Long:  help,
		Example: `  # What would this edit of a shared profile do?
  atollctl plan -f profiles.yaml

  # A whole repository, without the diffs
  atollctl plan -R -f fleet/ --diff=false

  # Where would this workload run? And what would deleting it remove?
  atollctl plan -f web.yaml
  atollctl plan --delete -f web.yaml

  # What would taking a label off a member do?
  kubectl label member eu-1 env- --dry-run=client -o yaml | atollctl plan --replace -f -`,
		ValidArgsFunction: cobra.NoFileCompletions,
		PreRunE: func(cmd *cobra.Command, args []string) error {
			o.kubectl.replaceGiven = cmd.Flags().Changed("replace")
			return o.validate(args)
		},
		RunE: cli.Run(o.run),
	}
	o.reader.AddFlags(cmd, &o.paths)
	o.kubectl.addFlags(cmd.Flags())
	cmd.Flags().BoolVar(&o.showDiffs, "diff", true, "Show how each object would change.")
	cmd.Flags().BoolVar(&o.failOnRefusal, "fail-on-refusal", false,
		"Exit with status 3 if a member would refuse an object. An estimate can miss a refusal.")
	o.connector.AddFlags(cmd)
	o.format.AddFlag(cmd)
	return cmd
}

func (o *options) validate(args []string) error {
	if len(o.paths) == 0 || len(args) > 0 {
		return errors.New("give the objects with -f FILE, -f DIR or -f -")
	}
	if err := o.kubectl.validate(); err != nil {
		return err
	}
	return o.connector.Validate()
}

func (o *options) run(ctx context.Context, _ []string) error {
	cs, err := o.plan(ctx)
	if err == nil {
		err = o.print(cs)
	}
	if err == nil && cs.hasInvalidSource {
		err = errors.New("a source or a strategy would be invalid, or a source would refer to a missing profile, strategy or " +
			"FederatedNamespace: see the problems")
	}
	switch {
	case err != nil:
		return &cli.Exit{Status: statusFailure, Err: err}
	case o.failOnRefusal && len(cs.refusingMembers()) > 0:
		err = fmt.Errorf("the change would be refused in %s: see the problems", text.List(cs.refusingMembers()))
		return &cli.Exit{Status: statusRefused, Err: err}
	case cs.hasChanges():
		return &cli.Exit{Status: statusDifferences}
	}
	return nil
}

func (o *options) plan(ctx context.Context) (*changeSet, error) {
	cs := newChangeSet()

	// 1. Read the user's objects.
	documents, err := o.reader.Read(o.paths...)
	if err != nil {
		return nil, err
	}
	objects, err := cs.selectObjects(documents, cmp.Or(o.kubectl.namespace, o.env.ContextNamespace()))
	if err != nil {
		return nil, err
	}

	// 2. Read the host, and ask it what it would store for each object. A team can read too little for the next steps.
	host, err := o.env.Host(ctx)
	if err != nil {
		return nil, err
	}
	current, err := o.readHost(ctx, host, objects)
	if apierrors.IsForbidden(err) && len(workloadsAmong(objects)) > 0 && isFleetHidden(ctx, host) {
		return cs, o.planForTeam(ctx, host, cs, objects, err)
	}
	if err != nil {
		return nil, err
	}
	cs.warnAboutSnapshot(current)
	cs.deletionDelay = current.Config.DeletionDelay.Duration

	// 3. Build the host as it would then be, and find out which clusters any new or changed members are.
	proposed, err := cs.propose(ctx, host, current, objects)
	if err != nil {
		return nil, err
	}
	for _, member := range slices.Sorted(maps.Keys(o.connector.Contexts)) {
		if proposed.Clusters[member] == nil {
			return nil, fmt.Errorf("--member-context %s: there is no such member", member)
		}
	}
	mismatched := o.identifyMembers(ctx, host, cs, proposed, membersToIdentify(current, proposed, objects))

	// 4. Simulate the controller-manager on both hosts, to find the bundles that would change.
	tasks := cs.compare(current, proposed, objects)
	maps.DeleteFunc(tasks, func(member string, _ []task) bool { return mismatched.Has(member) })

	// 5. Find out what those bundles would change in each member.
	o.planMembers(ctx, host, cs, proposed, tasks)
	cs.sort()
	return cs, ctx.Err()
}

// readHost returns the host as it is, and fills in what it would store for each of the objects.
func (o *options) readHost(ctx context.Context, host *cli.Host, objects []*inputObject) (*snapshot.Snapshot, error) {
	current, err := snapshot.LoadForPlanning(ctx, o.env, host)
	if err != nil {
		return nil, err
	}
	if current.WorkloadsError != nil && len(workloadsAmong(objects)) > 0 {
		return nil, fmt.Errorf("listing the workloads: %w", current.WorkloadsError)
	}
	if current.AddonsError != nil && slices.ContainsFunc(objects, (*inputObject).isAddon) {
		return nil, current.AddonsError
	}
	if err := o.kubectl.dryRunAll(ctx, o.env, host, objects); err != nil {
		return nil, err
	}
	var proposed []metav1.Object
	for _, object := range objects {
		proposed = append(proposed, object.typed)
	}
	if err := current.LoadRevisions(ctx, host, proposed...); err != nil {
		return nil, err
	}
	if needsOrigins(current, objects) {
		err = current.LoadOrigins(ctx, host)
	}
	return current, err
}

// warnAboutSnapshot warns about what the snapshot lacks.
func (cs *changeSet) warnAboutSnapshot(s *snapshot.Snapshot) {
	if warning := s.ConfigWarning(); warning != "" {
		cs.warn("%s", warning)
	}
	if s.WorkloadsError != nil {
		cs.warn("the changes of workloads are left out: %v", s.WorkloadsError)
	}
	if s.AddonsError != nil {
		cs.warn("the changes of add-ons are left out: %v", s.AddonsError)
	}
}

func (o *options) print(cs *changeSet) error {
	for _, warning := range cs.Warnings {
		o.env.Warn("%s", warning)
	}
	if o.format.IsSet() {
		return o.format.Print(o.env.Out, cs)
	}
	return cs.writeText(o.env.Out, o.env.Painter())
}
