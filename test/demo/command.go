package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"golang.org/x/term"
)

// run prints and runs command lines of atollctl or kubectl. Each must succeed, and resets the timer.
func (d *demo) run(ctx context.Context, lines ...string) error {
	for _, line := range lines {
		if _, err := d.execute(ctx, line, 0); err != nil {
			return err
		}
	}
	return nil
}

// runAndExpect runs a command that must exit with status and print all the words, and then prints the statement.
func (d *demo) runAndExpect(ctx context.Context, line string, status int, statement string, words ...string) error {
	output, err := d.execute(ctx, line, status)
	if err != nil {
		return err
	}
	for _, word := range words {
		if !strings.Contains(output, word) {
			return fmt.Errorf("the output of %s lacks %q", line, word)
		}
	}
	d.confirm(statement)
	return nil
}

// execute splits line at spaces, and runs it in the fleet's directory. It may end in "> FILE".
func (d *demo) execute(ctx context.Context, line string, status int) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()

	say("\n$ %s", line)
	command, file, redirected := strings.Cut(line, " > ")
	words := strings.Fields(command)
	cmd := exec.CommandContext(ctx, d.fleet.Binaries.Kubectl, words[1:]...)
	if words[0] == "atollctl" {
		cmd = exec.CommandContext(ctx, filepath.Join(d.bin, words[0]), append(words[1:], colorFlag())...)
	}
	var output strings.Builder
	cmd.Stdout = io.MultiWriter(os.Stdout, &output)
	cmd.Stderr, cmd.Dir = cmd.Stdout, d.fleet.Dir
	if redirected {
		cmd.Stdout, cmd.Stderr = &output, os.Stdout
	}
	// The user's preferences could change what kubectl does.
	cmd.Env = append(cmd.Environ(), "KUBECONFIG="+d.fleet.Kubeconfig, "KUBECACHEDIR="+d.kubectlCache(), "KUBERC=off")
	// Ctrl-C must reach the command only through ctx, or the interruption would look like a failed step.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}

	d.acted = time.Now()
	switch err := cmd.Run(); {
	case err != nil && ctx.Err() != nil:
		return "", fmt.Errorf("%s had not ended after %s", line, since(d.acted))
	case cmd.ProcessState == nil:
		return "", fmt.Errorf("%s: %w", line, err)
	case cmd.ProcessState.ExitCode() != status:
		return "", fmt.Errorf("%s ended with %s, not %d", line, cmd.ProcessState, status)
	case redirected:
		return "", os.WriteFile(filepath.Join(d.fleet.Dir, file), []byte(output.String()), 0o600)
	}
	return output.String(), nil
}

// colorFlag chooses the colour mode for atollctl, which can't detect the terminal because it writes to a pipe.
func colorFlag() string {
	if term.IsTerminal(int(os.Stdout.Fd())) && os.Getenv("NO_COLOR") == "" {
		return "--color=always"
	}
	return "--color=never"
}

func (d *demo) kubectlCache() string {
	return filepath.Join(d.fleet.Dir, "kubectl-cache")
}
