package status

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/atoll-federation/atoll/federation/internal/cli"
	"github.com/atoll-federation/atoll/federation/internal/cli/describe"
	"github.com/atoll-federation/atoll/federation/internal/report"
	"github.com/atoll-federation/atoll/util/text"
)

const (
	// gap separates columns, and is one level of indentation.
	gap = "  "
	// minNameWidth is the fewest characters to which a name is cut.
	minNameWidth = 12
	// pipeWidth is the width that decides how many members are shown side by side when there is no terminal.
	pipeWidth = 120
)

// page collects the lines of a report. Its methods escape the text that they are given, except for that in cells.
type page struct {
	// program is how commands spell atollctl.
	program string
	painter cli.Painter
	// width is 0 for a pipe, in which nothing is wrapped or cut.
	width int
	lines []string
}

func newPage(env *cli.Env) page {
	width, _ := cli.Size(env.Out)
	return page{program: env.Program, painter: env.Painter(), width: width}
}

func (p *page) String() string {
	return strings.Join(p.lines, "\n") + "\n"
}

func (p *page) blankLine() {
	p.lines = append(p.lines, "")
}

// paragraph adds wrapped text. The lines after the first are indented by one more level.
func (p *page) paragraph(indent string, color cli.Color, format string, args ...any) {
	var words []cell
	for word := range strings.FieldsSeq(fmt.Sprintf(format, args...)) {
		words = append(words, plain(cli.Line(word)))
	}
	first := len(p.lines)
	p.flow(indent, indent+gap, " ", words)
	for i := first; i < len(p.lines); i++ {
		p.lines[i] = p.painter.Paint(color, p.lines[i])
	}
}

// flow fills lines with items, and never breaks an item. hangingIndent is for the lines after the first.
func (p *page) flow(indent, hangingIndent, separator string, items []cell) {
	line := indent
	used := len(indent)
	for i, item := range items {
		if i > 0 && p.width > 0 && used+len(separator)+item.width() > p.width {
			p.lines = append(p.lines, line)
			line = hangingIndent
			used = len(hangingIndent)
		} else if i > 0 {
			line += separator
			used += len(separator)
		}
		line += p.painter.Paint(item.color, item.text)
		used += item.width()
	}
	p.lines = append(p.lines, line)
}

// fields adds a paragraph for each statement, and a line for each command.
func (p *page) fields(indent string, fields describe.Fields) {
	for _, f := range fields {
		if f.Text == "" {
			p.action(indent, f.Action)
		} else {
			p.paragraph(indent, colors[f.Severity], "%s", text.JoinNonEmpty(": ", f.Label, f.Text))
		}
	}
}

// action adds a command. It is never wrapped, so that it can be copied.
func (p *page) action(indent string, a report.Action) {
	p.lines = append(p.lines, indent+a.Label+": "+p.painter.Paint(cli.Cyan, cli.Line(a.Command(p.program))))
}

func (p *page) warnings(warnings []string) {
	for _, warning := range warnings {
		p.paragraph("", cli.Yellow, "warning: %s", warning)
	}
}

// cell is text in one colour. The text must already be escaped.
type cell struct {
	text  string
	color cli.Color
}

func plain(text string) cell {
	return cell{text, cli.Plain}
}

func (c cell) width() int {
	return utf8.RuneCountInString(c.text)
}

// fit returns the cell's text, painted, and padded or cut to a width.
func (p *page) fit(c cell, width int) string {
	c.text = cutMiddle(c.text, width)
	return p.painter.Paint(c.color, c.text) + strings.Repeat(" ", width-c.width())
}

// cut shortens text to the room that the page has after an indent.
func (p *page) cut(text string, indent int) string {
	if p.width == 0 {
		return text
	}
	return cutMiddle(text, max(p.width-indent, minNameWidth))
}

// cutMiddle shortens text to a width. It keeps both ends, because long names tend to differ there.
func cutMiddle(text string, width int) string {
	runes := []rune(text)
	if len(runes) <= width {
		return text
	}
	kept := width - len("..")
	return string(runes[:kept/2]) + ".." + string(runes[len(runes)-(kept+1)/2:])
}

// narrowed returns the width of a column of names that gives up what it can of an excess.
func narrowed(width, excess int) int {
	return max(width-excess, min(width, minNameWidth))
}

func header(titles ...string) []cell {
	var cells []cell
	for _, title := range titles {
		cells = append(cells, cell{title, cli.Bold})
	}
	return cells
}

// measure returns the width of each column, and that of the whole table.
func measure(rows [][]cell) (widths []int, total int) {
	widths = make([]int, len(rows[0]))
	for _, cells := range rows {
		for i, c := range cells {
			widths[i] = max(widths[i], c.width())
		}
	}
	for _, width := range widths {
		total += width + len(gap)
	}
	return widths, total - len(gap)
}

// formatTable returns a line for each row. To fit the page, it narrows the widest of the elastic columns.
func (p *page) formatTable(rows [][]cell, elastic ...int) []string {
	widths, total := measure(rows)
	for ; p.width > 0 && total > p.width && len(elastic) > 0; total-- {
		widest := slices.MaxFunc(elastic, func(a, b int) int { return widths[a] - widths[b] })
		widths[widest] = narrowed(widths[widest], 1)
	}
	var lines []string
	for _, cells := range rows {
		var fitted []string
		for i, c := range cells {
			fitted = append(fitted, p.fit(c, widths[i]))
		}
		lines = append(lines, strings.TrimRight(strings.Join(fitted, gap), " "))
	}
	return lines
}

// table adds a table after a blank line.
func (p *page) table(rows [][]cell, elastic ...int) {
	p.blankLine()
	p.lines = append(p.lines, p.formatTable(rows, elastic...)...)
}

func syncedRatio(c report.Counts) string {
	return fmt.Sprintf("%d/%d", c.Synced, c.Placed)
}

func readyRatio(r report.Replicas) string {
	return fmt.Sprintf("%d/%d", r.Ready, r.Desired)
}

func countFunc[T any](items []T, matches func(T) bool) int {
	n := 0
	for _, item := range items {
		if matches(item) {
			n++
		}
	}
	return n
}
