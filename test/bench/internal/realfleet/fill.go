package realfleet

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/atoll-federation/atoll/test/bench/internal/harness"
	"github.com/atoll-federation/atoll/test/bench/internal/report"
)

// fill times the delivery of new namespaces to all members. Each side of each run has a new fleet.
type fill struct {
	namespaces int
	memory     report.Target
	// edits is true if edits are made and timed during the fill.
	edits bool
}

// fillTimes is what one side of a fill took.
type fillTimes struct {
	took  time.Duration
	edits []time.Duration
}

// fillRuns is a fill at the scale that was asked for.
type fillRuns struct {
	fill
	harness.Options
	result *report.Result
	names  []string
}

func (f fill) run(ctx context.Context, o harness.Options, result *report.Result) error {
	runs := fillRuns{f, o, result, harness.Names("team", o.Size(f.namespaces))}
	result.Note(fmt.Sprintf("Each side of each run has new clusters, warmed up with %d more namespaces. "+
		"Sources are created %d at once; the baseline delivers %d at once.",
		len(subjects), harness.Concurrency, baselineWorkers))
	result.Note(harness.WritesNote)
	if f.edits {
		result.Note(fmt.Sprintf("On both sides an edit of another namespace starts every %s of the fill. The "+
			"time includes that load; the writes leave it out.", editPeriod))
	}
	return onNewFleets(ctx, o, result, runs.byBaseline, runs.byAtoll)
}

func (f fillRuns) size() string {
	return fmt.Sprintf("%d namespaces x %d members", len(f.names), len(members))
}

func (f fillRuns) timeFigure() *report.Figure {
	return f.result.Figure(f.size()+": time until all are Synced", "s", report.RatioAtMost(1.25))
}

func (f fillRuns) editFigure() *report.Figure {
	return f.result.Figure(f.size()+": an edit while they are created and delivered", "ms", report.RatioAtMost(1.5))
}

func (f fillRuns) byBaseline(ctx context.Context, r *harness.Harness) error {
	b, err := newBaseline(ctx, r)
	if err != nil {
		return err
	}
	watch, err := f.warmUp(ctx, r, b)
	if err != nil {
		return err
	}
	got, err := f.measure(ctx, b, watch)
	if err != nil {
		return err
	}
	f.Logf("the baseline took %s", got)
	f.timeFigure().AddBaseline("baseline", got.took.Seconds())
	if f.edits {
		f.editFigure().AddBaseline("baseline", milliseconds(report.Median(got.edits)))
	}
	return checkContents(ctx, r, f.names)
}

func (f fillRuns) byAtoll(ctx context.Context, r *harness.Harness) error {
	manager, err := startAtoll(ctx, r)
	if err != nil {
		return err
	}
	watch, err := f.warmUp(ctx, r, atoll{r})
	if err != nil {
		return err
	}
	before, err := manager.Usage()
	if err != nil {
		return err
	}
	joined := readySince(r)
	var got fillTimes
	written, err := writesDuring(r, subjects, func() error {
		return manager.Profile(ctx, "fill", func() (err error) {
			got, err = f.measure(ctx, atoll{r}, watch)
			if err != nil {
				return err
			}
			return r.Observe(ctx, settling)
		})
	})
	if err != nil {
		return err
	}
	after, err := manager.Usage()
	if err != nil {
		return err
	}
	if !slices.EqualFunc(joined, readySince(r), time.Time.Equal) {
		f.result.Note("In a run, a member was marked down during the fill, which may have cost time and writes.")
	}
	cpu, count := after.CPU-before.CPU, float64(len(f.names))
	f.Logf("Atoll took %s, %.2fs of CPU and %.1f MiB; it wrote %d times to the host and %v to the members", got,
		cpu.Seconds(), after.PeakMiB, written.host, written.members)
	f.timeFigure().Add(got.took.Seconds())
	if f.edits {
		f.editFigure().Add(milliseconds(report.Median(got.edits)))
	}
	f.result.Figure(f.size()+": writes an object, in the member with most", "", report.AlwaysAtMost(1)).
		Add(float64(slices.Max(written.members)) / count)
	f.result.Figure(f.size()+": writes a namespace on the host", "", report.AlwaysAtMost(1.2)).Add(float64(written.host) / count)
	f.result.Figure(f.size()+": peak memory", "MiB", f.memory).Add(after.PeakMiB)
	f.result.Figure(f.size()+": CPU time", "s", report.NoTarget).Add(cpu.Seconds())
	return checkContents(ctx, r, f.names)
}

// warmUp keeps the costs of first use out of the measurement: connections, watches, and the servers' own
// initialization.
func (f fillRuns) warmUp(ctx context.Context, r *harness.Harness, c deliverer) (watch *stopwatch, err error) {
	if _, err := c.federate(ctx, subjects); err != nil {
		return nil, err
	}
	if f.edits {
		watch, err = newStopwatch(ctx, r)
		if err != nil {
			return nil, err
		}
	}
	return watch, r.Observe(ctx, settling)
}

func (f fillRuns) measure(ctx context.Context, c deliverer, watch *stopwatch) (got fillTimes, err error) {
	federate := func(ctx context.Context) (err error) {
		got.took, err = c.federate(ctx, f.names)
		return err
	}
	if f.edits {
		got.edits, err = watch.editsDuring(ctx, c, federate)
	} else {
		err = federate(ctx)
	}
	return got, err
}

func (f fillTimes) String() string {
	text := f.took.Round(10 * time.Millisecond).String()
	if len(f.edits) > 0 {
		text += fmt.Sprintf(" (%d edits: median %.1f ms, slowest %.1f ms)", len(f.edits),
			milliseconds(report.Median(f.edits)), milliseconds(slices.Max(f.edits)))
	}
	return text
}
