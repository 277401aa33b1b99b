// Package drain implements the commands that take workloads out of a member: atollctl cordon, uncordon, drain and
// evict.
//
// They only make requests, through spec.unschedulable on a Cluster and the annotation evict.atoll.dev/MEMBER on a
// workload. The controller-manager does the moving. The package guarantees that:
//   - every command is safe to repeat and to interrupt;
//   - no command weakens another's request: uncordon withdraws only those of drain, and nothing replaces a forced one.
package drain

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/cli"
	"github.com/atoll-federation/atoll/federation/internal/cli/batch"
	"github.com/atoll-federation/atoll/federation/internal/cli/ref"
)

// minListPeriod is the least time between two lists of all workloads.
const minListPeriod = time.Second

const drainHelp = `Cordon members, ask every workload in them to leave, and wait until each has moved and its old instance
is gone, or is kept by purgeMode: Never. Each workload moves according to its own purgeMode, and never without a
replacement. Namespaces stay, and so do PersistentVolumeClaims: no data moves.

It passes over workloads that run in every member, and those whose Jobs have completed. It names them, and they
don't make it fail.

If workloads can't move, it says which and why, and fails. Their requests remain until uncordon withdraws them.

It is safe to repeat, and to interrupt.`

// Command returns atollctl drain.
func Command(env *cli.Env) *cobra.Command {
	var targets batch.Targets
	var flags moveFlags
	cmd := &cobra.Command{
		Use:   "drain MEMBER...",
		Short: "Move every workload out of a member",
		Long:  drainHelp,
		Example: `  atollctl drain eu-1 --dry-run
  atollctl drain eu-1 --timeout 30m`,
		PreRunE: func(*cobra.Command, []string) error { return flags.validate() },
		RunE: cli.Run(func(ctx context.Context, _ []string) error {
			client, err := batch.Connect(ctx, env)
			if err != nil {
				return err
			}
			d := drainer{tracker: newTracker(client, flags), members: targets.Refs, passedOver: map[string]batch.Result{}}
			return d.run(ctx)
		}),
	}
	targets.AddTo(cmd, env, memberKinds)
	flags.addTo(cmd)
	return cmd
}

// drainer is one run of drain.
type drainer struct {
	*tracker
	members []ref.Ref
	// passedOver holds, by reference, a result for each workload that no eviction would move.
	passedOver map[string]batch.Result
}

func (d drainer) run(ctx context.Context) error {
	// 1. Check that everything can be read, before anything is changed.
	workloads, err := d.readHost(ctx)
	if err != nil {
		return fmt.Errorf("nothing was changed: %w", err)
	}

	// 2. Cordon all the members first, so that no workload moves from one of them to another.
	results := setUnschedulable(ctx, d.client, d.members, true, d.dryRun)
	cordoned := succeeded(results)
	if len(cordoned) < len(results) {
		const warning = "no workload was asked to leave, since not every member could be cordoned"
		return batch.Print(d.client.Env, d.format, results, warning)
	}

	// 3. Request the evictions, including those of workloads that arrived before the cordon.
	if !d.dryRun {
		workloads, err = listWorkloads(ctx, d.client.Host)
		if err != nil {
			return d.finish(ctx, results, err, "")
		}
	}
	d.updateMoves(ctx, workloads)

	// 4. Wait. A large host is listed less often: never for more than half of the time.
	var nextList time.Time
	waitErr := d.waitForMoves(ctx, func() error {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(time.Until(nextList)):
		}
		start := time.Now()
		err := d.refresh(ctx)
		nextList = time.Now().Add(max(minListPeriod, time.Since(start)))
		return err
	})
	if len(d.moves)+len(d.passedOver) == 0 && waitErr == nil {
		for i := range results {
			results[i].AddLine("no workload is in %s", results[i].Name)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(d.passedOver)) {
		results = append(results, d.passedOver[name])
	}
	return d.finish(ctx, results, waitErr, d.client.Env.Program+" uncordon "+strings.Join(cordoned, " "))
}

// readHost returns all workloads, and updates the members' Clusters.
func (d drainer) readHost(ctx context.Context) ([]*v1alpha1.FederatedWorkload, error) {
	workloads, err := listWorkloads(ctx, d.client.Host)
	if err != nil {
		return nil, err
	}
	for _, r := range d.members {
		cluster, err := d.client.GetCluster(ctx, r)
		if err != nil {
			return nil, err
		}
		d.clusters[r.Name] = cluster
	}
	return workloads, nil
}

func (d drainer) refresh(ctx context.Context) error {
	workloads, err := d.readHost(ctx)
	if err != nil {
		return err
	}
	for _, r := range d.members {
		if !d.clusters[r.Name].Spec.Unschedulable {
			return cli.Permanent(fmt.Errorf("%s was uncordoned meanwhile, which ends the drain", r))
		}
	}
	d.updateMoves(ctx, workloads)
	return nil
}

// updateMoves updates the moves, and requests one for each instance that has none yet. New instances can appear because
// the controller-manager may schedule a workload just before it sees the cordon. Each request is made only once, so if
// a workload's owner withdraws it, it stays withdrawn.
func (d drainer) updateMoves(ctx context.Context, workloads []*v1alpha1.FederatedWorkload) {
	type instance struct {
		workload types.UID
		member   string
	}
	byUID := map[types.UID]*v1alpha1.FederatedWorkload{}
	for _, w := range workloads {
		byUID[w.UID] = w
	}
	tracked := sets.New[instance]()
	for _, m := range d.moves {
		if m.workload != nil {
			tracked.Insert(instance{m.workload.UID, m.from})
			m.update(byUID[m.workload.UID])
		}
	}

	var added []*move
	clear(d.passedOver)
	for _, r := range d.members {
		for _, w := range workloads {
			m := newMove(w, r.Name)
			if !m.hasInstance() || tracked.Has(instance{w.UID, r.Name}) {
				continue
			}
			why := m.whyNeverMoves()
			if why != "" {
				m.result.AddLine("%s stays: %s", m.ref, why)
				d.passedOver[m.ref.String()] = m.finalResult()
			} else {
				added = append(added, m)
			}
		}
	}
	d.start(ctx, added, drainRequest)
}

// drainRequest keeps an existing request, because uncordon would withdraw it if drain had replaced it.
func drainRequest(m *move) string {
	if !m.isPlaced() || m.awaitsRemoval() {
		return m.request()
	}
	return cmp.Or(m.request(), v1alpha1.EvictForDrain)
}

func listWorkloads(ctx context.Context, host *cli.Host) ([]*v1alpha1.FederatedWorkload, error) {
	list, err := host.Atoll.FederatedWorkloads(metav1.NamespaceAll).List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, fmt.Errorf("listing the workloads: %w", host.Explain(err))
	}
	var workloads []*v1alpha1.FederatedWorkload
	for i := range list.Items {
		workloads = append(workloads, &list.Items[i])
	}
	return workloads, nil
}
