package status

import (
	"cmp"
	"slices"

	"github.com/atoll-federation/atoll/federation/internal/cli"
	"github.com/atoll-federation/atoll/federation/internal/cli/describe"
	"github.com/atoll-federation/atoll/federation/internal/report"
	"github.com/atoll-federation/atoll/util/text"
)

// rolloutDrawing is the output of rollout status.
type rolloutDrawing struct {
	// template is the empty page that each drawing starts from.
	template page
	progress report.Progress
}

func (d rolloutDrawing) String() string {
	return d.draw(false).String()
}

// fitHeight folds the members that need no attention, if there is no room for all.
func (d rolloutDrawing) fitHeight(height int) []string {
	lines := d.draw(false).lines
	if len(lines) > height {
		lines = d.draw(true).lines
	}
	return lines[:min(len(lines), height)]
}

func (d rolloutDrawing) draw(folded bool) *page {
	p, progress := new(d.template), d.progress
	p.warnings(progress.Warnings)
	r := describe.Progress(progress)
	p.paragraph("", colors[r.Status.Severity], "%s: %s", progress.Of, text.JoinNonEmpty(", ", r.Status.Text, r.Summary))
	p.fields(gap, r.Fields)
	d.drawStages(p, folded)
	return p
}

// drawStages draws one table, whose rows are grouped under the stages.
func (d rolloutDrawing) drawStages(p *page, folded bool) {
	rows := [][]cell{header(gap+"MEMBER", "STATE", "REVISION", "STATUS")}
	for _, stage := range d.progress.Stages {
		for _, m := range stage.Members {
			rows = append(rows, memberRow(m))
		}
	}
	if len(rows) == 1 {
		return
	}
	if d.progress.Rollout == nil {
		for i := range rows {
			rows[i] = slices.Delete(rows[i], 1, 3)
		}
	}
	lines := p.formatTable(rows, 0)
	p.blankLine()
	p.lines = append(p.lines, lines[0])
	for _, stage := range d.progress.Stages {
		if stage.Name != "" {
			p.paragraph("", cli.Bold, "%s", d.stageTitle(stage))
		}
		omitted := 0
		for _, m := range stage.Members {
			lines = lines[1:]
			if folded && !m.NeedsAttention() {
				omitted++
				continue
			}
			p.lines = append(p.lines, lines[0])
			if problem := describe.MemberProgress(m).Problem; problem != "" {
				p.paragraph(gap+gap, cli.Faint, "%s: %s", m.Name, problem)
			}
		}
		if omitted > 0 {
			p.paragraph(gap, cli.Faint, "%s with no problem", text.Plural(omitted, "member"))
		}
	}
}

func (d rolloutDrawing) stageTitle(stage report.StageProgress) string {
	title := "Stage " + stage.Name
	if rules := stage.Describe(); rules != "" {
		title += " (" + rules + ")"
	}
	title = text.JoinNonEmpty(": ", title, stage.State)
	// In a pipe, a countdown would print a line each second.
	if d.template.width == 0 {
		return title
	}
	return text.JoinNonEmpty(", ", title, describe.SoakLeft(stage, d.progress.Now))
}

func memberRow(m report.MemberProgress) []cell {
	d := describe.MemberProgress(m)
	health := cmp.Or(d.Health, describe.Status{Text: "-"})
	return []cell{plain(gap + cli.Line(m.Name)), statusCell(d.State), plain(m.Revision), statusCell(health)}
}
