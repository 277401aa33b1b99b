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

func (b builder) rollout(progress report.Progress) *rollout {
	described := describe.Progress(progress)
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
