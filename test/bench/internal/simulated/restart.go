package simulated

import (
	"context"
	"fmt"
	"time"

	"github.com/atoll-federation/atoll/test/bench/internal/report"
)

// measureRestart replaces the controller-manager of a converged fleet. The new one lists every member at once, which
// is the most work that it ever has in one moment.
func (f *fleet) measureRestart(ctx context.Context) error {
	transitions, err := watchTransitions(ctx, f.Harness)
	if err != nil {
		return err
	}
	before, err := f.readSettled(ctx)
	if err != nil {
		return err
	}
	f.options.Logf("restarting the controller-manager")
	if err := f.manager.Stop(ctx); err != nil {
		return err
	}
	began := time.Now()
	f.manager, err = f.StartManager(ctx)
	if err != nil {
		return err
	}
	if err := f.manager.Profile(ctx, "restart", func() error { return f.awaitIdle(ctx) }); err != nil {
		return err
	}
	took := time.Since(began)
	// Wait long enough for any failed probes to change a member's status.
	if err := f.Observe(ctx, 3*probePeriod); err != nil {
		return err
	}
	after, err := f.read()
	if err != nil {
		return err
	}
	figure := func(name, unit string, target report.Target) *report.Figure {
		return f.result.Figure("A restart: "+name, unit, target)
	}
	figure("every member is checked", "s", report.NoTarget).Add(took.Seconds())
	figure("peak memory", "MiB", report.AtMost(memoryLimitMiB)).Add(after.manager.PeakMiB)
	figure("writes to members and the host", "writes", report.AlwaysAtMost(0)).
		Add(float64(after.memberWritesSince(before) + after.hostWrites - before.hostWrites))
	figure("members that left Ready", "members", report.AlwaysAtMost(0)).Add(float64(transitions.among(f.members...)))
	return nil
}

// awaitIdle returns once every member has been probed and all queues are empty. It polls rarely, because scraping the
// metrics of a large fleet is costly.
func (f *fleet) awaitIdle(ctx context.Context) error {
	const pollPeriod = 2 * time.Second
	for began := time.Now(); time.Since(began) < f.Timeout; {
		if err := f.Observe(ctx, pollPeriod); err != nil {
			return err
		}
		metrics, err := f.manager.Metrics(ctx)
		if err != nil {
			return err
		}
		probed := 0
		for _, probes := range metrics.By("atoll_member_probe_duration_seconds", "member") {
			if probes > 1 { // the first may have failed, or its session may be yet to begin
				probed++
			}
		}
		if probed == len(f.members) && metrics.Sum("atoll_queue_depth")+metrics.Sum("atoll_lane_queue_depth") == 0 {
			return nil
		}
	}
	return fmt.Errorf("the controller-manager did not come to rest within %s of a restart", f.Timeout)
}
