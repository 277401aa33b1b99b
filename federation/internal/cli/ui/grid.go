package ui

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/atoll-federation/atoll/federation/internal/cli/describe"
	"github.com/atoll-federation/atoll/federation/internal/cli/ref"
	"github.com/atoll-federation/atoll/federation/internal/report"
	"github.com/atoll-federation/atoll/util/text"
)

const (
	// maxWordColumns is the most members for which the cells have room for words.
	maxWordColumns = 8
	// Longer names lose their middle, because names tend to differ at their ends.
	maxColumnName, maxRowName = 24, 40
)

// grid shows sources by members.
type grid struct {
	// HasSymbols is true if the cells have symbols instead of words.
	HasSymbols bool
	Columns    []column
	Rows       []row
	Legend     []describe.Style
}

type column struct {
	Name string
	Link link
	// Status is zero if the user may not read the members.
	Status describe.Status
}

type row struct {
	Kind   ref.Kind
	Name   string
	Link   link
	Status describe.Status
	Cells  []cell
}

type cell struct {
	Text     string
	Severity describe.Severity
	// Problem is empty for a cell that has none.
	Problem string
}

func (b builder) grid(sources []report.SourceView, members []report.MemberView) *grid {
	g := &grid{HasSymbols: len(members) > maxWordColumns}
	for _, m := range members {
		c := column{Name: m.Name, Link: b.linkTo(ref.Member.Named(m.Name), text.Shorten(m.Name, maxColumnName))}
		if m.Cluster != nil {
			c.Status = describe.MemberStatus(&m)
		}
		g.Columns = append(g.Columns, c)
	}
	shown := sets.New[report.State]()
	for _, s := range sources {
		subject := ref.FromSource(s.Ref)
		r := row{
			Kind:   subject.Kind,
			Name:   subject.Key(),
			Link:   b.linkTo(subject, text.Shorten(subject.Key(), maxRowName)),
			Status: describe.StatusOf(s.OverallState()),
		}
		for _, m := range members {
			entry := s.In(m.Name)
			shown.Insert(entry.Heading())
			r.Cells = append(r.Cells, g.cell(entry))
		}
		g.Rows = append(g.Rows, r)
	}
	for _, state := range slices.SortedFunc(maps.Keys(shown), compareStates) {
		style := describe.StyleOf(state)
		style.Symbol = g.text(state)
		if state != report.Healthy || !g.HasSymbols || !shown.Has(report.Synced) { // those two have one symbol
			g.Legend = append(g.Legend, style)
		}
	}
	return g
}

// compareStates also orders the states that only a newer controller-manager knows, so that the legend doesn't change.
func compareStates(a, b report.State) int {
	return cmp.Or(a.Compare(b), cmp.Compare(a, b))
}

func (g *grid) cell(e report.Entry) cell {
	state := e.Heading()
	c := cell{Text: g.text(state), Severity: describe.StyleOf(state).Severity}
	if !g.HasSymbols && e.Selected && e.Replicas != nil && report.HasReplicas(e.Source, *e.Replicas) {
		c.Text += fmt.Sprintf(" %d/%d", e.Ready, e.Desired)
	}
	if state.IsProblem() {
		c.Problem = fmt.Sprintf("%s in %s", state, e.Member)
	}
	return c
}

func (g *grid) text(state report.State) string {
	style := describe.StyleOf(state)
	switch {
	case !g.HasSymbols:
		return style.Word
	case style.Severity == describe.OK:
		return "✓"
	case state == report.LastSeenSynced:
		return "(✓)"
	}
	return style.Symbol
}
