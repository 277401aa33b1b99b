package status

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/atoll-federation/atoll/federation/internal/cli"
	"github.com/atoll-federation/atoll/federation/internal/cli/standing"
)

// limits are the most members, rows of sources, workloads and causes that a report shows. It counts the rest.
type limits struct {
	members, rows, workloads, causes int
	// brief gives each cause one line.
	brief bool
}

var (
	usual     = limits{members: 50, rows: 25, workloads: 15, causes: 10}
	unlimited = limits{members: math.MaxInt, rows: math.MaxInt, workloads: math.MaxInt, causes: math.MaxInt}
)

// report is a fleet in the order in which it is shown: problems first.
type report struct {
	// empty is the page that it is drawn on, and most is what it shows if there is room.
	empty page
	most  limits

	fleet   standing.Fleet
	members []standing.Member
	// columns are the first of the members.
	columns   []standing.Member
	rows      []row
	workloads []standing.Workload
	causes    []*cause
	// filtered is set if the fleet is only a part of the whole.
	filtered bool
}

func newReport(p page, most limits, f standing.Fleet, filtered bool) report {
	r := report{empty: p, most: most, fleet: f, members: slices.Clone(f.Members), causes: causesOf(f), filtered: filtered}
	slices.SortStableFunc(r.members, func(a, b standing.Member) int {
		return cmp.Or(trueFirst(!a.Ready, !b.Ready), trueFirst(a.Agent.IsTroubled(), b.Agent.IsTroubled()), a.Worst.Compare(b.Worst), trueFirst(a.Paused, b.Paused))
	})
	if r.columns = r.members; most != unlimited {
		r.columns = r.members[:min(len(r.members), most.members, p.gridColumns())]
	}
	r.rows, r.workloads = rowsOf(f.Sources, r.columns), byUrgency(f.Workloads)
	return r
}

func trueFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	}
	return 1
}

func (r report) String() string {
	return r.draw(r.most).String()
}

func (r report) draw(l limits) *page {
	p := new(r.empty)
	p.say("", cli.Bold, "%s", r.summary())
	p.warn(r.fleet.Outlook)
	g := newGrid(p, r.columns, r.rows, l.rows)
	r.drawMembers(p, r.columns[:min(len(r.columns), l.members)], g.numbered)
	g.draw()
	p.drawWorkloads(r.workloads, l.workloads, l == unlimited)
	drawCauses(p, r.causes, l)

	if !r.filtered && (len(r.members) == 0 || len(r.fleet.Sources) == 0) {
		p.blank()
		if len(r.members) == 0 {
			p.command("Add a member", "%s join NAME --member-context CONTEXT", p.program)
		}
		if len(r.fleet.Sources) == 0 {
			p.command("Add a source", "%s federate NAMESPACE", p.program)
		}
	}
	return p
}

// within returns no more lines than a screen has. If the report is longer, its parts share the room.
func (r report) within(height int) []string {
	fits := func(l limits) bool { return len(r.draw(l).lines) <= height }
	l := r.most
	if !fits(l) {
		l = limits{brief: true}
		for range height {
			for _, part := range []*int{&l.causes, &l.rows, &l.workloads, &l.members} {
				if *part++; !fits(l) {
					*part--
				}
			}
		}
	}
	lines := r.draw(l).lines
	return lines[:min(len(lines), height)]
}

func (r report) summary() string {
	var workloads string
	if len(r.workloads) > 0 || r.fleet.MembersHidden {
		workloads = summariseWorkloads(r.workloads)
	}
	if r.fleet.MembersHidden {
		return workloads
	}
	var ready, paused, cordoned int
	for _, m := range r.members {
		if m.Ready {
			ready++
		}
		if m.Paused {
			paused++
		}
		if m.Unschedulable {
			cordoned++
		}
	}
	members := fmt.Sprintf("%d of %s Ready", ready, count(len(r.members), "member"))
	if paused > 0 {
		members += fmt.Sprintf(", %d paused", paused)
	}
	if cordoned > 0 {
		members += fmt.Sprintf(", %d cordoned", cordoned)
	}
	reasons := map[standing.State]int{}
	for i := range r.fleet.Sources {
		reasons[verdictOf(&r.fleet.Sources[i])]++
	}
	sources := []string{fmt.Sprintf("%d of %s in sync", reasons[standing.Synced], count(len(r.fleet.Sources), "source"))}
	delete(reasons, standing.Synced)
	for _, reason := range slices.SortedFunc(maps.Keys(reasons), standing.State.Compare) {
		sources = append(sources, fmt.Sprintf("%d %s", reasons[reason], summaryWords(reason)))
	}
	return join("; ", members, strings.Join(sources, ", "), workloads)
}

func summaryWords(state standing.State) string {
	switch state {
	case standing.ClusterNotReady:
		return "waiting for a " + notReady + " member"
	case standing.Standby:
		return "on standby"
	default:
		return string(state)
	}
}

// drawMembers lists the first members, with their numbers if the grid goes by those.
func (r report) drawMembers(p *page, shown []standing.Member, numbered bool) {
	if len(r.members) == 0 {
		return
	}
	rows := [][]cell{heading("#", "MEMBER", "STATUS", "VERSION", "REGION", "NODES", "IN SYNC", "MODE")}
	known := func(s string) cell { return cell{cmp.Or(cli.Line(s), "-"), cli.Plain} }
	for i, m := range shown {
		var nodes string
		if m.NodeCount != nil {
			nodes = fmt.Sprint(*m.NodeCount)
		}
		rows = append(rows, []cell{
			{strconv.Itoa(i + 1), cli.Faint}, known(m.Name), statusCell(m), known(m.KubernetesVersion), known(m.Region), known(nodes), known(ratio(m.Counts)),
			known(string(m.Mode)),
		})
	}
	if !slices.ContainsFunc(r.members, func(m standing.Member) bool { return m.Agent != nil }) {
		for i, row := range rows {
			rows[i] = row[:len(row)-1]
		}
	}
	elastic := []int{3, 4, 1}
	if !numbered {
		elastic = []int{2, 3, 0}
		for i := range rows {
			rows[i] = rows[i][1:]
		}
	}
	p.blank()
	for i, line := range p.table(rows, elastic...) {
		if p.lines = append(p.lines, line); i == 0 {
			continue
		}
		if reason, message := ailment(&shown[i-1]); reason != "" {
			p.say(gap+gap, cli.Faint, "%s: %s", reason, message)
		}
	}
	if rest := r.members[len(shown):]; len(rest) > 0 {
		troubled := slices.DeleteFunc(slices.Clone(rest), func(m standing.Member) bool { return m.Ready && !m.Agent.IsTroubled() && !m.Worst.IsProblem() })
		p.say("", cli.Faint, "and %s, %d with problems: see --member or --all", count(len(rest), "more member"), len(troubled))
	}
}

func statusCell(m standing.Member) cell {
	c := cell{"Ready", cli.Green}
	switch {
	case !m.Ready:
		c = cell{notReady, cli.Red}
	case m.Agent.IsTroubled():
		c.color = cli.Yellow
	case m.Paused, m.Unschedulable:
		c.color = cli.Cyan
	}
	if m.IsStandby() {
		c.text += ",Standby"
	}
	if m.Paused {
		c.text += ",Paused"
	}
	if m.Unschedulable {
		c.text += ",Cordoned"
	}
	return c
}
