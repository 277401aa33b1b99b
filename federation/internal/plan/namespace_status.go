package plan

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/render"
)

func (n *namespacePlanner) status() StatusUpdate {
	summary := n.newSummary()
	summary.copiesErr = n.copiesErr()
	summary.warnings = slices.Concat(summary.warnings, n.warnings(), n.revisionWarnings())
	summary.placed = make([]memberResult, 0, len(n.Members))
	var update StatusUpdate
	for i := range n.Members {
		m := n.memberResult(i)
		if n.members[i].isPlaced {
			summary.placed = append(summary.placed, m)
		} else {
			summary.addIfLeaving(m, n.Members[i].Removal)
		}
		if n.Members[i].Action == Put && m.isAwaited() {
			update.Awaited = append(update.Awaited, i)
		}
	}
	if len(summary.placed) == 0 {
		summary.whyNoMembers = n.whyNoMembers(n.notPlaced)
	}

	synced := summary.build()
	stored := n.namespace.Status
	status := v1alpha1.FederatedNamespaceStatus{
		ObservedGeneration: n.source.Generation,
		Placed:             synced.placed,
		Synced:             synced.synced,
		Problems:           synced.problems,
		Ledger:             n.removals.Ledger,
		PendingMoves:       n.pendingMoves,
		WorkloadKinds:      render.ExtraWorkloadKinds(n.namespace, n.in.Profile).Names(),
		Revision:           n.revisionStatus(),
		Rollout:            n.rolloutStatus(),
		StagedProfiles:     n.stagedProfiles,
		Inventory:          n.inventory,
		Conditions:         n.withCondition(stored.Conditions, v1alpha1.ConditionSynced, synced.reason, synced.message),
	}
	status.Conditions = n.readiness(summary, nil).setIn(status.Conditions, n.source.Generation, n.in.Now)
	if n.specErr == nil || n.revision != nil {
		status.PlacementDigest = n.digest
	}
	updated := *n.namespace
	updated.Status = status
	update.Object = &updated
	update.State = n.State
	update.Changed = !equality.Semantic.DeepEqual(status, stored)
	n.ProfileUse = n.profileUse(summary, !update.Changed)
	if !update.Changed {
		return update
	}

	update.Events = n.syncedEvents(status.Conditions)
	// An error in the spec, and any change of a removal, is reported at once.
	if len(update.Awaited) > 0 && n.specErr == nil && onlyAddsMembers(stored.Ledger, status.Ledger) {
		update.MaxDelay = maxDelayOf(stored.Conditions, status.Conditions)
		update.NeedsAllResults = len(summary.leaving) == 0
		if len(stored.StagedProfiles) > 0 && synced.reason == v1alpha1.ReasonProgressing {
			update.MaxDelay = maxProgressingDelay // Ready already says that a change is under way
		}
		if len(stored.StagedProfiles) > 0 && isStalled(stored.Conditions) && !isStalled(status.Conditions) {
			update.MaxDelay = 0 // the profile's failed rollout has been retried or promoted
		}
	}
	return update
}

// maxDelayOf returns how long a namespace's new conditions may wait to replace the stored ones. They can wait long if
// they would only say Progressing, and the stored ones say nothing about this generation that is no longer true.
func maxDelayOf(stored, desired []metav1.Condition) time.Duration {
	before := meta.FindStatusCondition(stored, v1alpha1.ConditionSynced)
	after := meta.FindStatusCondition(desired, v1alpha1.ConditionSynced)
	sameGeneration := before != nil && before.ObservedGeneration == after.ObservedGeneration
	storedIsWrong := sameGeneration && before.Reason != v1alpha1.ReasonProgressing
	if after.Reason == v1alpha1.ReasonProgressing && !storedIsWrong {
		return maxProgressingDelay
	}
	return MaxStatusDelay
}

func (n *namespacePlanner) copiesErr() *render.SpecError {
	if n.revision == nil {
		return nil
	}
	return render.CheckCopies(n.intended.Contents.Copies(), n.in.Origin)
}

func (n *namespacePlanner) warnings() []string {
	if n.revision == nil {
		return nil
	}
	return placementWarnings(n.revision.Placement, n.revision.Contents, n.in.Members)
}

func (n *namespacePlanner) describe(outcome *Outcome) {
	outcome.Warnings = n.warnings()
	n.describeRollouts(outcome)
	outcome.copiesErr = n.copiesErr()
	for i, m := range n.members {
		member := n.in.Members[i]
		if m.revision != nil {
			outcome.addMember(member.Name, m.revision.Values(member, n.in.isHost(member)), nil)
		} else {
			outcome.addMember(member.Name, nil, m.problem)
		}
	}
	placed := slices.ContainsFunc(n.members, func(m namespaceMember) bool { return m.isPlaced })
	if !placed && !n.isDeleting() {
		outcome.schedulingErr = &render.SpecError{Reason: v1alpha1.ReasonNoClusters, Message: n.whyNoMembers(n.notPlaced)}
	}
}

func (n *namespacePlanner) withRevision(revision v1alpha1.Revision, inventory v1alpha1.Inventory, c []metav1.Condition) Object {
	updated := *n.namespace
	updated.Status.Revision = revision
	updated.Status.Inventory = inventory
	updated.Status.Conditions = c
	updated.Status.Rollout = n.storedRollout()
	updated.Status.StagedProfiles = n.stagedProfiles
	if n.digest == "" {
		updated.Status.PlacementDigest = ""
	}
	return &updated
}
