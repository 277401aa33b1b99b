package ref

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/atoll-federation/atoll/federation/internal/cli"
)

// AddArgument makes cmd parse its arguments as the name of one object, and complete them. It also adds the flag
// --namespace, for a workload. It sets cmd.Args and cmd.ValidArgsFunction.
func (allowed Kinds) AddArgument(cmd *cobra.Command, env *cli.Env, into *Ref) {
	namespace := cmd.Flags().StringP("namespace", "n", "", "The namespace of a workload. The argument is then its name.")
	cli.Complete(cmd, "namespace", env.CompleteNames(cli.FederatedNamespaces))
	cmd.ValidArgsFunction = allowed.Complete(env)
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		refs, err := allowed.Parse(args)
		if cmd.Flags().Changed("namespace") {
			refs, err = ParseWorkloads(args, *namespace)
			err = cmp.Or(CheckNamespaceFlag(*namespace), err)
		}
		if err != nil {
			return err
		}
		if len(refs) > 1 {
			return errors.New("give only one object")
		}
		*into = refs[0]
		return nil
	}
}

// CheckNamespaceFlag validates the value of --namespace.
func CheckNamespaceFlag(namespace string) error {
	if len(validation.IsDNS1123Label(namespace)) > 0 {
		return fmt.Errorf("--namespace: %q can't be the name of a namespace", namespace)
	}
	return nil
}

// RolloutKinds are the kinds that have rollouts. A name without a kind is that of a FederatedNamespace.
var RolloutKinds = Kinds{Source, Workload, Profile, Addon}
