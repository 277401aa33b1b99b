package e2e

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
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

// launch starts a controller-manager that probes five times a second. Later flags win.
func (e *env) launch(flags ...string) *manager {
	e.Helper()
	port, err := localfleet.FreePort()
	e.check(err)
	m := &manager{e: e, address: fmt.Sprintf("127.0.0.1:%d", port)}
	m.Process, err = localfleet.StartProcess(filepath.Join(e.TempDir(), "log"), binary, append([]string{
		"--kubeconfig", e.writeFile("kubeconfig", e.kubeconfig(host), 0o600),
		"--http-address", m.address,
		"--cluster-monitor-period=200ms", "--cluster-health-timeout=2s", "--zone-refresh-period=400ms",
		"-v=2",
	}, flags...)...)
	e.check(err)
	e.Cleanup(func() {
		m.Kill()
		log := m.Log()
		if strings.Contains(log, "DATA RACE") || strings.Contains(log, "panic") {
			e.Errorf("the controller-manager raced or panicked")
		}
		if e.Failed() {
			e.Logf("the controller-manager's log ends:\n%s", log[max(0, len(log)-8000):])
		}
	})
	return m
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
		return unless(strings.Contains(m.Log(), want), "it is not there")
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
