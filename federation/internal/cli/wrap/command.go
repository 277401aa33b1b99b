// Package wrap is the command wrap, which turns plain manifests into a FederatedWorkload.
//
// It guarantees that:
//   - every object of the input is in the output, or is named by --exclude; otherwise there is no output.
//     A manifest that quietly went missing would be deleted in the members;
//   - the workload passes the controller's own checks;
//   - no message quotes a Secret's data;
//   - it writes to no cluster, and needs none.
package wrap

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/cli"
	"github.com/atoll-federation/atoll/federation/internal/cli/input"
)

type options struct {
	env    *cli.Env
	paths  []string
	reader input.Reader

	name                     string
	namespace, fromNamespace string
	spec                     v1alpha1.FederatedWorkloadSpec
	exclude                  []string
	kinds                    kindFlags

	secretsFile string
	omitSecrets bool
	format      cli.Format
}

// Command returns the command wrap.
func Command(env *cli.Env) *cobra.Command {
	o := &options{env: env, reader: input.Reader{In: env.In, Warn: env.Warn}}
	var flags specFlags
	cmd := &cobra.Command{
		Use:   "wrap NAME -f FILE|DIR|-",
		Short: "Turn plain manifests into a FederatedWorkload",
		Long: `Print a FederatedWorkload that holds these manifests, for kubectl apply or plan. It writes to no cluster.

A Secret can't be a manifest. It is printed beside the workload, labelled atoll.dev/copy=true for the host, and
the workload names it in copies. So is a ConfigMap that has that label already.

If there is an object that a workload can't hold, wrap says why and what to do, and prints nothing. To go on
without it, name it in --exclude. It also warns of the ConfigMaps and Secrets that pods need and the input lacks.

It asks the host for the controller's --workload-kinds. With no host, or no answer, it goes by the default.`,
		Example: `  atollctl wrap web -n team-a -f manifests/ | kubectl apply -f -

  # A chart, in two members, moving when it fails
  helm template web ./chart -n team-a --skip-tests | atollctl wrap web -n team-a -f - --cluster-count 2 --failover application,cluster

  # For git
  atollctl wrap web -n team-a -f manifests/ --exclude Role,RoleBinding --secrets-file secrets.yaml > web.yaml`,
		ValidArgsFunction: cobra.NoFileCompletions,
		PreRunE: func(cmd *cobra.Command, args []string) (err error) {
			if err = o.check(cmd, args); err == nil {
				o.spec, err = flags.spec(cmd.Flags())
			}
			return err
		},
		RunE: cli.Run(o.run),
	}
	o.reader.AddFlags(cmd, &o.paths)
	f := cmd.Flags()
	f.StringVarP(&o.namespace, "namespace", "n", "", "The workload's namespace. Unset: the one that the manifests name, else kubectl apply chooses.")
	f.StringVar(&o.fromNamespace, "from-namespace", "", "Take objects of this namespace too, into --namespace. What they say inside is not rewritten.")
	f.StringSliceVar(&o.exclude, "exclude", nil, "Leave these out: KIND, KIND/NAME or KIND/NAMESPACE/NAME, where KIND may be Kind.group. Repeatable.")
	f.StringVar(&o.secretsFile, "secrets-file", "", "Write the Secrets to this file, which only you can read, and not to standard output.")
	f.BoolVar(&o.omitSecrets, "omit-secrets", false, "Print no Secret, since they reach the host in another way. The workload still copies them.")
	o.kinds.addTo(cmd)
	flags.addTo(cmd, env)
	o.format.AddFlagWithUsage(cmd, "Print yaml, the default, or json.")
	for _, flag := range []string{"namespace", "from-namespace", "exclude"} {
		cli.Complete(cmd, flag, cobra.NoFileCompletions)
	}
	return cmd
}

func (o *options) check(cmd *cobra.Command, args []string) error {
	for _, flag := range []string{"namespace", "from-namespace", "secrets-file"} {
		// An unset shell variable must not send Secrets to standard output, or a workload to another namespace.
		if f := cmd.Flag(flag); f.Changed && f.Value.String() == "" {
			return fmt.Errorf("--%s has an empty value: give one, or leave the flag out", flag)
		}
	}
	switch {
	case len(args) != 1 || len(o.paths) == 0:
		return errors.New("give one name for the workload, and its manifests with -f FILE, -f DIR or -f -")
	case len(args[0]) > maxName || len(validation.IsDNS1123Subdomain(args[0])) > 0:
		return fmt.Errorf("%q: a workload's name has at most %d lower-case letters, digits, dashes and dots", args[0], maxName)
	case o.fromNamespace != "" && o.namespace == "":
		return errors.New("--from-namespace needs --namespace")
	case o.omitSecrets && o.secretsFile != "":
		return errors.New("give --secrets-file or --omit-secrets, not both")
	case o.secretsFile == input.Stdin:
		return errors.New("--secrets-file needs a file; without the flag, the Secrets go to standard output")
	case o.secretsFile != "" && o.reader.Covers(o.paths, o.secretsFile):
		return fmt.Errorf("--secrets-file %s lies among the input: choose another place", o.secretsFile)
	}
	if err := checkNamespace(o.namespace); err != nil {
		return fmt.Errorf("--namespace: %w", err)
	}
	o.name = args[0]
	return o.kinds.check(cmd.Flags())
}

func (o *options) run(ctx context.Context, _ []string) error {
	objects, err := o.reader.Read(o.paths...)
	if err != nil {
		return err
	}
	objects = o.withoutExcluded(objects)
	namespace, err := o.namespaceOf(objects)
	if err != nil {
		return err
	}
	kinds, err := o.kinds.resolve(ctx, o.env)
	if err != nil {
		return err
	}
	p := newParcel(namespace, o.fromNamespace, kinds, o.spec.ConflictPolicy)
	for _, object := range objects {
		p.add(object)
	}
	if len(p.refusals) > 0 {
		for _, r := range p.refusals {
			o.env.Fail(r.err)
		}
		return p.whatNext()
	}
	w, err := p.workload(o.name, o.spec)
	if err != nil {
		return err
	}
	if err := o.print(p, w); err != nil {
		return err
	}
	for _, warning := range p.warnings(w) {
		o.env.Warn("%s", warning)
	}
	return nil
}
