package status

import (
	"cmp"
	"strings"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/cli"
	"github.com/atoll-federation/atoll/federation/internal/cli/describe"
	"github.com/atoll-federation/atoll/federation/internal/report"
)

// drawExplanation draws the object that is explained, and then its details.
func drawExplanation(p page, e report.Explanation) *page {
	p.warnings(e.Warnings)
	o := describe.Explanation(e)
	color := cmp.Or(colors[o.Status.Severity], cli.Bold)
	if e.Profile != nil {
		p.paragraph("", color, "%s %s", o.Ref, o.Summary)
		p.fields(gap, o.Fields)
		p.drawProfileUsers(e.Profile.UsedBy)
		return &p
	}
	p.paragraph("", color, "%s: %s, %s", o.Ref, o.Status.Text, o.Summary)
	p.fields(gap, o.Fields)
	if e.Member == nil {
		p.drawGroups(o.Groups, func(d report.Detail) string { return d.Member })
		return &p
	}
	p.drawGroups(o.Groups, func(d report.Detail) string { return report.DisplayName(d.Source) })
	p.drawMemberWorkloads(e.WorkloadDetails)
	return &p
}

// drawGroups gives each state one heading. nameOf returns what tells the details apart.
func (p *page) drawGroups(groups []describe.Group, nameOf func(report.Detail) string) {
	names := func(details []report.Detail) string {
		var names []string
		for _, d := range details {
			names = append(names, nameOf(d))
		}
		return strings.Join(names, ", ")
	}
	for _, group := range groups {
		p.blankLine()
		p.paragraph("", colors[group.Status.Severity], "%s: %s", group.Status.Text, names(group.Details))
		if len(group.Parts) == 1 {
			p.fields(gap, group.Parts[0].Fields)
			continue
		}
		for _, part := range group.Parts {
			p.paragraph(gap, cli.Bold, "%s:", names(part.Details))
			p.fields(gap+gap, part.Fields)
		}
	}
}

// drawMemberWorkloads lists a member's workloads, problems first.
func (p *page) drawMemberWorkloads(details []report.Detail) {
	if len(details) == 0 {
		return
	}
	details = describe.ByUrgency(details, report.Detail.Heading)
	rows := [][]cell{header("WORKLOAD", "STATUS", "READY", "EVICTION")}
	for _, d := range details {
		ready := "-"
		if d.Selected {
			ready = readyRatio(*d.Replicas)
		}
		eviction := cmp.Or(cli.Line(describe.Eviction(d)), "-")
		rows = append(rows, []cell{plain(d.Source.Key()), stateCell(d.Heading()), plain(ready), plain(eviction)})
	}
	p.table(rows, 0)
	if first := details[0]; first.Heading().IsProblem() {
		p.action(gap, first.SourceView.ExplainAction())
	}
}

func (p *page) drawProfileUsers(users []report.SourceView) {
	if len(users) == 0 {
		return
	}
	rows := [][]cell{header("SOURCE", "REASON", "IN SYNC", "PROFILES")}
	for _, s := range describe.SourcesByUrgency(users) {
		profiles := strings.Join(s.Object.(*v1alpha1.FederatedNamespace).Spec.Profiles, ",")
		rows = append(rows, []cell{plain(s.Name), stateCell(s.OverallState()), plain(syncedRatio(s.Counts)), plain(profiles)})
	}
	const sourceColumn, profilesColumn = 0, 3
	p.table(rows, profilesColumn, sourceColumn)
}
