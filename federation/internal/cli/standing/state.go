package standing

import (
	"slices"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
)

// State is how a source stands in a member, or as a whole. A reason that a newer controller-manager reports
// is a State too.
type State string

// The states that are reasons of the API.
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

// The states that only a workload has: reasons of its conditions, and its health.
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

// The states that the API has no reason for.
const (
	// Evicting is an eviction that is not over.
	Evicting State = "Evicting"
	// Deleting is a removal that has passed the brake.
	Deleting State = "Deleting"
	// Unknown is what the source's status doesn't vouch for.
	Unknown State = "Unknown"
	// LastSeenSynced is a member that was in sync when it went down.
	LastSeenSynced State = "LastSeenSynced"
	// Standby is NotElectedLeader in a member that prefers the host that it follows, which is as it should be.
	Standby   State = "Standby"
	NotPlaced State = "NotPlaced"
)

var byUrgency = []State{
	DeletionHeld, DeletionPending, Deleting, Invalid, MissingReference, Conflict, FieldConflict, ApplyFailed, NoClusters,
	FailoverExhausted, NoReplacement, AwaitingPurge, NamespaceNotSynced, Unhealthy, NotEnoughClusters,
	Terminating, ClusterNotReady, Paused, Evicting, NotElectedLeader, Degraded, Progressing, Unknown,
	LastSeenSynced, Standby, Synced, Scheduled, Healthy, NotPlaced,
}

// Compare puts what needs a person first, and a state that it doesn't know before all.
func (s State) Compare(other State) int {
	return slices.Index(byUrgency, s) - slices.Index(byUrgency, other)
}

// orWorse returns the most urgent of s and the problems among others.
func (s State) orWorse(others ...State) State {
	for _, other := range others {
		if other.IsProblem() && other.Compare(s) < 0 {
			s = other
		}
	}
	return s
}

// InSync counts a member that went down in sync, as a source's status does.
func (s State) InSync() bool {
	return s == Synced || s == LastSeenSynced
}

// IsProblem reports whether something is not known to be as wished.
func (s State) IsProblem() bool {
	return !s.InSync() && s != NotPlaced && s != Standby && s != Scheduled && s != Healthy
}

// IsFault reports whether the trouble is in the source, and so in no member in particular.
func (s State) IsFault() bool {
	return s == Invalid || s == MissingReference
}
