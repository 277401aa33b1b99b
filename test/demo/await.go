package main

import (
	"context"
	"fmt"
	"time"
)

const (
	// timeout is generous, because it only delays a failure.
	timeout       = time.Minute
	checkTimeout  = 5 * time.Second
	checkInterval = 25 * time.Millisecond
)

// check returns nil if its condition is true now, and otherwise an error that describes what it saw.
type check func(context.Context) error

// await waits until all the checks pass, and then prints the statement with the time that it took.
func (d *demo) await(ctx context.Context, statement string, checks ...check) error {
	deadline, tick := time.After(timeout), time.Tick(checkInterval)
	for {
		seen := runChecks(ctx, checks)
		if seen == nil {
			d.confirm(statement)
			return nil
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-deadline:
			return fmt.Errorf("gave up after %s\n  waited for: %s\n  last saw:   %w", timeout, statement, seen)
		case <-tick:
		}
	}
}

func (d *demo) confirm(statement string) {
	say("  ok  %s (%s)", statement, since(d.acted))
}

// runChecks has its own timeout, so that the deadline of await never replaces the last real error.
func runChecks(ctx context.Context, checks []check) error {
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	for _, c := range checks {
		if err := c(ctx); err != nil {
			return err
		}
	}
	return nil
}
