package main

import (
	"context"
	"fmt"
	"time"
)

const (
	// patience is generous, since it only ever delays a failure.
	patience     = time.Minute
	lookTimeout  = 5 * time.Second
	lookInterval = 25 * time.Millisecond
)

// check returns nil if its claim holds now, and otherwise what it saw.
type check func(context.Context) error

// await waits until all the checks hold, and then shows the claim with its time.
func (d *demo) await(ctx context.Context, claim string, checks ...check) error {
	deadline, tick := time.After(patience), time.Tick(lookInterval)
	for {
		seen := look(ctx, checks)
		if seen == nil {
			d.confirm(claim)
			return nil
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-deadline:
			return fmt.Errorf("gave up after %s\n  waited for: %s\n  last saw:   %w", patience, claim, seen)
		case <-tick:
		}
	}
}

func (d *demo) confirm(claim string) {
	say("  ok  %s (%s)", claim, since(d.acted))
}

// look has a timeout of its own, so that await's deadline never replaces what was last seen.
func look(ctx context.Context, checks []check) error {
	ctx, cancel := context.WithTimeout(ctx, lookTimeout)
	defer cancel()
	for _, c := range checks {
		if err := c(ctx); err != nil {
			return err
		}
	}
	return nil
}
