package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// RolloutStatus is the state of a staged change. Members get only what it assigns to them, and the
// controller-manager continues from it after a restart.
type RolloutStatus struct {
	// phase is Progressing, AwaitingApproval, Complete, Halted or RolledBack.
	// +required
	Phase RolloutPhase `json:"phase"`

	// reason says what the rollout waits for, or why it has ended.
	// +optional
	// +kubebuilder:validation:MaxLength=64
	Reason string `json:"reason,omitempty"`

	// message describes the reason, and what happens next.
	// +optional
	// +kubebuilder:validation:MaxLength=1024
	Message string `json:"message,omitempty"`

	// stage is the name of the current stage, or of the one in which the rollout failed.
	// +optional
	// +kubebuilder:validation:MaxLength=63
	Stage string `json:"stage,omitempty"`

	// lastStage is the name of the last stage that has had a member in this attempt, or in an
	// earlier one that did not complete. If that stage loses its members, the last approval before
	// it is still needed.
	// +optional
	// +kubebuilder:validation:MaxLength=63
	LastStage string `json:"lastStage,omitempty"`

	// stableRevision is the last revision whose rollout was completed. It is not set during the
	// first rollout of a workload.
	// +optional
	// +kubebuilder:validation:MaxLength=253
	StableRevision string `json:"stableRevision,omitempty"`

	// targetRevision is the revision of the last valid spec.
	// +optional
	// +kubebuilder:validation:MaxLength=253
	TargetRevision string `json:"targetRevision,omitempty"`

	// attempt grows with each rollout and retry. A request names it, so that it can't affect a later
	// rollout of the same revision.
	// +optional
	Attempt int64 `json:"attempt,omitempty"`

	// updated is the number of placed members that have passed on the target revision.
	// +optional
	Updated int32 `json:"updated"`

	// total is the number of placed members, apart from those for which this host is a standby.
	// +optional
	Total int32 `json:"total"`

	// strategyDigest is an opaque digest of the strategy that the rollout started with.
	// +optional
	// +kubebuilder:validation:MaxLength=64
	StrategyDigest string `json:"strategyDigest,omitempty"`

	// soakingSince is the time at which the soak of the current stage started.
	// +optional
	SoakingSince *metav1.Time `json:"soakingSince,omitempty"`

	// waitingSince is the time since which the stage has waited for members that are down, paused
	// or not responding.
	// +optional
	WaitingSince *metav1.Time `json:"waitingSince,omitempty"`

	// members describes the progress of each member, sorted by name. A member that is not listed
	// has the stable revision. Once the rollout is complete, only those that lack it or have yet to
	// pass on it are listed.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=10000
	Members []RolloutMember `json:"members,omitempty"`

	// formerProfiles lists the revisions of the profiles that a FederatedNamespace no longer names,
	// and that some members still have. They are used if such a profile is deleted.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=256
	// +kubebuilder:validation:items:MaxLength=253
	FormerProfiles []string `json:"formerProfiles,omitempty"`
}

// RolloutMember is the progress of a rollout in one member.
type RolloutMember struct {
	// name is the name of the member.
	// +required
	// +kubebuilder:validation:MaxLength=50
	Name string `json:"name"`

	// clusterID is the member's cluster ID. A member whose ID changes counts as new.
	// +optional
	// +kubebuilder:validation:MaxLength=128
	ClusterID string `json:"clusterID,omitempty"`

	// stage is the name of the member's stage.
	// +optional
	// +kubebuilder:validation:MaxLength=63
	Stage string `json:"stage,omitempty"`

	// state is Waiting until the member gets the target revision, Updating until it passes, and then
	// Updated. Relapsed means that it became Unhealthy after that, and Failed that it missed the
	// deadline. Standby means that this host is or was a standby for the member.
	// +required
	State RolloutMemberState `json:"state"`

	// skipped says why the rollout doesn't wait for the member: Down, Paused, NotPlaced, or
	// Unhealthy if it was Unhealthy before the change and still is after the deadline.
	// +optional
	Skipped SkipReason `json:"skipped,omitempty"`

	// revision is the revision that the member gets. Defaults to the stable revision.
	// +optional
	// +kubebuilder:validation:MaxLength=253
	Revision string `json:"revision,omitempty"`

	// held is true if nothing is written in the member until it gets the target revision, because
	// another host has managed it.
	// +optional
	Held bool `json:"held,omitempty"`

	// since is the time at which the member's deadline started to run. It is not set while the
	// deadline doesn't run.
	// +optional
	Since *metav1.Time `json:"since,omitempty"`

	// elapsedSeconds is the part of the deadline that the member had used before that time.
	// +optional
	ElapsedSeconds int32 `json:"elapsedSeconds,omitempty"`

	// unproven is true until the member passes on the revision that a rollout or a rollback gave it.
	// Its problems may come from that change, so they excuse no later one.
	// +optional
	Unproven bool `json:"unproven,omitempty"`

	// wasUnhealthy is true if the member was Unhealthy, or new, before it got the target revision. It
	// then can't fail the rollout.
	// +optional
	WasUnhealthy bool `json:"wasUnhealthy,omitempty"`

	// outOfSync lists the objects of a baseline, or the namespaces of a profile, that were out of
	// sync before the member got the target revision. The member can pass without them.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=20
	// +kubebuilder:validation:items:MaxLength=384
	OutOfSync []string `json:"outOfSync,omitempty"`

	// moreOutOfSync is the number of those that outOfSync has no room for.
	// +optional
	MoreOutOfSync int32 `json:"moreOutOfSync,omitempty"`
}

// RolloutPhase summarizes the state of a rollout.
//
// +kubebuilder:validation:Enum=Progressing;AwaitingApproval;Complete;Halted;RolledBack
type RolloutPhase string

// The values of RolloutPhase. All but Complete are also reasons of ConditionReady.
const (
	RolloutProgressing      RolloutPhase = "Progressing"
	RolloutAwaitingApproval RolloutPhase = "AwaitingApproval"
	RolloutComplete         RolloutPhase = "Complete"
	RolloutHalted           RolloutPhase = "Halted"
	RolloutRolledBack       RolloutPhase = "RolledBack"
)

// RolloutMemberState is the progress of a rollout in one member.
//
// +kubebuilder:validation:Enum=Waiting;Updating;Updated;Relapsed;Failed;Standby
type RolloutMemberState string

// The values of RolloutMemberState.
const (
	MemberWaiting  RolloutMemberState = "Waiting"
	MemberUpdating RolloutMemberState = "Updating"
	MemberUpdated  RolloutMemberState = "Updated"
	MemberRelapsed RolloutMemberState = "Relapsed"
	MemberFailed   RolloutMemberState = "Failed"
	MemberStandby  RolloutMemberState = "Standby"
)

// SkipReason says why a rollout doesn't wait for a member.
//
// +kubebuilder:validation:Enum=Down;Paused;NotPlaced;Unhealthy
type SkipReason string

// The values of SkipReason.
const (
	SkippedDown      SkipReason = "Down"
	SkippedPaused    SkipReason = "Paused"
	SkippedNotPlaced SkipReason = "NotPlaced"
	SkippedUnhealthy SkipReason = "Unhealthy"
)

// The reasons of a RolloutStatus. It also uses ReasonPaused, ReasonNoClusters, ReasonInvalid and
// ReasonMissingReference.
const (
	ReasonUpdating         = "Updating"
	ReasonSoaking          = "Soaking"
	ReasonAwaitingApproval = "AwaitingApproval"
	// ReasonWaitingForMembers means that too many members of the stage are skipped, or that one
	// doesn't respond. At the deadline, it becomes ReasonMembersUnavailable.
	ReasonWaitingForMembers  = "WaitingForMembers"
	ReasonMembersUnavailable = "MembersUnavailable"
	ReasonStrategyChanged    = "StrategyChanged"
	// ReasonTakenOver means that members have come from another host, and keep what they have.
	ReasonTakenOver                = "TakenOver"
	ReasonProgressDeadlineExceeded = "ProgressDeadlineExceeded"
	ReasonAborted                  = "Aborted"
	ReasonComplete                 = "Complete"
)

// The annotations with which users control a rollout. Their value is REVISION/ATTEMPT, from
// status.rollout. Any other value has no effect, so they can stay on the object.
const (
	// AnnotationPromote ends the wait after one stage. Its value is REVISION/ATTEMPT/STAGE, or
	// REVISION/ATTEMPT to start the rollout after a takeover.
	AnnotationPromote = KeyPrefix + "rollout-promote"
	// AnnotationPromoteFull gives every member the target revision at once.
	AnnotationPromoteFull = KeyPrefix + "rollout-promote-full"
	// AnnotationAbort returns every member to the stable revision.
	AnnotationAbort = KeyPrefix + "rollout-abort"
	// AnnotationRetry starts the rollout again at the first stage.
	AnnotationRetry = KeyPrefix + "rollout-retry"
)

// The conditions that kstatus reads. Sources and profiles have ConditionReady. While it is False,
// they also have one of these two, with the same reason and message.
const (
	// ConditionReconciling indicates that the object may become Ready without anyone's help, or
	// that it waits as planned.
	ConditionReconciling = "Reconciling"
	// ConditionStalled indicates that the object needs a user's action to become Ready.
	ConditionStalled = "Stalled"
)

// ReasonReady is the reason of ConditionReady while a source or a profile is Ready.
const ReasonReady = "Ready"
