package program

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/golang/glog"

	"github.com/atoll-federation/atoll/federation/internal/text"
)

const (
	// checkPeriod is the wait after a readiness check that passed, and checkRetryPeriod after one that failed.
	checkPeriod      = 10 * time.Second
	checkRetryPeriod = 2 * time.Second
	checkTimeout     = 10 * time.Second
)

// RunReadinessCheck calls check periodically until ctx ends. The replica is ready only while the last call succeeded.
// /readyz serves the stored result, so a request to it never reaches an API server.
func (m *Monitoring) RunReadinessCheck(ctx context.Context, check func(context.Context) error) {
	for {
		checkCtx, cancel := context.WithTimeout(ctx, checkTimeout)
		err := check(checkCtx)
		cancel()
		if ctx.Err() != nil {
			return
		}
		m.recordCheck(err)

		wait := checkPeriod
		if err != nil {
			wait = checkRetryPeriod
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(wait):
		}
	}
}

// recordCheck logs only the start and the end of a series of failures.
func (m *Monitoring) recordCheck(err error) {
	previous := m.checkResult.Swap(&err)
	wasFailing := previous != nil && *previous != nil
	switch {
	case err != nil && !wasFailing:
		glog.Warningf("The readiness check failed: %s", text.Message(err.Error()))
	case err == nil && wasFailing:
		glog.Info("The readiness check passes again")
	}
}

// ready returns nil, or the reason why the replica is not ready. A standby that passes the check is ready, because a
// rolling update would otherwise never finish.
func (m *Monitoring) ready() error {
	result, phase := m.checkResult.Load(), Phase(m.phase.Load())
	switch {
	case result == nil || phase == Starting:
		return errors.New("starting")
	case *result != nil:
		return *result
	case phase == SyncingCaches:
		return errors.New("listing the host's objects")
	}
	return nil
}

func (m *Monitoring) readyz(w http.ResponseWriter, _ *http.Request) {
	if err := m.ready(); err != nil {
		http.Error(w, text.Message(err.Error()), http.StatusServiceUnavailable)
		return
	}
	fmt.Fprintln(w, "ok")
}
