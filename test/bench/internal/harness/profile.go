package harness

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
)

// Profile calls work. If profiles were requested, it saves a CPU profile of that period and a heap profile of its end,
// as SCENARIO-phase.cpu.pprof and .heap.pprof. A later run overwrites the files of an earlier one.
func (m *Manager) Profile(ctx context.Context, phase string, work func() error) error {
	o := m.harness.options
	if o.Profiles == "" {
		return work()
	}
	finish, err := m.startCPUProfile(ctx)
	if err != nil {
		return fmt.Errorf("starting a CPU profile: %w", err)
	}
	workErr := work()
	cpu, cpuErr := finish()
	if workErr != nil {
		return workErr
	}
	heap, heapErr := m.get(ctx, "/debug/pprof/heap?gc=1")
	if err := errors.Join(cpuErr, heapErr); err != nil {
		return fmt.Errorf("taking profiles: %w", err)
	}
	base := filepath.Join(o.Profiles, strings.ReplaceAll(o.Scenario+"-"+phase, "/", "-"))
	return errors.Join(os.WriteFile(base+".cpu.pprof", cpu, 0o644), os.WriteFile(base+".heap.pprof", heap, 0o644))
}

// startCPUProfile requests a profile that is longer than any run, because the run's length isn't known yet. finish
// closes the sending half of the connection, which makes the server end the profile early and still send it.
func (m *Manager) startCPUProfile(ctx context.Context) (finish func() ([]byte, error), err error) {
	const path = "/debug/pprof/profile?seconds=86400"
	connection, err := new(net.Dialer).DialContext(ctx, "tcp", m.address)
	if err != nil {
		return nil, err
	}
	if _, err := fmt.Fprintf(connection, "GET %s HTTP/1.1\r\nHost: %s\r\n\r\n", path, m.address); err != nil {
		return nil, errors.Join(err, connection.Close())
	}
	return func() ([]byte, error) {
		defer func() { _ = connection.Close() }()
		defer context.AfterFunc(ctx, func() { _ = connection.Close() })()
		if err := connection.(*net.TCPConn).CloseWrite(); err != nil {
			return nil, err
		}
		response, err := http.ReadResponse(bufio.NewReader(connection), nil)
		if err != nil {
			return nil, err
		}
		defer func() { _ = response.Body.Close() }()
		return bodyOf(path, response)
	}, nil
}
