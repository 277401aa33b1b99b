package cli

import (
	"context"
	"errors"
	"fmt"
	"time"
)

const pollPeriod = 200 * time.Millisecond

// ErrTimeout is the usage error for a --timeout that leaves no time.
var ErrTimeout = errors.New("--timeout must be more than 0")

// Hopeless marks an obstacle that no waiting removes.
func Hopeless(obstacle error) error {
	return hopeless{obstacle}
}

type hopeless struct{ error }

func (h hopeless) Unwrap() error { return h.error }

// Await asks until there is no obstacle, shows the present one as progress, and fails with the last. The
// timeout cuts no question short, so that there always is a cause to give.
func (e *Env) Await(ctx context.Context, what string, timeout time.Duration, obstacle func() error) error {
	progress := e.Progress("Waiting for " + what)
	defer progress.Done()
	for deadline := time.Now().Add(timeout); ; {
		err := obstacle()
		if _, final := errors.AsType[hopeless](err); err == nil || final {
			return err
		}
		if time.Now().After(deadline) {
			return fmt.Errorf("gave up waiting for %s after %s: %w", what, timeout, err)
		}
		progress.Set("Waiting for %s: %v", what, err)
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(pollPeriod):
		}
	}
}
