package workload

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/baseline"
	"github.com/atoll-federation/atoll/federation/internal/delivery"
	"github.com/atoll-federation/atoll/federation/internal/failover"
	"github.com/atoll-federation/atoll/federation/internal/origins"
	"github.com/atoll-federation/atoll/federation/internal/placement"
	"github.com/atoll-federation/atoll/federation/internal/synced"
	"github.com/atoll-federation/atoll/federation/internal/text"
)

// maxHealthMessage is the limit of a copy's message in the schema.
const maxHealthMessage = 256

var removed = map[v1alpha1.DeletionPolicy]string{v1alpha1.DeletionPolicyDelete: "the workload's objects there"}

// status keeps conditions that others set.
func (a *assessment) status(o synced.Overview) v1alpha1.FederatedWorkloadStatus {
	source := a.source
	report := o.Report(synced.Subject{
		ObjectMeta: &source.ObjectMeta, Kubectl: "-n " + source.Namespace + " fedwl " + source.Name, Atollctl: "fedwl/" + keyOf(source),
		Removed: removed, DeselectField: "deletionPolicy",
	})
	status := v1alpha1.FederatedWorkloadStatus{
		ObservedGeneration: source.Generation, Placed: int32(len(a.decision.Clusters)), Synced: report.Synced,
		Clusters: slices.Clone(a.decision.Clusters), Evictions: slices.Clone(a.decision.Evictions), Moves: a.decision.Moves,
		Problems: report.Problems, Ledger: a.removals.Ledger, Conditions: source.Status.Conditions,
	}
	entries := failover.State{Clusters: status.Clusters}
	for i := range a.members {
		m := &a.members[i]
		entry := entries.Copy(m.Name)
		if entry == nil {
			continue
		}
		if entry.Message, entry.SyncedDigest = text.Line(entry.Message, maxHealthMessage), ""; a.standingIn(m).InSync() {
			entry.SyncedDigest = m.wished.digest
		}
		if entry.Health == v1alpha1.HealthHealthy {
			status.Healthy++
		}
	}
	for i := range status.Evictions {
		status.Evictions[i].Message = text.Message(status.Evictions[i].Message)
	}

	set := func(conditionType, reason, message string) {
		status.Conditions = synced.WithCondition(status.Conditions, conditionType, reason, message, source.Generation, a.now)
	}
	reason, message := a.scheduled()
	set(v1alpha1.ConditionScheduled, reason, message)
	set(v1alpha1.ConditionSynced, report.Reason, report.Message)
	health, message := healthOf(status)
	set(v1alpha1.ConditionHealthy, string(health), message)
	return status
}

func (a *assessment) scheduled() (reason, message string) {
	switch {
	case a.fault != nil:
		return a.fault.Reason, a.fault.Message
	case a.isPaused():
		return v1alpha1.ReasonPaused, "paused, so nothing is picked or moved"
	case a.isDeleting():
		return v1alpha1.ReasonProgressing, "being deleted, so nothing is picked or moved"
	}
	return a.decision.Reason, a.decision.Message
}

var worstFirst = []v1alpha1.Health{v1alpha1.HealthUnhealthy, v1alpha1.HealthUnknown, v1alpha1.HealthDegraded, v1alpha1.HealthHealthy}

// healthOf returns the health of the copy that is worst off.
func healthOf(status v1alpha1.FederatedWorkloadStatus) (v1alpha1.Health, string) {
	if len(status.Clusters) == 0 {
		return v1alpha1.HealthUnknown, "it is placed in no member"
	}
	worst := slices.MinFunc(status.Clusters, func(a, b v1alpha1.WorkloadCluster) int {
		return cmp.Compare(slices.Index(worstFirst, a.Health), slices.Index(worstFirst, b.Health))
	})
	message := fmt.Sprintf("Healthy in %d of %d members", status.Healthy, status.Placed)
	if worst.Health != v1alpha1.HealthHealthy {
		message += "; " + worst.Name + ": " + worst.Message
	}
	return worst.Health, message
}

// overview must be made after the lanes have got their orders.
func (a *assessment) overview() synced.Overview {
	o := synced.Overview{
		Fault: a.fault, Paused: a.isPaused(), Ledger: a.removals.Ledger, Delay: a.DeletionDelay,
		WhyNone: "it is placed in no member (see the condition Scheduled)", Remarks: a.remarks(), UnusableCopies: a.unusableCopies(),
	}
	for i := range a.members {
		m := &a.members[i]
		s := a.standingIn(m)
		switch role, pending := a.decision.Role(m.Name, m.ID), a.removals.Of(m.Name); {
		case pending != nil:
			if s = synced.StandingOf(m.Target); a.isStored && a.removals.IsDue(m.Name, a.source.Status.Ledger) {
				s.Result = m.result
			}
			o.Leaving = append(o.Leaving, synced.Leaving{Standing: s, Removal: *pending, Paused: m.Paused || a.isPaused()})
		case a.isDeleting():
		case role == failover.Run:
			o.Placed = append(o.Placed, s)
		case role == m.role && (role == failover.Mark || a.decision.Purge.Has(m.Name)) && isRefused(s.Result):
			o.Evicted = append(o.Evicted, s)
		}
	}
	return o
}

// isRefused reports whether a member stands in the way of an eviction, rather than being slow or away.
func isRefused(result delivery.Result) bool {
	return result.Settled && slices.ContainsFunc(result.Problems, func(p delivery.Problem) bool { return p.Reason == v1alpha1.ReasonApplyFailed })
}

// standingIn tells nothing of the objects in a namespace that the workload has no right to yet.
func (a *assessment) standingIn(m *member) synced.Standing {
	s := synced.StandingOf(m.Target)
	switch {
	case m.role != a.decision.Role(m.Name, m.ID):
	case m.runs() && m.footing.fence != "":
		s.Result = delivery.Result{Settled: true, Problems: []delivery.Problem{{Reason: v1alpha1.ReasonNamespaceNotSynced, Message: m.footing.fence}}}
	case m.role != failover.Run || !a.dividesAnew:
		s.Result = m.result
	}
	return s
}

// unusableCopies is about the members that the workload is in.
func (a *assessment) unusableCopies() *synced.Fault {
	byName := map[string]baseline.Copy{}
	for _, c := range a.copies {
		for _, wished := range c.wished {
			if other, known := byName[wished.String()]; !known || wished.Entry < other.Entry {
				byName[wished.String()] = wished
			}
		}
	}
	var wished []baseline.Copy
	var found []*origins.Origin
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		wished, found = append(wished, byName[name]), append(found, a.origins.Get(a.source.Namespace, byName[name].Ref))
	}
	return synced.UnusableCopies(wished, found)
}

// remarks are about what is allowed, but is more likely a slip.
func (a *assessment) remarks() (remarks []string) {
	if a.wish == nil {
		return nil
	}
	if stranded := a.stranded(); stranded != "" {
		remarks = append(remarks, stranded)
	}
	if a.source.Spec.ConflictPolicy == v1alpha1.ConflictPolicyAdopt && !a.owner.Adopt {
		remarks = append(remarks, "conflictPolicy: Adopt has no effect, since fedns "+a.source.Namespace+" doesn't have it too")
	}
	candidates := a.candidates()
	for _, key := range slices.Sorted(maps.Keys(a.source.Annotations)) {
		switch name, asks := strings.CutPrefix(key, v1alpha1.AnnotationEvictPrefix); {
		case !asks:
		case !slices.ContainsFunc(candidates, func(c placement.Candidate) bool { return c.Name == name }):
			remarks = append(remarks, fmt.Sprintf("the annotation %s is ignored, since no such member is registered", key))
		case !slices.Contains(requests, a.source.Annotations[key]):
			remarks = append(remarks, fmt.Sprintf("the annotation %s is ignored, since its value is none of %s", key, text.List(requests)))
		}
	}
	return slices.Concat(remarks, a.wish.contestedReplicas(), synced.Slips(a.wish.rule.Unregistered(candidates), a.wish.contents.Idle(candidates)))
}

// stranded returns the warning about dependencies that a failover would leave behind, if there are any.
func (a *assessment) stranded() string {
	if a.wish == nil || a.wish.spec.Failover == nil {
		return ""
	}
	names := sets.New[string]()
	for _, c := range a.copies {
		for _, ref := range c.stranded {
			names.Insert(ref.String())
		}
	}
	if len(names) == 0 {
		return ""
	}
	return "its pods name " + text.List(sets.List(names)) + ", which would not follow in a failover: set propagateDependencies, or name them in copies"
}
