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

// CompletionTimeout keeps a host that is down from freezing a shell.
const CompletionTimeout = 3 * time.Second

// The resources of Atoll's kinds.
const (
	Clusters            = "clusters"
	FederatedNamespaces = "federatednamespaces"
	FederatedWorkloads  = "federatedworkloads"
	NamespaceProfiles   = "namespaceprofiles"
)

// Complete says how the values of one of cmd's flags are completed.
func Complete(cmd *cobra.Command, flag string, complete cobra.CompletionFunc) {
	if err := cmd.RegisterFlagCompletionFunc(flag, complete); err != nil {
		panic(err) // there is no such flag
	}
}

// CompleteContexts offers the contexts of the file that a flag names, or else of the host's kubeconfig.
func (e *Env) CompleteContexts(file *string) cobra.CompletionFunc {
	return func(*cobra.Command, []string, string) ([]cobra.Completion, cobra.ShellCompDirective) {
		config, _ := e.Kubeconfig(*file, "").RawConfig() // none, if it fails
		return slices.Sorted(maps.Keys(config.Contexts)), cobra.ShellCompDirectiveNoFileComp
	}
}

// CompleteNames offers the names of the host's objects of one resource.
func (e *Env) CompleteNames(resource string) cobra.CompletionFunc {
	return func(cmd *cobra.Command, _ []string, _ string) ([]cobra.Completion, cobra.ShellCompDirective) {
		return e.Names(cmd.Context(), resource), cobra.ShellCompDirectiveNoFileComp
	}
}

// Names is for completions, so it is quick to give up and then returns nothing. An object that is in a namespace is
// named NAMESPACE/NAME.
func (e *Env) Names(ctx context.Context, resource string) []string {
	return e.NamesIn(ctx, resource, metav1.NamespaceAll)
}

// NamesIn is Names for one namespace.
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
	list, err := client.Resource(v1alpha1.SchemeGroupVersion.WithResource(resource)).Namespace(namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil
	}
	for _, object := range list.Items {
		names = append(names, cache.MetaObjectToName(&object).String())
	}
	return names
}
