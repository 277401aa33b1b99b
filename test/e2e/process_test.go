package e2e

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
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

// process is a running program of Atoll's that serves /metrics.
type process struct {
	*localfleet.Process
	e *env
	// title names it in the test's messages.
	title   string
	address string
	// refusalsExpected is the test's expectRefusals for this process alone.
	refusalsExpected bool
	// pull has the agents that end with this process, if any do.
	pull *pullMembers
}

// manager is a running controller-manager.
type manager = process

const managerTitle = "the controller-manager"

func (e *env) writeFile(name string, data []byte, mode os.FileMode) string {
	e.Helper()
	path := filepath.Join(e.TempDir(), name)
	e.check(os.WriteFile(path, data, mode))
	return path
}

// briskProbes are five a second. A controller-manager and an agent take the same flags for that.
var briskProbes = []string{"--cluster-monitor-period=200ms", "--cluster-health-timeout=2s", "--zone-refresh-period=1s"}

// launch starts a controller-manager under the chart's account. Later flags win.
func (e *env) launch(flags ...string) *manager {
	e.Helper()
	m := e.launchManager(flags)
	e.pull.runBeside(m, flags)
	return m
}

func (e *env) launchManager(flags []string) *manager {
	e.Helper()
	return e.launchWith(append([]string{e.asAccount(systemNamespace, controllerName)}, briskProbes...), flags)
}

func (e *env) launchWith(defaults, flags []string) *manager {
	e.Helper()
	return e.launchProgram(managerTitle, binary, defaults, flags)
}

// launchProgram gives the process an address and a log of its own, between flags that this replaces and flags that may
// replace it. The process is killed when the test ends.
func (e *env) launchProgram(title, program string, defaults, flags []string) *process {
	e.Helper()
	port, err := localfleet.FreePort()
	e.check(err)
	p := &process{e: e, title: title, address: fmt.Sprintf("127.0.0.1:%d", port)}
	args := slices.Concat(defaults, []string{"--http-address", p.address, "-v=2"}, flags)
	p.Process, err = localfleet.StartProcess(filepath.Join(e.TempDir(), "log"), program, args...)
	e.check(err)
	e.Cleanup(func() {
		p.Kill()
		e.inspectLogOf(title, p.Log(), p.refusalsExpected)
	})
	return p
}

// refusal matches how RBAC refuses a request or an escalation, quoted or not.
var refusal = regexp.MustCompile(`forbidden: [Uu]ser \\*"`)

func (e *env) inspectLog(log string) {
	e.inspectLogOf(managerTitle, log, false)
}

// inspectLogOf fails the test for a race, a panic or a missing right, and shows a failed test the end of the log.
func (e *env) inspectLogOf(title, log string, refusalsExpected bool) {
	if strings.Contains(log, "DATA RACE") || strings.Contains(log, "panic") {
		e.Errorf("%s raced or panicked", title)
	}
	for line := range strings.Lines(log) {
		if refusal.MatchString(line) && !strings.Contains(line, limitedUser) && !refusalsExpected && !*e.refusalsExpected {
			e.Errorf("%s lacked a right: %s", title, line)
			break
		}
	}
	if e.Failed() {
		e.Logf("the log of %s ends:\n%s", title, log[max(0, len(log)-8000):])
	}
}

// start returns once the controller-manager leads and has listed the host's objects.
func (e *env) start(flags ...string) *manager {
	e.Helper()
	m := e.launchManager(flags)
	m.awaitLog("Running the federation")
	e.pull.runBeside(m, flags)
	return m
}

func (p *process) awaitLog(want string) {
	p.e.Helper()
	p.e.eventually(fmt.Sprintf("%q in the log", want), func() error {
		if strings.Contains(p.Log(), want) {
			return nil
		}
		if !p.running() {
			p.e.Fatalf("%s ended (%v) while the test waited for %q in its log", p.title, p.Wait(), want)
		}
		return errors.New("it is not there")
	})
}

// stop fails the test unless SIGTERM ends the process cleanly.
func (p *process) stop() {
	p.e.Helper()
	p.pull.endBeside(p, (*process).stop)
	p.stopAlone()
}

// stopAlone is stop, but leaves the agents running.
func (p *process) stopAlone() {
	p.e.Helper()
	p.pull.endBeside(p, func(*process) {})
	p.e.check(p.Signal(syscall.SIGTERM))
	p.e.check(p.exit())
}

// Kill sends SIGKILL, and waits.
func (p *process) Kill() {
	p.pull.endBeside(p, (*process).Kill)
	p.Process.Kill()
}

func (p *process) running() bool {
	select {
	case <-p.Done():
		return false
	default:
		return true
	}
}

func (p *process) exit() error {
	p.e.Helper()
	select {
	case <-p.Done():
	case <-time.After(waitLimit):
		p.e.Fatalf("%s did not exit", p.title)
	}
	return p.Wait()
}

func (p *process) wantExit(code int, mentions ...string) {
	p.e.Helper()
	if exit, ok := errors.AsType[*exec.ExitError](p.exit()); !ok || exit.ExitCode() != code {
		p.e.Errorf("%s ended with %v, want status %d", p.title, p.Wait(), code)
	}
	for _, words := range mentions {
		if !strings.Contains(p.Log(), words) {
			p.e.Errorf("%s did not mention %q", p.title, words)
		}
	}
}

// get returns an error for any answer but 200.
func (p *process) get(path string) (string, error) {
	response, err := http.Get("http://" + p.address + path)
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
func (p *process) metric(series string) (float64, error) {
	page, err := p.get("/metrics")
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

func (p *process) mustMetric(series string) float64 {
	p.e.Helper()
	value, err := p.metric(series)
	p.e.check(err)
	return value
}

// awaitMetric waits for a series to be between least and most.
func (p *process) awaitMetric(series string, least, most float64) {
	p.e.Helper()
	p.e.eventually(fmt.Sprintf("%s to be from %v to %v", series, least, most), func() error {
		value, err := p.metric(series)
		if err != nil {
			return err
		}
		return unless(least <= value && value <= most, "it is %v", value)
	})
}
