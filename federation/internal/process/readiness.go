package process

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/golang/glog"

	"github.com/atoll-federation/atoll/util/text"
)

const (
	// checkPeriod is the wait after a readiness check that passed, and checkRetryPeriod after one that failed.
	checkPeriod      = 10 * time.Second
	checkRetryPeriod = 2 * time.Second
	checkTimeout     = 10 * time.Second
	// failureLogPeriod is how often a check that keeps failing is logged, since its cause can change.
	failureLogPeriod = time.Minute
)

// RunReadinessCheck calls check periodically until ctx ends. The replica is ready only while the last call succeeded.
// /readyz serves the stored result, so a request to it never reaches an API server.
func (m *Monitoring) RunReadinessCheck(ctx context.Context, check func(context.Context) error) {
	var loggedFailure time.Time // zero while the check passes
	for {
		checkCtx, cancel := context.WithTimeout(ctx, checkTimeout)
		err := check(checkCtx)
		cancel()
		if ctx.Err() != nil {
			return
		}
		m.checkResult.Store(&err)

		wait := checkPeriod
		if err != nil {
			wait = checkRetryPeriod
			if time.Since(loggedFailure) >= failureLogPeriod {
				glog.Warningf("The readiness check failed: %s", text.Message(err.Error()))
				loggedFailure = time.Now()
			}
		} else if !loggedFailure.IsZero() {
			glog.Info("The readiness check passes again")
			loggedFailure = time.Time{}
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(wait):
		}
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
