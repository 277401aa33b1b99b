package describe

import (
	"cmp"
	"slices"

	"github.com/atoll-federation/atoll/federation/internal/model"
	"github.com/atoll-federation/atoll/federation/internal/report"
)

// Severity says how much attention something needs. It decides the colour, which must never be the only sign of it.
type Severity string

// The values of Severity.
const (
	OK      Severity = "ok"
	Info    Severity = "info"
	Warning Severity = "warning"
	Error   Severity = "error"
	// Absent is for something that is not there, and is not meant to be.
	Absent Severity = "absent"
)

// Status is a state in a word or two.
type Status struct {
	Text     string
	Severity Severity
}

// Style says how a grid shows a state: by the word if there is room, and otherwise by the symbol.
type Style struct {
	Symbol, Word string
	Severity     Severity
	// Meaning is for the legend.
	Meaning string
}

var styles = map[report.State]Style{
	report.DeletionHeld:       {"H", "Held", Error, "deletion needs approval"},
	report.DeletionPending:    {"D", "Pending", Error, "deletion is coming"},
	report.Deleting:           {"X", "Deleting", Error, "deletion is under way"},
	report.Invalid:            {"I", "Invalid", Error, "source is invalid"},
	report.MissingReference:   {"M", "Missing", Error, "profile, copy or strategy is missing"},
	report.Conflict:           {"C", "Conflict", Error, "object is someone else's"},
	report.FieldConflict:      {"F", "Fields", Error, "repairs are undone"},
	report.ApplyFailed:        {"A", "Failed", Error, "apply failed"},
	report.Unhealthy:          {"U", "Unhealthy", Error, "instance is Unhealthy"},
	report.NamespaceNotSynced: {"W", "Waiting", Warning, "waits for its namespace"},
	report.Terminating:        {"T", "Terminating", Warning, "object is terminating"},
	report.ClusterNotReady:    {"N", report.NotReady, Warning, "waits for the member (ClusterNotReady)"},
	report.Paused:             {"P", "Paused", Info, "a pause holds a change back"},
	report.Evicting:           {">", "Evicting", Warning, "instance is moving out"},
	report.NotElectedLeader:   {"E", "Elsewhere", Warning, "member has not returned to this host (NotElectedLeader)"},
	report.Degraded:           {"d", "Degraded", Warning, "instance is Degraded"},
	report.Progressing:        {"~", "Progress", Warning, "on its way"},
	report.Unknown:            {"?", "?", Warning, "status doesn't say"},
	report.LastSeenSynced:     {":", "(ok)", Warning, "member is NotReady, last seen in sync"},
	report.Standby:            {"s", "standby", Info, "member follows the host that it prefers"},
	report.Synced:             {".", "ok", OK, "in sync"},
	report.Healthy:            {".", "Healthy", OK, "in sync and Healthy"},
	report.NotPlaced:          {" ", "-", Absent, "not placed"},
}

// otherSeverities has the states that no grid shows, except for the errors.
var otherSeverities = map[report.State]Severity{
	report.AwaitingApproval:  Warning,
	report.NotEnoughClusters: Warning,
	report.Scheduled:         OK,
}

// StyleOf returns the style of any state, including one that only a newer controller-manager knows.
func StyleOf(state report.State) Style {
	if s, found := styles[state]; found {
		return s
	}
	return Style{"!", "Problem", cmp.Or(otherSeverities[state], Error), string(state)}
}

// StatusOf returns a state with its severity.
func StatusOf(state report.State) Status {
	return Status{string(state), StyleOf(state).Severity}
}

// MemberStatus returns a member's status as kubectl shows a node's, as in "Ready,Cordoned".
func MemberStatus(m *report.MemberView) Status {
	s := Status{"Ready", OK}
	switch {
	case !m.Ready:
		s = Status{report.NotReady, Error}
	case m.HasProblem():
		s.Severity = Warning
	case m.Paused, m.Unschedulable:
		s.Severity = Info
	}
	if m.IsStandby() {
		s.Text += ",Standby"
	}
	if m.Paused {
		s.Text += ",Paused"
	}
	if m.Unschedulable {
		s.Text += ",Cordoned"
	}
	return s
}

// ByUrgency returns the items sorted by their states, the most urgent first.
func ByUrgency[T any](items []T, stateOf func(T) report.State) []T {
	return slices.SortedStableFunc(slices.Values(items), func(a, b T) int { return stateOf(a).Compare(stateOf(b)) })
}

// SourcesByUrgency returns the sources sorted by their overall states, the most urgent first.
func SourcesByUrgency(sources []report.SourceView) []report.SourceView {
	return ByUrgency(sources, func(s report.SourceView) report.State { return s.OverallState() })
}

// MembersByUrgency returns the members with problems first, and those that await acceptance last.
func MembersByUrgency(members []report.MemberView) []report.MemberView {
	return slices.SortedStableFunc(slices.Values(members), func(a, b report.MemberView) int {
		return cmp.Or(
			model.TrueFirst(!a.Model.AwaitsAcceptance, !b.Model.AwaitsAcceptance),
			model.TrueFirst(!a.Ready, !b.Ready),
			model.TrueFirst(a.HasProblem(), b.HasProblem()),
			a.Worst.Compare(b.Worst),
			model.TrueFirst(a.Paused, b.Paused),
		)
	})
}
