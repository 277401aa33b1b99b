package commands

import (
	"github.com/spf13/cobra"
)

// addCompletion replaces cobra's own completion command. That one has no example in its help and, when atollctl runs as
// a plugin, its scripts would use "kubectl atoll" as the name of a binary.
func addCompletion(root *cobra.Command) {
	root.CompletionOptions.DisableDefaultCmd = true
	root.AddCommand(&cobra.Command{
		Use:   "completion bash|zsh|fish|powershell",
		Short: "Print a shell's completion script",
		Long: `Print the script that completes atollctl's commands, flags, contexts, members and sources in a shell.

As a kubectl plugin, atollctl needs no script. kubectl runs a binary named kubectl_complete-atoll from PATH, so
create a link of that name to atollctl.`,
		Example: `  source <(atollctl completion bash)
  atollctl completion fish > ~/.config/fish/completions/atollctl.fish`,
		ValidArgs: []string{"bash", "zsh", "fish", "powershell"},
		Args:      cobra.MatchAll(cobra.ExactArgs(1), cobra.OnlyValidArgs),
		RunE: func(cmd *cobra.Command, args []string) error {
			switch out := cmd.OutOrStdout(); args[0] {
			case "bash":
				return root.GenBashCompletionV2(out, true)
			case "zsh":
				return root.GenZshCompletion(out)
			case "fish":
				return root.GenFishCompletion(out, true)
			default:
				return root.GenPowerShellCompletionWithDesc(out)
			}
		},
	})
}
