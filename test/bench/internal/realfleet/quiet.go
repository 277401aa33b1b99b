package realfleet

import (
	"context"
	"fmt"
	"time"

	"github.com/atoll-federation/atoll/test/bench/internal/harness"
	"github.com/atoll-federation/atoll/test/bench/internal/report"
)

const (
	// idleSpan is the length of one run. The runs are consecutive, so three of them cover Atoll's longest period, which
	// is that of listing nodes.
	idleSpan = 20 * time.Second
	// restartProbes is how often a new process must have probed each member before its writes are counted.
	restartProbes = 3
)

// runQuiet counts the writes to all clusters once they have converged.
func runQuiet(ctx context.Context, o harness.Options, r *harness.Harness, result *report.Result) error {
	manager, count, err := populate(ctx, o, r)
	if err != nil {
		return err
	}
	result.Note(harness.WritesNote)
	result.Note(fmt.Sprintf("A restart lasts from SIGTERM until the new process has probed each member %d "+
		"times, has every source Synced and has empty queues.", restartProbes))
	record := func(when string, work func() error) error {
		written, err := writesDuring(r, nil, work)
		if err != nil {
			return err
		}
		o.Logf("%s: %d writes to the host and %v to the members", when, written.host, written.members)
		name := fmt.Sprintf("%d namespaces x %d members: writes %s", count, len(members), when)
		result.Figure(name, "", report.AlwaysAtMost(0)).Add(float64(written.total()))
		return nil
	}
	span := max(time.Second, time.Duration(float64(idleSpan)*o.Scale).Round(time.Second))
	for range o.Runs {
		err := record(fmt.Sprintf("in %.0f s of idling", span.Seconds()), func() error {
			return manager.Profile(ctx, "idle", func() error { return r.Observe(ctx, span) })
		})
		if err != nil {
			return err
		}
	}
	for range o.Runs {
		err := record("in a restart", func() (err error) {
			manager, err = restart(ctx, r, manager, count)
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func restart(ctx context.Context, r *harness.Harness, old *harness.Manager, sources int) (*harness.Manager, error) {
	if err := old.Stop(ctx); err != nil {
		return nil, err
	}
	manager, err := r.StartManager(ctx)
	if err != nil {
		return nil, err
	}
	return manager, manager.Await(ctx, "come to rest after a restart", func(m harness.Metrics) bool {
		probes := m.By("atoll_member_probe_duration_seconds", "member")
		for _, member := range members {
			if probes[member] < restartProbes {
				return false
			}
		}
		return int(m.By("atoll_sources", "reason")["Synced"]) == sources &&
			m.Sum("atoll_queue_depth")+m.Sum("atoll_lane_queue_depth") == 0
	})
}
