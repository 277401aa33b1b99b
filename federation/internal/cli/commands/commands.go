// Package commands assembles atollctl's commands into one tree. It implements only version and completion itself.
package commands

import (
	"cmp"
	"strings"

	"github.com/spf13/cobra"

	"github.com/atoll-federation/atoll/federation/internal/cli"
	"github.com/atoll-federation/atoll/federation/internal/cli/approve"
	"github.com/atoll-federation/atoll/federation/internal/cli/drain"
	"github.com/atoll-federation/atoll/federation/internal/cli/federate"
	"github.com/atoll-federation/atoll/federation/internal/cli/get"
	"github.com/atoll-federation/atoll/federation/internal/cli/importer"
	"github.com/atoll-federation/atoll/federation/internal/cli/install"
	"github.com/atoll-federation/atoll/federation/internal/cli/join"
	"github.com/atoll-federation/atoll/federation/internal/cli/logs"
	"github.com/atoll-federation/atoll/federation/internal/cli/orphans"
	"github.com/atoll-federation/atoll/federation/internal/cli/pause"
	"github.com/atoll-federation/atoll/federation/internal/cli/plan"
	"github.com/atoll-federation/atoll/federation/internal/cli/rollout"
	"github.com/atoll-federation/atoll/federation/internal/cli/status"
	"github.com/atoll-federation/atoll/federation/internal/cli/ui"
	"github.com/atoll-federation/atoll/federation/internal/cli/wrap"
	"github.com/atoll-federation/atoll/federation/internal/config"
)

// Root returns the atollctl command, with all its subcommands.
func Root(env *cli.Env) *cobra.Command {
	cobra.EnableCommandSorting = false
	root := &cobra.Command{
		Use:   cli.Program,
		Short: "Install, inspect and operate an Atoll federation",
		Long: `atollctl installs, inspects and operates an Atoll federation.

It connects to the host. Like kubectl, it reads --kubeconfig, KUBECONFIG or ~/.kube/config, and uses
--context or the current context.`,
		Example: `  # From an empty cluster to a federation
  atollctl init --image registry.example.com/atoll:v1
  atollctl join eu-1 --member-context eu-1
  atollctl federate team-a`,
		Annotations:   map[string]string{cobra.CommandDisplayNameAnnotation: env.Program},
		SilenceErrors: true,
		SilenceUsage:  true,
		PersistentPreRunE: func(cmd *cobra.Command, args []string) error {
			return cmp.Or(checkHelpTopic(cmd, args), env.Start())
		},
		Version: config.BuildVersion(),
	}
	root.SetVersionTemplate(cli.Program + " {{.Version}}\n")
	root.Flags().Bool("version", false, "Print the version of atollctl.")
	root.SetIn(env.In)
	root.SetOut(env.Out)
	root.SetErr(env.Err)
	env.AddFlags(root)

	addGroup(root, "Set up:",
		install.InitCommand(env), join.Command(env), join.UnjoinCommand(env), install.UninstallCommand(env))
	addGroup(root, "Inspect:",
		status.Command(env), status.ExplainCommand(env), ui.Command(env), get.Command(env), logs.Command(env),
		plan.Command(env), orphans.Command(env))
	addGroup(root, "Operate:",
		federate.Command(env), wrap.Command(env), importer.Command(env), rollout.Command(env),
		pause.Command(env), pause.ResumeCommand(env), approve.Command(env))
	addGroup(root, "Maintain:",
		drain.CordonCommand(env), drain.UncordonCommand(env), drain.Command(env), drain.EvictCommand(env))
	root.AddCommand(versionCommand(env))
	addCompletion(root)

	renameInExamples(root, env.Program)
	return root
}

// renameInExamples makes the examples of a kubectl plugin say "kubectl atoll".
func renameInExamples(cmd *cobra.Command, program string) {
	cmd.Example = strings.ReplaceAll(cmd.Example, cli.Program+" ", program+" ")
	for _, child := range cmd.Commands() {
		renameInExamples(child, program)
	}
}

// checkHelpTopic fails if the user asks for help on a command that doesn't exist. cobra would exit with status 0.
func checkHelpTopic(cmd *cobra.Command, args []string) error {
	if cmd.Name() != "help" {
		return nil
	}
	_, _, err := cmd.Root().Find(args)
	return err
}

func addGroup(root *cobra.Command, title string, commands ...*cobra.Command) {
	root.AddGroup(&cobra.Group{ID: title, Title: title})
	for _, cmd := range commands {
		cmd.GroupID = title
		root.AddCommand(cmd)
	}
}
