// Package get implements atollctl get, which reads objects from all members at once.
//
// A member's objects of one kind are printed in full or not at all. Members are in the order of their names, and a member's
// objects in the order in which it sends them. Only a table is printed before every member has finished.
package get

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/atoll-federation/atoll/federation/internal/cli"
	"github.com/atoll-federation/atoll/federation/internal/cli/fanout"
	"github.com/atoll-federation/atoll/federation/internal/cli/ref"
	"github.com/atoll-federation/atoll/util/text"
)

type options struct {
	env            *cli.Env
	connector      *fanout.Connector
	query          query
	output         output
	ignoreNotFound bool
}

// Command returns the command get.
func Command(env *cli.Env) *cobra.Command {
	o := &options{env: env}
	cmd := &cobra.Command{
		Use:   "get KIND[,KIND...] [NAME...] | KIND/NAME...",
		Short: "List objects in all members",
		Long: `Lists objects in all members at once, like kubectl get with a MEMBER column. In JSON, YAML and templates, the
objects are the items of one List, and each has its member's name in the annotation atoll.dev/member.

It reads a member through a context of your own kubeconfig that has the member's name or address, and its
cluster ID. It contacts no other context, unless you name it with --member-context. A member that has no
context or doesn't respond is named on standard error. A table waits for it for at most 2 seconds.

The exit status is 3 if some members could not be read. It is 1 if none could, or if no member has a kind or
an object that you have named.`,
		Example: `  atollctl get pods -n team-a
  atollctl get deploy/web -n team-a -o wide --member-selector env=prod
  atollctl get nodes --member eu-1,us-1 -o custom-columns=NAME:.metadata.name,KUBELET:.status.nodeInfo.kubeletVersion`,
		PreRunE:           o.parse,
		RunE:              cli.Run(o.run),
		ValidArgsFunction: o.completeArgs,
	}
	f := cmd.Flags()
	f.StringVarP(&o.query.namespace, "namespace", "n", "", "The namespace in every member. Defaults to that of the host's context.")
	f.BoolVarP(&o.query.allNamespaces, "all-namespaces", "A", false, "List the objects of all namespaces.")
	f.StringVarP(&o.query.selector, "selector", "l", "", "Only the objects whose labels match.")
	f.StringVar(&o.query.fieldSelector, "field-selector", "", "Only the objects whose fields match, as in status.phase=Pending.")
	f.BoolVar(&o.ignoreNotFound, "ignore-not-found", false, "Succeed even if no member has a named object.")
	o.output.addFlags(cmd)
	o.connector = fanout.NewConnector(cmd, env)
	cli.Complete(cmd, "namespace", env.CompleteNames(cli.FederatedNamespaces))
	cli.CompleteNothing(cmd, "selector", "field-selector")
	return cmd
}

func (o *options) parse(cmd *cobra.Command, args []string) (err error) {
	q := &o.query
	q.targets, err = parseTargets(args)
	if err != nil {
		return err
	}
	if cmd.Flags().Changed("namespace") {
		if err := ref.CheckNamespaceFlag(q.namespace); err != nil {
			return err
		}
	}
	if _, err := labels.Parse(q.selector); err != nil {
		return fmt.Errorf("--selector: %w", err)
	}
	if _, err := fields.ParseSelector(q.fieldSelector); err != nil {
		return fmt.Errorf("--field-selector: %w", err)
	}
	if q.targets[0].name != "" && (q.selector != "" || q.fieldSelector != "" || q.allNamespaces) {
		return errors.New("a name can't be combined with a selector or --all-namespaces: use --field-selector metadata.name=NAME")
	}
	if err := o.output.parse(); err != nil {
		return err
	}
	q.asTable = o.output.isTable()
	return o.connector.Load()
}

func (o *options) run(ctx context.Context, _ []string) error {
	members, err := o.selectMembers(ctx)
	if err != nil {
		return err
	}
	var all []answer
	var printErr error
	o.output.withNamespace = o.query.allNamespaces
	collect(o.askAll(ctx, members), len(members), o.output.patience(), func(batch []answer) {
		if ctx.Err() != nil {
			return
		}
		all = append(all, batch...)
		printErr = cmp.Or(printErr, o.output.print(o.env.Out, batch))
		for _, a := range batch {
			if a.err != nil {
				o.connector.Warn(a.member, a.err)
			}
		}
	})
	if err := cmp.Or(ctx.Err(), printErr); err != nil {
		return err
	}
	return o.conclude(all)
}

// selectMembers returns the members to ask. For a team that may not list members, they are those that have its workloads.
func (o *options) selectMembers(ctx context.Context) ([]fanout.Member, error) {
	host, err := o.env.Host(ctx)
	if err != nil {
		return nil, err
	}
	o.query.namespace = cmp.Or(o.query.namespace, o.env.ContextNamespace())
	members, err := o.connector.Registered(ctx, host)
	if err != nil {
		return nil, err
	}
	if members == nil {
		members, err = o.membersWithWorkloads(ctx, host)
		if err != nil {
			return nil, err
		}
	}
	if len(members) == 0 {
		return nil, fmt.Errorf("the host has no member: add one with %s join", o.env.Program)
	}
	selected := o.connector.Select(members)
	if len(selected) == 0 {
		return nil, errors.New("no member matches --member and --member-selector")
	}
	return selected, nil
}

func (o *options) membersWithWorkloads(ctx context.Context, host *cli.Host) (fanout.Members, error) {
	namespace := o.query.namespace
	workloads, err := host.Atoll.FederatedWorkloads(namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, fmt.Errorf("you may not list the members, so -n must be a namespace whose workloads you may list: %w",
			host.Explain(err))
	}
	members := fanout.WithInstances(nil, workloads.Items...)
	if len(members) == 0 {
		return nil, fmt.Errorf("you may not list the members, and no workload of the namespace %s runs in one", namespace)
	}
	if missing := o.connector.Missing(members); len(missing) > 0 {
		return nil, fmt.Errorf("you may not list the members, and no workload of the namespace %s runs in %s",
			namespace, text.List(missing))
	}
	o.env.Note("You may not list the members, so only those with a workload of the namespace %s are asked.", namespace)
	return members, nil
}

// askAll sends one answer for each member. It doesn't limit its concurrency, because members that hang would take the places.
func (o *options) askAll(ctx context.Context, members []fanout.Member) <-chan answer {
	answers := make(chan answer, len(members))
	for _, member := range members {
		go func() {
			a := o.ask(ctx, member)
			a.member = member
			answers <- a
		}()
	}
	return answers
}

func (o *options) ask(ctx context.Context, member fanout.Member) answer {
	connection, err := o.connector.Connect(ctx, member)
	if err != nil {
		return answer{err: err}
	}
	ctx, cancel := context.WithTimeout(ctx, o.env.RequestTimeout)
	defer cancel()
	a, err := o.query.read(ctx, connection)
	if err != nil && ctx.Err() != nil {
		err = fmt.Errorf("it has not sent everything within %s (--request-timeout)", o.env.RequestTimeout)
	}
	if err != nil {
		return answer{err: err}
	}
	return a
}
