package status

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/atoll-federation/atoll/federation/internal/cli"
	"github.com/atoll-federation/atoll/federation/internal/cli/standing"
)

const (
	// pipeWidth is what a grid may take where no terminal says.
	pipeWidth = 120
	// margin is the least room for a source's name and counts, beside the symbols.
	margin = 32
	// Symbols stand in groups, each under the number of its first member.
	group = 5
)

// grid draws sources by members: in words under the members' names if those fit, and otherwise in symbols
// under their numbers.
type grid struct {
	*page
	columns  []standing.Member
	rows     []row
	leftOut  int
	numbered bool
}

func newGrid(p *page, columns []standing.Member, rows []row, limit int) grid {
	g := grid{page: p, columns: columns}
	g.rows, g.leftOut = shorten(rows, limit)
	_, width := measure(g.words())
	g.numbered = len(columns) > 0 && len(rows) > 0 && width > cmp.Or(p.width, pipeWidth)
	return g
}

// gridColumns is how many members fit side by side.
func (p *page) gridColumns() int {
	return max((cmp.Or(p.width, pipeWidth)-margin)/(group+1), 1) * group
}

func (g grid) draw() {
	if len(g.rows) == 0 && g.leftOut == 0 {
		return
	}
	if !g.numbered {
		g.blank()
		g.lines = append(g.lines, g.table(g.words(), 0)...)
	}
	for first := 0; g.numbered && first < len(g.columns); first += g.gridColumns() {
		g.blank()
		g.drawSymbols(first, min(first+g.gridColumns(), len(g.columns)))
	}
	if g.leftOut > 0 {
		g.say("", cli.Faint, "and %s with problems: see --all", count(g.leftOut, "more source"))
	}
	g.drawLegend()
}

func (g grid) words() [][]cell {
	table := [][]cell{heading("SOURCE", "IN SYNC")}
	for _, m := range g.columns {
		table[0] = append(table[0], cell{m.Name, cli.Bold})
	}
	for _, r := range g.rows {
		line := []cell{r.label(), r.tally()}
		for _, state := range r.cells {
			line = append(line, cell{lookOf(state).word, lookOf(state).color})
		}
		table = append(table, line)
	}
	return table
}

// drawSymbols draws the columns from first up to end.
func (g grid) drawSymbols(first, end int) {
	var numbers strings.Builder
	for i := first; i < end; i += group {
		numbers.WriteString(g.fit(cell{text: strconv.Itoa(i + 1)}, group+1))
	}
	names := [][]cell{heading("SOURCE", "IN SYNC")}
	symbols := []string{g.paint.Paint(cli.Bold, strings.TrimSpace(numbers.String()))}
	for _, r := range g.rows {
		var line strings.Builder
		for i, state := range r.cells[first:end] {
			if i > 0 && i%group == 0 {
				line.WriteByte(' ')
			}
			line.WriteString(g.paint.Paint(lookOf(state).color, lookOf(state).symbol))
		}
		names, symbols = append(names, []cell{r.label(), r.tally()}), append(symbols, line.String())
	}
	widths, total := measure(names)
	if over := total + len(gap) + numbers.Len() - 1 - g.width; g.width > 0 && over > 0 {
		widths[0] = max(widths[0]-over, min(widths[0], narrowest))
	}
	for i, name := range names {
		g.lines = append(g.lines, strings.TrimRight(g.fit(name[0], widths[0])+gap+g.fit(name[1], widths[1])+gap+symbols[i], " "))
	}
}

// drawLegend explains what the grid has, and no more.
func (g grid) drawLegend() {
	drawn, folded := map[standing.State]bool{}, false
	for _, r := range g.rows {
		folded = folded || r.sources > 1 && r.worst.IsProblem()
		for _, state := range r.cells {
			drawn[state] = true
		}
	}
	var entries []cell
	for _, state := range slices.SortedFunc(maps.Keys(drawn), standing.State.Compare) {
		l := lookOf(state)
		if g.numbered {
			l.word = cmp.Or(strings.TrimSpace(l.symbol), "blank")
		}
		entries = append(entries, cell{l.word + " = " + l.meaning, l.color})
	}
	if folded {
		entries = append(entries, cell{"+N = and N more sources like it", cli.Plain})
	}
	if len(entries) > 0 {
		g.flow(gap, gap, gap+" ", entries)
	}
}
