// Package onreal holds the scenarios on real API servers: a host and three Push members.
//
// Times are compared with a baseline, a plain client that makes the unavoidable writes itself. Both sides meet the
// same clusters, the same warm-up and the same load, are timed by the same watches, and take turns to go first.
package onreal

import (
	"context"
	"errors"
	"time"

	"github.com/atoll-federation/atoll/test/bench/internal/report"
	"github.com/atoll-federation/atoll/test/bench/internal/rig"
)

// Scenarios lists them, the quickest first.
var Scenarios = []rig.Scenario{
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
	// settling is the time that is left for what trails a change, such as an event, before the next step or a count.
	settling = 2 * time.Second
)

// courier carries sources into the members. There are two: Atoll, and the baseline.
type courier interface {
	// federate creates the sources, and returns the time until the host's watch has shown all as Synced.
	federate(ctx context.Context, names []string) (time.Duration, error)
	// edit gives a source a new revision, and sees to it that the members get it. It may return before they have.
	edit(ctx context.Context, name string, revision int64) error
}

func onNewFleet(ctx context.Context, o rig.Options, result *report.Result, work func(context.Context, *rig.Rig) error) error {
	r, err := rig.Start(ctx, o, result, members...)
	if err != nil {
		return err
	}
	return errors.Join(work(ctx, r), r.Close())
}

// onNewFleets gives each side of each run its own.
func onNewFleets(ctx context.Context, o rig.Options, result *report.Result, byBaseline, byAtoll func(context.Context, *rig.Rig) error) error {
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
func onOneFleet(run func(context.Context, rig.Options, *rig.Rig, *report.Result) error) func(context.Context, rig.Options, *report.Result) error {
	return func(ctx context.Context, o rig.Options, result *report.Result) error {
		return onNewFleet(ctx, o, result, func(ctx context.Context, r *rig.Rig) error { return run(ctx, o, r, result) })
	}
}

// inTurn calls both, and swaps their order from one run to the next.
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
