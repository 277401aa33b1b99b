package ui

import (
	"cmp"
	"net/url"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/cli/describe"
	"github.com/atoll-federation/atoll/federation/internal/cli/ref"
	"github.com/atoll-federation/atoll/federation/internal/report"
)

// withProblems is the value of the parameter "state" that selects every state that is a problem.
const withProblems = "problems"

// filter is the part of the fleet that a list shows. Its exported fields are the parameters of the URL.
type filter struct {
	// Sources and Members are searches.
	Sources, Members string
	Region           string
	// State applies to the members in their own list, and otherwise to the sources.
	State string

	kind                       ref.Kind
	sourceSearch, memberSearch search
}

func parseFilter(kind ref.Kind, query url.Values) (filter, error) {
	f := filter{
		Sources: query.Get("q"),
		Members: query.Get("member"),
		Region:  query.Get("region"),
		State:   query.Get("state"),
		kind:    kind,
	}
	if kind == ref.Profile {
		f = filter{Sources: f.Sources, kind: kind} // the others don't apply
	}
	var sourcesErr, membersErr error
	f.sourceSearch, sourcesErr = parseSearch(f.Sources)
	f.memberSearch, membersErr = parseSearch(f.Members)
	return f, cmp.Or(sourcesErr, membersErr)
}

// IsSet reports whether the URL has any filter.
func (f filter) IsSet() bool {
	return f.Sources+f.Members+f.Region+f.State != ""
}

func (f filter) selectsSources() bool {
	return f.kind != ref.Member && (f.kind != "" || f.Sources+f.State != "")
}

func (f filter) selectsMembers() bool {
	return f.Members+f.Region != "" || f.kind == ref.Member && f.State != ""
}

func (f filter) keepsState(state string, isProblem bool) bool {
	return f.State == "" || f.State == state || f.State == withProblems && isProblem
}

func (f filter) keepsMember(m report.MemberView) bool {
	if f.kind == ref.Member && !f.keepsState(describe.MemberStatus(&m).Text, m.HasProblem() || m.Worst.IsProblem()) {
		return false
	}
	words := append([]string{m.Name, m.Region, m.KubernetesVersion}, m.Zones...)
	return (f.Region == "" || f.Region == m.Region) && f.memberSearch.matches(strings.Join(words, " "), m.Labels)
}

// keepsSource must get the source with only its entries for the members that are kept.
func (f filter) keepsSource(s report.SourceView) bool {
	switch {
	case f.selectsMembers() && len(s.Entries) == 0:
		return false
	case f.kind == ref.Member:
		return true
	case f.kind != "" && f.kind != ref.FromSource(s.Ref).Kind:
		return false
	}
	set := labels.Set(s.Object.GetLabels())
	if namespace, ok := s.Object.(*v1alpha1.FederatedNamespace); ok {
		set = labels.Merge(namespace.Spec.Labels, set)
	}
	state := s.OverallState()
	return f.keepsState(string(state), state.IsProblem()) && f.sourceSearch.matches(s.Ref.Key(), set)
}

// searchForm is a filter with the controls that apply to a list.
type searchForm struct {
	filter
	// Action is the list's address without any filter.
	Action                 string
	HasSources, HasMembers bool
	Regions, States        []string
}

// searchForm offers the regions and the states that the fleet has, and those that the filter names.
func (b builder) searchForm(f filter) searchForm {
	fleet := b.fleet
	regions, states := sets.New(f.Region), sets.New(f.State)
	for _, m := range fleet.Members {
		regions.Insert(m.Region)
		if f.kind == ref.Member {
			states.Insert(describe.MemberStatus(&m).Text)
		}
	}
	for _, s := range fleet.Sources() {
		if f.kind == "" || f.kind == ref.FromSource(s.Ref).Kind {
			states.Insert(string(s.OverallState()))
		}
	}
	form := searchForm{filter: f, Action: b.base() + b.path, HasSources: f.kind != ref.Member}
	if f.kind != ref.Profile {
		form.HasMembers = !fleet.MembersHidden
		form.Regions = sets.List(regions.Delete(""))
		form.States = sets.List(states.Delete("", withProblems))
	}
	return form
}

// search is what a user has typed into a search box. A word with "=" is a label selector, and any other is a part of a
// name. All words must match.
type search struct {
	parts    []string
	selector labels.Selector
}

func parseSearch(typed string) (search, error) {
	var s search
	var requirements []string
	for word := range strings.FieldsSeq(typed) {
		if strings.Contains(word, "=") {
			requirements = append(requirements, word)
		} else {
			s.parts = append(s.parts, withoutKind(strings.ToLower(word)))
		}
	}
	var err error
	s.selector, err = labels.Parse(strings.Join(requirements, ","))
	return s, err
}

// withoutKind lets a user search for a name as a page shows it, such as fedwl/shop/web.
func withoutKind(word string) string {
	if kind, key, found := strings.Cut(word, "/"); found && slices.Contains(kinds, ref.Kind(kind)) {
		return key
	}
	return word
}

func (s search) matches(name string, set labels.Set) bool {
	name = strings.ToLower(name)
	return s.selector.Matches(set) && !slices.ContainsFunc(s.parts, func(part string) bool { return !strings.Contains(name, part) })
}
