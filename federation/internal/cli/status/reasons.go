package status

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/atoll-federation/atoll/federation/internal/cli"
	"github.com/atoll-federation/atoll/federation/internal/cli/ref"
	"github.com/atoll-federation/atoll/federation/internal/cli/standing"
	"github.com/atoll-federation/atoll/federation/internal/render"
)

// draw returns the page with the explanation on it.
func (e explanation) draw(p page) *page {
	p.warn(e.Outlook)
	switch {
	case e.Source != nil:
		p.drawSource(e.Source)
		drawDetails(&p, e.Standings, func(d detail) string { return d.Member }, (*page).drawInMember)
	case e.Member != nil:
		p.drawMember(e.Member)
		drawDetails(&p, e.Standings, func(d detail) string { return d.source.Name }, (*page).drawDetail)
		p.drawWorkloadsOf(e.WorkloadStandings)
	case e.Workload != nil:
		p.drawWorkload(e.Workload, e.Remarks)
		drawDetails(&p, e.WorkloadStandings, func(d workloadDetail) string { return d.Member }, func(p *page, d workloadDetail) { p.drawCopyInMember(d, e.now) })
	default:
		p.drawUsage(e.Profile)
	}
	return &p
}

// fact leaves out one that is empty.
func (p *page) fact(label, value string) {
	if value != "" {
		p.say(gap, cli.Plain, "%s: %s", label, value)
	}
}

func (p *page) drawSource(s *standing.Source) {
	spec := s.Object.Spec
	where := fmt.Sprintf("in sync in %d of %s", s.Synced, count(s.Placed, "member"))
	if s.Deleting {
		where = "being deleted"
	}
	p.say("", lookOf(verdictOf(s)).color, "%s: %s, %s", ref.Source.Named(s.Name), verdictOf(s), where)
	// A message that only repeats the first member's problem would say it twice.
	if ownProblem(s) != "" || s.Reason == standing.Synced && strings.Contains(s.Message, ";") {
		p.fact("Status", s.Message)
	}
	p.fact("Profiles", strings.Join(spec.Profiles, ", "))
	p.fact("Policies", fmt.Sprintf("on a conflict %s, on deletion %s, on deselection %s", spec.ConflictPolicy, spec.DeletionPolicy, spec.DeselectPolicy))
	if render.IsAutoFederated(s.Object) {
		p.fact("Owner", "the host's Namespace of that name, whose labels, annotations and profiles it follows")
	}
	if s.Paused {
		p.command("To resume it", "%s resume %s", p.program, ref.Source.Named(s.Name))
	}
}

func (p *page) drawMember(m *standing.Member) {
	status := statusCell(*m)
	p.say("", status.color, "%s: %s, with %d of %s in sync", ref.Member.Named(m.Name), status.text, m.Synced, count(m.Placed, "source"))
	for _, c := range m.Object.Status.Conditions {
		p.fact(c.Type, strings.TrimSuffix(fmt.Sprintf("%s (%s) since %s: %s", c.Status, c.Reason, standing.Timestamp(c.LastTransitionTime.Time), c.Message), ": "))
	}
	p.drawRemedy(m)
	if m.IsStandby() && !m.Agent.HasObjection() {
		p.fact("Standby", "it follows a host that it prefers, and applies this one's sources only while that is away")
	}
	if m.Agent != nil {
		p.fact("Mode", string(m.Mode))
		p.fact("Agent", m.Agent.Version)
	}
	p.fact("Address", m.Object.Spec.APIEndpoint)
	p.fact("Version", m.KubernetesVersion)
	p.fact("Region", m.Region)
	p.fact("Labels", labels.Set(m.Labels).String())
	if m.Unschedulable {
		p.command("It takes no new workloads. To end that", "%s uncordon %s", p.program, m.Name)
	}
	if m.Paused {
		p.command("To resume it", "%s resume %s", p.program, ref.Member.Named(m.Name))
	}
}

func (p *page) drawUsage(u *usage) {
	name, users := ref.Profile.Named(u.Name), count(len(u.UsedBy), "source")
	if u.Exists {
		p.say("", cli.Bold, "%s is used by %s", name, users)
	} else {
		p.say("", cli.Red, "%s doesn't exist, but is named by %s, for which nothing changes in the members", name, users)
	}
	if len(u.UsedBy) == 0 {
		return
	}
	sources, rows := slices.Clone(u.UsedBy), [][]cell{heading("SOURCE", "REASON", "IN SYNC", "PROFILES")}
	slices.SortStableFunc(sources, func(a, b standing.Source) int { return verdictOf(&a).Compare(verdictOf(&b)) })
	for _, s := range sources {
		rows = append(rows, []cell{{text: s.Name}, stateCell(verdictOf(&s)), {text: ratio(s.Counts)}, {text: strings.Join(s.Object.Spec.Profiles, ",")}})
	}
	p.blank()
	p.lines = append(p.lines, p.table(rows, 3, 0)...)
}
