package status

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/atoll-federation/atoll/federation/internal/cli"
	"github.com/atoll-federation/atoll/federation/internal/cli/describe"
	"github.com/atoll-federation/atoll/federation/internal/report"
	"github.com/atoll-federation/atoll/util/text"
)

const (
	// gridMargin is the least room for a source's name and counts, beside the symbols.
	gridMargin = 32
	// groupSize is how many symbols stand together, under the number of the first one's member.
	groupSize = 5
)

// grid draws namespaces and add-ons by members. It uses words under the members' names if those fit, and otherwise symbols under
// the members' numbers.
type grid struct {
	*page
	columns []report.MemberView
	rows    []row
	// omitted counts the sources with problems that have no row.
	omitted  int
	numbered bool
}

func newGrid(p *page, columns []report.MemberView, rows []row, limit int) grid {
	g := grid{page: p, columns: columns}
	g.rows, g.omitted = limitRows(rows, limit)
	_, width := measure(g.wordTable())
	g.numbered = len(columns) > 0 && len(rows) > 0 && width > cmp.Or(p.width, pipeWidth)
	return g
}

// gridColumns returns how many members fit side by side as symbols.
func (p *page) gridColumns() int {
	groups := (cmp.Or(p.width, pipeWidth) - gridMargin) / (groupSize + 1)
	return max(groups, 1) * groupSize
}

func (g grid) draw() {
	if len(g.rows) == 0 && g.omitted == 0 {
		return
	}
	if g.numbered {
		for first := 0; first < len(g.columns); first += g.gridColumns() {
			g.drawSymbols(first, min(first+g.gridColumns(), len(g.columns)))
		}
	} else {
		g.table(g.wordTable(), 0)
	}
	if g.omitted > 0 {
		g.paragraph("", cli.Faint, "and %s with problems: see --all", text.Plural(g.omitted, "more source"))
	}
	g.drawLegend()
}

func (g grid) wordTable() [][]cell {
	table := [][]cell{header("SOURCE", "IN SYNC")}
	for _, m := range g.columns {
		table[0] = append(table[0], cell{m.Name, cli.Bold})
	}
	for _, r := range g.rows {
		cells := []cell{r.nameCell(), r.countsCell()}
		for _, state := range r.states {
			cells = append(cells, cell{describe.StyleOf(state).Word, colorOf(state)})
		}
		table = append(table, cells)
	}
	return table
}

// drawSymbols draws the columns from first up to, but not including, end.
func (g grid) drawSymbols(first, end int) {
	var numbers strings.Builder
	for i := first; i < end; i += groupSize {
		numbers.WriteString(g.fit(plain(strconv.Itoa(i+1)), groupSize+1))
	}
	labels := [][]cell{header("SOURCE", "IN SYNC")}
	symbols := []string{g.painter.Paint(cli.Bold, strings.TrimSpace(numbers.String()))}
	for _, r := range g.rows {
		var line strings.Builder
		for i, state := range r.states[first:end] {
			if i > 0 && i%groupSize == 0 {
				line.WriteByte(' ')
			}
			line.WriteString(g.painter.Paint(colorOf(state), describe.StyleOf(state).Symbol))
		}
		labels = append(labels, []cell{r.nameCell(), r.countsCell()})
		symbols = append(symbols, line.String())
	}

	widths, total := measure(labels)
	if excess := total + len(gap) + numbers.Len() - 1 - g.width; g.width > 0 && excess > 0 {
		widths[0] = narrowed(widths[0], excess)
	}
	g.blankLine()
	for i, label := range labels {
		line := g.fit(label[0], widths[0]) + gap + g.fit(label[1], widths[1]) + gap + symbols[i]
		g.lines = append(g.lines, strings.TrimRight(line, " "))
	}
}

// drawLegend explains only the words or symbols that the grid contains.
func (g grid) drawLegend() {
	drawn := sets.New[report.State]()
	for _, r := range g.rows {
		drawn.Insert(r.states...)
	}
	var entries []cell
	for _, state := range slices.SortedFunc(maps.Keys(drawn), report.State.Compare) {
		s := describe.StyleOf(state)
		key := s.Word
		if g.numbered {
			key = cmp.Or(strings.TrimSpace(s.Symbol), "blank")
		}
		entries = append(entries, cell{key + " = " + cli.Line(s.Meaning), colorOf(state)})
	}
	if slices.ContainsFunc(g.rows, func(r row) bool { return r.sources > 1 && r.worst.IsProblem() }) {
		entries = append(entries, plain("+N = and N more sources like it"))
	}
	if len(entries) > 0 {
		g.flow(gap, gap, gap+" ", entries)
	}
}

// row is one source in the grid, or several that have been folded together.
type row struct {
	// name and counts are those of the first of its sources.
	name    string
	counts  report.Counts
	sources int
	// worst is the most urgent state in any selected member, including those that have no column.
	worst report.State
	// states has one state for each column.
	states []report.State
	// problemKey is equal for rows that have the same problems in the same columns.
	problemKey string
}

// newRows returns a row for each source, the most urgent first.
func newRows(sources []report.SourceView, columns []report.MemberView) []row {
	var rows []row
	for i := range sources {
		rows = append(rows, newRow(&sources[i], columns))
	}
	return describe.ByUrgency(rows, func(r row) report.State { return r.worst })
}

func newRow(s *report.SourceView, columns []report.MemberView) row {
	r := row{name: report.DisplayName(s.Ref), counts: s.Counts, sources: 1, worst: cmp.Or(s.OwnProblem(), report.Synced)}
	if r.worst == report.Synced && s.OverallState() == report.Standby {
		r.worst = report.Standby
	}
	r.worst = r.worst.OrWorse(s.RolloutState())
	for i := range s.Entries {
		r.worst = r.worst.OrWorse(s.Entries[i].State)
	}
	key := []byte(r.worst)
	for i, m := range columns {
		state := s.In(m.Name).State
		r.states = append(r.states, state)
		if state.IsProblem() {
			key = fmt.Append(key, " ", i, state)
		}
	}
	r.problemKey = string(key)
	return r
}

func (r row) nameCell() cell {
	switch {
	case r.sources == 1:
		return plain(r.name)
	case r.worst.IsProblem():
		return plain(fmt.Sprintf("%s +%d", r.name, r.sources-1))
	case r.worst == report.Standby:
		return cell{fmt.Sprintf("(%d on standby)", r.sources), cli.Cyan}
	}
	return cell{fmt.Sprintf("(%d in sync)", r.sources), cli.Green}
}

// countsCell is empty for a folded row, because its sources may have different counts.
func (r row) countsCell() cell {
	if r.sources > 1 {
		return cell{}
	}
	return cell{syncedRatio(r.counts), colorOf(r.worst)}
}

// limitRows returns the rows unchanged if they are within the limit. Otherwise it folds those that are in sync into one
// row, and those on standby into another. If the rows with problems alone exceed the limit, it also folds those with
// the same problems, and omits the least urgent.
func limitRows(rows []row, limit int) (shown []row, omittedSources int) {
	if len(rows) <= limit {
		return rows, 0
	}
	end := countFunc(rows, func(r row) bool { return r.worst.IsProblem() })
	problems := rows[:end]
	if len(problems) > limit {
		problems = foldRows(problems, func(r row) string { return r.problemKey })
	}
	kept := min(len(problems), limit)
	for _, r := range problems[kept:] {
		omittedSources += r.sources
	}
	others := foldRows(rows[end:], func(r row) string { return string(r.worst) })
	return slices.Concat(problems[:kept], others), omittedSources
}

// foldRows merges the rows that have the same key. Each column gets the most urgent of their states.
func foldRows(rows []row, keyOf func(row) string) []row {
	var folded []row
	keys, groups := cli.GroupBy(rows, keyOf)
	for _, key := range keys {
		group := groups[key]
		merged := group[0]
		merged.sources = len(group)
		merged.states = slices.Clone(merged.states)
		for _, r := range group[1:] {
			for i, state := range r.states {
				if state != merged.states[i] && state.Compare(merged.states[i]) < 0 {
					merged.states[i] = state
				}
			}
		}
		folded = append(folded, merged)
	}
	return folded
}
