package report

import (
	"cmp"
	"slices"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
)

// State is the state of a source, in one member or as a whole. It may also be a reason that only a newer
// controller-manager knows.
type State string

// The states that are reasons of the Synced condition.
const (
	DeletionHeld     State = v1alpha1.ReasonDeletionHeld
	DeletionPending  State = v1alpha1.ReasonDeletionPending
	Invalid          State = v1alpha1.ReasonInvalid
	MissingReference State = v1alpha1.ReasonMissingReference
	Conflict         State = v1alpha1.ReasonConflict
	FieldConflict    State = v1alpha1.ReasonFieldConflict
	ApplyFailed      State = v1alpha1.ReasonApplyFailed
	NoClusters       State = v1alpha1.ReasonNoClusters
	Terminating      State = v1alpha1.ReasonTerminating
	ClusterNotReady  State = v1alpha1.ReasonClusterNotReady
	NotElectedLeader State = v1alpha1.ReasonNotElectedLeader
	Paused           State = v1alpha1.ReasonPaused
	Progressing      State = v1alpha1.ReasonProgressing
	Synced           State = v1alpha1.ReasonSynced
)

// The further reasons of a workload's conditions, and the health of an instance.
const (
	FailoverExhausted  State = v1alpha1.ReasonFailoverExhausted
	NoReplacement      State = v1alpha1.ReasonNoReplacement
	AwaitingPurge      State = v1alpha1.ReasonAwaitingPurge
	NotEnoughClusters  State = v1alpha1.ReasonNotEnoughClusters
	NamespaceNotSynced State = v1alpha1.ReasonNamespaceNotSynced
	Scheduled          State = v1alpha1.ReasonScheduled

	Unhealthy = State(v1alpha1.HealthUnhealthy)
	Degraded  = State(v1alpha1.HealthDegraded)
	Healthy   = State(v1alpha1.HealthHealthy)
)

// The states of a rollout that has not completed, apart from Progressing.
const (
	RolledBack       = State(v1alpha1.RolloutRolledBack)
	Halted           = State(v1alpha1.RolloutHalted)
	AwaitingApproval = State(v1alpha1.RolloutAwaitingApproval)
	// Stalled means that a rollout has not failed, but needs a user's action other than a planned approval.
	Stalled State = v1alpha1.ConditionStalled
)

// The states for which the API has no reason.
const (
	// Evicting means that an eviction is in progress.
	Evicting State = "Evicting"
	// Deleting means that a removal has passed the deletion brake.
	Deleting State = "Deleting"
	// Unknown means that the source's status is out of date, or doesn't cover the member.
	Unknown State = "Unknown"
	// LastSeenSynced means that the member is not Ready, and was in sync when it was last seen.
	LastSeenSynced State = "LastSeenSynced"
	// Standby replaces NotElectedLeader for a member that prefers the host that it follows. It is not a problem.
	Standby State = "Standby"
	// NotPlaced means that the source is not in the member.
	NotPlaced State = "NotPlaced"
)

// displayOrder is the order in which a report lists states.
//
// It extends model.CompareUrgency, which chooses the reason of one source, but reverses two of its pairs: a report
// lists ClusterNotReady before Paused, and NotElectedLeader before Progressing, because the first of each is a member's
// failure.
var displayOrder = []State{
	DeletionHeld, DeletionPending, Deleting, Invalid, MissingReference, Conflict, FieldConflict, ApplyFailed, NoClusters,
	Halted, RolledBack, Stalled,
	FailoverExhausted, NoReplacement, AwaitingPurge, NamespaceNotSynced, Unhealthy, NotEnoughClusters,
	Terminating, ClusterNotReady, Paused, Evicting, NotElectedLeader, Degraded, AwaitingApproval, Progressing, Unknown,
	LastSeenSynced, Standby, Synced, Scheduled, Healthy, NotPlaced,
}

// Compare orders states, the most urgent first. A state that it doesn't know sorts before all.
func (s State) Compare(other State) int {
	return cmp.Compare(slices.Index(displayOrder, s), slices.Index(displayOrder, other))
}

// OrWorse returns the most urgent problem among others if it is more urgent than s, and otherwise s.
func (s State) OrWorse(others ...State) State {
	for _, other := range others {
		if other.IsProblem() && other.Compare(s) < 0 {
			s = other
		}
	}
	return s
}

// InSync reports whether the state counts as in sync. As in a source's status, that includes LastSeenSynced.
func (s State) InSync() bool {
	return s == Synced || s == LastSeenSynced
}

// IsProblem reports whether something is wrong, or is not known to be right.
func (s State) IsProblem() bool {
	return !s.InSync() && s != NotPlaced && s != Standby && s != Scheduled && s != Healthy
}

// IsSpecError reports whether the problem lies in the source's spec or in what it refers to, and not in any member.
func (s State) IsSpecError() bool {
	return s == Invalid || s == MissingReference
}
