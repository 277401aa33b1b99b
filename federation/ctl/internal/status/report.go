package status

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/atoll-federation/atoll/federation/ctl/internal/cli"
	"github.com/atoll-federation/atoll/federation/ctl/internal/standing"
)

// limits are the most members, rows of sources and causes that a report shows. It counts the rest.
type limits struct {
	members, rows, causes int
}

var (
	usual     = limits{members: 50, rows: 25, causes: 10}
	unlimited = limits{math.MaxInt, math.MaxInt, math.MaxInt}
)

// report is a fleet in the order in which it is shown: problems first.
type report struct {
	fleet   standing.Fleet
	members []standing.Member
	causes  []*cause
	// filtered is set if the fleet is only a part of the whole.
	filtered bool
}

func newReport(f standing.Fleet, filtered bool) report {
	r := report{fleet: f, members: slices.Clone(f.Members), causes: causesOf(f), filtered: filtered}
	slices.SortStableFunc(r.members, func(a, b standing.Member) int {
		return cmp.Or(trueFirst(!a.Ready, !b.Ready), a.Worst.Compare(b.Worst), trueFirst(a.Paused, b.Paused))
	})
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

// draw returns the page with the report on it.
func (r report) draw(p page, l limits) *page {
	p.say("", cli.Bold, "%s", r.summary())
	p.warn(r.fleet.Outlook)
	shown := r.members[:min(len(r.members), l.members)]
	if l != unlimited {
		shown = shown[:min(len(shown), p.gridColumns())]
	}
	g := newGrid(&p, r.fleet.Sources, shown, l.rows)
	r.drawMembers(&p, shown, g.numbered && len(g.rows) > 0)
	g.draw()
	drawCauses(&p, r.causes, l.causes)

	if !r.filtered && (len(r.members) == 0 || len(r.fleet.Sources) == 0) {
		p.blank()
		if len(r.members) == 0 {
			p.command("Add a member", "%s join NAME --member-context CONTEXT", p.program)
		}
		if len(r.fleet.Sources) == 0 {
			p.command("Add a source", "%s federate NAMESPACE", p.program)
		}
	}
	return &p
}

// drawWithin returns the fullest report that has no more lines than a screen.
func (r report) drawWithin(p page, l limits, height int) []string {
	lines := r.draw(p, l).lines
	for n := min(height, usual.members); len(lines) > height && n > 0; n = n * 3 / 4 {
		lines = r.draw(p, limits{members: n, rows: n, causes: (n + 2) / 3}).lines
	}
	return lines[:min(len(lines), height)]
}

func (r report) summary() string {
	var ready, paused int
	for _, m := range r.members {
		if m.Ready {
			ready++
		}
		if m.Paused {
			paused++
		}
	}
	members := fmt.Sprintf("%d of %s Ready", ready, count(len(r.members), "member"))
	if paused > 0 {
		members += fmt.Sprintf(", %d paused", paused)
	}
	reasons := map[standing.State]int{}
	for _, s := range r.fleet.Sources {
		reasons[s.Reason]++
	}
	sources := []string{fmt.Sprintf("%d of %s in sync", reasons[standing.Synced], count(len(r.fleet.Sources), "source"))}
	delete(reasons, standing.Synced)
	for _, reason := range slices.SortedFunc(maps.Keys(reasons), standing.State.Compare) {
		sources = append(sources, fmt.Sprintf("%d %s", reasons[reason], reason))
	}
	return members + "; " + strings.Join(sources, ", ")
}

// drawMembers lists the grid's columns, with their numbers if it goes by those.
func (r report) drawMembers(p *page, shown []standing.Member, numbered bool) {
	if len(shown) == 0 {
		return
	}
	rows := [][]cell{heading("#", "MEMBER", "STATUS", "VERSION", "REGION", "NODES", "IN SYNC")}
	known := func(s string) cell { return cell{cmp.Or(cli.Line(s), "-"), cli.Plain} }
	for i, m := range shown {
		var nodes string
		if m.NodeCount != nil {
			nodes = fmt.Sprint(*m.NodeCount)
		}
		rows = append(rows, []cell{
			{strconv.Itoa(i + 1), cli.Faint}, known(m.Name), statusCell(m), known(m.KubernetesVersion), known(m.Region), known(nodes), known(ratio(m.Counts)),
		})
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
		if p.lines = append(p.lines, line); i > 0 && !shown[i-1].Ready {
			p.say(gap+gap, cli.Faint, "%s", shown[i-1].Message)
		}
	}
	if rest := r.members[len(shown):]; len(rest) > 0 {
		troubled := slices.DeleteFunc(slices.Clone(rest), func(m standing.Member) bool { return m.Ready && !m.Worst.IsProblem() })
		p.say("", cli.Faint, "and %s, %d with problems: see --member or --all", count(len(rest), "more member"), len(troubled))
	}
}

func statusCell(m standing.Member) cell {
	c := cell{"Ready", cli.Green}
	if !m.Ready {
		c = cell{cli.Line(m.Reason), cli.Red}
	} else if m.Paused {
		c.color = cli.Cyan
	}
	if m.Paused {
		c.text += ",Paused"
	}
	return c
}
