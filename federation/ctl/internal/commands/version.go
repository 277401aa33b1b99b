package commands

import (
	"cmp"
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/atoll-federation/atoll/federation/ctl/internal/cli"
	"github.com/atoll-federation/atoll/federation/internal/version"
)

// versions is the output of -o json.
type versions struct {
	Client string `json:"client"`
	// Controller is that of the present leader, or the last. It is unset if that is not known.
	Controller string `json:"controller,omitempty"`
}

func versionCommand(env *cli.Env) *cobra.Command {
	var format cli.Format
	var clientOnly bool
	cmd := &cobra.Command{
		Use:   "version",
		Short: "Print the versions of atollctl and of the controller-manager",
		Long: `Print the version of atollctl, and that of the controller-manager which leads on the host or last did.
A host that can't be asked is a warning, not a failure.`,
		Example: `  atollctl version
  atollctl version --client -o json`,
		Args: cobra.NoArgs,
		RunE: cli.Run(func(ctx context.Context, _ []string) error {
			v := versions{Client: version.String()}
			if !clientOnly {
				var err error
				if v.Controller, err = controllerVersion(ctx, env); err != nil {
					env.Warn("the controller-manager's version is unknown: %v", err)
				}
			}
			if format.IsSet() {
				return format.Print(env.Out, v)
			}
			fmt.Fprintln(env.Out, cli.Program, v.Client)
			if !clientOnly {
				fmt.Fprintln(env.Out, "controller-manager", cmp.Or(cli.Line(v.Controller), "unknown"))
			}
			return nil
		}),
	}
	format.AddFlag(cmd)
	cmd.Flags().BoolVar(&clientOnly, "client", false, "Don't ask the host.")
	return cmd
}

func controllerVersion(ctx context.Context, env *cli.Env) (string, error) {
	host, err := env.Host(ctx)
	if err != nil {
		return "", err
	}
	controller, err := host.Controller(ctx)
	return controller.Version, err
}
