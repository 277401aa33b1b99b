package harness

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/atoll-federation/atoll/test/localfleet"
)

// Manager is one process of the controller-manager. To restart it, Stop it and start another.
type Manager struct {
	harness  *Harness
	address  string
	process  *localfleet.Process
	stopping atomic.Bool
}

// StartManager starts the built controller-manager, and returns once it leads and has listed the host's objects. Any
// flags that are given are recorded in the result's notes.
func (r *Harness) StartManager(ctx context.Context, flags ...string) (*Manager, error) {
	port, err := localfleet.FreePort()
	if err != nil {
		return nil, err
	}
	m := &Manager{harness: r, address: net.JoinHostPort("127.0.0.1", strconv.Itoa(port))}
	args := append([]string{"--kubeconfig", r.kubeconfig, "--http-address", m.address}, flags...)
	if len(flags) > 0 {
		r.result.Note("The controller-manager ran with " + strings.Join(flags, " ") + ".")
	}
	if r.options.Profiles != "" {
		args = append(args, "--profiling")
		r.result.Note("The controller-manager was being profiled, which costs it time and memory.")
	}
	m.process, err = localfleet.StartProcess(filepath.Join(r.Dir, "controller-manager.log"), r.options.Binary, args...)
	if err != nil {
		return nil, err
	}
	r.managers = append(r.managers, m)
	go func() {
		if err := m.process.Wait(); !m.stopping.Load() {
			r.end(fmt.Errorf("the controller-manager exited unexpectedly (%s)%s", outcome(err), m.logTail()))
		}
	}()
	return m, m.Await(ctx, "lead and list the host's objects", func(metrics Metrics) bool {
		if metrics.Sum("atoll_leader") != 1 {
			return false
		}
		// A standby is ready too, so readiness is checked only after leadership.
		_, err := m.get(ctx, "/readyz")
		return err == nil
	})
}

// Await scrapes the metrics until they satisfy matches, for at most the harness's Timeout. goal follows "did not" in an
// error. Scraping costs the process CPU time, so don't use Await for anything that is timed.
func (m *Manager) Await(ctx context.Context, goal string, matches func(Metrics) bool) error {
	var scrapeErr error
	err := wait.PollUntilContextTimeout(ctx, 200*time.Millisecond, m.harness.Timeout, true,
		func(ctx context.Context) (bool, error) {
			var metrics Metrics
			metrics, scrapeErr = m.Metrics(ctx)
			return scrapeErr == nil && matches(metrics), context.Cause(m.harness.life)
		})
	if wait.Interrupted(err) && ctx.Err() == nil {
		return errors.Join(fmt.Errorf("the controller-manager did not %s within %s%s", goal, m.harness.Timeout,
			m.logTail()), scrapeErr)
	}
	return err
}

// Stop ends the process as a rollout does, so that it releases the leader's Lease.
func (m *Manager) Stop(ctx context.Context) error {
	m.stopping.Store(true)
	if err := m.process.Signal(syscall.SIGTERM); err != nil {
		return fmt.Errorf("stopping the controller-manager: %w%s", err, m.logTail())
	}
	ctx, cancel := context.WithTimeout(ctx, m.harness.Timeout)
	defer cancel()
	defer context.AfterFunc(ctx, m.process.Kill)()
	if err := m.process.Wait(); err != nil {
		return fmt.Errorf("the controller-manager did not stop cleanly: %w%s", err, m.logTail())
	}
	return nil
}

func (m *Manager) get(ctx context.Context, path string) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+m.address+path, nil)
	if err != nil {
		return nil, err
	}
	// A compressor would add a megabyte to the memory that is measured.
	request.Header.Set("Accept-Encoding", "identity")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer func() { _ = response.Body.Close() }()
	return bodyOf(path, response)
}

func bodyOf(path string, response *http.Response) ([]byte, error) {
	body, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("the controller-manager's %s answered %s: %s", path, response.Status, strings.TrimSpace(string(body)))
	}
	return body, err
}

func outcome(err error) string {
	if err == nil {
		return "exit status 0"
	}
	return err.Error()
}

// logTail returns the end of the log for an error message, because the file is deleted with the harness.
func (m *Manager) logTail() string {
	lines := strings.Split(strings.TrimSpace(m.process.Log()), "\n")
	return "; the controller-manager's log ends:\n" + strings.Join(lines[max(0, len(lines)-15):], "\n")
}

func (r *Harness) logTail() string {
	if len(r.managers) == 0 {
		return ""
	}
	return r.managers[len(r.managers)-1].logTail()
}
