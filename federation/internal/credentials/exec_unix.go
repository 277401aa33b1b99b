//go:build unix

package credentials

import (
	"errors"
	"os/exec"
	"syscall"
)

// runInProcessGroup runs a command, and kills its children with it if its context ends.
func runInProcessGroup(cmd *exec.Cmd) error {
	killed := false
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error {
		killed = true
		return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL)
	}
	err := cmd.Run()
	if killed {
		go reapProcessGroup(cmd.Process.Pid)
	}
	return err
}

// reapProcessGroup waits for the orphans in a process group. The first process of a container inherits them, and they
// would remain as zombies. In any other process, it returns at once.
func reapProcessGroup(id int) {
	for {
		_, err := syscall.Wait4(-id, nil, 0, nil)
		if err != nil && !errors.Is(err, syscall.EINTR) {
			return
		}
	}
}
