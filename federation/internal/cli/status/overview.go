package status

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/atoll-federation/atoll/federation/internal/cli"
	"github.com/atoll-federation/atoll/federation/internal/cli/describe"
	"github.com/atoll-federation/atoll/federation/internal/report"
	"github.com/atoll-federation/atoll/util/text"
)

// limits says how many members, rows of the grid, workloads and causes an overview shows. It counts the rest. The
// limit on workloads also applies to the table of add-ons.
type limits struct {
	members, rows, workloads, causes int
	// brief gives each cause one line.
	brief bool
}

var (
	defaultLimits = limits{members: 50, rows: 25, workloads: 15, causes: 10}
	noLimits      = limits{members: math.MaxInt, rows: math.MaxInt, workloads: math.MaxInt, causes: math.MaxInt}
)

// overview is the output of status: a fleet, sorted so that problems come first.
type overview struct {
	// template is the empty page that each drawing starts from.
	template page
	limits   limits
	fleet    report.Fleet
	// filtered is true if the fleet is only a part of the whole.
	filtered bool

	members []report.MemberView
	// columns are the members that the grid shows. They are a prefix of members.
	columns   []report.MemberView
	rows      []row
	addons    []report.SourceView
	workloads []report.SourceView
	causes    []*report.Cause
}

func newOverview(template page, l limits, fleet report.Fleet, filtered bool) overview {
	o := overview{
		template:  template,
		limits:    l,
		fleet:     fleet,
		filtered:  filtered,
		members:   describe.MembersByUrgency(fleet.Members),
		addons:    describe.SourcesByUrgency(fleet.Addons),
		workloads: describe.SourcesByUrgency(fleet.Workloads),
		causes:    fleet.Causes(),
	}
	o.columns = o.members
	if l != noLimits {
		o.columns = o.members[:min(len(o.members), l.members, template.gridColumns())]
	}
	o.rows = newRows(fleet.PlacedByRule(), o.columns)
	return o
}

func (o overview) String() string {
	return o.draw(o.limits).String()
}

func (o overview) draw(l limits) *page {
	p := new(o.template)
	p.paragraph("", cli.Bold, "%s", o.summary())
	p.warnings(o.fleet.Warnings)
	g := newGrid(p, o.columns, o.rows, l.rows)
	p.drawMemberTable(o.members, min(len(o.columns), l.members), g.numbered)
	g.draw()
	p.drawInstances(o.addons, "add-on", l.workloads, l == noLimits)
	p.drawInstances(o.workloads, "workload", l.workloads, l == noLimits)
	p.drawCauses(o.causes, l)
	p.drawLeftClaims(o.fleet.Sources())

	if !o.filtered && (len(o.members) == 0 || len(o.rows) == 0) {
		p.blankLine()
		if len(o.members) == 0 {
			p.action(gap, report.Action{Label: "Add a member", Args: "join NAME --member-context CONTEXT"})
		}
		if len(o.rows) == 0 {
			p.action(gap, report.Action{Label: "Add a source", Args: "federate NAMESPACE"})
		}
	}
	return p
}

// fitHeight returns at most height lines. If the overview is longer, its parts grow in turn until the screen is full.
func (o overview) fitHeight(height int) []string {
	fits := func(l limits) bool { return len(o.draw(l).lines) <= height }
	l := o.limits
	if !fits(l) {
		l = limits{brief: true}
		for range height {
			for _, limit := range []*int{&l.causes, &l.rows, &l.workloads, &l.members} {
				*limit++
				if !fits(l) {
					*limit--
				}
			}
		}
	}
	lines := o.draw(l).lines
	return lines[:min(len(lines), height)]
}

// summary returns the first line of the overview.
func (o overview) summary() string {
	workloads := summarizeSources(o.workloads, "workload", report.Healthy, "Healthy")
	var addons string
	if len(o.addons) > 0 {
		addons = summarizeSources(o.addons, "add-on", report.Healthy, "Healthy")
	}
	if o.fleet.MembersHidden {
		return text.JoinNonEmpty("; ", addons, workloads)
	}
	if len(o.workloads) == 0 {
		workloads = ""
	}
	namespaces := summarizeSources(o.fleet.Namespaces, "source", report.Synced, "in sync")
	if len(o.fleet.Namespaces) == 0 && addons != "" {
		namespaces = ""
	}
	return text.JoinNonEmpty("; ", summarizeMembers(o.members), namespaces, addons, workloads)
}

func summarizeMembers(members []report.MemberView) string {
	ready := countFunc(members, func(m report.MemberView) bool { return m.Ready })
	awaiting := countFunc(members, func(m report.MemberView) bool { return m.Model.AwaitsAcceptance })
	summary := fmt.Sprintf("%d of %s Ready", ready, text.Plural(len(members)-awaiting, "member"))
	if awaiting > 0 {
		summary += fmt.Sprintf(", %d more to accept", awaiting)
	}
	if paused := countFunc(members, func(m report.MemberView) bool { return m.Paused }); paused > 0 {
		summary += fmt.Sprintf(", %d paused", paused)
	}
	if cordoned := countFunc(members, func(m report.MemberView) bool { return m.Unschedulable }); cordoned > 0 {
		summary += fmt.Sprintf(", %d cordoned", cordoned)
	}
	return summary
}

// summarizeSources counts the sources in the good state, and then those in each other state.
func summarizeSources(sources []report.SourceView, noun string, good report.State, goodLabel string) string {
	counts := map[report.State]int{}
	for i := range sources {
		counts[sources[i].OverallState()]++
	}
	parts := []string{fmt.Sprintf("%d of %s %s", counts[good], text.Plural(len(sources), noun), goodLabel)}
	delete(counts, good)
	for _, state := range slices.SortedFunc(maps.Keys(counts), report.State.Compare) {
		var label string
		switch state {
		case report.ClusterNotReady:
			label = "waiting for a " + report.NotReady + " member"
		case report.Standby:
			label = "on standby"
		default:
			label = string(state)
		}
		parts = append(parts, fmt.Sprintf("%d %s", counts[state], label))
	}
	return strings.Join(parts, ", ")
}

// drawMemberTable lists the first few members and counts the rest. If numbered is true, it gives each the number of its
// column in the grid.
func (p *page) drawMemberTable(members []report.MemberView, shown int, numbered bool) {
	if len(members) == 0 {
		return
	}
	orDash := func(s string) cell { return plain(cmp.Or(cli.Line(s), "-")) }
	rows := [][]cell{header("#", "MEMBER", "STATUS", "VERSION", "REGION", "NODES", "IN SYNC", "MODE")}
	for i, m := range members[:shown] {
		var nodes string
		if m.NodeCount != nil {
			nodes = fmt.Sprint(*m.NodeCount)
		}
		rows = append(rows, []cell{
			{strconv.Itoa(i + 1), cli.Faint},
			orDash(m.Name),
			statusCell(describe.MemberStatus(&m)),
			orDash(m.KubernetesVersion),
			orDash(m.Region),
			orDash(nodes),
			orDash(syncedRatio(m.Counts)),
			orDash(string(m.Mode)),
		})
	}

	// The first column is needed only for a numbered grid, and the last only if there is a Pull member.
	first := 1
	if numbered {
		first = 0
	}
	end := len(rows[0]) - 1
	if slices.ContainsFunc(members, func(m report.MemberView) bool { return m.Agent != nil }) {
		end++
	}
	for i := range rows {
		rows[i] = rows[i][first:end]
	}
	const nameColumn, versionColumn, regionColumn = 1, 3, 4
	lines := p.formatTable(rows, versionColumn-first, regionColumn-first, nameColumn-first)

	p.blankLine()
	p.lines = append(p.lines, lines[0])
	for i, line := range lines[1:] {
		p.lines = append(p.lines, line)
		if reason, message := members[i].Problem(); reason != "" {
			p.paragraph(gap+gap, cli.Faint, "%s: %s", reason, message)
		}
	}
	if rest := members[shown:]; len(rest) > 0 {
		withProblems := countFunc(rest, func(m report.MemberView) bool { return m.HasProblem() || m.Worst.IsProblem() })
		p.paragraph("", cli.Faint, "and %s, %d with problems: see --member or --all",
			text.Plural(len(rest), "more member"), withProblems)
	}
}

func (p *page) drawCauses(causes []*report.Cause, l limits) {
	if len(causes) > 0 {
		p.blankLine()
	}
	for _, c := range causes[:min(len(causes), l.causes)] {
		title := p.causeTitle(c)
		color := colorOf(c.State)
		if l.brief {
			// The cause of an error tends to be at the end of its message.
			line := cutMiddle(cli.Line(title+": "+c.Message), max(p.width, minNameWidth))
			p.lines = append(p.lines, p.painter.Paint(color, line))
			continue
		}
		p.paragraph("", color, "%s", title)
		p.paragraph(gap, cli.Plain, "%s", c.Message)
		p.fields(gap, describe.Cause(c))
	}
	if rest := len(causes) - l.causes; rest > 0 {
		p.paragraph("", cli.Faint, "and %s: see --all", text.Plural(rest, "more cause"))
	}
}

func (p *page) drawLeftClaims(sources []report.SourceView) {
	claims := 0
	names := sets.New[string]()
	for _, s := range sources {
		if len(s.LeftClaims) > 0 {
			claims += len(s.LeftClaims)
			names.Insert(report.ShortName(s.Ref))
		}
	}
	if claims > 0 {
		p.blankLine()
		p.paragraph("", cli.Cyan, "%s left behind by %s: see explain",
			text.Plural(claims, "PersistentVolumeClaim"), namesOrCount(names, "source"))
	}
}

// causeTitle returns a cause's title with what it affects, as in "Conflict: team-a in eu-1".
func (p *page) causeTitle(c *report.Cause) string {
	workloads := strings.Fields(namesOrCount(c.Workloads, "workload"))
	for i, word := range workloads {
		workloads[i] = p.cut(word, len(gap)) // NAMESPACE/NAME can be wider than a terminal
	}
	sources := text.JoinNonEmpty(" and ",
		namesOrCount(c.Namespaces, "source"), namesOrCount(c.Addons, "add-on"), strings.Join(workloads, " "))
	return c.Title + ": " + text.JoinNonEmpty(" in ", sources, namesOrCount(c.Members, "member"))
}

// namesOrCount lists a few names. If there are more, it counts them and gives the first.
func namesOrCount(names sets.Set[string], noun string) string {
	const maxListed = 3
	sorted := sets.List(names)
	if len(sorted) > maxListed {
		return fmt.Sprintf("%s (%s, ...)", text.Plural(len(sorted), noun), sorted[0])
	}
	return strings.Join(sorted, ", ")
}
