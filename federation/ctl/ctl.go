// Package ctl is the atollctl program: its tree of commands, and its exit status.
package ctl

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/atoll-federation/atoll/federation/internal/cli"
	"github.com/atoll-federation/atoll/federation/internal/cli/commands"
)

// The names under which kubectl looks for the plugin, and for its completions.
const (
	pluginName    = "kubectl-atoll"
	completerName = "kubectl_complete-atoll"
)

// interrupted is the status that shells give a program that SIGINT has ended.
const interrupted = 130

// Main runs one command, and returns its exit status: 0 after success, 1 after a failure, and 2 for wrong
// arguments. plan exits as kubectl diff does. path is how the program was called, and args are what followed.
func Main(path string, args []string) int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // so that a second signal ends the process at once
	return run(ctx, &cli.Env{In: os.Stdin, Out: os.Stdout, Err: os.Stderr}, path, args)
}

func run(ctx context.Context, env *cli.Env, path string, args []string) int {
	env.Program = cli.Program
	switch filepath.Base(path) {
	case completerName:
		args = append([]string{cobra.ShellCompRequestCmd}, args...)
		fallthrough
	case pluginName:
		env.Program = "kubectl atoll"
	}

	root := commands.Root(env)
	root.SetArgs(args)
	cmd, err := root.ExecuteContextC(ctx)
	exit, ran := errors.AsType[*cli.Exit](err)
	switch {
	case err == nil:
		return 0
	case ctx.Err() != nil:
		fmt.Fprintln(env.Err, "interrupted")
		return interrupted
	case !ran:
		env.Fail(fmt.Errorf("%w\nSee %s --help.", err, cmd.CommandPath())) //nolint:revive,staticcheck // a sentence for a person
		return cli.StatusUsage
	case exit.Err != nil:
		env.Fail(exit.Err)
	}
	return exit.Status
}
