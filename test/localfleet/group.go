package localfleet

import (
	"fmt"
	"io"
	"os/exec"
	"syscall"
)

// processGroup is a process group that cannot outlive this process. Its leader
// is a shell that waits for a pipe from this process to close and then kills
// the group. That covers what Linux's parent-death signal does not: macOS, and
// grandchildren such as the compilers of a build.
type processGroup struct {
	leader *exec.Cmd
	pipe   io.Closer
}

func newProcessGroup() (*processGroup, error) {
	// An orphaned group with a stopped process is sent SIGHUP, which must not
	// end the leader first.
	leader := exec.Command("/bin/sh", "-c", `trap '' HUP; read -r line; kill -s KILL 0`)
	leader.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	pipe, err := leader.StdinPipe()
	if err == nil {
		err = leader.Start()
	}
	if err != nil {
		return nil, fmt.Errorf("creating a process group: %w", err)
	}
	return &processGroup{leader: leader, pipe: pipe}, nil
}

func (g *processGroup) id() int {
	return g.leader.Process.Pid
}

// kill returns once every process in the group has been sent SIGKILL.
func (g *processGroup) kill() {
	_ = g.pipe.Close()
	_ = g.leader.Wait() // it always ends by its own signal
}
