package report

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/rollout"
)

// StageRules are the settings of a stage that have an effect on one rollout.
type StageRules struct {
	// MaxConcurrent is 0 if all members are updated at once.
	MaxConcurrent int  `json:"maxConcurrent,omitempty"`
	SoakSeconds   int  `json:"soakSeconds,omitempty"`
	Approval      bool `json:"approval,omitempty"`
}

// NewStageRules returns the rules for a stage that has some members. The last such stage needs no approval.
func NewStageRules(stage rollout.Stage, members int, isLast bool) StageRules {
	rules := StageRules{SoakSeconds: int(stage.Soak / time.Second), Approval: stage.Approval && !isLast}
	if limit := stage.MaxConcurrent(members); limit < members {
		rules.MaxConcurrent = limit
	}
	return rules
}

// Describe returns the rules as in "2 at a time, soak 10m, approval". It is empty if there are none.
func (r StageRules) Describe() string {
	var parts []string
	if r.MaxConcurrent > 0 {
		parts = append(parts, fmt.Sprintf("%d at a time", r.MaxConcurrent))
	}
	if r.SoakSeconds > 0 {
		parts = append(parts, "soak "+duration.HumanDuration(time.Duration(r.SoakSeconds)*time.Second))
	}
	if r.Approval {
		parts = append(parts, "approval")
	}
	return strings.Join(parts, ", ")
}

// The states of a stage. The current stage of an active rollout has the rollout's reason instead.
const (
	StagePassed  = "Passed"
	StagePending = "Pending"
	StageFailed  = "Failed"
	// StageEmpty means that the stage has no placed member, and is skipped.
	StageEmpty = "Empty"
)

// StageProgress is one stage of a rollout.
type StageProgress struct {
	// Name is empty for the members of a source that has no strategy, and for those whose stage is not known.
	Name string `json:"name,omitempty"`
	// State is empty if it is not known.
	State string `json:"state,omitempty"`
	StageRules
	// SoakEnds is set while the stage soaks, if the strategy can be read.
	SoakEnds metav1.Time      `json:"soakEnds,omitzero"`
	Members  []MemberProgress `json:"members"`
}

// MemberProgress is one member of a stage.
type MemberProgress struct {
	Name string `json:"name"`
	// State and Skipped are as in status.rollout.members. State and Revision are empty without a strategy.
	State    v1alpha1.RolloutMemberState `json:"state,omitempty"`
	Skipped  v1alpha1.SkipReason         `json:"skipped,omitempty"`
	Revision string                      `json:"revision,omitempty"`
	// Status is the most urgent problem in the member, or else Healthy or Synced.
	Status Condition `json:"status,omitzero"`

	stage string
}

// NeedsAttention reports whether the member is being updated, is skipped, or has a problem.
func (m MemberProgress) NeedsAttention() bool {
	isAtRest := m.State == "" || m.State == v1alpha1.MemberWaiting || m.State == v1alpha1.MemberUpdated
	return !isAtRest || m.Skipped != "" || m.Status.Reason.IsProblem() && m.Revision != RevisionNone
}

// The values of MemberProgress.Revision.
const (
	RevisionTarget = "target"
	RevisionStable = "stable"
	// RevisionOther is that of an earlier rollout, or of another host.
	RevisionOther = "other"
	// RevisionNone is for a member that the first rollout has not reached.
	RevisionNone = "none"
)

// stages groups the members. Without the strategy, the order of the stages is known only as far as the rollout has come.
func (x Explainer) stages(subject RolloutSubject, sources []SourceView) []StageProgress {
	var strategy *rollout.Strategy
	if object := x.host.Strategies[subject.Strategy]; object != nil && subject.Rollout != nil {
		strategy, _ = rollout.Compile(object) // the status reports the error
	}
	byStage := map[string][]MemberProgress{}
	for _, m := range membersOf(subject.Rollout, sources) {
		if view := x.fleet.Member(m.Name); m.stage == "" && strategy != nil && view != nil {
			m.stage = strategy.Stages[strategy.StageOf(view.Model)].Name
		}
		byStage[m.stage] = append(byStage[m.stage], m)
	}

	status := cmp.Or(subject.Rollout, &v1alpha1.RolloutStatus{})
	var stages []StageProgress
	// A team can't tell the stages of the members that a complete rollout no longer lists.
	if strategy != nil && byStage[""] == nil {
		stages = knownStages(strategy, status, byStage)
	}
	var others []StageProgress
	for _, name := range slices.Sorted(maps.Keys(byStage)) {
		if !slices.ContainsFunc(stages, func(s StageProgress) bool { return s.Name == name }) {
			others = append(others, StageProgress{Name: name, State: currentStageState(status, name), Members: byStage[name]})
		}
	}
	slices.SortStableFunc(others, func(a, b StageProgress) int { return a.likelyPosition() - b.likelyPosition() })
	return append(stages, others...)
}

func knownStages(strategy *rollout.Strategy, status *v1alpha1.RolloutStatus, byStage map[string][]MemberProgress) []StageProgress {
	isPlaced := func(m MemberProgress) bool {
		return m.Skipped != v1alpha1.SkippedNotPlaced && m.State != v1alpha1.MemberStandby
	}
	current := slices.IndexFunc(strategy.Stages, func(s rollout.Stage) bool { return s.Name == status.Stage })
	var stages []StageProgress
	isLast := true
	for i, stage := range slices.Backward(strategy.Stages) {
		s := StageProgress{Name: stage.Name, Members: append([]MemberProgress{}, byStage[stage.Name]...)}
		placed := len(slices.DeleteFunc(slices.Clone(s.Members), func(m MemberProgress) bool { return !isPlaced(m) }))
		switch {
		case stage.Name == v1alpha1.StageRest && len(s.Members) == 0:
			continue
		case placed == 0:
			s.State = StageEmpty
		case i == current:
			s.State = currentStageState(status, stage.Name)
		case i < current, status.Phase == v1alpha1.RolloutComplete:
			s.State = StagePassed
		default:
			s.State = StagePending
		}
		if placed > 0 {
			s.StageRules = NewStageRules(stage, placed, isLast)
			isLast = false
		}
		if s.State == v1alpha1.ReasonSoaking && status.SoakingSince != nil {
			s.SoakEnds = metav1.NewTime(status.SoakingSince.Add(stage.Soak))
		}
		stages = append(stages, s)
	}
	slices.Reverse(stages)
	return stages
}

// currentStageState returns "" unless the rollout is in the stage, or has failed there.
func currentStageState(status *v1alpha1.RolloutStatus, stage string) string {
	switch {
	case stage == "" || stage != status.Stage:
		return ""
	case rollout.HasFailed(status) && status.Reason != v1alpha1.ReasonAborted:
		return StageFailed
	}
	return status.Reason
}

// likelyPosition orders the stages of a strategy that can't be read.
func (s StageProgress) likelyPosition() int {
	const passed, current, pending, last = 0, 1, 2, 3
	switch {
	case s.Name == v1alpha1.StageRest:
		return last
	case s.State != "":
		return current
	case slices.ContainsFunc(s.Members, func(m MemberProgress) bool { return m.Revision == RevisionTarget }):
		return passed
	}
	return pending
}

// membersOf returns, sorted by name, the members that a rollout lists or that the sources are placed in. status may be nil.
func membersOf(status *v1alpha1.RolloutStatus, sources []SourceView) []MemberProgress {
	members := map[string]MemberProgress{}
	for _, s := range sources {
		for _, e := range s.Entries {
			m, found := members[e.Member]
			condition := e.condition()
			if e.Selected && (!found || condition.Reason.Compare(m.Status.Reason) < 0) {
				members[e.Member] = MemberProgress{Name: e.Member, Status: condition}
			}
		}
	}
	if status != nil {
		// A member that is not listed has the stable revision.
		unlisted := v1alpha1.RolloutMember{State: v1alpha1.MemberWaiting}
		if status.Phase == v1alpha1.RolloutComplete {
			unlisted.State = v1alpha1.MemberUpdated
		}
		for name, m := range members {
			members[name] = m.with(unlisted, status)
		}
		for _, entry := range status.Members {
			members[entry.Name] = MemberProgress{Name: entry.Name, Status: members[entry.Name].Status}.with(entry, status)
		}
	}
	return slices.SortedFunc(maps.Values(members), func(a, b MemberProgress) int { return cmp.Compare(a.Name, b.Name) })
}

func (m MemberProgress) with(entry v1alpha1.RolloutMember, status *v1alpha1.RolloutStatus) MemberProgress {
	m.State = entry.State
	m.Skipped = entry.Skipped
	m.stage = entry.Stage
	revision := cmp.Or(entry.Revision, status.StableRevision)
	switch {
	case entry.Held:
		m.Revision = RevisionOther
	case revision == "":
		m.Revision = RevisionNone
	case revision == status.TargetRevision:
		m.Revision = RevisionTarget
	case revision == status.StableRevision:
		m.Revision = RevisionStable
	default:
		m.Revision = RevisionOther
	}
	return m
}

// condition returns the entry's most urgent problem with its message, or else its health or its state.
func (e Entry) condition() Condition {
	if e.Health.Reason != "" && e.State != Standby && (!e.State.IsProblem() || e.Health.Reason.Compare(e.State) < 0) {
		return e.Health
	}
	return Condition{e.State, e.Message}
}
