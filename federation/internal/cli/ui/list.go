package ui

import (
	"cmp"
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
	switch {
	case err != nil:
		p.httpStatus = http.StatusBadRequest
		l.Notice = &notice{Title: "That is not a label selector", Text: "Write it as env=prod or env!=prod. " + err.Error()}
	case kind == ref.Profile:
		l.Profiles, l.Pager = b.profileRows(f)
		l.Notice = b.emptyNotice(f, len(l.Profiles))
	default:
		b.fillSelection(l, f)
	}
	return nil
}

// fillSelection adds the causes, the members and the sources that a filter selects.
func (b builder) fillSelection(l *list, f filter) {
	part := b.fleet.Select(f.keepsMember, f.keepsSource)
	found := slices.DeleteFunc(part.Causes(), func(c *report.Cause) bool {
		if f.kind == ref.Member {
			return len(c.Members) == 0
		}
		wantsEveryProblem := f.kind == "" && f.Sources == "" && f.State == withProblems
		return f.selectsSources() && !wantsEveryProblem && len(c.Sources()) == 0
	})
	l.Approvals, l.Problems = b.causes(found)
	members := membersOf(part)
	if f.selectsSources() && len(members) > membersPerPage {
		members = byUrgencyOfEntries(members, part.Sources())
	}
	members, l.MemberPager = paginate(b, memberPageParameter, "Members", members, membersPerPage)
	if !f.selectsSources() && !part.MembersHidden {
		l.Regions = b.regions(members)
	}
	if f.kind == ref.Member {
		l.Notice = b.emptyNotice(f, len(members))
		return
	}
	var sources []report.SourceView
	sources, l.Pager = paginate(b, pageParameter, "Sources", describe.SourcesByUrgency(part.Sources()), sourcesPerPage)
	l.Notice = b.emptyNotice(f, len(sources))
	if len(sources) > 0 {
		l.Grid = b.grid(sources, members)
	}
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
