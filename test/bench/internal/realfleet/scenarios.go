// Package realfleet has the scenarios on real API servers: a host and three Push members.
//
// Atoll's times are compared with a baseline, which is a plain client that makes only the unavoidable writes. Both
// sides get the same clusters, warm-up and load, are timed by the same watches, and take turns to go first.
package realfleet

import (
	"context"
	"errors"
	"time"

	"github.com/atoll-federation/atoll/test/bench/internal/harness"
	"github.com/atoll-federation/atoll/test/bench/internal/report"
)

// Scenarios lists the scenarios, the quickest first.
var Scenarios = []harness.Scenario{
	{Name: "real-500x3", Run: fill{namespaces: 500, memory: report.AtMost(60)}.run},
	{Name: "real-edits", Run: onOneFleet(runEdits)},
	{Name: "real-quiet", Run: onOneFleet(runQuiet)},
	{Name: "real-backfill", Run: runBackfill},
	{Name: "real-5000x3", Run: fill{namespaces: 5000, edits: true}.run},
}

var members = []string{"eu", "us", "ap"}

const (
	// resident is how many namespaces the clusters hold in the scenarios that don't time their filling.
	resident = 500
	// settling is the wait for late effects of a change, such as an event, before the next step or a count.
	settling = 2 * time.Second
)

// deliverer gets sources into the members. The two implementations are Atoll and the baseline.
type deliverer interface {
	// federate creates the sources, and returns the time until the host's watch has shown all as Synced.
	federate(ctx context.Context, names []string) (time.Duration, error)
	// edit gives a source a new revision, and makes sure that the members get it. It may return before they have it.
	edit(ctx context.Context, name string, revision int64) error
}

// side is the work of Atoll or of the baseline in one run.
type side func(context.Context, *harness.Harness) error

func onNewFleet(ctx context.Context, o harness.Options, result *report.Result, work side) error {
	r, err := harness.Start(ctx, o, result, members...)
	if err != nil {
		return err
	}
	return errors.Join(work(ctx, r), r.Close())
}

// onNewFleets gives each side of each run a new fleet.
func onNewFleets(ctx context.Context, o harness.Options, result *report.Result, byBaseline, byAtoll side) error {
	for run := range o.Runs {
		o.Logf("run %d of %d", run+1, o.Runs)
		if err := inTurn(run,
			func() error { return onNewFleet(ctx, o, result, byBaseline) },
			func() error { return onNewFleet(ctx, o, result, byAtoll) },
		); err != nil {
			return err
		}
	}
	return nil
}

// onOneFleet makes a scenario whose runs share their clusters.
func onOneFleet(
	run func(context.Context, harness.Options, *harness.Harness, *report.Result) error,
) func(context.Context, harness.Options, *report.Result) error {
	return func(ctx context.Context, o harness.Options, result *report.Result) error {
		return onNewFleet(ctx, o, result, func(ctx context.Context, r *harness.Harness) error { return run(ctx, o, r, result) })
	}
}

// inTurn calls both functions, and swaps their order from one run to the next.
func inTurn(run int, first, second func() error) error {
	if run%2 == 1 {
		first, second = second, first
	}
	if err := first(); err != nil {
		return err
	}
	return second()
}

func milliseconds(d time.Duration) float64 {
	return float64(d.Microseconds()) / 1000
}
