package simulated

import (
	"context"
	"fmt"
	"time"

	"github.com/atoll-federation/atoll/test/bench/internal/harness"
	"github.com/atoll-federation/atoll/test/bench/internal/report"
)

const (
	smallFleet, largeFleet = 100, 1000
	namespaceCount         = 1000
	memoryLimitMiB         = 1536
)

// growth compares the filling of a large fleet with that of a small one.
type growth struct {
	// small is nil until it has been measured. That is done once, whichever scenarios run.
	small *filling
}

// filling is what it took to give every member of a fleet every namespace.
type filling struct {
	members, namespaces int
	took                time.Duration
	// empty is read before any member has joined, and before is read once all have.
	empty, before, after reading
	leftReady            int
}

func (g *growth) runSmall(ctx context.Context, o harness.Options, result *report.Result) error {
	return withFleet(ctx, o, result, func(f *fleet) error {
		small, err := f.fill(ctx, o.Size(smallFleet))
		if err == nil {
			g.small = small
			small.record(result, nil)
		}
		return err
	})
}

func (g *growth) runLarge(ctx context.Context, o harness.Options, result *report.Result) error {
	if g.small == nil {
		if err := g.runSmall(ctx, o, &report.Result{}); err != nil {
			return fmt.Errorf("the small fleet that it is compared with: %w", err)
		}
	}
	return withFleet(ctx, o, result, func(f *fleet) error {
		large, err := f.fill(ctx, o.Size(largeFleet))
		if err != nil {
			return err
		}
		large.record(result, g.small)
		if err := f.manager.Profile(ctx, "idle", func() error { return f.measureIdle(ctx) }); err != nil {
			return err
		}
		if err := f.manager.Profile(ctx, "hang", func() error { return f.measureHang(ctx) }); err != nil {
			return err
		}
		return f.measureRestart(ctx)
	})
}

func (f *fleet) fill(ctx context.Context, members int) (*filling, error) {
	fl := &filling{members: members, namespaces: f.options.Size(namespaceCount)}
	transitions, err := watchTransitions(ctx, f.Harness)
	if err != nil {
		return nil, err
	}
	fl.empty, err = f.read()
	if err != nil {
		return nil, err
	}
	f.options.Logf("joining %d members", members)
	if _, err := f.join(ctx, 0, harness.Names("member", members)...); err != nil {
		return nil, err
	}
	fl.before, err = f.readSettled(ctx)
	if err != nil {
		return nil, err
	}
	f.options.Logf("federating %d namespaces", fl.namespaces)
	if err := f.manager.Profile(ctx, fmt.Sprint("fill-", members), func() (err error) {
		fl.took, err = f.federate(ctx, harness.Names("team", fl.namespaces))
		return err
	}); err != nil {
		return nil, err
	}
	fl.after, err = f.readSettled(ctx)
	fl.leftReady = transitions.among(f.members...)
	f.options.Logf("converged in %s, with a peak of %.0f MiB", fl.took.Round(time.Millisecond), fl.after.manager.PeakMiB)
	return fl, err
}

func (f *fleet) readSettled(ctx context.Context) (reading, error) {
	if err := f.Observe(ctx, settling); err != nil {
		return reading{}, err
	}
	return f.read()
}

func (fl *filling) size() string {
	return fmt.Sprintf("%d members x %d namespaces", fl.members, fl.namespaces)
}

func (fl *filling) perDelivery(total float64) float64 {
	return total / float64(fl.members*fl.namespaces)
}

func (fl *filling) timeEach() float64 {
	return fl.perDelivery(float64(fl.took.Microseconds()))
}

func (fl *filling) cpuEach() float64 {
	return fl.perDelivery(float64((fl.after.manager.CPU - fl.before.manager.CPU).Microseconds()))
}

// memoryEach leaves out what the process needs with no members, which would favour the larger fleet.
func (fl *filling) memoryEach() float64 {
	return fl.perDelivery((fl.after.manager.PeakMiB - fl.empty.manager.ResidentMiB) * (1 << 20))
}

// record adds the figures to result. Only the large fleet, for which smaller is set, has targets.
func (fl *filling) record(result *report.Result, smaller *filling) {
	peak, ratio := report.NoTarget, report.NoTarget
	if smaller != nil {
		peak, ratio = report.AtMost(memoryLimitMiB), report.RatioAtMost(1.3)
	}
	figure := func(name, unit string, target report.Target) *report.Figure {
		return result.Figure(fl.size()+": "+name, unit, target)
	}
	compare := func(f *report.Figure, value func(*filling) float64) {
		f.Add(value(fl))
		if smaller != nil {
			f.AddBaseline(smaller.size(), value(smaller))
		}
	}
	figure("converged", "s", report.NoTarget).Add(fl.took.Seconds())
	figure("peak memory", "MiB", peak).Add(fl.after.manager.PeakMiB)
	compare(figure("time per delivery", "µs", ratio), (*filling).timeEach)
	compare(figure("memory per delivery", "B", ratio), (*filling).memoryEach)
	compare(figure("controller CPU per delivery", "µs", report.NoTarget), (*filling).cpuEach)
	figure("simulator CPU per delivery", "µs", report.NoTarget).
		Add(fl.perDelivery(float64((fl.after.simulator.CPU - fl.before.simulator.CPU).Microseconds())))
	figure("simulator's peak memory", "MiB", report.NoTarget).Add(fl.after.simulator.PeakMiB)
	figure("member writes per delivery", "writes", report.AlwaysAtMost(1)).
		Add(fl.perDelivery(float64(fl.after.memberWritesSince(fl.before))))
	figure("host writes per namespace", "writes", report.AtMost(1.2)).
		Add(float64(fl.after.hostWrites-fl.before.hostWrites) / float64(fl.namespaces))
	figure("members that left Ready meanwhile", "members", report.NoTarget).Add(float64(fl.leftReady))
	result.Note("A delivery is one namespace in one member. Its memory is the peak, less that of the " +
		"controller-manager with no members.")
}
