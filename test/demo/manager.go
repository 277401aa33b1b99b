package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/atoll-federation/atoll/internal/localfleet"
)

// probeFlag shortens the wait for the hung member's verdict. The timeout keeps its default, so that a
// busy machine doesn't make healthy members look hung.
const probeFlag = "--cluster-monitor-period=2s"

var errManagerEnded = errors.New("the controller-manager ended by itself")

// manager is the running controller-manager.
type manager struct {
	process *localfleet.Process
	url     string
	logPath string
}

// startManager calls ended as soon as the process ends, with an error that is errManagerEnded.
func startManager(fleet *localfleet.Fleet, ended func(error)) (*manager, error) {
	root, err := localfleet.RepoRoot()
	if err != nil {
		return nil, err
	}
	port, err := localfleet.FreePort()
	if err != nil {
		return nil, err
	}
	kubeconfig, err := fleet.Host.KubeconfigFor(localfleet.AtollUser)
	if err != nil {
		return nil, err
	}
	kubeconfigPath := filepath.Join(fleet.Dir, "atoll.kubeconfig")
	if err := os.WriteFile(kubeconfigPath, kubeconfig, 0o600); err != nil {
		return nil, err
	}

	address := fmt.Sprintf("127.0.0.1:%d", port)
	m := &manager{url: "http://" + address, logPath: filepath.Join(fleet.Dir, "atoll.log")}
	m.process, err = localfleet.StartProcess(m.logPath, filepath.Join(root, "bin", "controller-manager"),
		"--kubeconfig="+kubeconfigPath, "--namespace="+systemNamespace, "--http-address="+address, probeFlag, "-v=1")
	if err != nil {
		return nil, fmt.Errorf("%w; make demo builds it", err)
	}
	go func() {
		status := "exit status 0"
		if err := m.process.Wait(); err != nil {
			status = err.Error()
		}
		ended(fmt.Errorf("%w (%s)", errManagerEnded, status))
	}()
	return m, nil
}

func (m *manager) logTail(n int) string {
	lines := strings.Split(strings.TrimRight(m.process.Log(), "\n"), "\n")
	return strings.Join(lines[max(0, len(lines)-n):], "\n")
}
