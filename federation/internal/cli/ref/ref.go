// Package ref reads and completes the arguments that name Atoll's objects.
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
	"github.com/atoll-federation/atoll/util/text"
)

// Kind is a kind by the short name that messages use.
type Kind string

// The kinds.
const (
	Source  Kind = "fedns"
	Member  Kind = "member"
	Profile Kind = "nsprofile"
	// Workload is the only kind whose objects are in a namespace.
	Workload Kind = "fedwl"
)

// kinds has each kind's resource, and its other spellings in the singular.
var kinds = map[Kind]struct {
	resource, name string
	aliases        []string
}{
	Source:   {cli.FederatedNamespaces, "FederatedNamespace", []string{"namespace", "ns"}},
	Member:   {cli.Clusters, "Cluster", nil},
	Profile:  {cli.NamespaceProfiles, "NamespaceProfile", []string{"profile"}},
	Workload: {cli.FederatedWorkloads, "FederatedWorkload", nil},
}

// APIName returns the kind as a manifest spells it.
func (k Kind) APIName() string {
	return kinds[k].name
}

// Resource returns the kind as a request spells it.
func (k Kind) Resource() string {
	return kinds[k].resource
}

// Ref names an object on the host.
type Ref struct {
	Kind Kind
	// Namespace is set for a Workload only.
	Namespace string
	Name      string
}

// Named returns the Ref of an object of this kind.
func (k Kind) Named(name string) Ref {
	return Ref{Kind: k, Name: name}
}

// In returns the Ref of an object of this kind in a namespace.
func (k Kind) In(namespace, name string) Ref {
	return Ref{Kind: k, Namespace: namespace, Name: name}
}

// pattern returns what follows the kind in an argument.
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

// NotFound returns the error for an object that is none of those which exist, given by their keys.
func (r Ref) NotFound(existing []string) error {
	// cobra's rule for a mistyped command suits a mistyped name as well.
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

// Kinds are those that a command takes. If there is only one, or one and then Workload, a bare name is of the first.
type Kinds []Kind

// Parse reads KIND/NAME... or KIND NAME..., and drops repetitions. A workload's NAME is NAMESPACE/NAME.
func (allowed Kinds) Parse(args []string) (refs []Ref, err error) {
	implied, args := allowed.implied(args)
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
		return nil, errors.New("give " + allowed.choices(func(k Kind) string { return "/" + k.pattern() }))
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
		return r, fmt.Errorf("%q: the kind must be %s", arg, allowed.choices(func(Kind) string { return "" }))
	case kind == "" && named != "":
		return r, fmt.Errorf("give a name too, as in %s/%s", named, named.pattern())
	case len(validation.IsDNS1123Subdomain(r.Name)) > 0:
		return r, fmt.Errorf("%q: a name has only lower-case letters, digits, dashes and dots, and is not empty", arg)
	case kind == "":
		return r, fmt.Errorf("%q has no kind: give %s", arg, allowed.choices(func(k Kind) string {
			return "/" + strings.TrimSuffix(k.pattern(), "NAME") + arg
		}))
	case kind == Workload && r.Namespace == "":
		return r, fmt.Errorf("%q has no namespace: give %s", arg, kind.In("NAMESPACE", r.Name))
	case kind == Workload && len(validation.IsDNS1123Label(r.Namespace)) > 0:
		return r, fmt.Errorf("%q: a namespace has only lower-case letters, digits and dashes", arg)
	}
	return r, nil
}

// split takes the kind off an argument. What precedes a slash is a kind, or else an implied workload's namespace.
func (allowed Kinds) split(implied Kind, arg string) (kind Kind, key string) {
	spelling, key, found := strings.Cut(arg, "/")
	if kind = allowed.find(spelling); !found || kind == "" && implied == Workload && !strings.Contains(key, "/") {
		return implied, arg
	}
	return kind, key
}

// implied returns the kind of bare names, if they have one, and the arguments that name objects.
func (allowed Kinds) implied(args []string) (Kind, []string) {
	switch {
	case len(args) > 1 && allowed.find(args[0]) != "":
		return allowed.find(args[0]), args[1:]
	case len(allowed) == 1, len(allowed) == 2 && allowed[1] == Workload:
		return allowed[0], args
	}
	return "", args
}

// find takes kubectl's spellings: in any case, singular or plural, and with or without version and group.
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

func (allowed Kinds) choices(suffix func(Kind) string) string {
	var choices []string
	for _, kind := range allowed {
		choices = append(choices, string(kind)+suffix(kind))
	}
	return strings.Join(choices, " or ")
}

// Complete offers kinds, and then the names that the host has and the command line hasn't.
func (allowed Kinds) Complete(env *cli.Env) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, typed string) (offers []cobra.Completion, directive cobra.ShellCompDirective) {
		implied, _ := allowed.implied(append(slices.Clip(args), typed))
		kind, key := allowed.split(implied, typed)
		prefix, candidates := strings.TrimSuffix(typed, key), []string(nil)
		directive = cobra.ShellCompDirectiveNoFileComp
		switch namespace, _, found := strings.Cut(key, "/"); {
		case kind == Workload && found: // which a team may list, too
			candidates = env.NamesIn(cmd.Context(), kind.Resource(), namespace)
		case kind != "":
			candidates = env.Names(cmd.Context(), kind.Resource())
		case prefix == "":
			directive |= cobra.ShellCompDirectiveNoSpace
			for _, kind := range allowed {
				candidates = append(candidates, string(kind)+"/")
			}
		}
		for _, candidate := range candidates {
			if offer := prefix + candidate; strings.HasPrefix(offer, typed) && !slices.Contains(args, offer) {
				offers = append(offers, offer)
			}
		}
		return offers, directive
	}
}
