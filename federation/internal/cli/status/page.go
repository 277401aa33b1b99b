package status

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/atoll-federation/atoll/federation/internal/cli"
	"github.com/atoll-federation/atoll/federation/internal/cli/standing"
)

const (
	gap = "  "
	// narrowest is the fewest characters to which a name is cut.
	narrowest = 12
)

// page gathers the lines of a report. All text that it takes passes cli.Line, a table's aside.
type page struct {
	program string
	paint   cli.Painter
	// width is 0 for a pipe, in which nothing is wrapped or cut.
	width int
	lines []string
}

func newPage(env *cli.Env) page {
	width, _ := cli.Size(env.Out)
	return page{program: env.Program, paint: env.Painter(), width: width}
}

func (p *page) String() string {
	return strings.Join(p.lines, "\n") + "\n"
}

func (p *page) blank() {
	p.lines = append(p.lines, "")
}

// say adds a paragraph, whose further lines are indented a little more.
func (p *page) say(indent string, color cli.Color, format string, args ...any) {
	var words []cell
	for word := range strings.FieldsSeq(fmt.Sprintf(format, args...)) {
		words = append(words, cell{cli.Line(word), cli.Plain})
	}
	first := len(p.lines)
	p.flow(indent, indent+gap, " ", words)
	for i := first; i < len(p.lines); i++ {
		p.lines[i] = p.paint.Paint(color, p.lines[i])
	}
}

// flow fills lines with items, none of which it breaks.
func (p *page) flow(indent, hanging, separator string, items []cell) {
	line, used := indent, len(indent)
	for i, item := range items {
		if i > 0 && p.width > 0 && used+len(separator)+item.width() > p.width {
			p.lines, line, used = append(p.lines, line), hanging, len(hanging)
		} else if i > 0 {
			line, used = line+separator, used+len(separator)
		}
		line, used = line+p.paint.Paint(item.color, item.text), used+item.width()
	}
	p.lines = append(p.lines, line)
}

// command adds one that is to be copied, and so is never wrapped.
func (p *page) command(label, format string, args ...any) {
	p.lines = append(p.lines, gap+label+": "+p.paint.Paint(cli.Cyan, cli.Line(fmt.Sprintf(format, args...))))
}

func (p *page) warn(o standing.Outlook) {
	for _, warning := range o.Warnings {
		p.say("", cli.Yellow, "warning: %s", warning)
	}
}

type cell struct {
	text  string
	color cli.Color
}

func (c cell) width() int {
	return utf8.RuneCountInString(c.text)
}

// fit pads the cell to a width, or cuts out its middle: long names tend to differ at their ends.
func (p *page) fit(c cell, width int) string {
	if runes := []rune(c.text); len(runes) > width {
		kept := width - len("..")
		c.text = string(runes[:kept/2]) + ".." + string(runes[len(runes)-(kept+1)/2:])
	}
	return p.paint.Paint(c.color, c.text) + strings.Repeat(" ", width-c.width())
}

// cut shortens text, as fit does, to what the page has room for after an indent.
func (p *page) cut(text string, indent int) string {
	if room := max(p.width-indent, narrowest); p.width > 0 && utf8.RuneCountInString(text) > room {
		return new(page).fit(cell{text: text}, room)
	}
	return text
}

func heading(titles ...string) (row []cell) {
	for _, title := range titles {
		row = append(row, cell{title, cli.Bold})
	}
	return row
}

// measure returns the width of each column, and that of the table.
func measure(rows [][]cell) (widths []int, total int) {
	widths = make([]int, len(rows[0]))
	for _, row := range rows {
		for i, c := range row {
			widths[i] = max(widths[i], c.width())
		}
	}
	for _, width := range widths {
		total += width + len(gap)
	}
	return widths, total - len(gap)
}

// table returns a line for each row. To fit the page, it cuts the widest of the elastic columns.
func (p *page) table(rows [][]cell, elastic ...int) (lines []string) {
	widths, total := measure(rows)
	for ; p.width > 0 && total > p.width && len(elastic) > 0; total-- {
		widest := slices.MaxFunc(elastic, func(a, b int) int { return widths[a] - widths[b] })
		widths[widest] = max(widths[widest]-1, min(widths[widest], narrowest))
	}
	for _, row := range rows {
		var fitted []string
		for i, c := range row {
			fitted = append(fitted, p.fit(c, widths[i]))
		}
		lines = append(lines, strings.TrimRight(strings.Join(fitted, gap), " "))
	}
	return lines
}

func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}

func ratio(c standing.Counts) string {
	return fmt.Sprintf("%d/%d", c.Synced, c.Placed)
}
