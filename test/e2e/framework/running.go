package framework

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// Running is an atollctl that runs while the test goes on. Its output goes to files, so that a process that it leaves
// behind can't hold up the test.
type Running struct {
	e              *Env
	cmd            *exec.Cmd
	stdout, stderr string
}

// StartAtollctl starts an AtollctlCommand, which is killed when the test ends.
func (e *Env) StartAtollctl(args ...string) *Running {
	e.Helper()
	dir := e.TempDir()
	r := &Running{e: e, cmd: e.AtollctlCommand(args...), stdout: filepath.Join(dir, "out"), stderr: filepath.Join(dir, "err")}
	stdout, err := os.Create(r.stdout)
	e.NoError(err)
	defer stdout.Close()
	stderr, err := os.Create(r.stderr)
	e.NoError(err)
	defer stderr.Close()
	r.cmd.Stdout, r.cmd.Stderr = stdout, stderr
	e.NoError(r.cmd.Start())
	e.Cleanup(func() { _, _ = r.cmd.Process.Kill(), r.cmd.Wait() }) // they fail if it has ended
	return r
}

// Await waits until the output mentions each of some words.
func (r *Running) Await(mentions ...string) {
	r.e.Helper()
	for _, words := range mentions {
		r.e.Eventually("atollctl to print "+words, func() error {
			result := r.result()
			output := result.Stdout + result.Stderr
			return ErrorUnless(strings.Contains(output, words), "it has printed:\n%s", output)
		})
	}
}

// Interrupt does what Ctrl-C does, and waits for the exit.
func (r *Running) Interrupt() Result {
	r.e.Helper()
	r.e.NoError(r.cmd.Process.Signal(os.Interrupt))
	return r.Wait()
}

// Wait waits for the exit.
func (r *Running) Wait() Result {
	r.e.Helper()
	_ = r.cmd.Wait() // the Result has the status
	return r.result()
}

func (r *Running) result() Result {
	r.e.Helper()
	stdout, err := os.ReadFile(r.stdout)
	r.e.NoError(err)
	stderr, err := os.ReadFile(r.stderr)
	r.e.NoError(err)
	return Result{
		e: r.e, command: strings.Join(r.cmd.Args[1:], " "),
		Stdout: string(stdout), Stderr: string(stderr), Status: r.cmd.ProcessState.ExitCode(),
	}
}
