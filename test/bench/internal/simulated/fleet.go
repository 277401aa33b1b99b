package simulated

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strconv"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/atoll-federation/atoll/test/bench/internal/harness"
	"github.com/atoll-federation/atoll/test/bench/internal/report"
	"github.com/atoll-federation/atoll/test/bench/internal/simulator"
	"github.com/atoll-federation/atoll/test/localfleet"
)

// settling is the wait for late writes, such as events, before writes are counted or the next thing is timed.
const settling = 3 * time.Second

// fleet is a real host, its controller-manager, and a simulator.
type fleet struct {
	*harness.Harness
	options harness.Options
	result  *report.Result
	manager *harness.Manager

	sim        *simulator.Client
	simProcess *localfleet.Process
	// members and namespaces name those that have joined, and those that are federated.
	members, namespaces []string
}

// withFleet calls work with a new fleet that has no members. It fails if a member got a request that the simulator
// doesn't support.
func withFleet(ctx context.Context, o harness.Options, result *report.Result, work func(*fleet) error, managerFlags ...string) (err error) {
	r, err := harness.Start(ctx, o, result)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, r.Close()) }()
	f := &fleet{Harness: r, options: o, result: result}
	f.manager, err = r.StartManager(ctx, managerFlags...)
	if err != nil {
		return err
	}
	if err := f.startSimulator(ctx); err != nil {
		return fmt.Errorf("starting the simulator, which make bench builds: %w", err)
	}
	defer f.simProcess.Kill()
	defer f.sim.Close()
	result.Note("The members are simulated by one process on the same cores. They answer as API servers do, " +
		"but store and check next to nothing.")
	result.Note(harness.WritesNote)
	err = work(f)
	err = cmp.Or(f.sim.Check(), err) // an unknown call is the likely cause of whatever else has failed
	select {
	case <-f.simProcess.Done():
		return errors.Join(err, fmt.Errorf("the simulator exited unexpectedly; its log:\n%s", f.simProcess.Log()))
	default:
		return err
	}
}

func (f *fleet) startSimulator(ctx context.Context) error {
	binary := filepath.Join(filepath.Dir(f.options.Binary), "simulator")
	port, err := localfleet.FreePort()
	if err != nil {
		return err
	}
	f.simProcess, err = localfleet.StartProcess(filepath.Join(f.Dir, "simulator.log"), binary, "-port", strconv.Itoa(port))
	if err != nil {
		return err
	}
	var dialErr error
	if wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, time.Minute, true, func(context.Context) (bool, error) {
		f.sim, dialErr = simulator.Dial(port)
		return dialErr == nil, nil
	}) != nil {
		f.simProcess.Kill()
		return fmt.Errorf("%w; its log:\n%s", dialErr, f.simProcess.Log())
	}
	return nil
}

// join adds members with a latency, and waits until they are Ready. It returns the time at which their registration
// began.
func (f *fleet) join(ctx context.Context, latency time.Duration, names ...string) (time.Time, error) {
	added, err := f.sim.Add(names...)
	if err != nil {
		return time.Time{}, err
	}
	if err := f.sim.SetLatency(latency, names...); err != nil {
		return time.Time{}, err
	}
	var members []harness.Member
	for _, a := range added {
		members = append(members, harness.Member{Name: a.Name, Endpoint: a.Endpoint, Token: a.Token, CA: a.CA})
	}
	f.members = append(f.members, names...)
	return time.Now(), f.Join(ctx, members...)
}

// federate creates the namespaces of a fleet that has none. It returns the time from the first request until every
// member has each namespace, and each source is Synced in all members.
func (f *fleet) federate(ctx context.Context, names []string) (time.Duration, error) {
	f.namespaces = names
	synced, began := f.ExpectSynced(names, len(f.members)), time.Now()
	err := harness.Each(ctx, harness.Concurrency, names, func(ctx context.Context, name string) error {
		_, err := f.CreateSource(ctx, name)
		return err
	})
	if err != nil {
		return 0, err
	}
	held, err := f.awaitNamespaces(ctx, f.members...)
	if err != nil {
		return 0, err
	}
	reported, err := synced.Wait(ctx)
	return max(held.Sub(began), reported.Sub(began)), err
}

func (f *fleet) awaitNamespaces(ctx context.Context, members ...string) (time.Time, error) {
	return f.await(ctx, "namespaces", members, len(members)*len(f.namespaces), func(c simulator.Counters) int {
		return c.Namespaces
	})
}

// await polls the members until one of their counters has reached wanted. It returns the time of their last change by
// the simulator's clock, so the polling interval affects no figure.
func (f *fleet) await(
	ctx context.Context, what string, members []string, wanted int, count func(simulator.Counters) int,
) (time.Time, error) {
	const pollPeriod, logPeriod = 500 * time.Millisecond, 20 * time.Second
	for had, moved, logged := 0, time.Now(), time.Now(); ; {
		total, err := f.total(members)
		if err := errors.Join(err, f.sim.Check()); err != nil {
			return time.Time{}, err
		}
		switch have := count(total); {
		case have >= wanted:
			return total.LastChange, nil
		case have > had:
			had, moved = have, time.Now()
		case time.Since(moved) > f.Timeout:
			return time.Time{}, fmt.Errorf("the members have %d of %d %s, and have got none for %s", have, wanted,
				what, f.Timeout)
		}
		if time.Since(logged) > logPeriod {
			logged = time.Now()
			f.options.Logf("the members have %d of %d %s", had, wanted, what)
		}
		if err := f.Observe(ctx, pollPeriod); err != nil {
			return time.Time{}, err
		}
	}
}

// total adds up the members' counters. Of their times, it takes the latest and the longest.
func (f *fleet) total(members []string) (total simulator.Counters, err error) {
	each, err := f.sim.Counters(members...)
	for _, c := range each {
		total.Namespaces += c.Namespaces
		total.Deployments += c.Deployments
		total.Writes += c.Writes
		total.Deletes += c.Deletes
		total.Changes += c.Changes
		total.Probes += c.Probes
		total.LongestProbeGap = max(total.LongestProbeGap, c.LongestProbeGap)
		if c.LastChange.After(total.LastChange) {
			total.LastChange = c.LastChange
		}
	}
	return total, err
}

// reading is a snapshot of what a fleet has cost so far.
type reading struct {
	at                 time.Time
	manager, simulator harness.Usage
	members            simulator.Counters
	hostWrites         int
}

func (f *fleet) read() (r reading, err error) {
	var errs [4]error
	r.at = time.Now()
	r.manager, errs[0] = f.manager.Usage()
	r.simulator, errs[1] = harness.UsageOf(f.simProcess.PID())
	r.members, errs[2] = f.total(f.members)
	r.hostWrites, errs[3] = harness.Writes(f.Host)
	return r, errors.Join(errs[:]...)
}

// memberWritesSince counts deletes too.
func (r reading) memberWritesSince(before reading) int {
	return r.members.Writes + r.members.Deletes - before.members.Writes - before.members.Deletes
}

func (r reading) coresSince(before reading) float64 {
	return (r.manager.CPU - before.manager.CPU).Seconds() / r.at.Sub(before.at).Seconds()
}
