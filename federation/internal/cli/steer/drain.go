package steer

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/cli"
)

// listPeriod is the least time between two lists of all workloads.
const listPeriod = time.Second

// DrainCommand returns the command drain.
func DrainCommand(env *cli.Env) *cobra.Command {
	o := &mover{options: options{env: env}, members: map[string]*v1alpha1.Cluster{}}
	return o.addFlags(o.complete(&cobra.Command{
		Use:   "drain MEMBER...",
		Short: "Move every workload out of a member",
		Long: `Cordon members, ask every workload in them to leave, and wait until each has moved and its old copy is gone,
or is kept by purgeMode: Never. Each moves by its own purgeMode, and none without a replacement. Namespaces stay,
and so do PersistentVolumeClaims: no data moves.

It names the workloads that can't move and why, and then fails. Their requests stand until uncordon withdraws them.
It is safe to repeat, and to interrupt.`,
		Example: `  atollctl drain eu-1 --dry-run
  atollctl drain eu-1 --timeout 30m`,
	}, onlyMembers, "", o.drain))
}

func (o *mover) drain(ctx context.Context) error {
	host, err := o.env.Host(ctx)
	if err != nil {
		return err
	}
	workloads, err := listWorkloads(ctx, host)
	var names []string
	for _, r := range o.refs {
		if names = append(names, r.Name); err == nil {
			o.members[r.Name], err = o.getMember(ctx, host, r)
		}
	}
	if err != nil {
		return fmt.Errorf("nothing was changed: %w", err)
	}
	// All are cordoned first, so that nothing moves from one of them to another.
	results := o.setCordons(ctx, host, true)
	if len(succeeded(results)) < len(results) {
		return o.report(results, []string{"no workload was asked to leave, since not every member could be cordoned"})
	}
	if !o.dryRun {
		if workloads, err = listWorkloads(ctx, host); err != nil {
			return o.conclude(ctx, results, err, "")
		}
	}
	o.takeIn(ctx, host, workloads)

	var next time.Time
	stopped := o.await(ctx, host, func() error {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(time.Until(next)):
		}
		began := time.Now()
		err := o.refreshDrain(ctx, host)
		next = time.Now().Add(max(listPeriod, time.Since(began)))
		return err
	})
	if len(o.moves) == 0 && stopped == nil {
		for i := range results {
			results[i].say("no workload is in %s", results[i].Name)
		}
	}
	return o.conclude(ctx, results, stopped, o.env.Program+" uncordon "+strings.Join(names, " "))
}

func (o *mover) refreshDrain(ctx context.Context, host *cli.Host) error {
	workloads, err := listWorkloads(ctx, host)
	if err != nil {
		return err
	}
	for _, r := range o.refs {
		member, err := o.getMember(ctx, host, r)
		if err != nil {
			return err
		}
		if o.members[r.Name] = member; !member.Spec.Unschedulable {
			return cli.Hopeless(fmt.Errorf("%s was uncordoned meanwhile, which ends the drain", r))
		}
	}
	o.takeIn(ctx, host, workloads)
	return nil
}

// takeIn brings the moves up to date, and adds one for each copy that has none: the controller may have picked a
// member just before it saw the cordon. A request is made once, so that one which its owner withdraws stays withdrawn.
func (o *mover) takeIn(ctx context.Context, host *cli.Host, workloads []*v1alpha1.FederatedWorkload) {
	type copyKey struct {
		workload types.UID
		member   string
	}
	byUID, known := map[types.UID]*v1alpha1.FederatedWorkload{}, sets.New[copyKey]()
	for _, w := range workloads {
		byUID[w.UID] = w
	}
	for _, m := range o.moves {
		if m.w != nil {
			known.Insert(copyKey{m.w.UID, m.From})
			m.see(byUID[m.w.UID])
		}
	}
	var added []*move
	for _, r := range o.refs {
		for _, w := range workloads {
			if m := newMove(w, r.Name); m.hasCopy() && !known.Has(copyKey{w.UID, r.Name}) {
				added = append(added, m)
			}
		}
	}
	cli.Each(added, parallelism, func(_ int, m *move) { m.err = o.ask(ctx, host, m, forDrain) })
	o.moves = append(o.moves, added...)
}

// forDrain leaves another request as it is, or uncordon would withdraw that.
func forDrain(m *move) string {
	if !m.isPlaced() || m.awaitsRemoval() {
		return m.request()
	}
	return cmp.Or(m.request(), v1alpha1.EvictForDrain)
}
