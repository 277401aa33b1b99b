package framework

import (
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/atoll-federation/atoll/test/localfleet"
)

// Process is a running controller-manager or agent. It is killed when the test ends, and the test then fails if the
// log shows a data race, a panic or an unexpected Forbidden response.
type Process struct {
	*localfleet.Process
	Env *Env
	// Title names the process in the test's messages.
	Title string
	// Address is where it serves /metrics, /healthz and /readyz.
	Address string

	forbiddenExpected bool
	// pull is set on a controller-manager whose agents stop when it does.
	pull *pullMembers
}

// fastProbes are the flags with which a controller-manager or an agent probes five times a second.
var fastProbes = []string{"--cluster-monitor-period=200ms", "--cluster-health-timeout=2s", "--zone-refresh-period=1s"}

// LaunchProcess starts a binary with an HTTP address and a log of its own, and doesn't wait for it. The arguments are
// defaults, then the address and the log level, then flags. Later arguments override earlier ones.
func (e *Env) LaunchProcess(title, binary string, defaults, flags []string) *Process {
	e.Helper()
	port, err := localfleet.FreePort()
	e.NoError(err)
	p := &Process{Env: e, Title: title, Address: fmt.Sprintf("127.0.0.1:%d", port)}
	args := slices.Concat(defaults, []string{"--http-address", p.Address, "-v=2"}, flags)
	p.Process, err = localfleet.StartProcess(filepath.Join(e.TempDir(), "log"), binary, args...)
	e.NoError(err)
	e.Cleanup(func() {
		p.Kill()
		e.checkLog(title, p.Log(), p.forbiddenExpected)
	})
	return p
}

// forbidden matches the message with which RBAC denies a request or an escalation, quoted or not.
var forbidden = regexp.MustCompile(`forbidden: [Uu]ser \\*"`)

// CheckLog fails the test if a log shows a data race, a panic or an unexpected Forbidden response. If the test has
// failed, it prints the end of the log.
func (e *Env) CheckLog(title, log string) {
	e.Helper()
	e.checkLog(title, log, false)
}

func (e *Env) checkLog(title, log string, forbiddenExpected bool) {
	if strings.Contains(log, "DATA RACE") || strings.Contains(log, "panic") {
		e.Errorf("%s raced or panicked", title)
	}
	for line := range strings.Lines(log) {
		if forbidden.MatchString(line) && !strings.Contains(line, LimitedUser) && !forbiddenExpected && !*e.forbiddenExpected {
			e.Errorf("%s lacked a permission: %s", title, line)
			break
		}
	}
	if e.Failed() {
		e.Logf("the log of %s ends:\n%s", title, log[max(0, len(log)-8000):])
	}
}

// ExpectForbidden keeps the test from failing when RBAC denies a request of this process.
func (p *Process) ExpectForbidden() {
	p.forbiddenExpected = true
}

// AwaitLog waits until the log contains want. It ends the test if the process exits first.
func (p *Process) AwaitLog(want string) {
	p.Env.Helper()
	p.Env.Eventually(fmt.Sprintf("%q in the log", want), func() error {
		if strings.Contains(p.Log(), want) {
			return nil
		}
		if !p.running() {
			p.Env.Fatalf("%s ended (%v) while the test waited for %q in its log", p.Title, p.Wait(), want)
		}
		return errors.New("it is not there")
	})
}

// AwaitReady waits until /readyz succeeds.
func (p *Process) AwaitReady() {
	p.Env.Helper()
	p.Env.Eventually(p.Title+" to be ready", func() error {
		_, err := p.Get("/readyz")
		return err
	})
}

// Stop sends SIGTERM, and fails the test unless the process exits cleanly. After UsePullMembers, stopping the
// controller-manager also stops the agents.
func (p *Process) Stop() {
	p.Env.Helper()
	p.pull.stopWith(p, (*Process).Stop)
	p.StopKeepingAgents()
}

// StopKeepingAgents is Stop, but leaves the agents running.
func (p *Process) StopKeepingAgents() {
	p.Env.Helper()
	p.pull.stopWith(p, func(*Process) {})
	p.Env.NoError(p.Signal(syscall.SIGTERM))
	p.Env.NoError(p.awaitExit())
}

// Kill sends SIGKILL and waits. After UsePullMembers, killing the controller-manager also kills the agents.
func (p *Process) Kill() {
	p.pull.stopWith(p, (*Process).Kill)
	p.Process.Kill()
}

func (p *Process) running() bool {
	select {
	case <-p.Done():
		return false
	default:
		return true
	}
}

func (p *Process) awaitExit() error {
	p.Env.Helper()
	select {
	case <-p.Done():
	case <-time.After(Timeout):
		p.Env.Fatalf("%s did not exit", p.Title)
	}
	return p.Wait()
}

// WantExit waits for the process to exit, and checks its status and that its log mentions some words.
func (p *Process) WantExit(code int, mentions ...string) {
	p.Env.Helper()
	if exit, ok := errors.AsType[*exec.ExitError](p.awaitExit()); !ok || exit.ExitCode() != code {
		p.Env.Errorf("%s ended with %v, want status %d", p.Title, p.Wait(), code)
	}
	for _, words := range mentions {
		if !strings.Contains(p.Log(), words) {
			p.Env.Errorf("%s did not mention %q", p.Title, words)
		}
	}
}

// Get returns the body of an HTTP path, and an error unless the status is 200.
func (p *Process) Get(path string) (string, error) {
	response, err := http.Get("http://" + p.Address + path)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		return "", err
	}
	return string(body), ErrorUnless(response.StatusCode == http.StatusOK, "%s answered %s: %s", path, response.Status, body)
}

// Metric returns the value of a series, which is written exactly as /metrics prints it.
func (p *Process) Metric(series string) (float64, error) {
	page, err := p.Get("/metrics")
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

// MustMetric is Metric, but ends the test on an error.
func (p *Process) MustMetric(series string) float64 {
	p.Env.Helper()
	value, err := p.Metric(series)
	p.Env.NoError(err)
	return value
}

// AwaitMetric waits until the value of a series is between least and most, inclusive.
func (p *Process) AwaitMetric(series string, least, most float64) {
	p.Env.Helper()
	p.Env.Eventually(fmt.Sprintf("%s to be from %v to %v", series, least, most), func() error {
		value, err := p.Metric(series)
		if err != nil {
			return err
		}
		return ErrorUnless(least <= value && value <= most, "it is %v", value)
	})
}

// AwaitIncrease waits until a counter has grown by at least n.
func (p *Process) AwaitIncrease(series string, n float64) {
	p.Env.Helper()
	p.AwaitMetric(series, p.MustMetric(series)+n, math.Inf(1))
}
