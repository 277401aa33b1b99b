// Package plan is atollctl plan: what applying some objects to the host would do in the members.
//
// It guarantees that:
//   - it writes nothing: every request that is not a GET is a dry run, or is not sent;
//   - it has no rules of its own: the host's API server merges and validates the objects, the controller's
//     code decides on bundles and removals, and the lanes' applier rehearses them;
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

	"github.com/atoll-federation/atoll/federation/internal/cli"
	"github.com/atoll-federation/atoll/federation/internal/cli/input"
	"github.com/atoll-federation/atoll/federation/internal/cli/inspect"
)

// The exit statuses are those of kubectl diff.
const (
	statusDifferences = 1
	statusFailure     = 2
)

type options struct {
	env    *cli.Env
	paths  []string
	reader input.Reader
	apply  applyOptions
	dialer inspect.Dialer
	diffs  bool
	format cli.Format
}

// Command returns atollctl plan.
func Command(env *cli.Env) *cobra.Command {
	o := &options{env: env, reader: input.Reader{In: env.In, Warn: env.Warn}, dialer: inspect.Dialer{Env: env, ReadOnly: true}}
	cmd := &cobra.Command{
		Use:   "plan -f FILE|DIR|-",
		Short: "Show what applying objects would do in the members",
		Long: `Show what kubectl apply of these objects would create, change, adopt and delete in which members,
deletions first. It writes nothing.

It reads FederatedNamespaces, FederatedWorkloads, NamespaceProfiles, Clusters, Namespaces, Secrets and ConfigMaps,
and passes over other kinds. Each member that is concerned is asked, by dry runs, how its objects would change.
For one that can't be reached, or a Pull member that --member-context doesn't name, the plan is worked out from
the host alone, and says so. A Secret's values are masked.

Exit status: 0 if nothing would change, 1 if something would, 2 after an error, or if a source would be
invalid or lack a profile or its FederatedNamespace.`,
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
			o.apply.isChosen = cmd.Flags().Changed("replace")
			return o.check(args)
		},
		RunE: cli.Run(o.run),
	}
	o.reader.AddFlags(cmd, &o.paths)
	f := cmd.Flags()
	f.StringVarP(&o.apply.namespace, "namespace", "n", "", "The namespace of workloads, Secrets and ConfigMaps that name none. Unset: the context's.")
	f.BoolVar(&o.apply.replace, "replace", false, "Plan for kubectl replace, edit or label: what an object lacks is removed.")
	f.BoolVar(&o.apply.deletes, "delete", false, "Plan for kubectl delete, of FederatedWorkloads, Secrets and ConfigMaps.")
	f.BoolVar(&o.apply.serverSide, "server-side", false, "Plan for kubectl apply --server-side.")
	f.StringVar(&o.apply.fieldManager, "field-manager", "kubectl", "The field manager, with --server-side.")
	f.BoolVar(&o.apply.force, "force-conflicts", false, "Take over other managers' fields, with --server-side.")
	f.BoolVar(&o.diffs, "diff", true, "Show how each object would change.")
	o.dialer.AddFlags(cmd)
	o.format.AddFlag(cmd)
	return cmd
}

func (o *options) check(args []string) error {
	switch {
	case len(o.paths) == 0, len(args) > 0:
		return errors.New("give the objects with -f FILE, -f DIR or -f -")
	case o.apply.replace && o.apply.serverSide:
		return errors.New("give --replace or --server-side, not both")
	case o.apply.deletes && (o.apply.replace || o.apply.serverSide):
		return errors.New("--delete goes with neither --replace nor --server-side")
	case o.apply.force && !o.apply.serverSide:
		return errors.New("--force-conflicts needs --server-side")
	}
	return o.dialer.Check()
}

func (o *options) run(ctx context.Context, _ []string) error {
	p, err := o.plan(ctx)
	if err == nil {
		err = o.print(p)
	}
	switch {
	case err != nil:
		return &cli.Exit{Status: statusFailure, Err: err}
	case p.refused:
		return &cli.Exit{Status: statusFailure, Err: errors.New("a source would be invalid or lack a profile or its FederatedNamespace: see the problems")}
	case p.differs():
		return &cli.Exit{Status: statusDifferences}
	}
	return nil
}

func (o *options) plan(ctx context.Context) (*changeSet, error) {
	p := newPlan()
	read, err := o.reader.Read(o.paths...)
	if err != nil {
		return nil, err
	}
	objects, err := p.pick(read, cmp.Or(o.apply.namespace, o.env.ContextNamespace()))
	if err != nil {
		return nil, err
	}
	host, now, err := o.readHost(ctx, objects)
	if err != nil {
		return nil, err
	}
	if doubt := now.Doubt(); doubt != "" {
		p.warn("%s", doubt)
	}
	if err := p.checkWorkloads(now, objects); err != nil {
		return nil, err
	}
	p.delay = now.Controller.DeletionDelay.Duration
	next, err := p.suppose(ctx, host, now, objects)
	if err != nil {
		return nil, err
	}
	for _, member := range slices.Sorted(maps.Keys(o.dialer.Contexts)) {
		if next.Clusters[member] == nil {
			return nil, fmt.Errorf("--member-context %s: there is no such member", member)
		}
	}

	refused := o.identify(ctx, host, p, now, next, objects)
	jobs := p.compare(now, next, objects)
	maps.DeleteFunc(jobs, func(member string, _ []job) bool { return refused.Has(member) })
	o.rehearseAll(ctx, host, p, next, jobs)
	p.sort()
	return p, ctx.Err()
}

// checkWorkloads fails if a workload is given, and what becomes of it can't be known.
func (p *changeSet) checkWorkloads(now *inspect.State, objects []*given) error {
	i := slices.IndexFunc(objects, func(g *given) bool { return g.resource == cli.FederatedWorkloads })
	switch {
	case i >= 0 && now.WorkloadsError != nil:
		return objects[i].Errorf("listing the workloads: %w", now.WorkloadsError)
	case now.WorkloadsError != nil:
		p.warn("what would become of workloads is left out: %v", now.WorkloadsError)
	}
	return nil
}

// readHost returns the host as it is, and fills in what it would store for each of the objects.
func (o *options) readHost(ctx context.Context, objects []*given) (*cli.Host, *inspect.State, error) {
	host, err := o.env.Host(ctx)
	if err != nil {
		return nil, nil, err
	}
	now, err := inspect.Load(ctx, o.env, host)
	if err != nil {
		return nil, nil, err
	}
	if err := o.apply.dryRunAll(ctx, o.env, host, objects); err != nil {
		return nil, nil, err
	}
	return host, now, loadOrigins(ctx, host, now, objects)
}

func (o *options) print(p *changeSet) error {
	for _, warning := range p.Warnings {
		o.env.Warn("%s", warning)
	}
	if o.format.IsSet() {
		return o.format.Print(o.env.Out, p)
	}
	return p.write(o.env.Out, o.env.Painter())
}
