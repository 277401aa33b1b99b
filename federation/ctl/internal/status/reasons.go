package status

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/ctl/internal/cli"
	"github.com/atoll-federation/atoll/federation/ctl/internal/ref"
	"github.com/atoll-federation/atoll/federation/ctl/internal/standing"
	"github.com/atoll-federation/atoll/federation/internal/shortway"
)

// draw returns the page with the explanation on it.
func (e explanation) draw(p page) *page {
	p.warn(e.Outlook)
	switch {
	case e.Source != nil:
		p.drawSource(e.Source)
		p.drawDetails(e.Standings, func(d detail) string { return d.Member }, (*page).drawInMember)
	case e.Member != nil:
		p.drawMember(e.Member)
		p.drawDetails(e.Standings, func(d detail) string { return d.source.Name }, (*page).drawDetail)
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
	p.say("", lookOf(s.Reason).color, "%s: %s, %s", ref.Source.Named(s.Name), s.Reason, where)
	// A message that only repeats the first member's problem would say it twice.
	if ownProblem(s) != "" || s.Reason == standing.Synced && strings.Contains(s.Message, ";") {
		p.fact("Status", s.Message)
	}
	p.fact("Profiles", strings.Join(spec.Profiles, ", "))
	p.fact("Policies", fmt.Sprintf("on a conflict %s, on deletion %s, on deselection %s", spec.ConflictPolicy, spec.DeletionPolicy, spec.DeselectPolicy))
	if shortway.Owns(s.Object) {
		p.fact("Owner", "the host's Namespace of that name, whose labels, annotations and profiles it follows")
	}
	if s.Paused {
		p.command("To resume it", "%s resume %s", p.program, ref.Source.Named(s.Name))
	}
}

// remedies are for the reasons of Ready.
var remedies = map[string]string{
	v1alpha1.ReasonNeverConnected:     "wait for its first probes",
	v1alpha1.ReasonUnreachable:        "check its address, the network from the controller-manager to it, and its API server",
	v1alpha1.ReasonUnhealthy:          "check its control plane",
	v1alpha1.ReasonUnauthorized:       "renew its credential and rights, which joining it again does",
	v1alpha1.ReasonInvalidCredentials: "correct its Secret, or join it again",
	v1alpha1.ReasonNotAccepted:        "set spec.accepted to true",
	v1alpha1.ReasonDuplicateCluster:   "delete this Cluster, since an older one stands for the same member",
	v1alpha1.ReasonIdentityMismatch:   "correct its address, or spec.clusterID if it was rebuilt",
}

func (p *page) drawMember(m *standing.Member) {
	status := statusCell(*m)
	p.say("", status.color, "%s: %s, with %d of %s in sync", ref.Member.Named(m.Name), status.text, m.Synced, count(m.Placed, "source"))
	for _, c := range m.Object.Status.Conditions {
		p.fact(c.Type, strings.TrimSuffix(fmt.Sprintf("%s (%s) since %s: %s", c.Status, c.Reason, standing.Timestamp(c.LastTransitionTime.Time), c.Message), ": "))
	}
	p.fact("What to do", remedies[m.Reason])
	p.fact("Address", m.Object.Spec.APIEndpoint)
	p.fact("Version", m.KubernetesVersion)
	p.fact("Region", m.Region)
	p.fact("Labels", labels.Set(m.Labels).String())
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
	slices.SortStableFunc(sources, func(a, b standing.Source) int { return a.Reason.Compare(b.Reason) })
	for _, s := range sources {
		rows = append(rows, []cell{{text: s.Name}, stateCell(s.Reason), {text: ratio(s.Counts)}, {text: strings.Join(s.Object.Spec.Profiles, ",")}})
	}
	p.blank()
	p.lines = append(p.lines, p.table(rows, 3, 0)...)
}
