package steer

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/cli"
	"github.com/atoll-federation/atoll/federation/internal/cli/ref"
	"github.com/atoll-federation/atoll/federation/internal/cli/standing"
	"github.com/atoll-federation/atoll/util/text"
)

// pausedByAll is "true" on a Cluster that only pause --all has paused. resume --all ends no other pause.
const pausedByAll = v1alpha1.KeyPrefix + "paused-by-all"

var pausable = ref.Kinds{ref.Source, ref.Workload, ref.Member}

// PauseCommand returns the command pause.
func PauseCommand(env *cli.Env) *cobra.Command {
	o := &options{env: env}
	return o.complete(&cobra.Command{
		Use:   "pause KIND/NAME... | --all",
		Short: "Stop every write and delete for a source, in a member, or everywhere",
		Long: `Set spec.paused on sources (fedns/NAME, fedwl/NAMESPACE/NAME) or members (member/NAME). Atoll then writes,
repairs, moves and deletes nothing for that source, or in that member, while probes and status go on.

--all is the emergency stop: it pauses every member that is registered now. resume --all undoes just that,
so what was paused before, or is paused by name meanwhile, stays paused.`,
		Example: `  atollctl pause fedns/team-a fedwl/team-b/web member/eu-1

  # Stop everything
  atollctl pause --all`,
	}, pausable, "Pause every member.", o.pause)
}

// pause reads no more than it must: it has to work in a hurry, and on a host that is struggling.
func (o *options) pause(ctx context.Context) error {
	host, err := o.env.Host(ctx)
	if err != nil {
		return err
	}
	known := map[ref.Ref]*v1alpha1.Cluster{}
	if o.all {
		clusters, err := host.Atoll.Clusters().List(ctx, metav1.ListOptions{})
		if err != nil {
			return fmt.Errorf("listing the members: %w", host.Explain(err))
		}
		for _, c := range clusters.Items {
			o.refs, known[ref.Member.Named(c.Name)] = append(o.refs, ref.Member.Named(c.Name)), &c
		}
		if len(o.refs) == 0 {
			return o.report([]result{}, []string{"there is no member to pause"})
		}
	}
	defer o.env.Progress("Pausing").Done()
	results := each(o.refs, func(r ref.Ref, res *result) (err error) {
		var was pauseState
		member := known[r]
		if member != nil {
			was = stateOf(member)
		} else if was, member, err = o.readPause(ctx, host, r); err != nil {
			return err
		}
		if member != nil {
			res.unheard = standing.AgentOf(member).Obstacle()
		}
		if wish := was.afterPause(o.all); wish != was {
			err = patch(ctx, host, r, wish.patch())
		}
		if res.Changed = err == nil && was == running; res.Changed {
			res.say("%s paused", r)
		} else {
			res.say("%s was paused already", r)
		}
		return err
	})
	return o.report(results, unheardPauses(results))
}

// unheardPauses warns of the Pull members in which writes may go on: an agent that is cut off still repairs
// drift, and one that follows another host heeds only that one's pause.
func unheardPauses(results []result) (warnings []string) {
	obstacles, byObstacle := cli.GroupBy(results, func(r result) string { return r.unheard })
	for _, obstacle := range obstacles {
		var names []string
		for _, r := range byObstacle[obstacle] {
			names = append(names, r.Name)
		}
		if obstacle != "" {
			warnings = append(warnings, fmt.Sprintf("writes may go on in %s, since the pause is not heard while %s", text.List(names), obstacle))
		}
	}
	return warnings
}

type pauseState int

const (
	running pauseState = iota
	pausedWithAll
	pausedByName
)

func stateOf(c *v1alpha1.Cluster) pauseState {
	switch {
	case !c.Spec.Paused:
		return running
	case c.Annotations[pausedByAll] == "true":
		return pausedWithAll
	}
	return pausedByName
}

func (s pauseState) afterPause(all bool) pauseState {
	if all && s != pausedByName {
		return pausedWithAll
	}
	return pausedByName
}

func (s pauseState) patch() fields {
	var paused, mark any // null takes a field out
	if s != running {
		paused = true
	}
	if s == pausedWithAll {
		mark = "true"
	}
	return fields{"metadata": fields{"annotations": fields{pausedByAll: mark}}, "spec": fields{"paused": paused}}
}

// readPause also returns the Cluster, if r is a member.
func (o *options) readPause(ctx context.Context, host *cli.Host, r ref.Ref) (pauseState, *v1alpha1.Cluster, error) {
	if r.Kind == ref.Member {
		c, err := o.getMember(ctx, host, r)
		if err != nil {
			return running, nil, err
		}
		return stateOf(c), c, nil
	}
	s, err := getSource(ctx, host, r)
	if err != nil || !s.paused {
		return running, nil, o.explain(ctx, host, r, err)
	}
	return pausedByName, nil, nil
}
