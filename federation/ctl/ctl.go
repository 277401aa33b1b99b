// Package ctl is the entry point of atollctl. It runs a command, and turns the result into an exit status.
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

// The names of the binaries that kubectl looks for to run the plugin, and to complete its arguments.
const (
	pluginName    = "kubectl-atoll"
	completerName = "kubectl_complete-atoll"
)

// statusInterrupted is the exit status that shells report for a process that SIGINT has ended.
const statusInterrupted = 130

// Main runs one command and returns its exit status: 0 for success, 1 for a failure, and 2 for a usage error. The
// commands plan, rollout status, get and logs have further ones. path is os.Args[0], and args are the other arguments.
func Main(path string, args []string) int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // restore the default handlers, so that a second signal ends the process
	return run(ctx, &cli.Env{In: os.Stdin, Out: os.Stdout, Err: os.Stderr}, path, args)
}

// NewCommand returns atollctl's root command with all its subcommands, for example to generate documentation.
func NewCommand() *cobra.Command {
	return commands.Root(&cli.Env{Program: cli.Program, In: os.Stdin, Out: os.Stdout, Err: os.Stderr})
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
	exit, hasStatus := errors.AsType[*cli.Exit](err)
	switch {
	case err == nil:
		return 0
	case ctx.Err() != nil:
		fmt.Fprintln(env.Err, "interrupted")
		return statusInterrupted
	case !hasStatus:
		//nolint:revive,staticcheck // the error is printed as a sentence
		env.Fail(fmt.Errorf("%w\nSee %s --help.", err, cmd.CommandPath()))
		return cli.StatusUsage
	case exit.Err != nil:
		env.Fail(exit.Err)
	}
	return exit.Status
}
