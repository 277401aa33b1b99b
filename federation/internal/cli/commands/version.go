package commands

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/atoll-federation/atoll/federation/internal/cli"
	"github.com/atoll-federation/atoll/federation/internal/config"
	"github.com/atoll-federation/atoll/util/text"
)

// versions is the output of version -o json.
type versions struct {
	Client string `json:"client"`
	// Controller is the version of the current leader, or else of the last one. It is empty if that is not known.
	Controller string `json:"controller,omitempty"`
	// Agents holds, by member, the versions that the agents of Pull members have reported.
	Agents map[string]string `json:"agents,omitempty"`
}

func versionCommand(env *cli.Env) *cobra.Command {
	var format cli.Format
	var clientOnly bool
	cmd := &cobra.Command{
		Use:   "version",
		Short: "Print the versions of atollctl, the controller-manager and the agents",
		Long: `Print the versions of atollctl, of the controller-manager that is or last was the leader on the host, and of the
Pull members' agents. If the host can't be reached, it warns and doesn't fail.`,
		Example: `  atollctl version
  atollctl version --client -o json`,
		Args: cobra.NoArgs,
		RunE: cli.Run(func(ctx context.Context, _ []string) error {
			v := versions{Client: config.BuildVersion()}
			if !clientOnly {
				if err := v.readFromHost(ctx, env); err != nil {
					env.Warn("the controller-manager's version is unknown: %v", err)
				}
			}
			if format.IsSet() {
				return format.Print(env.Out, v)
			}
			fmt.Fprintln(env.Out, cli.Program, v.Client)
			if !clientOnly {
				v.printHostVersions(env.Out)
			}
			return nil
		}),
	}
	format.AddFlag(cmd)
	cmd.Flags().BoolVar(&clientOnly, "client", false, "Don't connect to the host.")
	return cmd
}

func (v *versions) readFromHost(ctx context.Context, env *cli.Env) error {
	host, err := env.Host(ctx)
	if err != nil {
		return err
	}
	// A user who may not list the Clusters still gets the controller-manager's version.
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

func (v *versions) printHostVersions(out io.Writer) {
	fmt.Fprintln(out, "controller-manager", cmp.Or(cli.Line(v.Controller), "unknown"))
	members := slices.Sorted(maps.Keys(v.Agents))
	agentVersions, byVersion := cli.GroupBy(members, func(member string) string { return v.Agents[member] })
	for _, version := range agentVersions {
		fmt.Fprintln(out, "member-agent", cli.Line(version), "in", text.List(byVersion[version]))
	}
}
