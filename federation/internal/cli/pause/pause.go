// Package pause implements atollctl pause and atollctl resume, which set and clear spec.paused on members and sources.
//
// It guarantees that resume --all ends only the pauses that pause --all began.
package pause

import (
	"context"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/cli"
	"github.com/atoll-federation/atoll/federation/internal/cli/batch"
	"github.com/atoll-federation/atoll/federation/internal/cli/ref"
	"github.com/atoll-federation/atoll/federation/internal/report"
	"github.com/atoll-federation/atoll/util/text"
)

// annotationPausedByAll is "true" on a Cluster that is paused only because of pause --all.
const annotationPausedByAll = v1alpha1.KeyPrefix + "paused-by-all"

var pausableKinds = ref.Kinds{ref.Source, ref.Member, ref.Workload, ref.Addon}

// Command returns atollctl pause.
func Command(env *cli.Env) *cobra.Command {
	var targets batch.Targets
	var format cli.Format
	cmd := &cobra.Command{
		Use:   "pause KIND/NAME... | --all",
		Short: "Stop every write and delete for a source, in a member, or everywhere",
		Long: `Set spec.paused on sources (fedns/NAME, fedwl/NAMESPACE/NAME, fedaddon/NAME) or members (member/NAME). Atoll
then writes, repairs, moves and deletes nothing for that source, or in that member. Probes and status updates continue.

--all is the emergency stop: it pauses every member that is registered now. resume --all undoes only that, so
whatever was paused before, or is paused by name in the meantime, stays paused.`,
		Example: `  atollctl pause fedns/team-a fedwl/team-b/web member/eu-1

  # Stop everything
  atollctl pause --all`,
		RunE: cli.Run(func(ctx context.Context, _ []string) error { return pause(ctx, env, targets, format) }),
	}
	targets.AddTo(cmd, env, pausableKinds)
	targets.AddAllFlag(cmd, "Pause every member.")
	format.AddFlag(cmd)
	return cmd
}

// pause loads no snapshot, and reads only what it must. It has to be quick, and to work on an overloaded host.
func pause(ctx context.Context, env *cli.Env, targets batch.Targets, format cli.Format) error {
	client, err := batch.Connect(ctx, env)
	if err != nil {
		return err
	}
	refs := targets.Refs
	clusters := make([]*v1alpha1.Cluster, len(refs)) // clusters[i] is that of refs[i], once it has been read
	if targets.All {
		list, err := client.Host.Atoll.Clusters().List(ctx, metav1.ListOptions{})
		if err != nil {
			return fmt.Errorf("listing the members: %w", client.Host.Explain(err))
		}
		if len(list.Items) == 0 {
			return batch.Print(env, format, nil, "there is no member to pause")
		}
		for _, c := range list.Items {
			refs = append(refs, ref.Member.Named(c.Name))
			clusters = append(clusters, &c)
		}
	}

	defer env.Progress("Pausing").Done()
	results := batch.ForEach(refs, func(r ref.Ref, result *batch.Result) error {
		i := slices.Index(refs, r)
		if r.Kind == ref.Member && clusters[i] == nil {
			cluster, err := client.GetCluster(ctx, r)
			if err != nil {
				return err
			}
			clusters[i] = cluster
		}
		before, err := currentState(ctx, client, r, clusters[i])
		if err != nil {
			return err
		}
		if after := before.afterPause(targets.All); after != before {
			if err := client.Patch(ctx, r, after.patch()); err != nil {
				return err
			}
		}
		result.Changed = before == running
		if result.Changed {
			result.AddLine("%s paused", r)
		} else {
			result.AddLine("%s was paused already", r)
		}
		return nil
	})
	return batch.Print(env, format, results, agentWarnings(clusters)...)
}

// agentWarnings warns about the Pull members in which writes may continue. A disconnected agent still repairs drift,
// and one that follows another host obeys only that host's pause. It skips nil Clusters.
func agentWarnings(clusters []*v1alpha1.Cluster) []string {
	var obstacles []string
	members := map[string][]string{}
	for _, c := range clusters {
		if c == nil {
			continue
		}
		obstacle := report.AgentOf(c).Obstacle()
		if obstacle != "" && members[obstacle] == nil {
			obstacles = append(obstacles, obstacle)
		}
		members[obstacle] = append(members[obstacle], c.Name)
	}
	var warnings []string
	for _, obstacle := range obstacles {
		const format = "writes may continue in %s, since the pause has no effect while %s"
		warnings = append(warnings, fmt.Sprintf(format, text.List(members[obstacle]), obstacle))
	}
	return warnings
}

// state says whether an object is paused, and by what.
type state int

const (
	running state = iota
	pausedByAll
	pausedByName
)

func clusterState(c *v1alpha1.Cluster) state {
	switch {
	case !c.Spec.Paused:
		return running
	case c.Annotations[annotationPausedByAll] == "true":
		return pausedByAll
	}
	return pausedByName
}

// currentState returns the state of a member, whose Cluster must be given, or reads that of a source.
func currentState(ctx context.Context, client batch.Client, r ref.Ref, cluster *v1alpha1.Cluster) (state, error) {
	if r.Kind == ref.Member {
		return clusterState(cluster), nil
	}
	source, err := client.GetSource(ctx, r)
	if err != nil || !source.Paused {
		return running, client.ReadError(ctx, r, err)
	}
	return pausedByName, nil
}

// afterPause returns the state after a pause. A pause by name takes precedence over pause --all, in either order.
func (s state) afterPause(all bool) state {
	if all && s != pausedByName {
		return pausedByAll
	}
	return pausedByName
}

// patch returns the merge patch that puts an object into the state.
func (s state) patch() batch.Fields {
	var paused, annotation any
	if s != running {
		paused = true
	}
	if s == pausedByAll {
		annotation = "true"
	}
	return batch.Fields{
		"metadata": batch.Fields{"annotations": batch.Fields{annotationPausedByAll: annotation}},
		"spec":     batch.Fields{"paused": paused},
	}
}
