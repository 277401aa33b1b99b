package describe

import (
	"fmt"
	"time"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/cli"
	"github.com/atoll-federation/atoll/federation/internal/cli/ref"
	"github.com/atoll-federation/atoll/federation/internal/report"
	"github.com/atoll-federation/atoll/util/text"
)

// Group has the details that are listed under one state.
type Group struct {
	Status  Status
	Details []report.Detail
	// Parts has each of the details once.
	Parts []Part
}

// Part has details that differ only in the name of their member or their source.
type Part struct {
	Details []report.Detail
	Fields  Fields
}

// newGroups returns a Group for each state, the most urgent first.
func newGroups(details []report.Detail, now time.Time, withMemberProblems bool) []Group {
	fieldsOf := func(d report.Detail) (f Fields) {
		f.addDetail(d, now)
		if withMemberProblems {
			f.addMemberProblem(d)
		}
		return f
	}
	var groups []Group
	states, byState := cli.GroupBy(ByUrgency(details, report.Detail.Heading), report.Detail.Heading)
	for _, state := range states {
		group := Group{Status: StatusOf(state), Details: byState[state]}
		keys, byKey := cli.GroupBy(group.Details, func(d report.Detail) string { return fmt.Sprint(fieldsOf(d)) })
		for _, key := range keys {
			group.Parts = append(group.Parts, Part{Details: byKey[key], Fields: fieldsOf(byKey[key][0])})
		}
		groups = append(groups, group)
	}
	return groups
}

// addDetail adds the state of a source of any kind in one member.
func (f *Fields) addDetail(d report.Detail, now time.Time) {
	switch {
	case d.Placement == "":
		f.add("In place of", d.Replaces)
	case d.Selected:
		f.add("Placed", d.Placement)
	case d.AboutToBePlaced:
		f.add("About to be placed", d.Placement)
	default:
		f.add("Not placed", d.Placement)
	}
	for _, profile := range d.SkippedProfiles {
		f.add("Without "+ref.Profile.Named(profile.Name).String(), profile.Placement)
	}
	for _, o := range d.Overrides {
		effect := "on"
		if o.Omit {
			effect = "omits"
		}
		override := fmt.Sprintf("spec.overrides[%d] %s %s", o.Index, effect, o.Target)
		if o.Profile != "" {
			override = ref.Profile.Named(o.Profile).String() + " " + override
		}
		f.add("Override", override)
	}
	if d.SourceView.HasInstances() {
		f.addInstance(d, now)
	}
	f.addStateMessage(d)
	f.add("Why", d.Kept)
	f.add("What to do", d.Remedy())
	for _, problem := range d.Problems {
		f.add(string(problem.Reason), problem.Object+": "+problem.Message)
	}
	for _, w := range d.Waits() {
		// The other waits are shown as the removal, the eviction or the state.
		if w.Kind == report.WaitingMove && !d.Eviction.InProgress() {
			f.add("Move", w.Message)
		} else if len(w.Objects) > 0 {
			f.add("Meanwhile", w.Message)
		}
	}
	if d.IsTooLateToCancel() {
		f.add("Too late to cancel", "the member is already deleting the namespace")
	}
	f.addActions(d.Actions()...)
}

// addStateMessage adds the cause of a detail's state, unless its problems or the source's own fields already give it.
func (f *Fields) addStateMessage(d report.Detail) {
	switch {
	case d.Removal != nil:
		f.add("Removal", d.Message)
	case len(d.Prunes) > 0:
		for _, message := range d.Prunes {
			f.add("Prune", message)
		}
	case d.Message == d.Kept:
		return
	case d.SourceView.HasInstances():
		if len(d.Problems) == 0 && d.Message != d.SourceView.Message {
			f.add(string(d.State), d.Message)
		}
	case d.State == report.ClusterNotReady && !d.MemberView.Ready:
		f.add("Why", fmt.Sprintf("the member is not Ready (%s), and has not got this version", d.MemberView.Reason))
	case len(d.Problems) == 0:
		f.add("Why", d.Message)
	}
}

// addInstance adds an instance's health, timers and eviction in one member.
func (f *Fields) addInstance(d report.Detail, now time.Time) {
	if d.Selected {
		health := string(d.Health.Reason)
		if report.HasReplicas(d.Source, *d.Replicas) {
			health += ", with " + describeReplicas(*d.Replicas)
		}
		f.add("Health", text.JoinNonEmpty(": ", health, d.Health.Message))
	}
	f.addTime("Starting since", d.StartingSince, now)
	f.addTime("Unhealthy since", d.UnhealthySince, now)
	f.addTime("Member down since", d.DownSince, now)
	e := d.Eviction
	if !e.InProgress() {
		f.addTime("Moves, if nothing changes, at", &d.Due, now)
	}
	if e == nil {
		return
	}

	how := text.JoinNonEmpty(", ", string(e.Reason), string(e.PurgeMode))
	if e.Forced {
		how = text.JoinNonEmpty(", ", how, "forced")
	}
	f.add("Eviction", fmt.Sprintf("%s (%s): %s", e.State, how, e.Describe()))
	if e.State == v1alpha1.EvictionWaiting {
		f.addTime("Due since", &e.Since, now)
	} else {
		f.addTime("Evicted at", &e.Since, now)
	}
	f.addTime("Grace period runs since", e.GraceSince, now)
}

// addMemberProblem adds what is wrong with a detail's member, if that affects the source.
func (f *Fields) addMemberProblem(d report.Detail) {
	m := d.MemberView
	if m == nil || d.State == report.NotPlaced && !d.Eviction.InProgress() {
		return
	}
	if reason, message := m.Problem(); reason != "" {
		f.add(reason, message)
		f.add("What to do", m.Remedy())
		f.addActions(m.ExplainAction())
	}
}
