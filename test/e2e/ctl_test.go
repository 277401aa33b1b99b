package e2e

import (
	"encoding/json"
	"errors"
	"os/exec"
	"strings"
)

// outcome is what a run of atollctl printed, and its exit status.
type outcome struct {
	e              *env
	command        string
	stdout, stderr string
	status         int
}

// ctlCommand returns atollctl as an admin of every cluster would run it, with the host as the current context.
func (e *env) ctlCommand(args ...string) *exec.Cmd {
	cmd := exec.CommandContext(e.ctx, atollctlBinary, args...)
	cmd.Dir, cmd.Env = repoRoot, append(cmd.Environ(), "KUBECONFIG="+fleet.Kubeconfig)
	return cmd
}

func (e *env) atollctl(args ...string) outcome {
	e.Helper()
	return e.outcomeOf(e.ctlCommand(args...))
}

// atollctlWith is atollctl with something on standard input.
func (e *env) atollctlWith(stdin string, args ...string) outcome {
	e.Helper()
	cmd := e.ctlCommand(args...)
	cmd.Stdin = strings.NewReader(stdin)
	return e.outcomeOf(cmd)
}

func (e *env) outcomeOf(cmd *exec.Cmd) outcome {
	e.Helper()
	var stdout, stderr strings.Builder
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	err := cmd.Run()
	if _, exited := errors.AsType[*exec.ExitError](err); !exited {
		e.check(err)
	}
	return outcome{e, strings.Join(cmd.Args[1:], " "), stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
}

// want ends the test unless the status is the wanted one, and either stream mentions each of some words.
func (o outcome) want(status int, mentions ...string) outcome {
	o.e.Helper()
	if o.status != status {
		o.e.Fatalf("atollctl %s: status %d, want %d\n%s%s", o.command, o.status, status, o.stdout, o.stderr)
	}
	for _, words := range mentions {
		if !strings.Contains(o.stdout+o.stderr, words) {
			o.e.Fatalf("atollctl %s did not mention %q\n%s%s", o.command, words, o.stdout, o.stderr)
		}
	}
	return o
}

// wantNot fails the test if either stream mentions any of some words.
func (o outcome) wantNot(mentions ...string) outcome {
	o.e.Helper()
	for _, words := range mentions {
		if strings.Contains(o.stdout+o.stderr, words) {
			o.e.Errorf("atollctl %s mentioned %q\n%s%s", o.command, words, o.stdout, o.stderr)
		}
	}
	return o
}

// decode reads the output of -o json.
func (o outcome) decode(into any) {
	o.e.Helper()
	if err := json.Unmarshal([]byte(o.stdout), into); err != nil {
		o.e.Fatalf("atollctl %s: %v\n%s", o.command, err, o.stdout)
	}
}
