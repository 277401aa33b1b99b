package plan

import (
	"slices"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/bundle"
	"github.com/atoll-federation/atoll/federation/internal/failover"
	"github.com/atoll-federation/atoll/federation/internal/model"
	"github.com/atoll-federation/atoll/federation/internal/render"
)

// releaseWithoutHooks stands in status.completedReleases for whatever ran before the workload got its first hook.
const releaseWithoutHooks = "without-hooks"

// recordReleases records in a status what a member that is new to the workload can't know about its hooks. All other
// decisions about hooks are made in the member, from a record that survives a restore of the host.
func (w *workloadPlanner) recordReleases(status *v1alpha1.FederatedWorkloadStatus) {
	status.CompletedReleases = w.completedReleases(w.workload.Status.CompletedReleases, w.stored.Clusters)
	if w.revision == nil {
		return
	}
	for i := range status.Clusters {
		entry := &status.Clusters[i]
		if w.stored.Instance(entry.Name) != nil || !w.isMove(entry) {
			continue
		}
		index, _ := model.FindMember(w.in.Members, entry.Name) // a decision has only registered members
		release := w.nextRevision(w.in.Members[index]).BaseManifests().Release
		if release != "" {
			entry.PreviousRelease = previousRelease(status.CompletedReleases, release)
		}
	}
}

// completedReleases returns the next value for status.completedReleases, given the fields of the stored status.
func (w *instancePlanner) completedReleases(completed []string, entries []v1alpha1.WorkloadCluster) []string {
	if w.revision == nil || w.revision.BaseManifests().Release == "" {
		return completed
	}
	wasInSync := func(c v1alpha1.WorkloadCluster) bool { return c.SyncedDigest != "" }
	isInSync := func(i instance) bool { return i.role == failover.Run && i.revision == w.revision && i.result.Synced() }
	if len(completed) == 0 && slices.ContainsFunc(entries, wasInSync) {
		completed = []string{releaseWithoutHooks}
	}
	if slices.ContainsFunc(w.instances, isInSync) {
		completed = bundle.AppendRelease(completed, w.revision.BaseManifests().Release, render.MaxCompletedReleases)
	}
	return completed
}

// previousRelease returns the release that a moved instance follows. That is the current one if its hooks have run.
func previousRelease(completed []string, current string) string {
	switch {
	case len(completed) == 0:
		return ""
	case slices.Contains(completed, current):
		return current
	}
	return completed[len(completed)-1]
}

// isMove reports whether a new instance takes the place of another.
func (w *workloadPlanner) isMove(entry *v1alpha1.WorkloadCluster) bool {
	hasLeft := func(c v1alpha1.WorkloadCluster) bool { return w.decision.Instance(c.Name) == nil }
	// A deselected member can be listed for long. If the workload runs everywhere, a member that joins later doesn't replace it.
	purgesFirst := failover.PolicyOf(w.revision.Spec.Failover).PurgeMode == v1alpha1.PurgeImmediately
	isReplaced := func(m v1alpha1.PendingMove) bool {
		mayNeedReplacement := purgesFirst || !w.revision.RunsEverywhere() || m.WaitsFor == v1alpha1.WaitReplacement
		return m.Reason == v1alpha1.MoveDeselected && mayNeedReplacement
	}
	return entry.Replaces != "" || len(w.stored.Clusters) == 0 ||
		slices.ContainsFunc(w.stored.Clusters, hasLeft) ||
		slices.ContainsFunc(w.stored.PendingMoves, isReplaced)
}

// waitsForStep reports whether a member has responded that a step of the release waits. That may take long.
func waitsForStep(result model.Result) bool {
	return slices.ContainsFunc(result.Problems, func(p model.Problem) bool { return p.Blocking })
}
