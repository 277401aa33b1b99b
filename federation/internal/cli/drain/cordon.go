package drain

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/cli"
	"github.com/atoll-federation/atoll/federation/internal/cli/batch"
	"github.com/atoll-federation/atoll/federation/internal/cli/ref"
)

var memberKinds = ref.Kinds{ref.Member}

const dryRunUsage = "Show what would be done, and change nothing."

// CordonCommand returns atollctl cordon.
func CordonCommand(env *cli.Env) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "cordon MEMBER...",
		Short: "Keep new workloads out of a member",
		Long: `Set spec.unschedulable on members. No workload is newly scheduled there, and none moves there. The workloads
that run there stay and are kept up to date, and so are namespaces. To move the workloads out, run drain.`,
		Example: `  atollctl cordon eu-1`,
	}
	return withMembers(cmd, env, cordon)
}

// UncordonCommand returns atollctl uncordon.
func UncordonCommand(env *cli.Env) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "uncordon MEMBER...",
		Short: "Let workloads into a member again",
		Long: `Remove spec.unschedulable from members, and withdraw the evictions that drain has requested there and that have
not begun. A move that has begun continues, and so does one that evict has requested.

A workload with clusterCount doesn't move back. The cooldown of what drain has moved ends, so a Divided
workload gets its share back as soon as it has finished leaving.`,
		Example: `  atollctl uncordon eu-1`,
	}
	return withMembers(cmd, env, uncordon)
}

// memberAction is the work of cordon or uncordon.
type memberAction func(ctx context.Context, client batch.Client, members []ref.Ref, dryRun bool) (
	results []batch.Result, warnings []string)

// withMembers gives cmd the arguments and flags of cordon and uncordon, and makes it run an action.
func withMembers(cmd *cobra.Command, env *cli.Env, action memberAction) *cobra.Command {
	var targets batch.Targets
	var format cli.Format
	targets.AddTo(cmd, env, memberKinds)
	format.AddFlag(cmd)
	dryRun := cmd.Flags().Bool("dry-run", false, dryRunUsage)
	cmd.RunE = cli.Run(func(ctx context.Context, _ []string) error {
		client, err := batch.Connect(ctx, env)
		if err != nil {
			return err
		}
		results, warnings := action(ctx, client, targets.Refs, *dryRun)
		return batch.Print(env, format, results, warnings...)
	})
	return cmd
}

func cordon(ctx context.Context, client batch.Client, members []ref.Ref, dryRun bool) ([]batch.Result, []string) {
	return setUnschedulable(ctx, client, members, true, dryRun), nil
}

// uncordon withdraws the requests last, because a running drain keeps making them until it sees that the cordon is
// gone.
func uncordon(ctx context.Context, client batch.Client, members []ref.Ref, dryRun bool) ([]batch.Result, []string) {
	results := setUnschedulable(ctx, client, members, false, dryRun)
	workloads, err := listWorkloads(ctx, client.Host)
	if err != nil {
		return results, []string{fmt.Sprintf("any evictions that drain has requested are not withdrawn: %v", err)}
	}

	var requested []*move
	for _, member := range succeeded(results) {
		for _, w := range workloads {
			if m := newMove(w, member); m.request() == v1alpha1.EvictForDrain {
				requested = append(requested, m)
			}
		}
	}
	if !dryRun {
		writeRequests(ctx, client, requested, uncordonRequest)
	}
	for _, m := range requested {
		switch {
		case !m.isPlaced():
			m.result.AddLine("%s has begun to leave %s, and continues to", m.ref, m.from)
		case dryRun:
			m.result.AddLine("%s would no longer be asked to leave %s (dry run)", m.ref, m.from)
		default:
			m.result.AddLine("%s is no longer asked to leave %s", m.ref, m.from)
		}
		results = append(results, m.finalResult())
	}
	return results, nil
}

// uncordonRequest withdraws drain's request, and keeps any other.
func uncordonRequest(m *move) string {
	if m.request() == v1alpha1.EvictForDrain {
		return ""
	}
	return m.request()
}

func setUnschedulable(ctx context.Context, client batch.Client, members []ref.Ref, want, dryRun bool) []batch.Result {
	var value any // nil removes the field
	changed, unchanged := "uncordoned", "was not cordoned"
	if want {
		value = true
		changed, unchanged = "cordoned", "was cordoned already"
	}
	return batch.ForEach(members, func(r ref.Ref, result *batch.Result) error {
		cluster, err := client.GetCluster(ctx, r)
		switch {
		case err != nil:
			return err
		case cluster.Spec.Unschedulable == want:
			result.AddLine("%s %s", r, unchanged)
		case dryRun:
			result.AddLine("%s would be %s (dry run)", r, changed)
		default:
			err = client.Patch(ctx, r, batch.Fields{"spec": batch.Fields{"unschedulable": value}})
			result.Changed = err == nil
			result.AddLine("%s %s", r, changed)
		}
		return err
	})
}

// succeeded returns the names of the objects whose results have no error.
func succeeded(results []batch.Result) []string {
	var names []string
	for _, r := range results {
		if r.Error == "" {
			names = append(names, r.Name)
		}
	}
	return names
}
