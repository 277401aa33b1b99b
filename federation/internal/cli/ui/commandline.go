package ui

import (
	"path/filepath"

	"github.com/spf13/pflag"

	"github.com/atoll-federation/atoll/federation/internal/cli"
	"github.com/atoll-federation/atoll/federation/internal/report"
	"github.com/atoll-federation/atoll/util/text"
)

// commandLine completes the commands that a page suggests. They are pasted into another terminal, perhaps hours later, so
// each names the host instead of relying on the current context.
type commandLine struct {
	program string
	// hostFlags are for kubectl and atollctl, and atollFlags for atollctl alone.
	hostFlags, atollFlags string
}

func newCommandLine(env *cli.Env, flags *pflag.FlagSet) commandLine {
	c := commandLine{program: env.Program}
	if file, _ := flags.GetString("kubeconfig"); file != "" {
		absolute, _ := filepath.Abs(file) // it fails only without a working directory, and the file has been read
		c.hostFlags += " --kubeconfig=" + text.ShellQuote(absolute)
	}
	if context := env.ContextName(); context != "" {
		c.hostFlags += " --context=" + text.ShellQuote(context)
	}
	if flags.Changed("atoll-namespace") {
		c.atollFlags = " --atoll-namespace=" + env.Namespace
	}
	return c
}

func (c commandLine) format(a report.Action) string {
	command := a.Command(c.program)
	switch {
	case a.InMember:
		return command
	case a.Kubectl:
		return command + c.hostFlags
	}
	return command + c.hostFlags + c.atollFlags
}
