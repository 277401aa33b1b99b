package framework

import (
	"encoding/json"
	"errors"
	"os/exec"
	"strings"
)

// Result is the output and the exit status of a command.
type Result struct {
	e              *Env
	command        string
	Stdout, Stderr string
	Status         int
}

// AtollctlCommand returns a command that runs atollctl on the test's host, with an admin's context for every cluster.
func (e *Env) AtollctlCommand(args ...string) *exec.Cmd {
	if e.host != fleet.Host {
		args = append([]string{"--context", e.host.Name}, args...)
	}
	cmd := exec.CommandContext(e.Ctx, e.Binary("atollctl"), args...)
	cmd.Dir = repoRoot
	cmd.Env = append(cmd.Environ(), "KUBECONFIG="+fleet.Kubeconfig)
	return cmd
}

// Atollctl runs an AtollctlCommand.
func (e *Env) Atollctl(args ...string) Result {
	e.Helper()
	return e.RunCommand(e.AtollctlCommand(args...))
}

// AtollctlWithStdin is Atollctl with text on standard input.
func (e *Env) AtollctlWithStdin(stdin string, args ...string) Result {
	e.Helper()
	cmd := e.AtollctlCommand(args...)
	cmd.Stdin = strings.NewReader(stdin)
	return e.RunCommand(cmd)
}

// RunCommand runs cmd. A non-zero exit status doesn't fail the test.
func (e *Env) RunCommand(cmd *exec.Cmd) Result {
	e.Helper()
	var stdout, stderr strings.Builder
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	err := cmd.Run()
	if _, exited := errors.AsType[*exec.ExitError](err); !exited {
		e.NoError(err)
	}
	return Result{
		e:       e,
		command: strings.Join(cmd.Args[1:], " "),
		Stdout:  stdout.String(),
		Stderr:  stderr.String(),
		Status:  cmd.ProcessState.ExitCode(),
	}
}

// Want ends the test unless the exit status is as given, and the output mentions each of some words.
func (r Result) Want(status int, mentions ...string) Result {
	r.e.Helper()
	if r.Status != status {
		r.e.Fatalf("atollctl %s: status %d, want %d\n%s%s", r.command, r.Status, status, r.Stdout, r.Stderr)
	}
	for _, words := range mentions {
		if !strings.Contains(r.Stdout+r.Stderr, words) {
			r.e.Fatalf("atollctl %s did not mention %q\n%s%s", r.command, words, r.Stdout, r.Stderr)
		}
	}
	return r
}

// WantNot fails the test if the output mentions any of some words.
func (r Result) WantNot(mentions ...string) Result {
	r.e.Helper()
	for _, words := range mentions {
		if strings.Contains(r.Stdout+r.Stderr, words) {
			r.e.Errorf("atollctl %s mentioned %q\n%s%s", r.command, words, r.Stdout, r.Stderr)
		}
	}
	return r
}

// Decode decodes standard output as JSON.
func (r Result) Decode(into any) {
	r.e.Helper()
	if err := json.Unmarshal([]byte(r.Stdout), into); err != nil {
		r.e.Fatalf("atollctl %s: %v\n%s", r.command, err, r.Stdout)
	}
}
