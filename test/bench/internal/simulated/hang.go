package simulated

import (
	"context"
	"errors"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/test/bench/internal/harness"
	"github.com/atoll-federation/atoll/test/bench/internal/report"
	"github.com/atoll-federation/atoll/test/bench/internal/simulator"
)

const (
	batchSize = 20
	// batches is how many are timed before the hang, and again once it has been noticed.
	batches       = 5
	revisionLabel = "revision"
)

// The targets allow for noise: no two batches take the same time, and memory varies with garbage collection.
var asFast, bounded = report.RatioAtMost(1.1), report.RatioAtMost(1.25)

// outage is a converged fleet in which a tenth of the members will hang.
type outage struct {
	*fleet
	hung, rest []string
	// batch names the namespaces that are edited, and revision counts their edits.
	batch    []string
	revision int
}

// footprint is the controller-manager's memory and goroutines at one time.
type footprint struct {
	residentMiB, goroutines float64
}

func (f *fleet) measureHang(ctx context.Context) error {
	if len(f.members) < 2 {
		return errors.New("with one member, none is left to be timed while another hangs; raise the scale")
	}
	count := max(1, len(f.members)/10)
	o := &outage{
		fleet: f, hung: f.members[:count], rest: f.members[count:], batch: f.namespaces[:min(batchSize, len(f.namespaces))],
	}
	edits := fmt.Sprintf("%d edits reach the other %d", len(o.batch), len(o.rest))
	unnoticed := o.figure(edits+", at first", "s", asFast)
	noticed := o.figure(edits+", once it is noticed", "s", asFast)
	f.result.Note("Before the hang, edits also go to the members that are to hang. That time is cut to the " +
		"others' share of the work.")
	share := float64(len(o.rest)) / float64(len(o.members))

	transitions, err := watchTransitions(ctx, f.Harness)
	if err != nil {
		return err
	}

	f.options.Logf("timing edits before %d members hang", count)
	for range batches {
		took, err := o.edit(ctx)
		if err != nil {
			return err
		}
		unnoticed.AddBaseline("before", share*took.Seconds())
		noticed.AddBaseline("before", share*took.Seconds())
	}
	before, err := o.footprint(ctx)
	if err != nil {
		return err
	}

	down := f.Clusters.Expect("marked down", o.hung, func(c *v1alpha1.Cluster) bool { return !harness.IsReady(c) })
	if err := f.sim.Hang(o.hung...); err != nil {
		return err
	}
	took, err := o.edit(ctx)
	if err != nil {
		return err
	}
	unnoticed.Add(took.Seconds())
	// Until the hang is noticed, each worker of those members is blocked in a request. The target applies only later,
	// when nothing may accumulate.
	if err := o.compare(ctx, "at first", before, report.NoTarget); err != nil {
		return err
	}
	if _, err := down.Wait(ctx); err != nil {
		return err
	}

	length := span(f.options, 90*time.Second, 10*time.Second)
	f.options.Logf("they are marked down; timing edits over %s", length)
	for range batches {
		if err := f.Observe(ctx, length/batches); err != nil {
			return err
		}
		took, err = o.edit(ctx)
		if err != nil {
			return err
		}
		noticed.Add(took.Seconds())
	}
	if err := o.compare(ctx, "after those edits", before, bounded); err != nil {
		return err
	}
	o.figure("others that left Ready meanwhile", "members", report.AlwaysAtMost(0)).Add(float64(transitions.among(o.rest...)))
	return o.end(ctx)
}

func (o *outage) figure(name, unit string, target report.Target) *report.Figure {
	return o.result.Figure(fmt.Sprintf("%d of %d hang: %s", len(o.hung), len(o.members), name), unit, target)
}

// edit changes a label of each source of the batch, and returns how long that took to reach the rest.
func (o *outage) edit(ctx context.Context) (time.Duration, error) {
	start, err := o.total(o.rest)
	if err != nil {
		return 0, err
	}
	o.revision++
	patch := fmt.Appendf(nil, `{"spec":{"labels":{%q:"%d"}}}`, revisionLabel, o.revision)
	began := time.Now()
	if err := harness.Each(ctx, harness.Concurrency, o.batch, func(ctx context.Context, name string) error {
		_, err := o.Atoll.FederationV1alpha1().FederatedNamespaces().
			Patch(ctx, name, types.MergePatchType, patch, metav1.PatchOptions{})
		return err
	}); err != nil {
		return 0, fmt.Errorf("editing a FederatedNamespace: %w", err)
	}
	ended, err := o.await(ctx, "edits", o.rest, len(o.batch)*len(o.rest), func(c simulator.Counters) int {
		return c.Changes - start.Changes
	})
	if err != nil {
		return 0, err
	}
	if err := o.checkRevision(o.rest); err != nil {
		return 0, err
	}
	return ended.Sub(began), o.Observe(ctx, settling)
}

// checkRevision proves that the changes that were counted are the edits.
func (o *outage) checkRevision(members []string) error {
	held, err := o.sim.CountNamespaces(fmt.Sprintf("%s=%d", revisionLabel, o.revision), members...)
	if wanted := len(o.batch) * len(members); err == nil && held != wanted {
		return fmt.Errorf("%d namespaces in the members have edit %d, where %d should by now", held, o.revision, wanted)
	}
	return err
}

func (o *outage) footprint(ctx context.Context) (footprint, error) {
	usage, usageErr := o.manager.Usage()
	metrics, metricsErr := o.manager.Metrics(ctx)
	return footprint{usage.ResidentMiB, metrics.Sum("go_goroutines")}, errors.Join(usageErr, metricsErr)
}

func (o *outage) compare(ctx context.Context, when string, before footprint, target report.Target) error {
	now, err := o.footprint(ctx)
	if err != nil {
		return err
	}
	memory := o.figure("memory "+when, "MiB", target)
	goroutines := o.figure("goroutines "+when, "goroutines", target)
	memory.Add(now.residentMiB)
	memory.AddBaseline("before", before.residentMiB)
	goroutines.Add(now.goroutines)
	goroutines.AddBaseline("before", before.goroutines)
	return nil
}

// end resumes the members, and checks that they get the edits that they have missed.
func (o *outage) end(ctx context.Context) error {
	synced, began := o.ExpectSynced(o.batch, len(o.members)), time.Now()
	if err := o.sim.Resume(o.hung...); err != nil {
		return err
	}
	ended, err := synced.Wait(ctx)
	if err != nil {
		return err
	}
	if err := o.checkRevision(o.hung); err != nil {
		return err
	}
	usage, err := o.manager.Usage()
	o.figure("they have caught up, once they answer", "s", report.NoTarget).Add(ended.Sub(began).Seconds())
	o.figure("peak memory by then", "MiB", report.AtMost(memoryLimitMiB)).Add(usage.PeakMiB)
	return err
}
