package join

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/atoll-federation/atoll/federation/internal/cli"
	"github.com/atoll-federation/atoll/federation/internal/config"
)

// These are the CRD's rules, which would otherwise speak only after the account had been made.
const maxNameLength = config.MaxMemberName

var endpointPattern = regexp.MustCompile(`^https://[^/?#@ ]+(/[^?# ]*)?$`)

type joinOptions struct {
	name string
	mode mode
	pull pullFlags
	memberFlags
	labels map[string]string
	// endpoint is nil unless the flag was given, so that a repeat keeps the one that is set.
	endpoint               *string
	useExisting, printRBAC bool
	format                 cli.Format
	wait                   bool
	timeout                time.Duration
}

// Command returns join.
func Command(env *cli.Env) *cobra.Command {
	var o joinOptions
	var labels []string
	var endpoint string
	cmd := &cobra.Command{
		Use:   "join NAME [--mode pull] [--member-context CONTEXT]",
		Short: "Make a cluster a member",
		Long: `Make a cluster a member, under a name of your choice.

It is safe to repeat: it completes what is missing, merges labels, and fits the role to --namespace-kinds and
--workload-kinds. It refuses a member that has joined under another name, and overwrites nothing that it
didn't make.

--mode push, the default: the controller-manager dials the member.

In the member, join makes a ServiceAccount in kube-system, a token for it, and a ClusterRole for the kinds
that the controller-manager delivers. It proves the token, stores it in a Secret on the host, creates the
Cluster, pinned to the member's ID, and waits until that is Ready. Your own credential is not stored.

With -o it still makes and proves the member's account, but prints the Secret and the Cluster and writes
nothing to the host, which must answer but need not have Atoll yet. The output holds the credential.

--mode pull: an agent in the member dials the host.

join creates the Cluster, waits for a running controller-manager to make the agent's account on the host,
and makes a token for that. Your own credential never goes into the member. The token gets there in one of
three ways, of which the last two need no access to the member:

  --member-context         installs the agent, in the member's namespace atoll-system
  -o                       prints what that would install, for kubectl apply; it holds the token
  --write-host-kubeconfig  installs nothing, and saves the token for an agent that you run

Joining from a second host, under the same name and with the same --federation-name, adds that host as the
standby. Without --member-context, join can't see the other hosts: give --host-position and --host-count.

A repeat keeps --image, --lease-duration and the --host-* flags; an empty value drops a text or a file.
To rotate the token, delete its Secret in the host's namespace atoll-member-NAME, and repeat.`,
		Example: `  atollctl join eu-1 --member-context eu-1 --label env=prod

  # The controller-manager reaches the member at another address than you do
  atollctl join eu-1 --member-context kind-eu --member-endpoint https://eu-control-plane:6443

  # Behind a gateway that accepts only its own tokens
  atollctl join eu-1 --member-kubeconfig eu-1.yaml --use-existing-credentials

  # For GitOps: encrypt the Secret before you commit it
  atollctl join eu-1 --member-context eu-1 -o yaml

  # Behind a firewall, with a standby host
  atollctl join edge-1 --mode pull --member-context edge-1 --host-endpoint https://host.example.com:6443
  atollctl join edge-1 --mode pull --member-context edge-1 --context standby

  # The same for a site that you can't reach, where the files are applied in this order
  atollctl join edge-1 --mode pull -o yaml >first.yaml
  atollctl join edge-1 --mode pull -o yaml --context standby --host-position 2 >second.yaml

  # For an agent that is run by hand
  atollctl join edge-1 --mode pull --write-host-kubeconfig host.kubeconfig`,
		Args:              oneName,
		ValidArgsFunction: cobra.NoFileCompletions,
		PreRunE: func(cmd *cobra.Command, args []string) (err error) {
			o.name = args[0]
			if cmd.Flags().Changed("member-endpoint") {
				o.endpoint = &endpoint
			}
			if err := o.checkFlagsOfMode(cmd.Flags()); err != nil {
				return err
			}
			if o.mode.isPull() {
				o.wait = o.wait && cmd.Flags().Changed("wait")
			}
			if o.printRBAC {
				o.format = cmp.Or(o.format, cli.YAML)
			}
			o.labels, err = parseLabels(labels)
			return errors.Join(err, o.check())
		},
		RunE: cli.Run(func(ctx context.Context, _ []string) error { return o.run(ctx, env) }),
	}
	o.add(cmd, env)
	f := cmd.Flags()
	f.Var(&o.mode, "mode", "Which side dials the other: the host in push, the member's agent in pull. Unset: push.")
	cli.Complete(cmd, "mode", cobra.FixedCompletions([]string{"push", "pull"}, cobra.ShellCompDirectiveNoFileComp))
	o.pull.add(cmd)
	f.StringSliceVar(&labels, "label", nil, "A label for the Cluster, as key=value. Repeatable.")
	f.StringVar(&endpoint, "member-endpoint", "", "Push: the member's https address as the controller-manager sees it, if that is not the kubeconfig's. A repeat keeps it; an empty value drops it.")
	f.BoolVar(&o.useExisting, "use-existing-credentials", false, "Push: store the context's own credential, and make no account.")
	f.BoolVar(&o.printRBAC, "print-rbac", false, "Print the member's ServiceAccount, roles and bindings, and change nothing.")
	f.BoolVar(&o.wait, "wait", true, "Wait until the Cluster is Ready. For Pull, only if the flag is given.")
	f.DurationVar(&o.timeout, "timeout", 2*time.Minute, "How long to wait for the token, and then for Ready.")
	o.format.AddFlagWithUsage(cmd, "Print json or yaml. Push: the Secret and the Cluster, and write nothing to the host. Pull: the agent's objects, and write nothing to the member.")
	cmd.MarkFlagsMutuallyExclusive("use-existing-credentials", "print-rbac")
	for _, flag := range []string{"label", "member-endpoint", "timeout"} {
		cli.Complete(cmd, flag, cobra.NoFileCompletions)
	}
	return cmd
}

func (o *joinOptions) check() error {
	switch {
	case o.timeout <= 0:
		return cli.ErrTimeout
	case o.mode.isPull():
		return o.checkPull()
	case !o.given():
		return errors.New("say which cluster is to join, with --member-context or --member-kubeconfig")
	case o.endpoint != nil && *o.endpoint != "" && !endpointPattern.MatchString(*o.endpoint):
		return errors.New("--member-endpoint must look like https://host[:port][/prefix], with no user, query or fragment")
	}
	return nil
}

func oneName(_ *cobra.Command, args []string) error {
	if len(args) != 1 {
		return fmt.Errorf("give one member's name, not %d", len(args))
	}
	if name := args[0]; len(name) > maxNameLength || len(validation.IsDNS1123Label(name)) > 0 {
		return fmt.Errorf("%q can't name a member: use at most %d lower-case letters, digits and inner dashes, as in eu-1", name, maxNameLength)
	}
	return nil
}

func parseLabels(pairs []string) (map[string]string, error) {
	labels, err := cli.ParsePairs("label", pairs)
	for key, value := range labels {
		if faults := append(validation.IsQualifiedName(key), validation.IsValidLabelValue(value)...); len(faults) > 0 {
			return nil, fmt.Errorf("--label %q: %s", key+"="+value, strings.Join(faults, "; "))
		}
	}
	return labels, err
}
