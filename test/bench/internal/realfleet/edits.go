package realfleet

import (
	"context"
	"fmt"
	"time"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/test/bench/internal/harness"
	"github.com/atoll-federation/atoll/test/bench/internal/report"
)

const (
	// samples is how many edits or drifts make one run's median.
	samples = 100
	// warmUpEdits come first, and are not counted.
	warmUpEdits = 10
	// pause follows each sample, so that its status is written before the next begins.
	pause = 25 * time.Millisecond
)

// editRuns times single changes in a fleet that is otherwise idle. Both sides edit the same sources in the same
// clusters. No controller-manager runs during the baseline's turn.
type editRuns struct {
	harness.Options
	harness *harness.Harness
	watch   *stopwatch
	samples int

	edit, drift, hung, down *report.Figure
}

func runEdits(ctx context.Context, o harness.Options, r *harness.Harness, result *report.Result) error {
	manager, count, err := populate(ctx, o, r)
	if err != nil {
		return err
	}
	if err := manager.Stop(ctx); err != nil {
		return err
	}
	b, err := newBaseline(ctx, r)
	if err != nil {
		return err
	}
	figure := func(name string) *report.Figure { return result.Figure(name, "ms", report.RatioAtMost(1.5)) }
	e := editRuns{
		Options: o, harness: r, samples: o.Size(samples),
		edit:  figure("An edit reaches all 3 members"),
		drift: figure("A drift is repaired"),
		hung:  figure("An edit reaches 2 members while the third hangs, still Ready"),
		down:  figure("An edit reaches 2 members while the third hangs, marked down"),
	}
	e.watch, err = newStopwatch(ctx, r)
	if err != nil {
		return err
	}
	result.Note(fmt.Sprintf("A run's value is the median of %d changes, one at a time, among %d namespaces: "+
		"from the start of the request until watches on the members show the effect.", e.samples, count))
	result.Note("The time without a hang is that of Atoll's edits to the same 2 members.")
	for run := range o.Runs {
		o.Logf("run %d of %d", run+1, o.Runs)
		if err := inTurn(run, func() error { return e.byBaseline(ctx, b) }, func() error { return e.byAtoll(ctx) }); err != nil {
			return err
		}
	}
	return nil
}

// populate has Atoll fill the members, and returns the number of namespaces, which includes the subjects.
func populate(ctx context.Context, o harness.Options, r *harness.Harness) (*harness.Manager, int, error) {
	manager, err := startAtoll(ctx, r)
	if err != nil {
		return nil, 0, err
	}
	names := append(harness.Names("team", max(0, o.Size(resident)-len(subjects))), subjects...)
	if _, err := r.Federate(ctx, names, len(members)); err != nil {
		return nil, 0, err
	}
	return manager, len(names), r.Observe(ctx, settling)
}

func (e editRuns) byBaseline(ctx context.Context, b *baseline) error {
	edits, err := e.warmEdits(ctx, b)
	if err != nil {
		return err
	}
	took := medianInFirst(len(members), edits)
	e.Logf("the baseline's edit took %.1f ms", took)
	e.edit.AddBaseline("baseline", took)
	e.drift.AddBaseline("baseline's edit", took)
	return nil
}

func (e editRuns) byAtoll(ctx context.Context) error {
	manager, err := e.harness.StartManager(ctx)
	if err != nil {
		return err
	}
	var (
		edits  []arrivals
		drifts []time.Duration
	)
	err = manager.Profile(ctx, "changes", func() (err error) {
		edits, err = e.warmEdits(ctx, atoll{e.harness})
		if err != nil {
			return err
		}
		drifts, err = repeat(ctx, e.harness, e.samples, func() (time.Duration, error) { return e.watch.drift(ctx) })
		return err
	})
	if err != nil {
		return err
	}
	edit := medianInFirst(len(members), edits)
	drift := milliseconds(report.Median(drifts))
	e.Logf("Atoll's edit took %.1f ms, and a repair %.1f ms", edit, drift)
	e.edit.Add(edit)
	e.drift.Add(drift)
	for _, f := range []*report.Figure{e.hung, e.down} {
		f.AddBaseline("without a hang", medianInFirst(len(members)-1, edits))
	}
	if err := e.duringHang(ctx); err != nil {
		return err
	}
	return manager.Stop(ctx)
}

// duringHang hangs the last member, and returns once it has caught up again.
func (e editRuns) duringHang(ctx context.Context) error {
	healthy := len(members) - 1
	victim := e.harness.Members[healthy]
	if err := victim.Hang(); err != nil {
		return err
	}
	markedDown := e.harness.Clusters.Expect("marked down", []string{victim.Name}, func(c *v1alpha1.Cluster) bool {
		return !harness.IsReady(c)
	})
	var whileReady []arrivals
	edits, err := repeat(ctx, e.harness, e.samples, func() (arrivals, error) {
		cluster, _ := e.harness.Clusters.Get(victim.Name)
		took, err := e.watch.edit(ctx, atoll{e.harness}, healthy)
		if harness.IsReady(cluster) {
			whileReady = append(whileReady, took)
		}
		return took, err
	})
	if err != nil {
		return err
	}
	if len(whileReady) == 0 {
		return fmt.Errorf("member %s was not Ready when it was made to hang: is the machine overloaded?", victim.Name)
	}
	if len(whileReady) < len(edits) {
		e.Logf("only %d edits began before %s was marked down, and the others don't count", len(whileReady), victim.Name)
	}
	if _, err := markedDown.Wait(ctx); err != nil {
		return err
	}
	edits, err = repeat(ctx, e.harness, e.samples, func() (arrivals, error) {
		return e.watch.edit(ctx, atoll{e.harness}, healthy)
	})
	if err != nil {
		return err
	}
	hung, down := medianInFirst(healthy, whileReady), medianInFirst(healthy, edits)
	e.Logf("while %s hung it took %.1f ms, and %.1f ms once that was marked down", victim.Name, hung, down)
	e.hung.Add(hung)
	e.down.Add(down)

	if err := victim.Resume(); err != nil {
		return err
	}
	if _, err := e.harness.Clusters.Expect("Ready", members, harness.IsReady).Wait(ctx); err != nil {
		return err
	}
	_, err = e.harness.ExpectSynced(subjects, len(members)).Wait(ctx)
	return err
}

// warmEdits times edits to all members, after a warm-up that also shows that c is delivering.
func (e editRuns) warmEdits(ctx context.Context, c deliverer) ([]arrivals, error) {
	edit := func() (arrivals, error) { return e.watch.edit(ctx, c, len(members)) }
	if _, err := repeat(ctx, e.harness, warmUpEdits, edit); err != nil {
		return nil, err
	}
	if err := e.harness.Observe(ctx, settling); err != nil {
		return nil, err
	}
	return repeat(ctx, e.harness, e.samples, edit)
}

func repeat[T any](ctx context.Context, r *harness.Harness, count int, sample func() (T, error)) ([]T, error) {
	var all []T
	for range count {
		value, err := sample()
		if err == nil {
			err = r.Observe(ctx, pause)
		}
		if err != nil {
			return nil, err
		}
		all = append(all, value)
	}
	return all, nil
}

// medianInFirst returns the median time, in milliseconds, until the first n members had an edit.
func medianInFirst(n int, edits []arrivals) float64 {
	var times []time.Duration
	for _, edit := range edits {
		times = append(times, edit.inFirst(n))
	}
	return milliseconds(report.Median(times))
}
