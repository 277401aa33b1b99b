package ui

import (
	"maps"
	"slices"

	"github.com/atoll-federation/atoll/federation/internal/cli/describe"
	"github.com/atoll-federation/atoll/federation/internal/cli/ref"
)

// profileRow is a profile in the list of profiles.
type profileRow struct {
	Name link
	describe.Rollout
	Strategy string
	UsedBy   int
}

func (b builder) profileRows(f filter) (rows []profileRow, _ *pager) {
	names := slices.DeleteFunc(slices.Sorted(maps.Keys(b.Profiles)), func(name string) bool {
		return !f.sourceSearch.matches(name, b.Profiles[name].Labels)
	})
	names, pager := paginate(b, pageParameter, "Profiles", names, sourcesPerPage)
	for _, name := range names {
		subject := ref.Profile.Named(name)
		// Neither fails for a profile that the snapshot has.
		e, _ := b.Explain(subject)
		progress, _ := b.Progress(subject)
		rows = append(rows, profileRow{
			Name:     b.linkTo(subject, name),
			Rollout:  describe.Progress(progress),
			Strategy: progress.Strategy,
			UsedBy:   len(e.Profile.UsedBy),
		})
	}
	return rows, pager
}
