package simulated

import (
	"context"
	"fmt"
	"time"

	"github.com/atoll-federation/atoll/test/bench/internal/harness"
	"github.com/atoll-federation/atoll/test/bench/internal/report"
)

const latency = 50 * time.Millisecond

// runLatency joins one more member in each run, to a converged fleet that began with three.
func runLatency(ctx context.Context, o harness.Options, result *report.Result) error {
	return withFleet(ctx, o, result, func(f *fleet) error {
		result.Note(fmt.Sprintf("Each round trip to a member takes %s more, the TLS handshake's too. Times "+
			"count from the creation of its Secret.", latency))
		if _, err := f.join(ctx, latency, harness.Names("member", 3)...); err != nil {
			return err
		}
		if _, err := f.federate(ctx, harness.Names("team", o.Size(namespaceCount))); err != nil {
			return err
		}
		for _, name := range harness.Names("newcomer", o.Runs) {
			if err := f.Observe(ctx, settling); err != nil {
				return err
			}
			if err := f.manager.Profile(ctx, "join", func() error { return f.measureJoin(ctx, name) }); err != nil {
				return err
			}
		}
		return nil
	})
}

func (f *fleet) measureJoin(ctx context.Context, name string) error {
	synced := f.ExpectSynced(f.namespaces, len(f.members)+1)
	began, err := f.join(ctx, latency, name)
	if err != nil {
		return err
	}
	held, err := f.awaitNamespaces(ctx, name)
	if err != nil {
		return err
	}
	reported, err := synced.Wait(ctx)
	if err != nil {
		return err
	}
	prefix := fmt.Sprintf("%d ms of latency: %d namespaces ", latency.Milliseconds(), len(f.namespaces))
	f.result.Figure(prefix+"reach a new member", "s", report.AtMost(10)).Add(held.Sub(began).Seconds())
	f.result.Figure(prefix+"are Synced there", "s", report.NoTarget).Add(reported.Sub(began).Seconds())
	return nil
}
