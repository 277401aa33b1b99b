package simulated

import (
	"context"
	"fmt"
	"time"

	"github.com/atoll-federation/atoll/test/bench/internal/report"
)

// A probe is on time if it comes within probeSlack of the default --cluster-monitor-period.
const probePeriod, probeSlack = 5 * time.Second, time.Second

// measureIdle leaves a converged fleet alone. At full scale, that lasts for two rounds of node listings and of
// bookmarks, and for one of the garbage collections that Go forces.
func (f *fleet) measureIdle(ctx context.Context) error {
	length := span(f.options, 2*time.Minute, 3*probePeriod)
	f.options.Logf("leaving the fleet idle for %s", length)
	if err := f.sim.ResetProbeGaps(f.members...); err != nil {
		return err
	}
	before, err := f.read()
	if err != nil {
		return err
	}
	if err := f.Observe(ctx, length); err != nil {
		return err
	}
	after, err := f.read()
	if err != nil {
		return err
	}
	idle := fmt.Sprintf("Idle for %.0f s: ", length.Seconds())
	f.result.Figure(idle+"writes to members", "writes", report.AlwaysAtMost(0)).Add(float64(after.memberWritesSince(before)))
	f.result.Figure(idle+"writes to the host", "writes", report.AlwaysAtMost(0)).
		Add(float64(after.hostWrites - before.hostWrites))
	f.result.Figure(idle+"longest gap between a member's probes", "s", report.AlwaysAtMost((probePeriod + probeSlack).Seconds())).
		Add(after.members.LongestProbeGap.Seconds())
	probes := float64(after.members.Probes - before.members.Probes)
	f.result.Figure(idle+"probes of a member", "probes", report.NoTarget).Add(probes / float64(len(f.members)))
	f.result.Figure(idle+"controller CPU", "cores", report.AtMost(0.5)).Add(after.coresSince(before))
	f.result.Note(fmt.Sprintf("A probe is due every %s, and counts as on time if it is at most %s late.", probePeriod,
		probeSlack))
	return nil
}
