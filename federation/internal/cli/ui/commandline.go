package ui

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/atoll-federation/atoll/federation/internal/cli"
	"github.com/atoll-federation/atoll/federation/internal/report"
	"github.com/atoll-federation/atoll/util/text"
)

// commandLine completes the commands that a page suggests. They are pasted into another terminal, perhaps hours later, so
// each names the host instead of relying on the current context.
type commandLine struct {
	program string
	// environment and hostFlags are for kubectl and atollctl, and atollFlags for atollctl alone.
	environment, hostFlags, atollFlags string
}

func newCommandLine(env *cli.Env, flags *pflag.FlagSet) commandLine {
	c := commandLine{program: env.Program}
	// Another terminal may have another KUBECONFIG, in which the same name, such as "default", is another cluster's.
	file, _ := flags.GetString("kubeconfig")
	files := slices.DeleteFunc(filepath.SplitList(os.Getenv("KUBECONFIG")), func(path string) bool { return path == "" })
	switch {
	case file != "":
		c.hostFlags += " --kubeconfig=" + quotePaths(file)
	case len(files) > 0:
		c.environment = "KUBECONFIG=" + quotePaths(files...) + " "
	}
	if context := env.ContextName(); context != "" {
		c.hostFlags += " --context=" + text.ShellQuote(context)
	}
	if flags.Changed("atoll-namespace") {
		c.atollFlags = " --atoll-namespace=" + env.Namespace
	}
	return c
}

// quotePaths returns a list of paths as one word that doesn't depend on the working directory.
func quotePaths(paths ...string) string {
	absolute := mapSlice(paths, func(path string) string {
		path, _ = filepath.Abs(path) // it fails only without a working directory, and the kubeconfig has been read
		return path
	})
	return text.ShellQuote(strings.Join(absolute, string(filepath.ListSeparator)))
}

func (c commandLine) format(a report.Action) string {
	command := a.Command(c.program)
	switch {
	case a.InMember:
		return command
	case a.Kubectl:
		return c.environment + command + c.hostFlags
	}
	return c.environment + command + c.hostFlags + c.atollFlags
}
