package report

import (
	_ "embed"
	"errors"
	"fmt"
	"html/template"
	"io"
	"slices"
)

// The template escapes all text. It paints its own background, so the chart is readable on a page of any colour.
var (
	//go:embed chart.svg.tmpl
	chartSource   string
	chartTemplate = template.Must(template.New("chart").Parse(chartSource))
)

// The chart's measures, in pixels.
const (
	chartWidth = 880
	// targetX is where every bar meets its target, and a bar ends at twice that.
	targetX       = 140
	headerHeight  = 62
	headingHeight = 30
	rowHeight     = 42
	lineHeight    = 16
)

type chart struct {
	Width, Height, TargetX int
	Groups                 []chartGroup
	Footer                 []chartLine
}

type chartLine struct {
	Y    int
	Text string
}

type chartGroup struct {
	Heading chartLine
	Rows    []chartRow
}

type chartRow struct {
	Y           int
	Name, Value string
	Verdict     Verdict
	Bar         int
	// Cut is true if the bar is truncated. Baseline is 0 if there is no baseline to draw.
	Cut      bool
	Baseline int
}

// WriteChart draws each figure that has a target as a bar, on a scale where all targets line up, as SVG.
func (r *Report) WriteChart(w io.Writer) error {
	c := chart{Width: chartWidth, Height: headerHeight, TargetX: targetX}
	var origins []string
	for _, result := range r.Results {
		figures := slices.DeleteFunc(slices.Clone(result.Figures), func(f *Figure) bool { return f.Target == NoTarget })
		if len(figures) == 0 {
			continue
		}
		group := chartGroup{Heading: chartLine{c.Height + lineHeight, result.title()}}
		c.Height += headingHeight
		for _, f := range figures {
			group.Rows = append(group.Rows, f.row(c.Height))
			c.Height += rowHeight
		}
		c.Groups = append(c.Groups, group)
		origin := fmt.Sprintf("%s; Kubernetes %s; commit %s", result.Origin.Hardware, result.Origin.Kubernetes,
			result.Origin.Commit)
		if !slices.Contains(origins, origin) {
			origins = append(origins, origin)
		}
	}
	if len(c.Groups) == 0 {
		return errors.New("no figure has a target, so there is nothing to draw")
	}
	for _, origin := range origins {
		c.Height += lineHeight
		c.Footer = append(c.Footer, chartLine{c.Height, origin})
	}
	c.Height += lineHeight
	return chartTemplate.Execute(w, c)
}

func (f *Figure) row(y int) chartRow {
	row := chartRow{Y: y, Name: f.Name, Verdict: f.Verdict}
	value, measured := f.boundedValue()
	switch {
	case !measured:
		row.Value = f.quantity(f.Median) + ", with nothing to compare"
	case f.Target.Of == ofRatio:
		row.Value = fmt.Sprintf("%s× (%s; %s: %s)", f.number(value), f.quantity(f.Median), f.Against,
			f.quantity(f.Baseline.Median))
		row.Baseline, _ = barLength(1, f.Target.AtMost)
	default:
		row.Value = f.quantity(value)
	}
	row.Value += ", target " + f.bound()
	row.Bar, row.Cut = barLength(value, f.Target.AtMost)
	return row
}

func barLength(value, target float64) (length int, cut bool) {
	switch {
	case value <= 0:
		return 0, false
	case value > 2*target:
		return 2 * targetX, true
	}
	return int(value / target * targetX), false
}
