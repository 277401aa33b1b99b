package steer

import (
	"context"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/cli"
	"github.com/atoll-federation/atoll/federation/internal/cli/ref"
)

var onlyMembers = ref.Kinds{ref.Member}

// CordonCommand returns the command cordon.
func CordonCommand(env *cli.Env) *cobra.Command {
	o := &options{env: env}
	return o.withDryRun(o.complete(&cobra.Command{
		Use:   "cordon MEMBER...",
		Short: "Keep new workloads out of a member",
		Long: `Set spec.unschedulable on members. No workload is newly placed there, and none moves there. Those that run
there stay and are kept up to date, and so are namespaces. To move them out, run drain.`,
		Example: `  atollctl cordon eu-1`,
	}, onlyMembers, "", func(ctx context.Context) error {
		host, err := env.Host(ctx)
		if err != nil {
			return err
		}
		return o.report(o.setCordons(ctx, host, true), nil)
	}))
}

// UncordonCommand returns the command uncordon.
func UncordonCommand(env *cli.Env) *cobra.Command {
	o := &options{env: env}
	return o.withDryRun(o.complete(&cobra.Command{
		Use:   "uncordon MEMBER...",
		Short: "Let workloads into a member again",
		Long: `Take spec.unschedulable off members, and withdraw what drain has asked for there and has not begun. A move that
has begun goes on, and so does one that evict has asked for.

A workload with clusterCount doesn't move back. A Divided one returns when its cooldown is over.`,
		Example: `  atollctl uncordon eu-1`,
	}, onlyMembers, "", o.uncordon))
}

func (o *options) withDryRun(cmd *cobra.Command) *cobra.Command {
	cmd.Flags().BoolVar(&o.dryRun, "dry-run", false, "Show what would be done, and change nothing.")
	return cmd
}

func (o *options) setCordons(ctx context.Context, host *cli.Host, cordon bool) []result {
	var value any // null takes the field out
	done, needless := "uncordoned", "was not cordoned"
	if cordon {
		value, done, needless = true, "cordoned", "was cordoned already"
	}
	return each(o.refs, func(r ref.Ref, res *result) error {
		switch c, err := o.getMember(ctx, host, r); {
		case err != nil:
			return err
		case c.Spec.Unschedulable == cordon:
			res.say("%s %s", r, needless)
			return nil
		case o.dryRun:
			res.say("%s would be %s (dry run)", r, done)
			return nil
		}
		err := patch(ctx, host, r, fields{"spec": fields{"unschedulable": value}})
		if err == nil && cordon {
			err = o.checkCordon(ctx, host, r)
		}
		res.Changed = err == nil
		res.say("%s %s", r, done)
		return err
	})
}

// checkCordon is for a host whose CRD lacks the field, and drops it without an error.
func (o *options) checkCordon(ctx context.Context, host *cli.Host, r ref.Ref) error {
	c, err := o.getMember(ctx, host, r)
	if err == nil && !c.Spec.Unschedulable {
		return fmt.Errorf("%s: the host did not keep the cordon; if its CRDs are of a release without workloads, upgrade Atoll there", r)
	}
	return err
}

// uncordon withdraws last, since a drain that is still running makes requests until it sees the cordon gone.
func (o *options) uncordon(ctx context.Context) error {
	host, err := o.env.Host(ctx)
	if err != nil {
		return err
	}
	results := o.setCordons(ctx, host, false)
	workloads, err := listWorkloads(ctx, host)
	if err != nil {
		return o.report(results, []string{fmt.Sprintf("what drain may have asked for still stands: %v", err)})
	}
	var asked []*move
	for _, member := range succeeded(results) {
		for _, w := range workloads {
			if m := newMove(w, member); m.request() == v1alpha1.EvictForDrain {
				asked = append(asked, m)
			}
		}
	}
	cli.Each(asked, parallelism, func(_ int, m *move) {
		switch m.err = o.ask(ctx, host, m, withoutDrain); {
		case m.err != nil:
		case !m.isPlaced():
			m.say("%s has begun to leave %s, which goes on", m.Ref, m.From)
		case o.dryRun:
			m.say("%s would no longer be asked to leave %s (dry run)", m.Ref, m.From)
		default:
			m.say("%s is no longer asked to leave %s", m.Ref, m.From)
		}
	})
	return o.report(slices.Concat(results, resultsOf(asked)), nil)
}

func withoutDrain(m *move) string {
	if m.request() == v1alpha1.EvictForDrain {
		return ""
	}
	return m.request()
}

func succeeded(results []result) (names []string) {
	for _, r := range results {
		if r.Error == "" {
			names = append(names, r.Name)
		}
	}
	return names
}

// listWorkloads returns none for a host that lacks the CRD.
func listWorkloads(ctx context.Context, host *cli.Host) (workloads []*v1alpha1.FederatedWorkload, err error) {
	list, err := host.Atoll.FederatedWorkloads(metav1.NamespaceAll).List(ctx, metav1.ListOptions{})
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("listing the workloads: %w", host.Explain(err))
	}
	for i := range list.Items {
		workloads = append(workloads, &list.Items[i])
	}
	return workloads, nil
}
