package ui

import (
	"slices"

	"github.com/atoll-federation/atoll/federation/internal/cli"
	"github.com/atoll-federation/atoll/federation/internal/cli/describe"
	"github.com/atoll-federation/atoll/federation/internal/report"
	"github.com/atoll-federation/atoll/util/text"
)

// rollout shows the stages of a source or a profile that has a strategy.
type rollout struct {
	Status  describe.Status
	Summary string
	Fields  []field
	Stages  []stage
}

type stage struct {
	Name   string
	Status describe.Status
	// Rules are its settings, and how long it still soaks.
	Rules   string
	Members []stageMember
	Omitted int
}

type stageMember struct {
	Name     link
	Revision string
	describe.StageMember
}

// rollout leaves out the statements that are among the object's own fields.
func (b builder) rollout(progress report.Progress, own describe.Fields) *rollout {
	described := describe.Progress(progress)
	described.Fields = slices.DeleteFunc(described.Fields, func(f describe.Field) bool {
		return slices.ContainsFunc(own, func(o describe.Field) bool { return o.Text == f.Text && o.Action == f.Action })
	})
	r := &rollout{Status: described.Status, Summary: described.Summary, Fields: b.fields(described.Fields)}
	for _, s := range progress.Stages {
		view := stage{
			Name:   s.Name,
			Status: describe.StageStatus(s),
			Rules:  text.JoinNonEmpty("; ", s.Describe(), describe.SoakLeft(s, progress.Now)),
		}
		_, byAttention := cli.GroupBy(s.Members, report.MemberProgress.NeedsAttention)
		members := slices.Concat(byAttention[true], byAttention[false])
		view.Members, _, view.Omitted = fold(members, maxRows, maxRows, func(m report.MemberProgress) stageMember {
			return stageMember{Name: b.memberLink(m.Name), Revision: m.Revision, StageMember: describe.MemberProgress(m)}
		})
		r.Stages = append(r.Stages, view)
	}
	return r
}
