package ui

import (
	"cmp"
	"maps"
	"net/http"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/atoll-federation/atoll/federation/internal/cli/describe"
	"github.com/atoll-federation/atoll/federation/internal/cli/ref"
	"github.com/atoll-federation/atoll/federation/internal/report"
)

// The limits of a list. They keep the size of a page independent of that of the fleet. Problems come first, so they are
// on the first page.
const (
	sourcesPerPage = 100
	membersPerPage = 60
)

// list is the overview of the fleet, or the list of one kind. Each part is left out if it is zero.
type list struct {
	Totals []total
	Search searchForm
	// Notice says why there is nothing, or not everything, to list.
	Notice              *notice
	Approvals, Problems causes
	Regions             []region
	Grid                *grid
	Profiles            []profileRow
	MemberPager, Pager  *pager
}

// searchForm is a filter with the controls that apply to a list.
type searchForm struct {
	filter
	// Action is the list's address without any filter.
	Action                 string
	HasSources, HasMembers bool
	Regions, States        []string
}

func (b builder) fillList(p *page, kind ref.Kind) error {
	if err := b.checkKind(kind); err != nil && (kind != ref.Workload || len(b.Workloads) == 0) {
		return err
	}
	fleet := b.fleet
	if b.WorkloadsError != nil {
		fleet.Warn("workloads are left out; start atollctl ui with the --namespace that is yours: %v", b.WorkloadsError)
	}
	for _, name := range b.namespaces {
		// This is only a warning, since the namespace may still be created.
		if b.Namespaces[name] == nil && !fleet.MembersHidden {
			fleet.Warn("%v", b.CheckExists(ref.Source.Named(name)))
		}
	}
	p.Warnings = fleet.Warnings
	f, err := parseFilter(kind, b.query)
	l := &list{Search: b.searchForm(f)}
	p.List = l
	if kind == "" {
		l.Totals = b.totals()
	}
	if err != nil {
		p.httpStatus = http.StatusBadRequest
		l.Notice = &notice{Title: "That is not a label selector", Text: "Write it as env=prod or env!=prod. " + err.Error()}
		return nil
	}
	if kind == ref.Profile {
		l.Profiles, l.Pager = b.profileRows(f)
		l.Notice = b.emptyNotice(f, len(l.Profiles))
		return nil
	}

	part := fleet.Select(f.keepsMember, f.keepsSource)
	found := slices.DeleteFunc(part.Causes(), func(c *report.Cause) bool {
		if kind == ref.Member {
			return len(c.Members) == 0
		}
		wantsEveryProblem := kind == "" && f.Sources == "" && f.State == withProblems
		return f.selectsSources() && !wantsEveryProblem && len(c.Sources()) == 0
	})
	l.Approvals, l.Problems = b.causes(found)
	members := membersOf(part)
	if f.selectsSources() && len(members) > membersPerPage {
		members = byUrgencyOfEntries(members, part.Sources())
	}
	members, l.MemberPager = paginate(b, memberPageParameter, "Members", members, membersPerPage)
	if !f.selectsSources() && !fleet.MembersHidden {
		l.Regions = b.regions(members)
	}
	if kind == ref.Member {
		l.Notice = b.emptyNotice(f, len(members))
		return nil
	}
	var sources []report.SourceView
	sources, l.Pager = paginate(b, pageParameter, "Sources", describe.SourcesByUrgency(part.Sources()), sourcesPerPage)
	l.Notice = b.emptyNotice(f, len(sources))
	if len(sources) > 0 {
		l.Grid = b.grid(sources, members)
	}
	return nil
}

// membersOf returns the members, problems first. A user who may not read them gets the names that the workloads give.
func membersOf(fleet report.Fleet) []report.MemberView {
	if !fleet.MembersHidden {
		return describe.MembersByUrgency(fleet.Members)
	}
	names := sets.New[string]()
	for _, s := range fleet.Sources() {
		for _, e := range s.Entries {
			names.Insert(e.Member)
		}
	}
	return mapSlice(sets.List(names), func(name string) report.MemberView { return report.MemberView{Name: name} })
}

// byUrgencyOfEntries puts first the members in which some sources have problems, and last those that have none of them.
func byUrgencyOfEntries(members []report.MemberView, sources []report.SourceView) []report.MemberView {
	worst := map[string]report.State{}
	for _, s := range sources {
		for _, e := range s.Entries {
			worst[e.Member] = cmp.Or(worst[e.Member], report.Synced).OrWorse(e.Worst())
		}
	}
	return describe.ByUrgency(members, func(m report.MemberView) report.State { return cmp.Or(worst[m.Name], report.NotPlaced) })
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

// emptyNotice says what to do about a list that has no items. It returns nil for any other.
func (b builder) emptyNotice(f filter, items int) *notice {
	fleet := b.fleet
	add := func(title, text, label, args string) *notice {
		return &notice{Title: title, Text: text, Fields: []field{b.command(report.Action{Label: label, Args: args})}}
	}
	switch {
	case len(fleet.Members) == 0 && !fleet.MembersHidden && (f.kind == "" || f.kind == ref.Member):
		return add("No members yet", "A member is a cluster that Atoll delivers to.",
			"Add a member", "join NAME --member-context CONTEXT")
	case items > 0:
		return nil
	case f.IsSet():
		return &notice{Title: "Nothing matches", Link: link{Text: "Clear the search and the filters", Href: b.base() + b.path}}
	case f.kind == ref.Workload, f.kind == "" && fleet.MembersHidden:
		return add("No workloads yet", "A workload is an application that Atoll runs in members, and moves when one fails.",
			"Wrap your manifests, then apply the result", "wrap NAME -n NAMESPACE -f FILE")
	case f.kind == ref.Addon:
		return add("No add-ons yet", "An add-on is software for a whole cluster, such as CRDs or an ingress controller.",
			"Wrap its manifests, then apply the result", "wrap NAME --addon -f FILE")
	case f.kind == ref.Profile:
		return add("No profiles yet", "A profile is a baseline that namespaces share, such as a quota and network policies.",
			"Find the baselines that a member has", "import --help")
	}
	return add("No namespaces yet", "Atoll keeps a federated namespace, with its baseline, in the members that you choose.",
		"Add a namespace", "federate NAMESPACE")
}

// profileRow is a profile in the list of profiles.
type profileRow struct {
	Name link
	describe.Rollout
	Strategy string
	UsedBy   int
}

func (b builder) profileRows(f filter) (rows []profileRow, _ *pager) {
	names := slices.DeleteFunc(slices.Sorted(maps.Keys(b.Profiles)), func(name string) bool {
		return !f.sourceSearch.matches(name, b.Profiles[name].Labels)
	})
	names, pager := paginate(b, pageParameter, "Profiles", names, sourcesPerPage)
	for _, name := range names {
		subject := ref.Profile.Named(name)
		// Neither fails for a profile that the snapshot has.
		e, _ := b.Explain(subject)
		progress, _ := b.Progress(subject)
		rows = append(rows, profileRow{
			Name:     b.linkTo(subject, name),
			Rollout:  describe.Progress(progress),
			Strategy: progress.Strategy,
			UsedBy:   len(e.Profile.UsedBy),
		})
	}
	return rows, pager
}
