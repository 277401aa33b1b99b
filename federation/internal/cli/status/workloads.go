package status

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/cli"
	"github.com/atoll-federation/atoll/federation/internal/cli/standing"
)

// byUrgency returns the workloads with the most urgent first.
func byUrgency(workloads []standing.Workload) []standing.Workload {
	return slices.SortedStableFunc(slices.Values(workloads), func(a, b standing.Workload) int { return a.State.Compare(b.State) })
}

func summariseWorkloads(rows []standing.Workload) string {
	states := map[standing.State]int{}
	for _, r := range rows {
		states[r.State]++
	}
	parts := []string{fmt.Sprintf("%d of %s Healthy", states[standing.Healthy], count(len(rows), "workload"))}
	delete(states, standing.Healthy)
	for _, state := range slices.SortedFunc(maps.Keys(states), standing.State.Compare) {
		parts = append(parts, fmt.Sprintf("%d %s", states[state], summaryWords(state)))
	}
	return strings.Join(parts, ", ")
}

// drawWorkloads shows all the rows if the limit allows, and else only some of those with problems.
func (p *page) drawWorkloads(rows []standing.Workload, limit int, allMembers bool) {
	if len(rows) == 0 {
		return
	}
	shown, troubled := rows, 0
	for _, r := range rows {
		if r.State.IsProblem() {
			troubled++
		}
	}
	if len(rows) > limit {
		shown = rows[:min(troubled, limit)]
	}
	p.blank()
	if len(shown) > 0 {
		p.drawWorkloadTable(shown, allMembers)
	}
	if rest := len(rows) - len(shown); len(shown) == 0 {
		p.say("", cli.Faint, "%s, %d with problems: see --all", count(rest, "workload"), troubled)
	} else if rest > 0 {
		p.say("", cli.Faint, "and %s, %d with problems: see --all", count(rest, "more workload"), troubled-len(shown))
	}
}

// drawWorkloadTable ends each row with the members that fit, or with all of them, which then flow on below it.
func (p *page) drawWorkloadTable(rows []standing.Workload, allMembers bool) {
	const leastForMembers = 24
	table := [][]cell{heading("WORKLOAD", "STATUS", "READY", "IN SYNC")}
	for _, r := range rows {
		table = append(table, []cell{{text: r.Ref().Key()}, stateCell(r.State), {text: readiness(r.Replicas)}, {text: ratio(r.Counts)}})
	}
	widths, total := measure(table)
	if over := total + len(gap) + leastForMembers - p.width; p.width > 0 && over > 0 {
		widths[0] = max(widths[0]-over, min(widths[0], narrowest))
	}
	for i, row := range table {
		start, used, items := "", 0, heading("MEMBERS")
		for j, c := range row {
			start, used = start+p.fit(c, widths[j])+gap, used+widths[j]+len(gap)
		}
		if i > 0 {
			items = memberCells(rows[i-1].Standings)
		}
		if !allMembers {
			items = p.oneLine(items, used)
		}
		for j, item := range items {
			items[j].text = p.cut(item.text, used)
		}
		first, blank := len(p.lines), strings.Repeat(" ", used)
		p.flow(blank, blank, " ", items)
		p.lines[first] = start + p.lines[first][used:]
	}
}

// oneLine returns the first items that fit after an indent, at least one, and a count of the others.
func (p *page) oneLine(items []cell, indent int) []cell {
	const forCount = len(" +999")
	room := cmp.Or(p.width, pipeWidth) - indent + len(" ")
	for i, item := range items {
		if room -= item.width() + len(" "); i > 0 && (room < 0 || room < forCount && i < len(items)-1) {
			items[0].text = p.cut(items[0].text, indent+forCount)
			return append(items[:i], cell{fmt.Sprintf("+%d", len(items)-i), cli.Faint})
		}
	}
	return items
}

// memberCells says where a workload runs, problems first. It leaves out a member in which nothing of it is left.
func memberCells(copies []standing.Copy) (cells []cell) {
	copies = slices.DeleteFunc(slices.Clone(copies), func(c standing.Copy) bool {
		return !c.Selected && !c.State.IsProblem() && (c.Eviction == nil || c.Eviction.State == v1alpha1.EvictionPurged)
	})
	slices.SortStableFunc(copies, func(a, b standing.Copy) int { return a.Worst().Compare(b.Worst()) })
	for i, c := range copies {
		words := c.Member
		if c.Selected {
			words += " " + readiness(c.Replicas)
		}
		switch worst := c.Worst(); {
		case c.State == standing.Standby:
			words += " standby"
		case c.Eviction != nil && !c.Selected:
			words += " " + string(c.Eviction.State)
		case worst.IsProblem():
			words += " " + string(worst)
		}
		if i < len(copies)-1 {
			words += ","
		}
		cells = append(cells, cell{cli.Line(words), lookOf(c.Worst()).color})
	}
	if cells == nil {
		return []cell{{"-", cli.Faint}}
	}
	return cells
}

func readiness(r standing.Replicas) string {
	return fmt.Sprintf("%d/%d", r.Ready, r.Wanted)
}
