// Package wrap implements atollctl wrap, which turns plain manifests into a FederatedWorkload or a FederatedAddon.
//
// It guarantees that:
//   - it prints nothing unless every input object is in the output, is excluded with --exclude, or is named as having no
//     place in it. This matters because Atoll deletes an object in the members when its manifest disappears from its
//     source;
//   - the output passes the controller-manager's validation;
//   - no message quotes a Secret's data;
//   - it writes to no cluster, and works without one.
package wrap

import (
	"context"
	"errors"
	"fmt"
	"reflect"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/cli"
	"github.com/atoll-federation/atoll/federation/internal/cli/input"
	"github.com/atoll-federation/atoll/federation/internal/manifest"
	"github.com/atoll-federation/atoll/federation/internal/model"
)

type options struct {
	env    *cli.Env
	paths  []string
	reader input.Reader

	name                     string
	namespace, fromNamespace string
	// spec is what the flags set. An add-on takes the fields that it has too.
	spec    v1alpha1.FederatedWorkloadSpec
	addon   addonFlags
	exclude []string
	kinds   kindFlags

	update      string
	secretsFile string
	omitSecrets bool
	format      cli.Format
}

// Command returns the wrap command.
func Command(env *cli.Env) *cobra.Command {
	o := &options{env: env, reader: input.Reader{In: env.In, Warn: env.Warn}}
	var flags specFlags
	cmd := &cobra.Command{
		Use:   "wrap NAME -f FILE|DIR|-",
		Short: "Turn plain manifests into a FederatedWorkload or a FederatedAddon",
		Long: `Print a FederatedWorkload that contains the given manifests, for use with kubectl apply or plan.
This command does not write to any cluster.

A workload can't contain a Secret. Each Secret is printed as a separate object for the host, with the label
atoll.dev/copy=true, and the workload lists it in spec.copies. The same happens to a ConfigMap that already has
that label.

If a workload can't contain one of the objects, wrap explains why and prints no output. Use --exclude to continue
without that object. wrap also warns about ConfigMaps and Secrets that pods refer to but that are not in the input.

The install and upgrade hooks of Helm and Argo CD stay in the workload. wrap leaves out their other hooks, and the
workload's own Namespace, and names them.

wrap reads from the host which kinds the namespace allows. If no host is configured or the host does not respond, it
uses the default kinds. If you may not read the kinds, it accepts the others with a warning.

With --addon, wrap prints a FederatedAddon, which can contain cluster-scoped objects and objects of several
namespaces. --namespace is then the namespace of the namespaced objects that have none. wrap adds each Namespace that
the input uses and lacks, except default, kube-* and those that the file of --update uses without a Namespace. If the
input is too large for one add-on, its CustomResourceDefinitions get add-ons of their own, named NAME-crds and
NAME-crds-N. The host is not asked.`,
		Example: `  atollctl wrap web -n team-a -f manifests/ | kubectl apply -f -

  # Run a chart in two members, and move it when it fails
  helm template web ./chart -n team-a |
    atollctl wrap web -n team-a -f - --cluster-count 2 --failover application,cluster

  # Write a file for Git, and keep the Secrets out of it
  atollctl wrap web -n team-a -f manifests/ --exclude Role,RoleBinding --secrets-file secrets.yaml > web.yaml

  # Put the next release into that file, and keep its placement, strategy, overrides and comments
  atollctl wrap web -f manifests/ --exclude Role,RoleBinding --secrets-file secrets.yaml --update web.yaml

  # Install a chart with CustomResourceDefinitions and ClusterRoles in every member
  helm template ingress ./chart -n ingress --include-crds |
    atollctl wrap ingress --addon -n ingress -f - | kubectl apply --server-side -f -`,
		ValidArgsFunction: cobra.NoFileCompletions,
		PreRunE: func(cmd *cobra.Command, args []string) (err error) {
			if err := o.check(cmd, args); err != nil {
				return err
			}
			o.spec, err = flags.spec(cmd.Flags())
			if err == nil && o.update != "" && !reflect.ValueOf(o.spec).IsZero() {
				return errors.New("--update keeps the spec that the file has, so it takes no flag that sets the spec: edit the file")
			}
			return err
		},
		RunE: cli.Run(o.run),
	}
	o.reader.AddFlags(cmd, &o.paths)
	f := cmd.Flags()
	f.StringVarP(&o.namespace, "namespace", "n", "",
		"The workload's namespace. Defaults to the namespace in the manifests. If they have none, kubectl apply chooses. "+
			"With --addon, the namespace of the namespaced objects that have none.")
	f.StringVar(&o.fromNamespace, "from-namespace", "",
		"Move objects of this namespace into --namespace. References inside the objects are not changed.")
	f.StringSliceVar(&o.exclude, "exclude", nil,
		"Objects to leave out, as KIND, KIND/NAME or KIND/NAMESPACE/NAME. KIND can be Kind.group. Can be repeated.")
	f.StringVar(&o.update, "update", "",
		"Replace the manifests of the workload or add-on in this file, and keep the rest of it. "+
			"Only the Secrets that the file lacks are printed.")
	f.StringVar(&o.secretsFile, "secrets-file", "",
		"Write the Secrets to this file instead of standard output. Only you will be able to read the file.")
	f.BoolVar(&o.omitSecrets, "omit-secrets", false,
		"Don't print the Secrets, if you create them on the host in another way. They are still copied.")
	o.addon.addTo(cmd)
	o.kinds.addTo(cmd)
	flags.addTo(cmd, env)
	o.format.AddFlagWithUsage(cmd, "The output format: yaml (the default) or json.")
	cli.CompleteNothing(cmd, "namespace", "from-namespace", "exclude")
	return cmd
}

func (o *options) check(cmd *cobra.Command, args []string) error {
	for _, flag := range []string{"namespace", "from-namespace", "host-namespace", "secrets-file", "update"} {
		// An unset shell variable must not send Secrets to standard output, or a workload to another namespace.
		if f := cmd.Flag(flag); f.Changed && f.Value.String() == "" {
			return fmt.Errorf("--%s has an empty value: give one, or leave the flag out", flag)
		}
	}
	if err := o.addon.check(cmd.Flags()); err != nil {
		return err
	}
	switch {
	case len(args) != 1 || len(o.paths) == 0:
		return fmt.Errorf("give one name for the %s, and its manifests with -f FILE, -f DIR or -f -", o.kind().noun)
	case len(args[0]) > maxName || len(validation.IsDNS1123Subdomain(args[0])) > 0:
		return fmt.Errorf("%q: %s's name must have at most %d lower-case letters, digits, dashes and dots",
			args[0], o.kind().withArticle, maxName)
	case o.update == input.Stdin, o.update != "" && o.reader.Covers(o.paths, o.update):
		return errors.New("--update needs a file that is not among the input")
	case o.update != "" && o.secretsFile != "" && o.reader.Covers([]string{o.update}, o.secretsFile):
		return errors.New("--secrets-file is the file of --update: choose another")
	case o.fromNamespace != "" && o.namespace == "" && o.update == "":
		return errors.New("--from-namespace needs --namespace")
	case o.omitSecrets && o.secretsFile != "":
		return errors.New("give --secrets-file or --omit-secrets, not both")
	case o.secretsFile == input.Stdin:
		return errors.New("--secrets-file needs a file; without the flag, the Secrets go to standard output")
	case o.secretsFile != "" && o.reader.Covers(o.paths, o.secretsFile):
		return fmt.Errorf("--secrets-file %s would be read as input: choose another path", o.secretsFile)
	}
	check := checkNamespace
	if o.addon.enabled {
		check = checkNamespaceName
	}
	if err := check(o.namespace); err != nil {
		return fmt.Errorf("--namespace: %w", err)
	}
	o.name = args[0]
	return o.kinds.parse(cmd.Flags())
}

// sourceKind is one of the kinds that wrap makes, with its names in messages.
type sourceKind struct {
	apiName, noun, withArticle string
}

var (
	workloadKind = sourceKind{model.KindWorkload, "workload", "a workload"}
	addonKind    = sourceKind{model.KindAddon, "add-on", "an add-on"}
)

func (o *options) kind() sourceKind {
	if o.addon.enabled {
		return addonKind
	}
	return workloadKind
}

// result is what wrap has made of the input.
type result struct {
	// origins are the Secrets and ConfigMaps for the host. Each Ref has the namespace there, if that is known.
	origins []manifest.Object
	sources []source
	// obsolete names the add-ons in the file of --update that have no manifest left.
	obsolete        []string
	notes, warnings []string
}

// source is a workload or an add-on.
type source struct {
	metav1.Object
	manifests []runtime.RawExtension
	// copies is the spec's list of copies if the input has added to it, and otherwise nil.
	copies any
}

func (o *options) run(ctx context.Context, _ []string) error {
	objects, err := o.reader.Read(o.paths...)
	if err != nil {
		return err
	}
	var file *sourceFile
	if o.update != "" {
		file, err = readSourceFile(o.env, o.update, o.kind())
		if err != nil {
			return err
		}
	}
	var r *result
	if o.addon.enabled {
		r, err = o.wrapAddon(objects, file)
	} else {
		r, err = o.wrapWorkload(ctx, objects, file)
	}
	if err != nil {
		return err
	}
	if err := o.print(r, file); err != nil {
		return err
	}
	for _, note := range r.notes {
		o.env.Note("%s", note)
	}
	for _, warning := range r.warnings {
		o.env.Warn("%s", warning)
	}
	return nil
}

// addAll adds the objects to a builder. It prints why each object is rejected, and fails if one is.
func (o *options) addAll(b *builder, objects []input.Object) error {
	for _, object := range objects {
		b.add(object)
	}
	if len(b.rejections) == 0 {
		return nil
	}
	for _, r := range b.rejections {
		o.env.Fail(r.err)
	}
	return b.rejectionSummary()
}
