package get

import (
	"context"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/atoll-federation/atoll/federation/internal/cli"
	"github.com/atoll-federation/atoll/federation/internal/cli/fanout"
)

// completeArgs completes a kind, or the name of an object, from the members that respond in time.
func (o *options) completeArgs(cmd *cobra.Command, args []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
	ctx, cancel := context.WithTimeout(cmd.Context(), cli.CompletionTimeout)
	defer cancel()
	if o.connector.Load() != nil {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	members, _ := o.selectMembers(ctx) // after an error, there are none

	var prefix string
	list := listKinds
	if kind, _, hasSlash := strings.Cut(typed, "/"); hasSlash {
		prefix = kind + "/"
		list = o.nameLister(kind)
	} else if len(args) > 0 && !strings.Contains(args[0], "/") {
		list = o.nameLister(args[0])
	}
	words := make([][]string, len(members))
	cli.ForEach(members, len(members), func(i int, member fanout.Member) {
		connection, err := o.connector.Connect(ctx, member)
		if err == nil {
			words[i] = list(ctx, connection)
		}
	})

	offers := sets.New[string]()
	for _, word := range slices.Concat(words...) {
		// The words come from members, and some shells evaluate what they are offered.
		isPlain := len(validation.IsDNS1123Subdomain(word)) == 0
		if isPlain && strings.HasPrefix(prefix+word, typed) {
			offers.Insert(prefix + word)
		}
	}
	return sets.List(offers.Delete(args...)), cobra.ShellCompDirectiveNoFileComp
}

func listKinds(ctx context.Context, connection *fanout.Connection) (names []string) {
	lists, _ := connection.Kube.ServerPreferredResourcesWithContext(ctx) // it returns the groups that have responded
	for _, list := range lists {
		group, _, hasGroup := strings.Cut(list.GroupVersion, "/")
		for _, resource := range list.APIResources {
			if hasGroup {
				resource.Name += "." + group
			}
			if slices.Contains(resource.Verbs, "list") {
				names = append(names, resource.Name)
			}
		}
	}
	return names
}

func (o *options) nameLister(kind string) func(context.Context, *fanout.Connection) []string {
	q := query{targets: []target{{kind: kind}}, namespace: o.query.namespace, asTable: true}
	return func(ctx context.Context, connection *fanout.Connection) (names []string) {
		a, _ := q.read(ctx, connection) // after an error, it has no pages
		for _, p := range a.pages {
			for _, row := range p.table.Rows {
				names = append(names, metadataOf(row).GetName())
			}
		}
		return names
	}
}
