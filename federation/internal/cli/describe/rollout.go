package describe

import (
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/report"
	"github.com/atoll-federation/atoll/util/text"
)

var outcomeSeverities = map[report.Outcome]Severity{
	report.OutcomeReady:            OK,
	report.OutcomeFailed:           Error,
	report.OutcomeAwaitingApproval: Warning,
	report.OutcomeProgressing:      Warning,
}

// Rollout is the description of a report.Progress, without its stages.
type Rollout struct {
	Status Status
	// Summary follows the status, as in "2 of 3 members updated". It may be empty.
	Summary string
	Fields  Fields
}

// Progress describes how far a source or a profile has come.
func Progress(p report.Progress) Rollout {
	outcome := string(p.Outcome)
	if p.Outcome == report.OutcomeFailed && p.Reason != report.RolledBack && p.Reason != report.Halted {
		outcome = v1alpha1.ConditionStalled
	}
	r := Rollout{Status: Status{outcome, outcomeSeverities[p.Outcome]}}
	if p.Reason != report.State(outcome) && p.Reason != report.Unknown {
		r.Status.Text += fmt.Sprintf(" (%s)", p.Reason)
	}
	// With an invalid spec, the rollout is that of an earlier one.
	if p.Rollout != nil && p.Reason != report.Invalid {
		r.Summary = fmt.Sprintf("%d of %s updated", p.Rollout.Updated, text.Plural(int(p.Rollout.Total), "member"))
	}
	r.Fields.add("", p.Message)
	r.Fields.add("Strategy", p.Strategy)
	for _, profile := range p.Profiles {
		r.Fields.addOpenRollout(profile)
	}
	return r
}

var stageSeverities = map[string]Severity{
	report.StagePassed:  OK,
	report.StageFailed:  Error,
	report.StagePending: Absent,
	report.StageEmpty:   Absent,
	"":                  Absent,
}

// StageStatus returns the state of a stage. Its text is empty if that is not known.
func StageStatus(stage report.StageProgress) Status {
	severity, found := stageSeverities[stage.State]
	if !found {
		severity = Warning // it is the current stage
	}
	return Status{stage.State, severity}
}

// SoakLeft returns how much longer a stage soaks, as in "4m left". It is empty if the stage is not known to soak.
func SoakLeft(stage report.StageProgress, now time.Time) string {
	if stage.SoakEnds.IsZero() {
		return ""
	}
	return duration.HumanDuration(max(stage.SoakEnds.Sub(now), 0)) + " left"
}

var memberStateSeverities = map[v1alpha1.RolloutMemberState]Severity{
	v1alpha1.MemberUpdating: Warning,
	v1alpha1.MemberUpdated:  OK,
	v1alpha1.MemberRelapsed: Error,
	v1alpha1.MemberFailed:   Error,
	v1alpha1.MemberStandby:  Info,
}

// StageMember is the description of a member of a stage.
type StageMember struct {
	// State is the member's state in the rollout.
	State Status
	// Health is the most urgent problem in the member, or else Healthy or Synced. It is zero if the member has nothing yet.
	Health Status
	// Problem is the message for Health. It is empty unless that is a problem of this member.
	Problem string
}

// MemberProgress describes a member of a stage.
func MemberProgress(m report.MemberProgress) StageMember {
	d := StageMember{State: Status{string(m.State), memberStateSeverities[m.State]}}
	if m.Skipped != "" {
		d.State.Text += fmt.Sprintf(", skipped (%s)", m.Skipped)
	}
	reason := m.Status.Reason
	if reason == "" || m.Revision == report.RevisionNone {
		return d
	}
	d.Health = StatusOf(reason)
	if reason.IsProblem() && !reason.IsSpecError() { // the rollout's own message gives any error in the spec
		d.Problem = m.Status.Message
	}
	return d
}
