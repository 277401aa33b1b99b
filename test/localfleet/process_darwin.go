package localfleet

import (
	"syscall"

	"golang.org/x/sys/unix"
)

func childAttributes(group int) *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pgid: group}
}

// isStopped reports whether a child has stopped.
func isStopped(pid int) (bool, error) {
	const sstop = 4 // SSTOP in <sys/proc.h>
	info, err := unix.SysctlKinfoProc("kern.proc.pid", pid)
	return err == nil && info.Proc.P_stat == sstop, err
}
