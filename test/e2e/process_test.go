package e2e

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/atoll-federation/atoll/internal/localfleet"
)

// manager is a running controller-manager.
type manager struct {
	*localfleet.Process
	e       *env
	address string
}

func (e *env) writeFile(name string, data []byte, mode os.FileMode) string {
	e.Helper()
	path := filepath.Join(e.TempDir(), name)
	e.check(os.WriteFile(path, data, mode))
	return path
}

// launch starts a controller-manager under the chart's account that probes five times a second. Later flags win.
func (e *env) launch(flags ...string) *manager {
	e.Helper()
	return e.launchWith([]string{
		e.asAccount(systemNamespace, controllerName),
		"--cluster-monitor-period=200ms", "--cluster-health-timeout=2s", "--zone-refresh-period=400ms",
	}, flags)
}

// launchWith gives the process an address and a log of its own, between flags that this replaces and flags that may
// replace it.
func (e *env) launchWith(defaults, flags []string) *manager {
	e.Helper()
	port, err := localfleet.FreePort()
	e.check(err)
	m := &manager{e: e, address: fmt.Sprintf("127.0.0.1:%d", port)}
	args := slices.Concat(defaults, []string{"--http-address", m.address, "-v=2"}, flags)
	m.Process, err = localfleet.StartProcess(filepath.Join(e.TempDir(), "log"), binary, args...)
	e.check(err)
	e.Cleanup(func() {
		m.Kill()
		e.inspectLog(m.Log())
	})
	return m
}

// refusal matches how RBAC refuses a request or an escalation, quoted or not.
var refusal = regexp.MustCompile(`forbidden: [Uu]ser \\*"`)

// inspectLog fails the test for a race, a panic or a missing right, and shows a failed test the end of the log.
func (e *env) inspectLog(log string) {
	if strings.Contains(log, "DATA RACE") || strings.Contains(log, "panic") {
		e.Errorf("the controller-manager raced or panicked")
	}
	for line := range strings.Lines(log) {
		if refusal.MatchString(line) && !strings.Contains(line, limitedUser) && !*e.refusalsExpected {
			e.Errorf("the controller-manager lacked a right: %s", line)
			break
		}
	}
	if e.Failed() {
		e.Logf("the controller-manager's log ends:\n%s", log[max(0, len(log)-8000):])
	}
}

// start returns once the controller-manager leads and has listed the host's objects.
func (e *env) start(flags ...string) *manager {
	e.Helper()
	m := e.launch(flags...)
	m.awaitLog("Running the federation")
	return m
}

func (m *manager) awaitLog(want string) {
	m.e.Helper()
	m.e.eventually(fmt.Sprintf("%q in the log", want), func() error {
		if strings.Contains(m.Log(), want) {
			return nil
		}
		select {
		case <-m.Done():
			m.e.Fatalf("the controller-manager ended (%v) while the test waited for %q in its log", m.Wait(), want)
		default:
		}
		return errors.New("it is not there")
	})
}

// stop fails the test unless SIGTERM ends the process cleanly.
func (m *manager) stop() {
	m.e.Helper()
	m.e.check(m.Signal(syscall.SIGTERM))
	m.e.check(m.exit())
}

func (m *manager) exit() error {
	m.e.Helper()
	select {
	case <-m.Done():
	case <-time.After(waitLimit):
		m.e.Fatal("the controller-manager did not exit")
	}
	return m.Wait()
}

// get returns an error for any answer but 200.
func (m *manager) get(path string) (string, error) {
	response, err := http.Get("http://" + m.address + path)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		return "", err
	}
	return string(body), unless(response.StatusCode == http.StatusOK, "%s answered %s: %s", path, response.Status, body)
}

// metric returns the value of a series, spelled as /metrics spells it.
func (m *manager) metric(series string) (float64, error) {
	page, err := m.get("/metrics")
	if err != nil {
		return 0, err
	}
	for line := range strings.Lines(page) {
		if value, ok := strings.CutPrefix(line, series+" "); ok {
			return strconv.ParseFloat(strings.TrimSpace(value), 64)
		}
	}
	return 0, fmt.Errorf("there is no series %s", series)
}

func (m *manager) mustMetric(series string) float64 {
	m.e.Helper()
	value, err := m.metric(series)
	m.e.check(err)
	return value
}

// awaitMetric waits for a series to be between least and most.
func (m *manager) awaitMetric(series string, least, most float64) {
	m.e.Helper()
	m.e.eventually(fmt.Sprintf("%s to be from %v to %v", series, least, most), func() error {
		value, err := m.metric(series)
		if err != nil {
			return err
		}
		return unless(least <= value && value <= most, "it is %v", value)
	})
}
