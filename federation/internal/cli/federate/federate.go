// Package federate is the command federate, which creates FederatedNamespaces.
package federate

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/cli"
	"github.com/atoll-federation/atoll/federation/internal/cli/observe"
	"github.com/atoll-federation/atoll/federation/internal/cli/ref"
	"github.com/atoll-federation/atoll/federation/internal/cli/standing"
)

type options struct {
	names   []string
	spec    spec
	wait    bool
	timeout time.Duration
	format  cli.Format
}

// Command returns the command federate.
func Command(env *cli.Env) *cobra.Command {
	var o options
	var flags specFlags
	cmd := &cobra.Command{
		Use:   "federate NAMESPACE...",
		Short: "Keep a namespace in the members",
		Long: `Create a FederatedNamespace, which keeps a namespace of that name in the members, and wait until it is in
sync. Without --member, --member-selector or --region it goes to every member, those that join later too.
With several, a member must match each.

Nothing is taken from a Namespace of that name on the host, and none is created there.

It is safe to repeat. Of a source that exists it changes only the conflict policy, with --adopt. It succeeds if
the source has all else that the flags ask, and otherwise says what differs and how to edit it.`,
		Example: `  atollctl federate team-a
  atollctl federate team-b --profile baseline,tier-m --label team=b --member-selector env=prod

  # The members have it already
  atollctl federate payments --adopt

  # Print the manifest, for git
  atollctl federate team-c --member eu-1,us-1 -o yaml`,
		ValidArgsFunction: cobra.NoFileCompletions,
		PreRunE: func(cmd *cobra.Command, args []string) (err error) {
			if o.timeout <= 0 {
				return errors.New("--timeout must be more than 0; to return at once, give --wait=false")
			}
			if o.names, err = namesOf(args, env.Namespace); err == nil {
				o.spec, err = flags.spec(cmd.Flags())
			}
			return err
		},
		RunE: cli.Run(func(ctx context.Context, _ []string) error { return o.run(ctx, env) }),
	}
	flags.addTo(cmd, env)
	cmd.Flags().BoolVar(&o.wait, "wait", true, "Wait until it is in sync, or has a problem that needs a person. Without, its placement may select no member yet.")
	cmd.Flags().DurationVar(&o.timeout, "timeout", 2*time.Minute, "How long to wait.")
	o.format.AddFlagWithUsage(cmd, "Print the manifest as json or yaml, and write nothing.")
	return cmd
}

func namesOf(args []string, ownNamespace string) (names []string, err error) {
	if len(args) == 0 {
		return nil, errors.New("give the name of a namespace")
	}
	refs, err := ref.Kinds{ref.Source}.Parse(args)
	for _, r := range refs {
		if faults := validation.IsDNS1123Label(r.Name); len(faults) > 0 {
			return nil, fmt.Errorf("%q can't be the name of a namespace: %s", r.Name, faults[0])
		}
		if r.Name == ownNamespace {
			return nil, fmt.Errorf("%s is the controller-manager's own namespace, which can't be federated", r.Name)
		}
		names = append(names, r.Name)
	}
	return names, err
}

func (o *options) object(name string) *v1alpha1.FederatedNamespace {
	return &v1alpha1.FederatedNamespace{
		TypeMeta:   metav1.TypeMeta{APIVersion: v1alpha1.SchemeGroupVersion.String(), Kind: ref.Source.APIName()},
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec:       o.spec,
	}
}

func (o *options) run(ctx context.Context, env *cli.Env) error {
	if o.format.IsSet() {
		var objects []any
		for _, name := range o.names {
			objects = append(objects, o.object(name))
		}
		if len(objects) == 1 {
			return o.format.Print(env.Out, objects[0])
		}
		return o.format.PrintObjects(env.Out, objects...)
	}

	host, snapshot, err := observe.Read(ctx, env)
	if err != nil {
		return err
	}
	w := writer{options: o, env: env, host: host, fleet: standing.Assess(snapshot), ignored: snapshot.Controller.IgnoredMetadataPrefixes}
	if err := w.checkProfiles(ctx); err != nil {
		return err
	}
	written := slices.DeleteFunc(slices.Clone(o.names), func(name string) bool {
		err := w.write(ctx, o.object(name))
		if err != nil {
			env.Fail(fmt.Errorf("%s: %w", ref.Source.Named(name), err))
		}
		return err != nil
	})
	if o.wait && len(written) > 0 {
		err = await(ctx, env, host, written, o.timeout)
	} else {
		for _, warning := range w.fleet.Warnings {
			env.Warn("%s", warning)
		}
	}
	if err == nil && len(written) < len(o.names) {
		return &cli.Exit{Status: cli.StatusFailure}
	}
	return err
}
