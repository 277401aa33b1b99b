package cli

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/tools/cache"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
)

// CompletionTimeout limits the requests for shell completion, so that an unreachable host does not freeze the shell.
const CompletionTimeout = 3 * time.Second

// Complete registers the completion function of one of cmd's flags.
func Complete(cmd *cobra.Command, flag string, complete cobra.CompletionFunc) {
	if err := cmd.RegisterFlagCompletionFunc(flag, complete); err != nil {
		panic(err) // a programming error: cmd has no such flag
	}
}

// CompleteChoices makes the shell offer a fixed list of values for one of cmd's flags.
func CompleteChoices(cmd *cobra.Command, flag string, choices ...string) {
	Complete(cmd, flag, cobra.FixedCompletions(choices, cobra.ShellCompDirectiveNoFileComp))
}

// CompleteNothing keeps the shell from offering file names for some of cmd's flags.
func CompleteNothing(cmd *cobra.Command, flags ...string) {
	for _, flag := range flags {
		Complete(cmd, flag, cobra.NoFileCompletions)
	}
}

// CompleteContexts completes the contexts of the kubeconfig *file, or of the host's kubeconfig if *file is empty.
func (e *Env) CompleteContexts(file *string) cobra.CompletionFunc {
	return func(*cobra.Command, []string, string) ([]cobra.Completion, cobra.ShellCompDirective) {
		config, _ := e.Kubeconfig(*file, "").RawConfig() // after an error, there are no contexts
		return slices.Sorted(maps.Keys(config.Contexts)), cobra.ShellCompDirectiveNoFileComp
	}
}

// CompleteNames completes the names of a resource's objects on the host.
func (e *Env) CompleteNames(resource string) cobra.CompletionFunc {
	return func(cmd *cobra.Command, _ []string, _ string) ([]cobra.Completion, cobra.ShellCompDirective) {
		return e.Names(cmd.Context(), resource), cobra.ShellCompDirectiveNoFileComp
	}
}

// Names returns the names of a resource's objects on the host, as NAME or NAMESPACE/NAME. It is meant for shell
// completion, so it returns nil after any error and after CompletionTimeout.
func (e *Env) Names(ctx context.Context, resource string) []string {
	return e.NamesIn(ctx, resource, metav1.NamespaceAll)
}

// NamesIn is like Names, but lists only one namespace.
func (e *Env) NamesIn(ctx context.Context, resource, namespace string) (names []string) {
	ctx, cancel := context.WithTimeout(ctx, CompletionTimeout)
	defer cancel()
	config, err := e.RESTConfig("", e.context)
	if err != nil {
		return nil
	}
	client, err := metadata.NewForConfig(config)
	if err != nil {
		return nil
	}
	gvr := v1alpha1.SchemeGroupVersion.WithResource(resource)
	list, err := client.Resource(gvr).Namespace(namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil
	}
	for _, object := range list.Items {
		names = append(names, cache.MetaObjectToName(&object).String())
	}
	return names
}
