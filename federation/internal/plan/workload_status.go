package plan

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/failover"
	"github.com/atoll-federation/atoll/federation/internal/health"
	"github.com/atoll-federation/atoll/federation/internal/model"
	"github.com/atoll-federation/atoll/federation/internal/placement"
	"github.com/atoll-federation/atoll/federation/internal/render"
	"github.com/atoll-federation/atoll/util/text"
)

func (w *workloadPlanner) status() StatusUpdate {
	summary := w.summarize()
	updated := *w.workload
	updated.Status = w.buildStatus(summary)
	update := StatusUpdate{
		Object:  &updated,
		Changed: !equality.Semantic.DeepEqual(updated.Status, w.workload.Status),
		State:   w.State,
	}
	if !update.Changed {
		return update
	}

	for index := range w.instances {
		if w.instances[index].role != failover.Run || len(summary.placed) == 0 {
			continue
		}
		m := w.instanceResult(index)
		if m.isAwaited() && !waitsForStep(m.result) {
			update.Awaited = append(update.Awaited, index)
		}
	}
	if len(update.Awaited) > 0 && w.mayDelay(updated.Status) {
		update.MaxDelay = MaxStatusDelay
	}
	update.Evictions = w.decision.Begun
	update.Events = w.events(updated.Status)
	update.State.workload.dependencyWarning = w.dependencyWarning()
	return update
}

func (w *workloadPlanner) summarize() *summary {
	s := w.newSummary()
	s.copiesErr = w.copiesErr()
	s.warnings = slices.Concat(s.warnings, w.warnings(), w.revisionWarnings())
	s.whyNoMembers = "it is placed in no member (see the condition Scheduled)"
	s.expectsMembers = w.decision.Reason == v1alpha1.ReasonProgressing || w.decision.Reason == v1alpha1.ReasonAwaitingPurge
	for index, i := range w.instances {
		name := i.member.Name
		if r := w.Members[index].Removal; r != nil {
			m := memberResult{member: i.member}
			if w.isRemovalDue(name) {
				m = w.memberResult(index)
			}
			s.addIfLeaving(m, r)
			continue
		}
		if w.isDeleting() {
			continue
		}
		m := w.instanceResult(index)
		role := w.decision.Role(name, i.member.ClusterID)
		evicting := role == i.role && (role == failover.Annotate || w.decision.Purge.Has(name))
		isHeld := m.result.HasProblem(v1alpha1.ReasonDeletionHeld)
		if role == failover.Run {
			s.placed = append(s.placed, m)
		} else if evicting && m.result.Settled && (m.result.HasProblem(v1alpha1.ReasonApplyFailed) || isHeld) {
			s.evicting = append(s.evicting, m)
		}
	}
	return s
}

// instanceResult returns the result that the status shows for a member. It is pending if the decision is about to change
// what the member gets. It reveals nothing about the objects in a namespace that the workload may not use yet.
func (w *workloadPlanner) instanceResult(index int) memberResult {
	i := &w.instances[index]
	pending := memberResult{member: i.member}
	switch {
	case i.role != w.decision.Role(i.member.Name, i.member.ClusterID):
		return pending
	case i.hasObjects() && i.namespace.blockedBy != "":
		problem := model.Problem{Reason: v1alpha1.ReasonNamespaceNotSynced, Message: i.namespace.blockedBy}
		return memberResult{member: i.member, result: problemResult(&problem)}
	case i.hasObjects() && i.problem != nil:
		return memberResult{member: i.member, result: problemResult(i.problem)}
	case i.role == failover.Run && (w.sharesChange || w.isOnlyObserved(i)):
		return pending
	}
	m := w.memberResult(index)
	if i.excluded && !w.isPaused() && !i.member.Paused && m.result.HasProblem(v1alpha1.ReasonPaused) {
		m.result.Problems = []model.Problem{{
			Reason:  v1alpha1.ReasonProgressing,
			Message: "the placement doesn't select the member, so its instance gets no change (see the condition Scheduled)",
		}}
	}
	return m
}

// isOnlyObserved reports whether a scheduled instance's order is paused only until the member has reported its replicas.
func (w *workloadPlanner) isOnlyObserved(i *instance) bool {
	return w.stored.Instance(i.member.Name).Recovered && i.result.Health != nil
}

func (w *workloadPlanner) buildStatus(summary *summary) v1alpha1.FederatedWorkloadStatus {
	synced := summary.build()
	status := v1alpha1.FederatedWorkloadStatus{
		ObservedGeneration: w.source.Generation,
		Placed:             int32(len(w.decision.Clusters)),
		Synced:             synced.synced,
		Clusters:           slices.Clone(w.decision.Clusters),
		Evictions:          slices.Clone(w.decision.Evictions),
		PendingMoves:       w.pendingMoves,
		Moves:              w.decision.Moves,
		Problems:           synced.problems,
		Ledger:             w.removals.Ledger,
		Revision:           w.revisionStatus(),
		Rollout:            w.rolloutStatus(),
		Inventory:          w.inventory,
	}
	for i := range status.Clusters {
		entry := &status.Clusters[i]
		index, _ := model.FindMember(w.in.Members, entry.Name) // a decision has only registered members
		entry.Message = text.Shorten(entry.Message, health.MaxMessage)
		entry.SyncedDigest = ""
		if w.instanceResult(index).inSync() {
			entry.SyncedDigest = w.instances[index].desired.Digest
		}
	}
	for i := range status.Evictions {
		status.Evictions[i].Message = text.Message(status.Evictions[i].Message)
	}

	scheduledReason, scheduledMessage := w.scheduledCondition()
	w.recordReleases(&status)
	healthy, worst, healthMessage := healthyCondition(status.Clusters)
	status.Healthy = healthy
	status.Conditions = w.withCondition(w.source.Conditions, v1alpha1.ConditionScheduled, scheduledReason, scheduledMessage)
	status.Conditions = w.withCondition(status.Conditions, v1alpha1.ConditionSynced, synced.reason, synced.message)
	status.Conditions = w.withCondition(status.Conditions, v1alpha1.ConditionHealthy, string(worst), healthMessage)
	checkHealth := func(m memberResult) *readiness {
		return w.instanceReadiness(m, w.decision.Instance(m.member.Name), failover.PolicyOf(w.workload.Spec.Failover))
	}
	status.Conditions = w.readiness(summary, checkHealth).setIn(status.Conditions, w.source.Generation, w.in.Now)
	return status
}

func (w *workloadPlanner) scheduledCondition() (reason, message string) {
	switch {
	case w.specErr != nil:
		return w.specErr.Reason, w.specErr.Message
	case w.isPaused():
		return v1alpha1.ReasonPaused, "the workload is paused, so it is not scheduled or moved"
	case w.isDeleting():
		return v1alpha1.ReasonProgressing, "the workload is being deleted"
	}
	return w.decision.Reason, w.decision.Message
}

// mayDelay reports whether a status changes nothing that a later decision depends on, so that writing it can wait.
func (w *workloadPlanner) mayDelay(status v1alpha1.FederatedWorkloadStatus) bool {
	sameJobsAndTimers := func(a, b v1alpha1.WorkloadCluster) bool {
		sameTimers := a.UnhealthySince.Equal(b.UnhealthySince) && a.DownSince.Equal(b.DownSince)
		return len(a.Jobs) == len(b.Jobs) && a.Completed == b.Completed && (w.workload.Spec.Failover == nil || sameTimers)
	}
	stored := w.workload.Status
	return w.specErr == nil &&
		!w.awaitsStatus &&
		stored.Revision.Name == status.Revision.Name &&
		onlyAddsMembers(stored.Ledger, status.Ledger) &&
		equality.Semantic.DeepEqual(stored.Evictions, status.Evictions) &&
		equality.Semantic.DeepEqual(stored.PendingMoves, status.PendingMoves) &&
		slices.EqualFunc(w.stored.Clusters, status.Clusters, sameJobsAndTimers)
}

func (w *workloadPlanner) events(status v1alpha1.FederatedWorkloadStatus) []Event {
	var events []Event
	for _, e := range w.decision.Begun {
		eventType := corev1.EventTypeWarning
		if e.Reason == v1alpha1.EvictionManual {
			eventType = corev1.EventTypeNormal
		}
		message := fmt.Sprintf("evicted from %s (%s, purgeMode %s); %s", e.Cluster, e.Reason, e.PurgeMode, e.Message)
		events = append(events, Event{Type: eventType, Reason: "Evicted", Message: message, Important: true})
	}
	// Scheduled and Synced say the same about a workload that is frozen or invalid, or that runs nowhere. One event is enough.
	stopped := w.isFrozen() || w.specErr != nil
	if !stopped {
		events = append(events, w.conditionEvents(status.Conditions, v1alpha1.ConditionScheduled)...)
	}
	if stopped || status.Placed > 0 || len(status.Problems) > 0 {
		events = append(events, w.syncedEvents(status.Conditions)...)
	}
	if warning := w.dependencyWarning(); w.isNewDependencyWarning(warning) {
		events = append(events, Event{Type: corev1.EventTypeWarning, Reason: "DependenciesStayBehind", Message: warning})
	}
	return events
}

// isNewDependencyWarning reports whether a warning needs an event. It also looks for the warning in the stored status, so
// that a restart repeats no event.
func (w *workloadPlanner) isNewDependencyWarning(warning string) bool {
	if warning == "" || warning == w.State.workload.dependencyWarning {
		return false
	}
	return !slices.ContainsFunc(w.source.Conditions, func(c metav1.Condition) bool {
		return strings.Contains(c.Message, warning)
	})
}

// copiesErr returns the error for the copies that some instance needs and that can't be made, or nil.
func (w *workloadPlanner) copiesErr() *render.SpecError {
	byName := map[string]render.Copy{}
	for _, copies := range w.copies {
		for _, c := range copies.Desired {
			// Of several entries that ask for one copy, always name the same, so that the message is stable.
			if other, found := byName[c.String()]; !found || c.Entry < other.Entry {
				byName[c.String()] = c
			}
		}
	}
	sorted := slices.SortedFunc(maps.Values(byName), func(a, b render.Copy) int { return cmp.Compare(a.String(), b.String()) })
	return render.CheckCopies(sorted, w.in.Origin)
}

// warnings are about what is allowed, but is likely to be a mistake.
func (w *workloadPlanner) warnings() []string {
	if w.revision == nil {
		return nil
	}
	var warnings []string
	if warning := w.dependencyWarning(); warning != "" {
		warnings = append(warnings, warning)
	}
	if w.workload.Spec.ConflictPolicy == v1alpha1.ConflictPolicyAdopt && !w.owner.Adopt {
		warnings = append(warnings, "conflictPolicy: Adopt has no effect, since fedns "+w.namespace.name+" doesn't have it too")
	}
	for _, key := range slices.Sorted(maps.Keys(w.source.Annotations)) {
		member, isRequest := strings.CutPrefix(key, v1alpha1.AnnotationEvictPrefix)
		if !isRequest {
			continue
		}
		if _, registered := model.FindMember(w.in.Members, member); !registered {
			warnings = append(warnings, fmt.Sprintf("the annotation %s is ignored, since no such member is registered", key))
		} else if !slices.Contains(evictionRequests, w.source.Annotations[key]) {
			warnings = append(warnings, fmt.Sprintf(
				"the annotation %s is ignored, since its value is none of %s", key, text.List(evictionRequests)))
		}
	}
	return slices.Concat(
		warnings,
		w.leftOutWarnings(),
		w.revision.ClaimWarnings(),
		placementWarnings(w.revision.Placement, w.revision.Contents, w.in.Members),
	)
}

// leftOutWarnings names the members that the workload would be scheduled to if they had its kinds.
func (w *workloadPlanner) leftOutWarnings() []string {
	byReason := map[placement.Reason][]string{}
	for _, member := range w.in.Members {
		if reason := w.lacksKinds(member); reason != placement.Placed && w.decision.NotScheduled[member.Name] == reason {
			byReason[reason] = append(byReason[reason], member.Name)
		}
	}
	var warnings []string
	for _, reason := range slices.Sorted(maps.Keys(byReason)) {
		warnings = append(warnings, fmt.Sprintf("not scheduled to %s: %s", text.List(byReason[reason]), reason))
	}
	return warnings
}

// dependencyWarning names the Secrets and ConfigMaps that the pods need and that a failover would not carry along. It
// returns "" if there are none.
func (w *workloadPlanner) dependencyWarning() string {
	if w.revision == nil || w.revision.Spec.Failover == nil {
		return ""
	}
	names := sets.New[string]()
	for _, copies := range w.copies {
		for _, ref := range copies.NotPropagated {
			names.Insert(ref.String())
		}
	}
	if names.Len() == 0 {
		return ""
	}
	return "its pods name " + text.List(sets.List(names)) +
		", which would not follow in a failover: set propagateDependencies, or name them in copies"
}

func (w *workloadPlanner) describe(outcome *Outcome) {
	outcome.Warnings = w.warnings()
	outcome.addRollout(w.staged, w.source.Strategy, w.rolloutMember)
	outcome.EvictionDue = w.decision.EvictionDue
	outcome.copiesErr = w.copiesErr()
	if w.decision.Reason == v1alpha1.ReasonNoClusters {
		outcome.schedulingErr = &render.SpecError{Reason: w.decision.Reason, Message: w.decision.Message}
	}
	outcome.Why = make(map[string]string, len(w.instances))
	for index := range w.instances {
		i := &w.instances[index]
		outcome.Why[i.member.Name] = w.explain(i)
		if i.hasObjects() {
			outcome.addMember(i.member.Name, i.values, i.problem)
		}
	}
}

// explain says why the workload is scheduled to a member, or why it is not.
func (w *workloadPlanner) explain(i *instance) string {
	member := *i.member
	entry := w.decision.Instance(member.Name)
	scheduled := entry != nil
	_, whyFrozen := w.scheduledCondition()
	m := w.decision.PendingMove(member.Name)
	if scheduled && m != nil {
		return "its share has shrunk, and " + m.Message
	}
	if scheduled && entry.Replaces != "" {
		return "scheduled here in place of " + entry.Replaces
	}
	if w.revision == nil || w.namespace.missing != nil {
		if scheduled {
			return "scheduled here earlier; " + whyFrozen
		}
		return whyFrozen
	}

	c := w.candidate(i)
	reason := cmp.Or(w.decision.NotScheduled[member.Name], c.Excluded, c.Refused)
	switch {
	case scheduled && c.Excluded != placement.Placed:
		return "it keeps its instance, although the member is " + string(c.Excluded)
	case scheduled && w.revision.Request.Count > 0:
		return "scheduled here to meet clusterCount, and stays here; " + w.revision.Placement.Explain(member)
	case scheduled, !w.revision.Placement.Matches(member):
		return w.revision.Placement.Explain(member)
	case reason == placement.Placed:
		return whyFrozen
	}
	return "the member is " + string(reason)
}
