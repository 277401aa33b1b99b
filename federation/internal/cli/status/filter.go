package status

import (
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/atoll-federation/atoll/federation/internal/cli"
	"github.com/atoll-federation/atoll/federation/internal/cli/ref"
	"github.com/atoll-federation/atoll/federation/internal/report"
	"github.com/atoll-federation/atoll/federation/internal/snapshot"
)

// filter selects the part of the fleet that status shows.
type filter struct {
	// sources are of any kind.
	sources  []ref.Ref
	members  cli.MemberFilter
	selector labels.Selector
}

// addTo gives cmd the filter's flags and arguments, and parses them before cmd runs.
func (f *filter) addTo(cmd *cobra.Command, env *cli.Env) {
	flags := cmd.Flags()
	selector := flags.StringP("selector", "l", "",
		"Show only the sources and workloads whose own labels (metadata.labels) match.")
	f.members.AddFlags(cmd, env)
	namespace := flags.StringP("namespace", "n", "",
		"Show only this namespace and its workloads. The arguments are then the names of workloads in it.")
	cli.Complete(cmd, "namespace", env.CompleteNames(cli.FederatedNamespaces))
	cli.CompleteNothing(cmd, "selector")

	kinds := ref.Kinds{ref.Source, ref.Workload, ref.Addon}
	cmd.ValidArgsFunction = kinds.Complete(env)
	cmd.PreRunE = func(_ *cobra.Command, args []string) (err error) {
		if flags.Changed("namespace") {
			if err := ref.CheckNamespaceFlag(*namespace); err != nil {
				return err
			}
		}
		switch {
		case *namespace != "" && len(args) > 0:
			f.sources, err = ref.ParseWorkloads(args, *namespace)
		case *namespace != "":
			f.sources = []ref.Ref{ref.Source.Named(*namespace)}
		case len(args) > 0:
			f.sources, err = kinds.Parse(args)
		}
		if err != nil {
			return err
		}
		f.selector, err = labels.Parse(*selector)
		if err != nil {
			return fmt.Errorf("--selector: %w", err)
		}
		return f.members.Parse()
	}
}

// scope returns what must be read. For named sources, the permission to list their namespaces' workloads is enough.
func (f *filter) scope() snapshot.Scope {
	if f.sources == nil {
		return snapshot.ScopeOf().WithRollouts()
	}
	return snapshot.ScopeOf(f.sources...).OrOnlyWorkloads().WithRollouts()
}

func (f *filter) selectsMembers() bool {
	return f.members.Names != nil || !f.members.Selector.Empty()
}

func (f *filter) isSet() bool {
	return f.sources != nil || !f.selector.Empty() || f.selectsMembers()
}

// check fails if the filter names an object that the snapshot lacks.
func (f *filter) check(s *snapshot.Snapshot) error {
	if s.FleetError != nil && f.selectsMembers() {
		return errors.New("--member and --member-selector need permission to list the members")
	}
	// A FederatedNamespace may only be hidden from the user. If it is missing, its workloads are still worth showing.
	withWorkloads := sets.New[string]()
	for _, workload := range s.Workloads {
		withWorkloads.Insert(workload.Namespace)
	}
	named := slices.DeleteFunc(slices.Clone(f.sources), func(r ref.Ref) bool {
		return r.Kind == ref.Source && (s.FleetError != nil || withWorkloads.Has(r.Name))
	})
	for _, name := range f.members.Names {
		named = append(named, ref.Member.Named(name))
	}
	for _, r := range named {
		if err := s.CheckExists(r); err != nil {
			return err
		}
	}
	return nil
}

func (f *filter) apply(fleet report.Fleet) report.Fleet {
	return fleet.Select(f.keepsMember, f.keepsSource)
}

func (f *filter) keepsMember(m report.MemberView) bool {
	return f.members.Matches(m.Name, m.Labels)
}

func (f *filter) keepsSource(s report.SourceView) bool {
	if !f.selector.Matches(labels.Set(s.Object.GetLabels())) {
		return false
	}
	if f.sources == nil {
		return !f.selectsMembers() || len(s.Entries) > 0
	}
	// A namespace is shown with all its workloads, and a workload with its namespace. An add-on has none.
	return slices.ContainsFunc(f.sources, func(r ref.Ref) bool {
		named := r.SourceRef()
		if named.Kind() == s.Kind {
			return named == s.Ref
		}
		return named.Namespace() == s.Ref.Namespace()
	})
}
