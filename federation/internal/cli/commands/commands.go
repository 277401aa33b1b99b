// Package commands puts atollctl's commands into one tree.
package commands

import (
	"cmp"
	"strings"

	"github.com/spf13/cobra"

	"github.com/atoll-federation/atoll/federation/internal/cli"
	"github.com/atoll-federation/atoll/federation/internal/cli/federate"
	"github.com/atoll-federation/atoll/federation/internal/cli/install"
	"github.com/atoll-federation/atoll/federation/internal/cli/join"
	"github.com/atoll-federation/atoll/federation/internal/cli/orphans"
	"github.com/atoll-federation/atoll/federation/internal/cli/plan"
	"github.com/atoll-federation/atoll/federation/internal/cli/status"
	"github.com/atoll-federation/atoll/federation/internal/cli/steer"
	"github.com/atoll-federation/atoll/federation/internal/cli/wrap"
	"github.com/atoll-federation/atoll/federation/internal/config"
)

// Root returns the whole tree.
func Root(env *cli.Env) *cobra.Command {
	cobra.EnableCommandSorting = false
	root := &cobra.Command{
		Use:   cli.Program,
		Short: "Install, inspect and steer an Atoll federation",
		Long: `atollctl installs, inspects and steers an Atoll federation.

It talks to the host, which it finds as kubectl does: by --kubeconfig, else KUBECONFIG, else
~/.kube/config, and by --context, else the current one.`,
		Example: `  # From an empty cluster to a federation
  atollctl init --image registry.example.com/atoll:v1
  atollctl join eu-1 --member-context eu-1
  atollctl federate team-a`,
		Annotations:       map[string]string{cobra.CommandDisplayNameAnnotation: env.Program},
		SilenceErrors:     true,
		SilenceUsage:      true,
		PersistentPreRunE: func(cmd *cobra.Command, args []string) error { return cmp.Or(checkHelpTopic(cmd, args), env.Start()) },
		Version:           config.BuildVersion(),
	}
	root.SetVersionTemplate(cli.Program + " {{.Version}}\n")
	root.Flags().Bool("version", false, "Print the version of atollctl.")
	root.SetIn(env.In)
	root.SetOut(env.Out)
	root.SetErr(env.Err)
	env.AddFlags(root)

	addGroup(root, "Set up:", install.InitCommand(env), join.Command(env), join.UnjoinCommand(env), install.UninstallCommand(env))
	addGroup(root, "Look:", status.Command(env), status.ExplainCommand(env), plan.Command(env), orphans.Command(env))
	addGroup(root, "Steer:", federate.Command(env), wrap.Command(env), steer.PauseCommand(env), steer.ResumeCommand(env), steer.ApproveCommand(env))
	addGroup(root, "Maintain:", steer.CordonCommand(env), steer.UncordonCommand(env), steer.DrainCommand(env), steer.EvictCommand(env))
	root.AddCommand(versionCommand(env))
	addCompletion(root)

	for _, cmd := range append(root.Commands(), root) {
		cmd.Example = strings.ReplaceAll(cmd.Example, cli.Program+" ", env.Program+" ")
	}
	return root
}

// checkHelpTopic refuses help for a command that doesn't exist, which cobra takes for a success.
func checkHelpTopic(cmd *cobra.Command, args []string) (err error) {
	if cmd.Name() == "help" {
		_, _, err = cmd.Root().Find(args)
	}
	return err
}

func addGroup(root *cobra.Command, title string, commands ...*cobra.Command) {
	root.AddGroup(&cobra.Group{ID: title, Title: title})
	for _, cmd := range commands {
		cmd.GroupID = title
		root.AddCommand(cmd)
	}
}
