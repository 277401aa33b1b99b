package steer

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/cli"
	"github.com/atoll-federation/atoll/federation/internal/cli/ref"
)

var onlyWorkloads = ref.Kinds{ref.Workload}

// evictor needs only the rights to get and patch the workloads that it names.
type evictor struct {
	mover
	namespace, from string
	force           bool
}

// EvictCommand returns the command evict.
func EvictCommand(env *cli.Env) *cobra.Command {
	o := &evictor{mover: mover{options: options{env: env}, members: map[string]*v1alpha1.Cluster{}}}
	cmd := o.addFlags(o.complete(&cobra.Command{
		Use:   "evict WORKLOAD... --from MEMBER",
		Short: "Move a workload out of a member",
		Long: `Ask workloads (NAME, NAMESPACE/NAME or fedwl/NAMESPACE/NAME) to leave a member, and wait until each has moved
and its old copy is gone or kept. It moves as in a failover: by its purgeMode, never without a replacement, and it
doesn't return during its cooldown. No data moves. If it can't move, evict says why and fails, and the request stands.

Under purgeMode: Immediately the new copy waits until the old pods are gone, which can't be known of a member that is
down. --force starts it anyway, so both may run at once. It also frees a move that has begun.

It takes only the rights to get and patch the workload. The request is the annotation evict.atoll.dev/MEMBER.`,
		Example: `  atollctl evict team-a/web --from eu-1

  # The member is switched off for good
  atollctl evict db -n team-a --from eu-1 --force`,
	}, o, "", o.evict))
	cmd.Flags().StringVar(&o.from, "from", "", "The member to leave.")
	cmd.Flags().BoolVar(&o.force, "force", false, "Under purgeMode: Immediately, start the new copy without waiting for the old pods to go.")
	cmd.Flags().StringVarP(&o.namespace, "namespace", "n", "", "The namespace of a bare NAME. Unset: the context's.")
	cli.Complete(cmd, "from", o.completeFrom)
	cli.Complete(cmd, "namespace", env.CompleteNames(cli.FederatedNamespaces))
	parse := cmd.PreRunE
	cmd.PreRunE = func(cmd *cobra.Command, args []string) error {
		o.from = strings.TrimPrefix(o.from, string(ref.Member)+"/")
		if err := parse(cmd, args); err != nil || len(validation.IsDNS1123Label(o.from)) == 0 {
			return err
		}
		return errors.New("give the name of the member to leave with --from")
	}
	return cmd
}

// Parse puts a name that has no namespace in the flag's or the context's, as kubectl does.
func (o *evictor) Parse(args []string) ([]ref.Ref, error) {
	if refs, err := onlyWorkloads.Parse(args); err == nil || len(args) == 0 {
		return refs, err
	}
	args, namespace := slices.Clone(args), o.namespace
	if namespace == "" {
		namespace = o.env.ContextNamespace()
	}
	if len(args) > 1 && args[0] == string(ref.Workload) {
		args = args[1:]
	}
	for i, arg := range args {
		if name := strings.TrimPrefix(arg, string(ref.Workload)+"/"); !strings.Contains(name, "/") {
			args[i] = ref.Workload.In(namespace, name).String()
		}
	}
	return onlyWorkloads.Parse(args)
}

func (o *evictor) Complete(env *cli.Env) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, typed string) (offers []cobra.Completion, _ cobra.ShellCompDirective) {
		if o.namespace == "" || strings.Contains(typed, "/") {
			return onlyWorkloads.Complete(env)(cmd, args, typed)
		}
		for _, key := range env.NamesIn(cmd.Context(), cli.FederatedWorkloads, o.namespace) {
			offers = append(offers, strings.TrimPrefix(key, o.namespace+"/"))
		}
		return offers, cobra.ShellCompDirectiveNoFileComp
	}
}

// completeFrom offers the members that the first workload is placed in, since a team may not list the others.
func (o *evictor) completeFrom(cmd *cobra.Command, args []string, _ string) (offers []cobra.Completion, _ cobra.ShellCompDirective) {
	ctx, cancel := context.WithTimeout(cmd.Context(), cli.CompletionTimeout)
	defer cancel()
	refs, err := o.Parse(args)
	host, hostErr := o.env.Connect()
	if err != nil || hostErr != nil {
		return o.env.Names(ctx, cli.Clusters), cobra.ShellCompDirectiveNoFileComp
	}
	if w, err := host.Atoll.FederatedWorkloads(refs[0].Namespace).Get(ctx, refs[0].Name, metav1.GetOptions{}); err == nil {
		for _, c := range w.Status.Clusters {
			offers = append(offers, c.Name)
		}
	}
	return offers, cobra.ShellCompDirectiveNoFileComp
}

func (o *evictor) evict(ctx context.Context) error {
	host, err := o.env.Host(ctx)
	if err != nil {
		return err
	}
	for _, r := range o.refs {
		w, err := host.Atoll.FederatedWorkloads(r.Namespace).Get(ctx, r.Name, metav1.GetOptions{})
		if err != nil {
			return fmt.Errorf("nothing was changed: %w", o.explain(ctx, host, r, err))
		}
		m := newMove(w, o.from)
		if !m.hasCopy() && m.eviction().State == "" {
			return fmt.Errorf("nothing was changed: %s has no copy in %s; %s", r, o.from, m.whereabouts())
		}
		if m.forces = o.force; o.force && m.isPlaced() && !m.purgesImmediately() {
			o.env.Warn("--force changes nothing for %s, whose purgeMode is not Immediately", r)
		}
		o.moves = append(o.moves, m)
	}
	cli.Each(o.moves, parallelism, func(_ int, m *move) { m.err = o.ask(ctx, host, m, forEvict) })

	stopped := o.await(ctx, host, func() error {
		// For a user who may not read the member, a move that waits for it runs into the timeout.
		o.members[o.from], _ = cli.Find(ctx, host.Atoll.Clusters().Get, o.from)
		for _, m := range o.moves {
			w, err := cli.Find(ctx, host.Atoll.FederatedWorkloads(m.Ref.Namespace).Get, m.Ref.Name)
			if err != nil {
				return o.explain(ctx, host, m.Ref, err)
			}
			m.see(w)
		}
		return nil
	})
	namespace, name := "NAMESPACE", "NAME"
	if len(o.refs) == 1 {
		namespace, name = o.refs[0].Namespace, o.refs[0].Name
	}
	return o.conclude(ctx, nil, stopped, fmt.Sprintf("kubectl -n %s annotate fedwl %s %s%s-", namespace, name, v1alpha1.AnnotationEvictPrefix, o.from))
}

// forEvict replaces drain's request, so that it outlasts an uncordon, and never weakens a forced one.
func forEvict(m *move) string {
	switch {
	case m.forces && m.holdsUp():
		return v1alpha1.EvictByForce
	case m.awaitsRemoval():
	case m.forces && m.isPlaced():
		return v1alpha1.EvictByForce
	case m.isPlaced() && m.request() != v1alpha1.EvictByForce:
		return v1alpha1.EvictPlainly
	}
	return m.request()
}
