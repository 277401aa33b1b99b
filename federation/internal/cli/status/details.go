package status

import (
	"fmt"
	"slices"
	"strings"

	"github.com/atoll-federation/atoll/federation/internal/cli"
	"github.com/atoll-federation/atoll/federation/internal/cli/ref"
	"github.com/atoll-federation/atoll/federation/internal/cli/standing"
)

// drawDetails gives each state one heading. Details that differ in nothing but their name share a paragraph.
func drawDetails[D interface{ heading() standing.State }](p *page, details []D, nameOf func(D) string, draw func(*page, D)) {
	names := func(details []D) string {
		var names []string
		for _, d := range details {
			names = append(names, nameOf(d))
		}
		return strings.Join(names, ", ")
	}
	indented := func(d D) *page {
		body := &page{program: p.program, paint: p.paint, width: max(p.width-len(gap), 0)}
		draw(body, d)
		return body
	}
	details = slices.Clone(details)
	slices.SortStableFunc(details, func(a, b D) int { return a.heading().Compare(b.heading()) })
	states, byState := cli.GroupBy(details, D.heading)
	for _, state := range states {
		same := byState[state]
		p.blank()
		p.say("", lookOf(state).color, "%s: %s", state, names(same))
		paragraphs, byParagraph := cli.GroupBy(same, func(d D) string { return indented(d).String() })
		if len(paragraphs) == 1 {
			draw(p, same[0])
			continue
		}
		for _, paragraph := range paragraphs {
			alike := byParagraph[paragraph]
			p.say(gap, cli.Bold, "%s:", names(alike))
			for _, line := range indented(alike[0]).lines {
				p.lines = append(p.lines, gap+line)
			}
		}
	}
}

// drawInMember adds what ails the member, which a member's own explanation says once, at its top.
func (p *page) drawInMember(d detail) {
	p.drawDetail(d)
	if d.State != standing.NotPlaced {
		p.drawAilment(d.member)
	}
}

func (p *page) drawAilment(m *standing.Member) {
	if reason, message := ailment(m); reason != "" {
		p.fact(reason, message)
		p.fact("What to do", remedy(m))
		p.command("Next", "%s explain %s", p.program, ref.Member.Named(m.Name))
	}
}

func (p *page) drawDetail(d detail) {
	p.fact(map[bool]string{true: "Placed", false: "Not placed"}[d.Selected], d.Placement)
	for _, o := range d.Overrides {
		p.fact("Override", o.String())
	}
	switch {
	case d.Removal != nil:
		p.fact("Removal", d.Message)
	case d.State == standing.ClusterNotReady && !d.member.Ready:
		p.fact("Why", fmt.Sprintf("the member is not Ready (%s), and has not got this version", d.member.Reason))
	case len(d.Problems) == 0:
		p.fact("Why", d.Message)
	}
	for _, problem := range d.Problems {
		p.fact(string(problem.Reason), problem.String())
	}
	p.drawRemedies(d)
}

func (p *page) drawRemedies(d detail) {
	if d.IsAdoptable() {
		p.command("To take it over", "%s federate %s --adopt", p.program, d.source.Name)
	}
	if d.State == standing.Paused && d.member.Paused {
		p.command("To resume the member", "%s resume %s", p.program, ref.Member.Named(d.Member))
	}
	if d.Removal == nil {
		return
	}
	if d.IsPastCancelling() {
		p.fact("Too late to cancel", "the member is already deleting the namespace")
		return
	}
	if d.Removal.Hold != "" && !d.Removal.Approved {
		p.command("To approve", "%s approve %s", p.program, d.source.Name)
	}
	policy := map[bool]string{true: "deletionPolicy", false: "deselectPolicy"}[d.source.Deleting]
	p.command(cancelLabel(d.State, d.source.Deleting), `kubectl patch fedns %s --type merge -p '{"spec":{%q:"Retain"}}'`, d.source.Name, policy)
}

func cancelLabel(removal standing.State, sourceIsDeleted bool) string {
	label := "To cancel"
	if removal == standing.Deleting {
		label += " what is not deleted yet"
	}
	if !sourceIsDeleted {
		label += ", select the member again, or"
	}
	return label
}
