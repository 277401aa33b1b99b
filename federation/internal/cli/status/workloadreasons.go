package status

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/cli"
	"github.com/atoll-federation/atoll/federation/internal/cli/ref"
	"github.com/atoll-federation/atoll/federation/internal/cli/standing"
)

func (p *page) drawWorkload(w *standing.Workload, remarks []string) {
	spec := w.Object.Spec
	where := fmt.Sprintf("with %d of %s ready in %s", w.Ready, count(w.Wanted, "replica"), count(w.Placed, "member"))
	if w.Deleting {
		where = "being deleted"
	}
	p.say("", lookOf(w.State).color, "%s: %s, %s", w.Ref(), w.State, where)
	p.verdict(w.Scheduled)
	p.fact("What to do", schedulingRemedies[w.Scheduled.Reason])
	if w.Verdict != w.Scheduled {
		p.verdict(w.Verdict)
	}
	p.fact("Scheduling", describeScheduling(spec.Scheduling))
	p.fact("Failover", describeFailover(spec.Failover))
	if moves := w.Object.Status.Moves; moves > 0 {
		p.fact("Moves", fmt.Sprint(moves, " since a copy was last Healthy"))
	}
	p.fact("Policies", fmt.Sprintf("on a conflict %s, on deletion or deselection %s", spec.ConflictPolicy, spec.DeletionPolicy))
	for _, remark := range remarks {
		if !strings.Contains(w.Scheduled.Message+w.Message, remark) {
			p.say(gap, cli.Yellow, "Note: %s", remark)
		}
	}
	if w.Paused {
		p.command("To resume it", "%s resume %s", p.program, w.Ref())
	}
}

func (p *page) verdict(v standing.Verdict) {
	p.say(gap, cli.Plain, "%s", join(": ", string(v.Reason), v.Message))
}

func describeScheduling(s v1alpha1.Scheduling) string {
	members := "in every member that matches"
	if s.ClusterCount != nil {
		members = "in " + count(int(*s.ClusterCount), "member")
	}
	if s.SpreadBy != "" {
		members += ", spread by " + string(s.SpreadBy)
	}
	return members + "; replicas are " + string(cmp.Or(s.ReplicaMode, v1alpha1.ReplicaModeDuplicated))
}

// describeFailover counts on the defaults that the host has filled in.
func describeFailover(f *v1alpha1.Failover) string {
	const never = "it never moves by itself"
	if f == nil {
		return never
	}
	phrase := func(format string, seconds *int32) string {
		if seconds == nil {
			return ""
		}
		return fmt.Sprintf(format, duration.HumanDuration(time.Duration(*seconds)*time.Second))
	}
	var application, cluster string
	if a := f.Application; a != nil {
		application = join(", ", phrase("once a copy has been Unhealthy for %s", a.TolerationSeconds), phrase("not counting a start-up of %s at most", a.StartupSeconds))
	}
	if f.Cluster != nil {
		cluster = phrase("once a member has been down for %s", f.Cluster.TolerationSeconds)
	}
	return join("; ", cmp.Or(join("; ", application, cluster), never),
		join(", ", "purge "+string(f.PurgeMode), phrase("within %s", f.GracePeriodSeconds)), phrase("cooldown %s", f.CooldownSeconds))
}

// drawCopyInMember adds what ails the member, as drawInMember does.
func (p *page) drawCopyInMember(d workloadDetail, now time.Time) {
	p.drawCopy(d, now)
	if d.member != nil && (d.State != standing.NotPlaced || d.Eviction.IsUnderWay()) {
		p.drawAilment(d.member)
	}
}

func (p *page) drawCopy(d workloadDetail, now time.Time) {
	switch why, isPick := strings.CutPrefix(d.Placement, "picked "); {
	case why == "":
		p.fact("In place of", d.Replaces)
	case d.Selected:
		p.fact("Picked", why)
	case isPick: // which its status doesn't say yet
		p.fact("About to be picked", why)
	default:
		p.fact("Not picked", why)
	}
	for _, o := range d.Overrides {
		p.fact("Override", o.String())
	}
	if d.Selected {
		p.fact("Health", join(": ", fmt.Sprintf("%s, with %d of %s ready", d.Health.Reason, d.Ready, count(d.Wanted, "replica")), d.Health.Message))
	}
	p.moment("Starting since", d.StartingSince, now)
	p.moment("Unhealthy since", d.UnhealthySince, now)
	p.moment("Member down since", d.DownSince, now)
	if !d.Eviction.IsUnderWay() {
		p.moment("Moves, if nothing changes, at", &d.Due, now)
	}
	if d.Eviction != nil {
		p.drawEviction(d, now)
	}
	switch {
	case d.Removal != nil:
		p.fact("Removal", d.Message)
	case len(d.Problems) == 0 && d.Message != d.workload.Message: // which is said at the top
		p.fact(string(d.State), d.Message)
	}
	for _, problem := range d.Problems {
		p.fact(string(problem.Reason), problem.String())
	}
	p.drawCopyRemedies(d)
}

func (p *page) drawEviction(d workloadDetail, now time.Time) {
	e := d.Eviction
	how := join(", ", string(e.Reason), string(e.PurgeMode), map[bool]string{true: "forced"}[e.Forced])
	p.fact("Eviction", fmt.Sprintf("%s (%s): %s", e.State, how, evictionMessage(e)))
	p.moment(map[bool]string{true: "Due since", false: "Evicted at"}[e.State == v1alpha1.EvictionWaiting], &e.Since, now)
	p.moment("Grace period runs since", e.GraceSince, now)
}

// moment leaves out a time that is unset.
func (p *page) moment(label string, t *metav1.Time, now time.Time) {
	switch {
	case t.IsZero():
	case t.Sub(now) > time.Second: // the host's clock is known only to the second
		p.fact(label, fmt.Sprintf("%s (in %s)", standing.Timestamp(t.Time), duration.HumanDuration(t.Sub(now))))
	default:
		p.fact(label, fmt.Sprintf("%s (%s ago)", standing.Timestamp(t.Time), duration.HumanDuration(max(now.Sub(t.Time), 0))))
	}
}

func (p *page) drawCopyRemedies(d workloadDetail) {
	w, e := d.workload, d.Eviction
	switch {
	case d.State == standing.NamespaceNotSynced:
		p.command("Next", "%s explain %s", p.program, ref.Source.Named(w.Namespace))
	case d.State == standing.Paused && d.member != nil && d.member.Paused:
		p.command("To resume the member", "%s resume %s", p.program, ref.Member.Named(d.Member))
	case d.Removal != nil:
		if d.Removal.Hold != "" && !d.Removal.Approved {
			p.command("To approve", "%s approve %s", p.program, w.Ref())
		}
		p.command(cancelLabel(d.State, w.Deleting), `kubectl -n %s patch fedwl %s --type merge -p '{"spec":{"deletionPolicy":"Retain"}}'`, w.Namespace, w.Name)
	}
	switch {
	case e == nil:
	case e.State == v1alpha1.EvictionKept:
		p.command("To see what is left", "%s orphans %s --member %s", p.program, w.Namespace, d.Member)
	case e.State == v1alpha1.EvictionWaiting && e.Reason == v1alpha1.EvictionManual:
		p.command("To withdraw it", "kubectl -n %s annotate fedwl %s %s-", w.Namespace, w.Name, v1alpha1.AnnotationEvictPrefix+d.Member)
	case e.Blocks:
		p.command("To start the new copy while old pods may still run", "%s evict %s --from %s --force", p.program, w.Ref(), d.Member)
	}
}

// drawWorkloadsOf lists a member's workloads, problems first.
func (p *page) drawWorkloadsOf(details []workloadDetail) {
	if len(details) == 0 {
		return
	}
	details = slices.Clone(details)
	slices.SortStableFunc(details, func(a, b workloadDetail) int { return a.heading().Compare(b.heading()) })
	rows := [][]cell{heading("WORKLOAD", "STATUS", "READY", "EVICTION")}
	for _, d := range details {
		ready, eviction := "-", "-"
		if d.Selected {
			ready = readiness(d.Replicas)
		}
		if d.Eviction != nil {
			eviction = cli.Line(fmt.Sprintf("%s (%s)", d.Eviction.State, d.Eviction.Reason))
		} else if !d.Due.IsZero() {
			eviction = "due at " + standing.Timestamp(d.Due.Time)
		}
		rows = append(rows, []cell{{text: d.workload.Ref().Key()}, stateCell(d.heading()), {text: ready}, {text: eviction}})
	}
	p.blank()
	p.lines = append(p.lines, p.table(rows, 0)...)
	if first := details[0]; first.heading().IsProblem() {
		p.command("Next", "%s explain %s", p.program, first.workload.Ref())
	}
}
