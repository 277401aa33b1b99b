package status

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/cli"
	"github.com/atoll-federation/atoll/federation/internal/cli/describe"
	"github.com/atoll-federation/atoll/federation/internal/report"
	"github.com/atoll-federation/atoll/util/text"
)

// drawInstances draws the workloads or the add-ons: all if they are within the limit, and otherwise only the first of
// those with problems. They must be sorted by urgency.
func (p *page) drawInstances(sources []report.SourceView, noun string, limit int, allMembers bool) {
	if len(sources) == 0 {
		return
	}
	withProblems := countFunc(sources, func(w report.SourceView) bool { return w.State.IsProblem() })
	shown := sources
	if len(sources) > limit {
		shown = sources[:min(withProblems, limit)]
	}

	p.blankLine()
	if len(shown) == 0 {
		p.paragraph("", cli.Faint, "%s, %d with problems: see --all", text.Plural(len(sources), noun), withProblems)
		return
	}
	p.drawInstanceTable(shown, noun, allMembers)
	if rest := len(sources) - len(shown); rest > 0 {
		p.paragraph("", cli.Faint, "and %s, %d with problems: see --all",
			text.Plural(rest, "more "+noun), withProblems-len(shown))
	}
}

// drawInstanceTable ends each row with as many members as fit. If allMembers is true, the others follow on further
// lines.
func (p *page) drawInstanceTable(sources []report.SourceView, noun string, allMembers bool) {
	const minMembersWidth = 24
	rows := [][]cell{header(strings.ToUpper(noun), "STATUS", "READY", "IN SYNC")}
	lastColumn := [][]cell{header("MEMBERS")}
	for _, w := range sources {
		ready := "-"
		if report.HasReplicas(w.Ref, w.Replicas) {
			ready = readyRatio(w.Replicas)
		}
		if w.OldReplicas > 0 {
			ready += fmt.Sprintf(" +%d old", w.OldReplicas)
		}
		rows = append(rows, []cell{plain(w.Ref.Key()), stateCell(w.State), plain(ready), plain(syncedRatio(w.Counts))})
		lastColumn = append(lastColumn, instanceCells(w.Entries))
	}
	widths, total := measure(rows)
	if excess := total + len(gap) + minMembersWidth - p.width; p.width > 0 && excess > 0 {
		widths[0] = narrowed(widths[0], excess)
	}

	for i, cells := range rows {
		var columns strings.Builder
		indent := 0
		for j, c := range cells {
			columns.WriteString(p.fit(c, widths[j]) + gap)
			indent += widths[j] + len(gap)
		}
		start := columns.String()
		items := lastColumn[i]
		if !allMembers {
			items = p.fitOneLine(items, indent)
		}
		for j, item := range items {
			items[j].text = p.cut(item.text, indent)
		}
		// flow can't measure painted text, so it gets spaces, which the other columns then replace.
		first := len(p.lines)
		spaces := strings.Repeat(" ", indent)
		p.flow(spaces, spaces, " ", items)
		p.lines[first] = start + p.lines[first][indent:]
	}
}

// fitOneLine returns the items that fit after an indent, but at least one, followed by a count of the others.
func (p *page) fitOneLine(items []cell, indent int) []cell {
	const countWidth = len(" +999")
	room := cmp.Or(p.width, pipeWidth) - indent + len(" ")
	for i, item := range items {
		room -= item.width() + len(" ")
		isLast := i == len(items)-1
		if i > 0 && (room < 0 || room < countWidth && !isLast) {
			items[0].text = p.cut(items[0].text, indent+countWidth)
			return append(items[:i], cell{fmt.Sprintf("+%d", len(items)-i), cli.Faint})
		}
	}
	return items
}

// instanceCells returns a cell for each member in which something of a source is left, problems first.
func instanceCells(entries []report.Entry) []cell {
	entries = slices.DeleteFunc(describe.ByUrgency(entries, report.Entry.Worst), func(e report.Entry) bool {
		return !e.Selected && !e.State.IsProblem() && (e.Eviction == nil || e.Eviction.State == v1alpha1.EvictionPurged)
	})
	if len(entries) == 0 {
		return []cell{{"-", cli.Faint}}
	}
	var cells []cell
	for i, e := range entries {
		label := e.Member
		if e.Selected && report.HasReplicas(e.Source, *e.Replicas) {
			label += " " + readyRatio(*e.Replicas)
		}
		worst := e.Worst()
		switch {
		case e.State == report.Standby:
			label += " standby"
		case e.Eviction != nil && !e.Selected:
			label += " " + string(e.Eviction.State)
		case worst.IsProblem():
			label += " " + string(worst)
		}
		if i < len(entries)-1 {
			label += ","
		}
		cells = append(cells, cell{cli.Line(label), colorOf(worst)})
	}
	return cells
}
