package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"time"
)

// kubectl shows a command and what the fleet's kubectl answers. It starts the clock.
func (d *demo) kubectl(ctx context.Context, args ...string) error {
	say("\n$ %s", commandLine(args...))
	return d.runKubectl(ctx, "", args)
}

// apply is kubectl for a manifest.
func (d *demo) apply(ctx context.Context, manifest string) error {
	say("\n$ %s", applyLine(manifest))
	return d.runKubectl(ctx, manifest, applyArgs)
}

func (d *demo) runKubectl(ctx context.Context, input string, args []string) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()

	cmd := exec.CommandContext(ctx, d.fleet.Programs.Kubectl, "--kubeconfig", d.fleet.Kubeconfig, "--cache-dir", d.kubectlCache())
	cmd.Args = append(cmd.Args, args...)
	// The user's preferences could change what a command does.
	cmd.Env = append(os.Environ(), "KUBERC=off")
	cmd.Stdin = strings.NewReader(input)
	// Ctrl-C must reach kubectl only through ctx, or its death would pass for a failed step.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}

	d.acted = time.Now()
	output, err := cmd.CombinedOutput()
	fmt.Print(string(output))
	switch {
	case err != nil && ctx.Err() != nil:
		return fmt.Errorf("%s had not ended after %s", commandLine(args...), since(d.acted))
	case err != nil:
		return fmt.Errorf("%s: %w", commandLine(args...), err)
	}
	return nil
}

func (d *demo) kubectlCache() string {
	return filepath.Join(d.fleet.Dir, "kubectl-cache")
}

var applyArgs = []string{"apply", "-f", "-"}

func applyLine(manifest string) string {
	return commandLine(applyArgs...) + " <<EOF\n" + manifest + "EOF"
}

func commandLine(args ...string) string {
	words := []string{"kubectl"}
	for _, arg := range args {
		words = append(words, quote(arg))
	}
	return strings.Join(words, " ")
}

var plainWord = regexp.MustCompile(`^[\w./-][\w./,:=@+-]*$`)

// quote returns word as a POSIX shell reads it back.
func quote(word string) string {
	if plainWord.MatchString(word) {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}
