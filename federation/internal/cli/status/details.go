package status

import (
	"fmt"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/cli"
	"github.com/atoll-federation/atoll/federation/internal/cli/ref"
	"github.com/atoll-federation/atoll/federation/internal/report"
)

// axis says what tells the details of an explanation apart.
type axis int

const (
	// byMember is for the details of one source.
	byMember axis = iota
	// bySource is for the details of one member.
	bySource
)

// names returns the details' names on the axis, as a list.
func (a axis) names(details []report.Detail) string {
	var names []string
	for _, d := range details {
		if a == byMember {
			names = append(names, d.Member)
		} else {
			names = append(names, report.DisplayName(d.Source))
		}
	}
	return strings.Join(names, ", ")
}

// drawDetails gives each state one heading. Details that differ only in their name share a paragraph.
func (p *page) drawDetails(details []report.Detail, by axis, now time.Time) {
	draw := func(p *page, d report.Detail) {
		p.drawDetail(d, now)
		if by == byMember { // the explanation of a member has its problem at the top
			p.drawMemberProblem(d)
		}
	}
	drawIndented := func(d report.Detail) *page {
		body := &page{program: p.program, painter: p.painter, width: max(p.width-len(gap), 0)}
		draw(body, d)
		return body
	}

	states, byState := cli.GroupBy(byUrgency(details, report.Detail.Heading), report.Detail.Heading)
	for _, state := range states {
		group := byState[state]
		p.blankLine()
		p.paragraph("", styleOf(state).color, "%s: %s", state, by.names(group))
		bodies, byBody := cli.GroupBy(group, func(d report.Detail) string { return drawIndented(d).String() })
		if len(bodies) == 1 {
			draw(p, group[0])
			continue
		}
		for _, body := range bodies {
			p.paragraph(gap, cli.Bold, "%s:", by.names(byBody[body]))
			for _, line := range drawIndented(byBody[body][0]).lines {
				p.lines = append(p.lines, gap+line)
			}
		}
	}
}

// drawDetail draws the state of a source of any kind in one member.
func (p *page) drawDetail(d report.Detail, now time.Time) {
	switch {
	case d.Placement == "":
		p.field("In place of", d.Replaces)
	case d.Selected:
		p.field("Placed", d.Placement)
	case d.AboutToBePlaced:
		p.field("About to be placed", d.Placement)
	default:
		p.field("Not placed", d.Placement)
	}
	for _, profile := range d.SkippedProfiles {
		p.field("Without "+ref.Profile.Named(profile.Name).String(), profile.Placement)
	}
	for _, o := range d.Overrides {
		effect := "on"
		if o.Omit {
			effect = "omits"
		}
		override := fmt.Sprintf("spec.overrides[%d] %s %s", o.Index, effect, o.Target)
		if o.Profile != "" {
			override = ref.Profile.Named(o.Profile).String() + " " + override
		}
		p.field("Override", override)
	}
	if d.SourceView.HasInstances() {
		p.drawInstance(d, now)
	}
	p.drawStateMessage(d)
	p.field("Why", d.Kept)
	p.field("What to do", d.Remedy())
	for _, problem := range d.Problems {
		p.field(string(problem.Reason), problem.Object+": "+problem.Message)
	}
	for _, w := range d.Waits() {
		// The other waits are drawn as the removal, the eviction or the state.
		if w.Kind == report.WaitingMove && !d.Eviction.InProgress() {
			p.field("Move", w.Message)
		} else if len(w.Objects) > 0 {
			p.field("Meanwhile", w.Message)
		}
	}
	if d.IsTooLateToCancel() {
		p.field("Too late to cancel", "the member is already deleting the namespace")
	}
	p.actions(d.Actions()...)
}

// drawStateMessage draws the cause of a detail's state, unless its problems or the top of the page already give it.
func (p *page) drawStateMessage(d report.Detail) {
	switch {
	case d.Removal != nil:
		p.field("Removal", d.Message)
	case len(d.Prunes) > 0:
		for _, message := range d.Prunes {
			p.field("Prune", message)
		}
	case d.Message == d.Kept:
		return
	case d.SourceView.HasInstances():
		if len(d.Problems) == 0 && d.Message != d.SourceView.Message {
			p.field(string(d.State), d.Message)
		}
	case d.State == report.ClusterNotReady && !d.MemberView.Ready:
		p.field("Why", fmt.Sprintf("the member is not Ready (%s), and has not got this version", d.MemberView.Reason))
	case len(d.Problems) == 0:
		p.field("Why", d.Message)
	}
}

// drawInstance draws an instance's health, timers and eviction in one member.
func (p *page) drawInstance(d report.Detail, now time.Time) {
	if d.Selected {
		health := string(d.Health.Reason)
		if report.HasReplicas(d.Source, *d.Replicas) {
			health += ", with " + describeReplicas(*d.Replicas)
		}
		p.field("Health", joinNonEmpty(": ", health, d.Health.Message))
	}
	p.timeField("Starting since", d.StartingSince, now)
	p.timeField("Unhealthy since", d.UnhealthySince, now)
	p.timeField("Member down since", d.DownSince, now)
	e := d.Eviction
	if !e.InProgress() {
		p.timeField("Moves, if nothing changes, at", &d.Due, now)
	}
	if e == nil {
		return
	}

	how := joinNonEmpty(", ", string(e.Reason), string(e.PurgeMode))
	if e.Forced {
		how = joinNonEmpty(", ", how, "forced")
	}
	p.field("Eviction", fmt.Sprintf("%s (%s): %s", e.State, how, e.Describe()))
	if e.State == v1alpha1.EvictionWaiting {
		p.timeField("Due since", &e.Since, now)
	} else {
		p.timeField("Evicted at", &e.Since, now)
	}
	p.timeField("Grace period runs since", e.GraceSince, now)
}

// timeField adds a time and its distance from now, unless the time is unset.
func (p *page) timeField(label string, t *metav1.Time, now time.Time) {
	if t.IsZero() {
		return
	}
	distance := duration.HumanDuration(max(now.Sub(t.Time), 0)) + " ago"
	if t.Sub(now) > time.Second { // the host's clock is known only to the second
		distance = "in " + duration.HumanDuration(t.Sub(now))
	}
	p.field(label, fmt.Sprintf("%s (%s)", report.Timestamp(t.Time), distance))
}

// drawMemberProblem draws what is wrong with a detail's member, if that affects the source.
func (p *page) drawMemberProblem(d report.Detail) {
	m := d.MemberView
	if m == nil || d.State == report.NotPlaced && !d.Eviction.InProgress() {
		return
	}
	if reason, message := m.Problem(); reason != "" {
		p.field(reason, message)
		p.field("What to do", m.Remedy())
		p.actions(m.ExplainAction())
	}
}
