package commands

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/atoll-federation/atoll/federation/internal/cli"
	"github.com/atoll-federation/atoll/federation/internal/config"
	"github.com/atoll-federation/atoll/util/text"
)

// versions is the output of -o json.
type versions struct {
	Client string `json:"client"`
	// Controller is that of the present leader, or the last. It is unset if that is not known.
	Controller string `json:"controller,omitempty"`
	// Agents are by Pull member, for those that have told theirs.
	Agents map[string]string `json:"agents,omitempty"`
}

func versionCommand(env *cli.Env) *cobra.Command {
	var format cli.Format
	var clientOnly bool
	cmd := &cobra.Command{
		Use:   "version",
		Short: "Print the versions of atollctl, the controller-manager and the agents",
		Long: `Print the version of atollctl, that of the controller-manager which leads on the host or last did, and those
of the Pull members' agents. A host that can't be asked is a warning, not a failure.`,
		Example: `  atollctl version
  atollctl version --client -o json`,
		Args: cobra.NoArgs,
		RunE: cli.Run(func(ctx context.Context, _ []string) error {
			v := versions{Client: config.BuildVersion()}
			if !clientOnly {
				if err := v.ask(ctx, env); err != nil {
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
			agents, members := cli.GroupBy(slices.Sorted(maps.Keys(v.Agents)), func(member string) string { return v.Agents[member] })
			for _, agent := range agents {
				fmt.Fprintln(env.Out, "member-agent", cli.Line(agent), "in", text.List(members[agent]))
			}
			return nil
		}),
	}
	format.AddFlag(cmd)
	cmd.Flags().BoolVar(&clientOnly, "client", false, "Don't ask the host.")
	return cmd
}

func (v *versions) ask(ctx context.Context, env *cli.Env) error {
	host, err := env.Host(ctx)
	if err != nil {
		return err
	}
	// Whoever may not list the members still learns the rest.
	if clusters, err := host.Atoll.Clusters().List(ctx, metav1.ListOptions{}); err == nil {
		v.Agents = map[string]string{}
		for _, c := range clusters.Items {
			if c.Status.AgentVersion != "" {
				v.Agents[c.Name] = c.Status.AgentVersion
			}
		}
	}
	controller, err := host.Controller(ctx)
	v.Controller = controller.Version
	return err
}
