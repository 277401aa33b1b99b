package plan

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/failover"
	"github.com/atoll-federation/atoll/federation/internal/render"
)

// maxAddonClusters is the schema's limit on status.clusters.
const maxAddonClusters = 1000

func (a *addonPlanner) status() StatusUpdate {
	summary := a.newSummary()
	summary.copiesErr = a.copiesErr()
	summary.warnings = slices.Concat(a.warnings(), a.revisionWarnings())
	summary.whyNoMembers = a.whyNoMembers(a.notPlaced)
	update := StatusUpdate{State: a.State}
	for index, i := range a.instances {
		m := a.memberResult(index)
		if i.role != failover.Run {
			summary.addIfLeaving(m, a.Members[index].Removal)
			continue
		}
		summary.placed = append(summary.placed, m)
		entry := a.next.Instance(i.member.Name)
		entry.SyncedDigest = ""
		if m.inSync() {
			entry.SyncedDigest = i.desired.Digest
		}
		if m.isAwaited() && !waitsForStep(m.result) {
			update.Awaited = append(update.Awaited, index)
		}
	}

	updated := *a.addon
	updated.Status = a.buildStatus(summary)
	stored := a.addon.Status
	update.Object = &updated
	update.Changed = !equality.Semantic.DeepEqual(updated.Status, stored)
	if !update.Changed {
		return update
	}
	update.Events = a.syncedEvents(updated.Status.Conditions)
	mayDelay := a.specErr == nil && stored.Revision.Name == updated.Status.Revision.Name && onlyAddsMembers(stored.Ledger, a.removals.Ledger)
	if len(update.Awaited) > 0 && mayDelay {
		update.MaxDelay = MaxStatusDelay
	}
	return update
}

func (a *addonPlanner) buildStatus(summary *summary) v1alpha1.FederatedAddonStatus {
	synced := summary.build()
	healthy, worst, healthMessage := healthyCondition(a.next.Clusters)
	checkHealth := func(m memberResult) *readiness {
		return a.instanceReadiness(m, a.next.Instance(m.member.Name), failover.PolicyOf(nil))
	}
	conditions := a.withCondition(a.source.Conditions, v1alpha1.ConditionSynced, synced.reason, synced.message)
	conditions = a.withCondition(conditions, v1alpha1.ConditionHealthy, string(worst), healthMessage)
	return v1alpha1.FederatedAddonStatus{
		ObservedGeneration: a.source.Generation,
		Placed:             int32(len(a.next.Clusters)),
		Synced:             synced.synced,
		Healthy:            healthy,
		Conditions:         a.readiness(summary, checkHealth).setIn(conditions, a.source.Generation, a.in.Now),
		Clusters:           leastHealthy(a.next.Clusters, maxAddonClusters),
		Problems:           synced.problems,
		Ledger:             a.removals.Ledger,
		CompletedReleases:  a.completedReleases(a.addon.Status.CompletedReleases, a.stored.Clusters),
		Revision:           a.revisionStatus(),
		Rollout:            a.rolloutStatus(),
		Inventory:          a.inventory,
	}
}

// leastHealthy returns at most limit entries, in their order by name.
func leastHealthy(entries []v1alpha1.WorkloadCluster, limit int) []v1alpha1.WorkloadCluster {
	if len(entries) <= limit {
		return entries
	}
	entries = slices.SortedStableFunc(slices.Values(entries), compareHealth)[:limit]
	slices.SortFunc(entries, func(x, y v1alpha1.WorkloadCluster) int { return cmp.Compare(x.Name, y.Name) })
	return entries
}

func (a *addonPlanner) copiesErr() *render.SpecError {
	if a.revision == nil {
		return nil
	}
	return render.CheckCopies(a.revision.Contents.Copies(), a.in.Origin)
}

func (a *addonPlanner) warnings() []string {
	if a.revision == nil {
		return nil
	}
	return placementWarnings(a.revision.Placement, a.revision.Contents, a.in.Members)
}

func (a *addonPlanner) describe(outcome *Outcome) {
	outcome.Warnings = a.warnings()
	outcome.addRollout(a.staged, a.source.Strategy, a.rolloutMember)
	outcome.copiesErr = a.copiesErr()
	if len(a.next.Clusters) == 0 && !a.isDeleting() {
		outcome.schedulingErr = &render.SpecError{Reason: v1alpha1.ReasonNoClusters, Message: a.whyNoMembers(a.notPlaced)}
	}
	for _, i := range a.instances {
		outcome.addMember(i.member.Name, i.values, i.problem)
	}
}
