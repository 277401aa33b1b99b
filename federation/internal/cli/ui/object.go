package ui

import (
	"cmp"
	"slices"

	"github.com/atoll-federation/atoll/federation/internal/cli"
	"github.com/atoll-federation/atoll/federation/internal/cli/describe"
	"github.com/atoll-federation/atoll/federation/internal/cli/ref"
	"github.com/atoll-federation/atoll/federation/internal/report"
)

const (
	// openNames are shown at once in a list of sources or members, and those up to maxNames after a click.
	openNames = 24
	maxNames  = 1000
	// openParts are shown at once under a state, and those up to maxRows after a click.
	openParts = 8
	// maxRows limits a table, and the members of a stage.
	maxRows = 100
)

// object is the page of a member, a profile, or a source of any kind.
type object struct {
	Kind, Name string
	Status     describe.Status
	Summary    string
	// Related are the pages of a workload's namespace, or of a namespace's profiles.
	Related   []link
	Approvals causes
	Fields    []field
	Rollout   *rollout
	Table     *table
	// GroupsTitle says what the Groups list.
	GroupsTitle string
	Groups      []group
}

type group struct {
	Status describe.Status
	// Count is that of the sources or members, and Omitted that of the parts beyond the limit.
	Count, Omitted int
	Open, Folded   []part
}

type part struct {
	Names  names
	Steps  []describe.Step
	Fields []field
}

// table lists what belongs to an object, problems first.
type table struct {
	Title   string
	Rows    []tableRow
	Omitted int
}

type tableRow struct {
	Name   link
	Status describe.Status
	// Ratio is nil if there is nothing to count. Unit says what it counts.
	Ratio      *ratio
	Unit, Note string
}

func (b builder) fillObject(p *page, subject ref.Ref) error {
	if b.isOutOfScope(subject) {
		return b.notInNamespaces()
	}
	e, err := b.Explain(subject)
	if err != nil {
		return err
	}
	p.Warnings = e.Warnings
	isLeftOut := func(d report.Detail) bool { return b.isOutOfScope(ref.FromSource(d.Source)) }
	e.NamespaceDetails = slices.DeleteFunc(e.NamespaceDetails, isLeftOut)
	e.AddonDetails = slices.DeleteFunc(e.AddonDetails, isLeftOut)
	described := describe.Explanation(e)
	o := &object{
		Kind:    subject.Kind.APIName(),
		Name:    subject.Key(),
		Status:  described.Status,
		Summary: described.Summary,
		Fields:  b.fields(described.Fields),
	}
	p.Object = o

	memberOf := func(d report.Detail) link { return b.memberLink(d.Member) }
	sourceOf := func(d report.Detail) link { return b.linkTo(ref.FromSource(d.Source), report.DisplayName(d.Source)) }
	title, linkTo := "Where it runs, and why", memberOf
	switch subject.Kind {
	case ref.Member:
		title, linkTo = "Namespaces and add-ons", sourceOf
		o.Table = instanceTable("Workloads", e.WorkloadDetails, func(d report.Detail) link { return b.sourceLink(d.Source) })
	case ref.Profile:
		o.Table = b.sourceTable("Namespaces", e.Profile.UsedBy)
	case ref.Source:
		for _, name := range b.Namespaces[subject.Name].Spec.Profiles {
			o.Related = append(o.Related, b.linkTo(ref.Profile.Named(name), ref.Profile.Named(name).String()))
		}
		o.Table = b.sourceTable("Workloads", slices.DeleteFunc(slices.Clone(b.fleet.Workloads), func(s report.SourceView) bool {
			return s.Namespace != subject.Name
		}))
	case ref.Workload:
		o.Related = []link{b.linkTo(ref.Source.Named(subject.Namespace), ref.Source.Named(subject.Namespace).String())}
		o.Table = instanceTable("Instances", e.WorkloadDetails, memberOf)
	default:
		o.Table = instanceTable("Instances", e.AddonDetails, memberOf)
	}
	o.GroupsTitle, o.Groups = title, b.groups(described.Groups, linkTo)
	o.Approvals, _ = b.causes(b.causesOf(subject, e))
	if subject.Kind == ref.Member {
		return nil
	}
	progress, err := b.Progress(subject)
	if err != nil {
		return nil //nolint:nilerr // a missing profile has an explanation, but no progress
	}
	o.Status = cmp.Or(o.Status, describe.Progress(progress).Status) // a profile has no other
	if progress.Rollout != nil {
		o.Rollout = b.rollout(progress, described.Fields)
		p.Warnings, _ = cli.GroupBy(slices.Concat(e.Warnings, progress.Warnings), func(w string) string { return w })
	}
	return nil
}

// causesOf returns the causes of the problems of a source, of the sources in a member, or of a profile's namespaces.
func (b builder) causesOf(subject ref.Ref, e report.Explanation) []*report.Cause {
	keepsMember := func(m report.MemberView) bool { return subject.Kind != ref.Member || m.Name == subject.Name }
	keepsSource := func(s report.SourceView) bool {
		switch subject.Kind {
		case ref.Member:
			return len(s.Entries) > 0
		case ref.Profile:
			return slices.ContainsFunc(e.Profile.UsedBy, func(user report.SourceView) bool { return user.Ref == s.Ref })
		default:
			return s.Ref == subject.SourceRef()
		}
	}
	return b.fleet.Select(keepsMember, keepsSource).Causes()
}

func (b builder) groups(described []describe.Group, linkTo func(report.Detail) link) (groups []group) {
	for _, g := range described {
		view := group{Status: g.Status, Count: len(g.Details)}
		view.Open, view.Folded, view.Omitted = fold(g.Parts, openParts, maxRows, func(p describe.Part) part {
			return part{
				Names:  newNames(p.Details, openNames, maxNames, linkTo),
				Steps:  describe.FailoverSteps(p.Details[0]),
				Fields: b.fields(p.Fields),
			}
		})
		groups = append(groups, view)
	}
	return groups
}

// newTable returns nil if there are no items.
func newTable[T any](title string, items []T, rowOf func(T) tableRow) *table {
	if len(items) == 0 {
		return nil
	}
	t := &table{Title: title}
	t.Rows, _, t.Omitted = fold(items, maxRows, maxRows, rowOf)
	return t
}

// instanceTable leaves out the details of which nothing is in the member.
func instanceTable(title string, details []report.Detail, linkTo func(report.Detail) link) *table {
	details = slices.DeleteFunc(describe.ByUrgency(details, report.Detail.Heading), func(d report.Detail) bool {
		return d.State == report.NotPlaced && d.Eviction == nil
	})
	return newTable(title, details, func(d report.Detail) tableRow {
		r := tableRow{Name: linkTo(d), Status: describe.StatusOf(d.Heading())}
		if d.Selected && report.HasReplicas(d.Source, *d.Replicas) {
			r.Ratio, r.Unit = &ratio{d.Ready, d.Desired}, "ready"
		}
		if eviction := describe.Eviction(d); eviction != "" {
			r.Note = "Eviction " + eviction
		}
		return r
	})
}

func (b builder) sourceTable(title string, sources []report.SourceView) *table {
	return newTable(title, describe.SourcesByUrgency(sources), func(s report.SourceView) tableRow {
		r := tableRow{Name: b.sourceLink(s.Ref), Status: describe.StatusOf(s.OverallState())}
		r.Ratio, r.Unit = &ratio{s.Synced, s.Placed}, "in sync"
		if s.Ref.IsWorkload() {
			r.Ratio, r.Unit = &ratio{s.Ready, s.Desired}, "ready"
		}
		return r
	})
}
