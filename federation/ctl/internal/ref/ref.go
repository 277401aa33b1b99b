// Package ref reads and completes the arguments that name Atoll's objects.
package ref

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/ctl/internal/cli"
	"github.com/atoll-federation/atoll/federation/internal/text"
)

// Kind is a kind by the short name that messages use.
type Kind string

// The kinds.
const (
	Source  Kind = "fedns"
	Member  Kind = "member"
	Profile Kind = "nsprofile"
)

// kinds has each kind's resource, and its other spellings in the singular.
var kinds = map[Kind]struct {
	resource, name string
	aliases        []string
}{
	Source:  {cli.FederatedNamespaces, "FederatedNamespace", []string{"namespace", "ns"}},
	Member:  {cli.Clusters, "Cluster", nil},
	Profile: {cli.NamespaceProfiles, "NamespaceProfile", []string{"profile"}},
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
	Name string
}

// Named returns the Ref of an object of this kind.
func (k Kind) Named(name string) Ref {
	return Ref{k, name}
}

func (r Ref) String() string {
	return string(r.Kind) + "/" + r.Name
}

// NotFound returns the error for an object that is none of those which exist.
func (r Ref) NotFound(existing []string) error {
	// cobra's rule for a mistyped command suits a mistyped name as well.
	var names cobra.Command
	names.SuggestionsMinimumDistance = 2
	for _, name := range existing {
		names.AddCommand(&cobra.Command{Use: name, Run: func(*cobra.Command, []string) {}})
	}
	switch similar := names.SuggestionsFor(r.Name); {
	case len(similar) > 0:
		return fmt.Errorf("the host has no %s; did you mean %s?", r, text.List(similar))
	case len(existing) > 0:
		return fmt.Errorf("the host has no %s; it has %s", r, text.List(existing))
	}
	return fmt.Errorf("the host has no %s, nor any other %s", r, r.Kind)
}

// Kinds are those that a command takes. If there is only one, a name needs no kind.
type Kinds []Kind

// Parse reads KIND/NAME... or KIND NAME..., and drops repetitions.
func (allowed Kinds) Parse(args []string) (refs []Ref, err error) {
	implied, args := allowed.implied(args)
	for _, arg := range args {
		r := Ref{implied, arg}
		if spelling, name, found := strings.Cut(arg, "/"); found {
			if r = (Ref{allowed.find(spelling), name}); r.Kind == "" {
				return nil, fmt.Errorf("%q: the kind must be %s", arg, allowed.choices(""))
			}
		}
		switch {
		case r.Kind == "" && allowed.find(arg) != "":
			return nil, fmt.Errorf("give a name too, as in %s/NAME", allowed.find(arg))
		case len(validation.IsDNS1123Subdomain(r.Name)) > 0:
			return nil, fmt.Errorf("%q: a name has only lower-case letters, digits, dashes and dots, and is not empty", arg)
		case r.Kind == "":
			return nil, fmt.Errorf("%q has no kind: give %s", arg, allowed.choices("/"+arg))
		case !slices.Contains(refs, r):
			refs = append(refs, r)
		}
	}
	if len(refs) == 0 {
		return nil, errors.New("give " + allowed.choices("/NAME"))
	}
	return refs, nil
}

// implied returns the kind of bare names, if they have one, and the arguments that name objects.
func (allowed Kinds) implied(args []string) (Kind, []string) {
	switch {
	case len(args) > 1 && allowed.find(args[0]) != "":
		return allowed.find(args[0]), args[1:]
	case len(allowed) == 1:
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

func (allowed Kinds) choices(suffix string) string {
	var choices []string
	for _, kind := range allowed {
		choices = append(choices, string(kind)+suffix)
	}
	return strings.Join(choices, " or ")
}

// Complete offers kinds, and then the names that the host has and the command line hasn't.
func (allowed Kinds) Complete(env *cli.Env) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, typed string) (offers []cobra.Completion, directive cobra.ShellCompDirective) {
		kind, _ := allowed.implied(append(slices.Clip(args), typed))
		prefix, candidates := "", []string(nil)
		if spelling, _, found := strings.Cut(typed, "/"); found {
			kind, prefix = allowed.find(spelling), spelling+"/"
		}
		if directive = cobra.ShellCompDirectiveNoFileComp; kind != "" {
			candidates = env.Names(cmd.Context(), kind.Resource())
		} else if prefix == "" {
			candidates, directive = strings.Split(allowed.choices("/"), " or "), directive|cobra.ShellCompDirectiveNoSpace
		}
		for _, candidate := range candidates {
			if offer := prefix + candidate; strings.HasPrefix(offer, typed) && !slices.Contains(args, offer) {
				offers = append(offers, offer)
			}
		}
		return offers, directive
	}
}
