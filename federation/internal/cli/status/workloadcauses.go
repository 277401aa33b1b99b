package status

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/cli/ref"
	"github.com/atoll-federation/atoll/federation/internal/cli/standing"
)

// schedulingRemedies are for the reasons of Scheduled.
var schedulingRemedies = map[standing.State]string{
	standing.NoClusters:        "correct its placement or its namespace's, or uncordon a member",
	standing.NotEnoughClusters: "widen its placement or its namespace's, uncordon or mend a member, or lower clusterCount",
	standing.NoReplacement:     "give it a member to move to: one that is Ready, uncordoned, past its cooldown, in its placement and without a copy",
	standing.FailoverExhausted: "it has failed wherever it went, so mend the application; failover resumes once its spec changes or a copy is Healthy",
	standing.AwaitingPurge:     "wait for the old copy's pods to go; force the eviction only if old and new may run together",
}

// awaited says what an eviction waits for where its message doesn't.
var awaited = map[v1alpha1.EvictionState]string{
	v1alpha1.EvictionWaiting:   "the move has not begun",
	v1alpha1.EvictionReplacing: "the old copy stays until the new one is Healthy",
	v1alpha1.EvictionPurging:   "the old copy is being deleted",
	v1alpha1.EvictionPurged:    "the old copy is gone",
	v1alpha1.EvictionMarking:   "the old copy is yet to be marked as evicted",
	v1alpha1.EvictionKept:      "the old copy stays, and Atoll no longer tends it",
}

func evictionMessage(e *standing.Eviction) string {
	return cmp.Or(e.Message, awaited[e.State])
}

// addWorkload adds the causes of all that is wrong with a workload.
func (l *causeList) addWorkload(f standing.Fleet, w *standing.Workload) {
	name, next := w.Ref().String(), "explain "+w.Ref().String()
	whole := func(v standing.Verdict) {
		like := cause{state: v.Reason, message: v.Message, remedy: schedulingRemedies[v.Reason], next: next}
		l.add(like, "workload "+gist(v.Message, w.Namespace, w.Name)).workloads.Insert(name)
	}
	var own standing.State
	switch {
	case w.Reason.IsFault(), w.Reason == standing.Unknown:
		own = w.Reason
		whole(w.Verdict)
	case w.Paused:
		own = standing.Paused
		l.add(cause{state: own, message: "nothing is written, deleted or moved for a paused workload", next: "resume " + name}, "workload").workloads.Insert(name)
	}
	// What is on its way, or held by a pause, is told by the member that it waits for.
	if reason := w.Scheduled.Reason; reason.IsProblem() && !slices.Contains([]standing.State{own, standing.Progressing, standing.Paused}, reason) {
		whole(w.Scheduled)
	}
	for _, c := range w.Standings {
		for _, found := range l.causesOfCopy(w, f.Member(c.Member), c, own) {
			found.workloads.Insert(name)
			found.members.Insert(c.Member)
		}
	}
}

// causesOfCopy leaves out the workload's own problem. m is nil if the member is not known.
func (l *causeList) causesOfCopy(w *standing.Workload, m *standing.Member, c standing.Copy, own standing.State) (causes []*cause) {
	next := "explain " + w.Ref().String()
	switch {
	case !c.State.IsProblem(), c.State == own:
	case c.State == standing.NamespaceNotSynced:
		causes = append(causes, l.add(cause{state: c.State, message: c.Message, next: "explain " + ref.Source.Named(w.Namespace).String()}, w.Namespace))
	default:
		causes = append(causes, l.causeOf(m, c.Standing, next, w.Namespace, w.Name))
	}
	switch health := c.Health; {
	case !c.Selected, !health.Reason.IsProblem(), own == standing.Unknown, c.State == standing.Standby:
	case health.Reason != standing.Unknown:
		causes = append(causes, l.add(cause{state: health.Reason, message: health.Message, next: next}, w.Ref().Key()))
	case m != nil && (!m.Ready || m.Agent.IsTroubled()):
		causes = append(causes, l.ailing(m))
	case !c.State.IsProblem():
		causes = append(causes, l.add(cause{state: health.Reason, message: cmp.Or(health.Message, "its health is not known"), next: next}, "health"))
	}
	if e := c.Eviction; e.IsUnderWay() {
		like := cause{state: standing.Evicting, title: fmt.Sprintf("%s (%s, %s)", standing.Evicting, e.Reason, e.State), message: evictionMessage(e), next: next}
		causes = append(causes, l.add(like, gist(like.message, w.Namespace, w.Name)))
	}
	return causes
}
