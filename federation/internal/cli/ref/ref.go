// Package ref parses and completes the command-line arguments that name Atoll's objects, such as fedns/team-a. It
// accepts the same forms as kubectl.
package ref

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/tools/cache"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/cli"
	"github.com/atoll-federation/atoll/federation/internal/model"
	"github.com/atoll-federation/atoll/util/text"
)

// Kind is the short name of one of Atoll's kinds, as messages show it.
type Kind string

// The values of Kind.
const (
	Source   Kind = "fedns"
	Addon    Kind = "fedaddon"
	Member   Kind = "member"
	Profile  Kind = "nsprofile"
	Strategy Kind = "strategy"
	// Workload is the only namespaced kind.
	Workload Kind = "fedwl"
)

// kinds contains each kind's resource name, API kind and singular aliases.
var kinds = map[Kind]struct {
	resource, name string
	aliases        []string
}{
	Source:   {resource: cli.FederatedNamespaces, name: "FederatedNamespace", aliases: []string{"namespace", "ns"}},
	Addon:    {resource: cli.FederatedAddons, name: "FederatedAddon"},
	Member:   {resource: cli.Clusters, name: "Cluster"},
	Profile:  {resource: cli.NamespaceProfiles, name: "NamespaceProfile", aliases: []string{"profile"}},
	Strategy: {resource: cli.RolloutStrategies, name: "RolloutStrategy"},
	Workload: {resource: cli.FederatedWorkloads, name: "FederatedWorkload"},
}

// APIName returns the kind as it is written in a manifest, for example "FederatedNamespace".
func (k Kind) APIName() string {
	return kinds[k].name
}

// Resource returns the kind's resource name, for example "federatednamespaces".
func (k Kind) Resource() string {
	return kinds[k].resource
}

// Ref identifies an object on the host.
type Ref struct {
	Kind Kind
	// Namespace is set only for a Workload.
	Namespace string
	Name      string
}

// Named returns the Ref of a cluster-scoped object of this kind.
func (k Kind) Named(name string) Ref {
	return Ref{Kind: k, Name: name}
}

// In returns the Ref of an object of this kind in a namespace.
func (k Kind) In(namespace, name string) Ref {
	return Ref{Kind: k, Namespace: namespace, Name: name}
}

// pattern returns the placeholder that follows the kind in usage messages.
func (k Kind) pattern() string {
	if k == Workload {
		return "NAMESPACE/NAME"
	}
	return "NAME"
}

// Key returns NAME, or NAMESPACE/NAME for a workload.
func (r Ref) Key() string {
	return cache.NewObjectName(r.Namespace, r.Name).String()
}

func (r Ref) String() string {
	return string(r.Kind) + "/" + r.Key()
}

// SourceRef converts a Ref that names a source of any kind.
func (r Ref) SourceRef() model.SourceRef {
	return model.NewSourceRef(r.Kind.APIName(), r.Key())
}

// FromSource is the inverse of Ref.SourceRef.
func FromSource(source model.SourceRef) Ref {
	switch {
	case source.IsWorkload():
		return Workload.In(source.Workload())
	case source.IsAddon():
		return Addon.Named(source.Key())
	}
	return Source.Named(source.Key())
}

// NotFound returns the error for an object that does not exist. existing contains the keys of the objects that do
// exist, from which the error suggests similar ones.
func (r Ref) NotFound(existing []string) error {
	// Reuse cobra's suggestions for mistyped commands, with one command for each name.
	var names cobra.Command
	names.SuggestionsMinimumDistance = 2
	for _, name := range existing {
		names.AddCommand(&cobra.Command{Use: name, Run: func(*cobra.Command, []string) {}})
	}
	switch similar := names.SuggestionsFor(r.Key()); {
	case len(similar) > 0:
		return fmt.Errorf("the host has no %s; did you mean %s?", r, text.List(similar))
	case len(existing) > 0:
		return fmt.Errorf("the host has no %s; it has %s", r, text.List(existing))
	}
	return fmt.Errorf("the host has no %s, nor any other %s", r, r.Kind)
}

// NotFoundButAddon returns the error for a FederatedNamespace that does not exist, if an add-on has its name. A name
// without a kind is taken for that of a FederatedNamespace, so this is a likely mistake.
func (r Ref) NotFoundButAddon() error {
	return fmt.Errorf("the host has no %s; did you mean %s?", r, Addon.Named(r.Name))
}

// ParseWorkloads parses the names of workloads. Those that lack a namespace are in the given one.
func ParseWorkloads(args []string, namespace string) ([]Ref, error) {
	if len(args) > 1 && args[0] == string(Workload) {
		args = args[1:]
	}
	qualified := slices.Clone(args)
	for i, arg := range args {
		name := strings.TrimPrefix(arg, string(Workload)+"/")
		if !strings.Contains(name, "/") {
			qualified[i] = Workload.In(namespace, name).String()
		}
	}
	return Kinds{Workload}.Parse(qualified)
}

// Kinds lists the kinds that a command accepts. If it has one kind, or the first or the second is Workload, a name
// without a kind refers to the first kind.
type Kinds []Kind

// Parse parses arguments of the form KIND/NAME... or KIND NAME..., and removes duplicates. The NAME of a workload is
// NAMESPACE/NAME.
func (allowed Kinds) Parse(args []string) (refs []Ref, err error) {
	implied, args := allowed.impliedKind(args)
	for _, arg := range args {
		r, err := allowed.parse(implied, arg)
		if err != nil {
			return nil, err
		}
		if !slices.Contains(refs, r) {
			refs = append(refs, r)
		}
	}
	if len(refs) == 0 {
		return nil, errors.New("give " + allowed.formatChoices(func(k Kind) string { return "/" + k.pattern() }))
	}
	return refs, nil
}

func (allowed Kinds) parse(implied Kind, arg string) (Ref, error) {
	kind, key := allowed.split(implied, arg)
	r := kind.Named(key)
	if namespace, name, found := strings.Cut(key, "/"); found && kind == Workload {
		r = kind.In(namespace, name)
	}
	switch named := allowed.find(arg); {
	case kind == "" && key != arg:
		return r, fmt.Errorf("%q: the kind must be %s", arg, allowed.formatChoices(func(Kind) string { return "" }))
	case kind == "" && named != "":
		return r, fmt.Errorf("give a name too, as in %s/%s", named, named.pattern())
	case len(validation.IsDNS1123Subdomain(r.Name)) > 0:
		return r, fmt.Errorf("%q: a name must consist of lower-case letters, digits, dashes and dots", arg)
	case kind == "":
		return r, fmt.Errorf("%q has no kind: give %s", arg, allowed.formatChoices(func(k Kind) string {
			return "/" + strings.TrimSuffix(k.pattern(), "NAME") + arg
		}))
	case kind == Workload && r.Namespace == "":
		return r, fmt.Errorf("%q has no namespace: give %s", arg, kind.In("NAMESPACE", r.Name))
	case kind == Workload && len(validation.IsDNS1123Label(r.Namespace)) > 0:
		return r, fmt.Errorf("%q: a namespace must consist of lower-case letters, digits and dashes", arg)
	}
	return r, nil
}

// split splits an argument into its kind and its key. The text before the first slash is a kind or, if Workload is
// implied, may be a namespace.
func (allowed Kinds) split(implied Kind, arg string) (kind Kind, key string) {
	spelling, key, found := strings.Cut(arg, "/")
	kind = allowed.find(spelling)
	isNamespace := kind == "" && implied == Workload && !strings.Contains(key, "/")
	if !found || isNamespace {
		return implied, arg
	}
	return kind, key
}

// impliedKind returns the kind of the arguments that have no kind, or "". It also returns args without a leading KIND.
func (allowed Kinds) impliedKind(args []string) (Kind, []string) {
	switch {
	case len(args) > 1 && allowed.find(args[0]) != "":
		return allowed.find(args[0]), args[1:]
	case len(allowed) == 1, slices.Contains(allowed[:2], Workload):
		return allowed[0], args
	}
	return "", args
}

// find returns the allowed kind with the given spelling, or "". Like kubectl, it accepts any case, singular or plural,
// and an optional version and group.
func (allowed Kinds) find(spelling string) Kind {
	name, group, qualified := strings.Cut(strings.ToLower(spelling), ".")
	api := v1alpha1.SchemeGroupVersion
	if qualified && group != api.Group && group != api.Version+"."+api.Group {
		return ""
	}
	for _, kind := range allowed {
		singulars := append([]string{string(kind), strings.ToLower(kind.APIName())}, kinds[kind].aliases...)
		if slices.Contains(singulars, name) || slices.Contains(singulars, strings.TrimSuffix(name, "s")) {
			return kind
		}
	}
	return ""
}

// formatChoices lists the allowed kinds for a message, each followed by its suffix.
func (allowed Kinds) formatChoices(suffix func(Kind) string) string {
	var choices []string
	for _, kind := range allowed {
		choices = append(choices, string(kind)+suffix(kind))
	}
	return strings.Join(choices, " or ")
}

// Complete completes the kind, and then the names of the host's objects that are not on the command line yet.
func (allowed Kinds) Complete(env *cli.Env) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
		implied, _ := allowed.impliedKind(append(slices.Clip(args), typed))
		kind, key := allowed.split(implied, typed)
		prefix := strings.TrimSuffix(typed, key)
		var candidates []string
		directive := cobra.ShellCompDirectiveNoFileComp
		switch namespace, _, found := strings.Cut(key, "/"); {
		case kind == Workload && found:
			// List only that namespace, because a tenant may not be allowed to list all of them.
			candidates = env.NamesIn(cmd.Context(), kind.Resource(), namespace)
		case kind != "":
			candidates = env.Names(cmd.Context(), kind.Resource())
		case prefix == "":
			directive |= cobra.ShellCompDirectiveNoSpace
			for _, kind := range allowed {
				candidates = append(candidates, string(kind)+"/")
			}
		}
		var offers []cobra.Completion
		for _, candidate := range candidates {
			if offer := prefix + candidate; strings.HasPrefix(offer, typed) && !slices.Contains(args, offer) {
				offers = append(offers, offer)
			}
		}
		return offers, directive
	}
}
