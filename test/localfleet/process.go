package localfleet

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"time"
)

// Process is a child process. It has a process group of its own, so that a
// terminal's Ctrl-C does not reach it, and the whole group is killed when
// either the child or this process ends. It is safe for concurrent use.
type Process struct {
	name    string
	logPath string
	cmd     *exec.Cmd
	done    chan struct{}
	err     error // set before done is closed
}

// StartProcess starts a binary, and appends its stdout and stderr to logPath.
func StartProcess(logPath, binary string, args ...string) (*Process, error) {
	return startCommand(logPath, exec.Command(binary, args...))
}

func startCommand(logPath string, cmd *exec.Cmd) (*Process, error) {
	p := &Process{name: filepath.Base(cmd.Path), logPath: logPath, cmd: cmd, done: make(chan struct{})}
	log, err := os.OpenFile(logPath, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return nil, fmt.Errorf("opening the log of %s: %w", p.name, err)
	}
	defer func() { _ = log.Close() }() // the child has its own descriptor
	group, err := newProcessGroup()
	if err != nil {
		return nil, fmt.Errorf("starting %s: %w", p.name, err)
	}
	cmd.Stdout, cmd.Stderr = log, log
	cmd.SysProcAttr = childAttributes(group.id())

	started := make(chan error)
	go func() {
		// Linux sends the parent-death signal when the thread that forked
		// ends, so that thread must last as long as the child.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		err := cmd.Start()
		started <- err
		if err == nil {
			p.err = cmd.Wait()
		}
		group.kill()
		close(p.done)
	}()
	if err := <-started; err != nil {
		<-p.done
		return nil, fmt.Errorf("starting %s: %w", p.name, err)
	}
	return p, nil
}

// Signal sends sig to the process, not to its descendants. Once the process
// has ended, the error is os.ErrProcessDone.
func (p *Process) Signal(sig syscall.Signal) error {
	return p.cmd.Process.Signal(sig)
}

// PID returns the process's ID.
func (p *Process) PID() int {
	return p.cmd.Process.Pid
}

// Done is closed once the process has ended.
func (p *Process) Done() <-chan struct{} {
	return p.done
}

// Wait waits for the process to end. It returns nil for exit status 0 and an
// *exec.ExitError otherwise, the same on every call.
func (p *Process) Wait() error {
	<-p.done
	return p.err
}

// Kill ends the process with SIGKILL, even a stopped one, and waits for it. It
// does nothing to a process that has ended.
func (p *Process) Kill() {
	_ = p.Signal(syscall.SIGKILL) // fails only if the process has ended
	<-p.done
}

// Log returns the whole log file, with what earlier processes wrote to it.
func (p *Process) Log() string {
	data, err := os.ReadFile(p.logPath)
	if err != nil {
		return fmt.Sprintf("(no log: %v)", err)
	}
	return string(data)
}

// suspend returns once the process has stopped. Sending SIGSTOP is not enough:
// its threads run on until each has noticed the signal.
func (p *Process) suspend() error {
	if err := p.Signal(syscall.SIGSTOP); err != nil {
		return err
	}
	timeout := time.After(30 * time.Second)
	for {
		if stopped, err := isStopped(p.cmd.Process.Pid); stopped || err != nil {
			return err
		}
		select {
		case <-p.done:
			return os.ErrProcessDone
		case <-timeout:
			return errors.New("still running 30s after SIGSTOP")
		case <-time.After(time.Millisecond):
		}
	}
}

// failure returns cause with the process's name and the end of its log.
func (p *Process) failure(cause error) error {
	return fmt.Errorf("%s %w; its log ends:\n%s", p.name, cause, lastLines(p.Log(), 20))
}

func lastLines(text string, n int) string {
	lines := strings.Split(strings.TrimRight(text, "\n"), "\n")
	return strings.Join(lines[max(0, len(lines)-n):], "\n")
}
