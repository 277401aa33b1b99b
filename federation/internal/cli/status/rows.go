package status

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/atoll-federation/atoll/federation/internal/cli"
	"github.com/atoll-federation/atoll/federation/internal/cli/standing"
)

// row is a source in the grid, or several that were folded into one.
type row struct {
	name    string
	sources int
	counts  standing.Counts
	// worst is its most urgent state, in the whole selection and not only in the columns.
	worst standing.State
	cells []standing.State
	// troubles is equal for rows that have the same problems in the same columns.
	troubles string
}

func newRow(s *standing.Source, columns []standing.Member) row {
	r := row{name: s.Name, sources: 1, counts: s.Counts, worst: cmp.Or(ownProblem(s), standing.Synced)}
	if r.worst == standing.Synced && s.IsStandingBy() {
		r.worst = standing.Standby
	}
	for _, in := range s.Standings {
		if in.State.IsProblem() && in.State.Compare(r.worst) < 0 {
			r.worst = in.State
		}
	}
	troubles := []byte(r.worst)
	for i, m := range columns {
		if r.cells = append(r.cells, s.In(m.Name).State); r.cells[i].IsProblem() {
			troubles = fmt.Append(troubles, " ", i, r.cells[i])
		}
	}
	r.troubles = string(troubles)
	return r
}

// verdictOf is a source's reason, unless that is only what a standby should have.
func verdictOf(s *standing.Source) standing.State {
	if s.IsStandingBy() {
		return standing.Standby
	}
	return s.Reason
}

// ownProblem returns a problem that is the source's as a whole, if it has one.
func ownProblem(s *standing.Source) standing.State {
	switch {
	case s.Reason.IsFault(), s.Reason == standing.NoClusters, s.Reason == standing.Unknown:
		return s.Reason
	case s.Paused:
		return standing.Paused
	case !s.Deleting && s.Placed == 0: // which the reason doesn't say while the fleet is paused
		return standing.NoClusters
	case s.Deleting && s.Reason == standing.Progressing && len(s.Object.Status.Ledger.Members) == 0:
		return standing.Terminating
	}
	return ""
}

func (r row) label() cell {
	switch {
	case r.sources == 1:
		return cell{r.name, cli.Plain}
	case r.worst.IsProblem():
		return cell{fmt.Sprintf("%s +%d", r.name, r.sources-1), cli.Plain}
	case r.worst == standing.Standby:
		return cell{fmt.Sprintf("(%d on standby)", r.sources), cli.Cyan}
	}
	return cell{fmt.Sprintf("(%d in sync)", r.sources), cli.Green}
}

// tally is empty for several sources, whose counts may differ.
func (r row) tally() cell {
	if r.sources > 1 {
		return cell{}
	}
	return cell{ratio(r.counts), lookOf(r.worst).color}
}

// rowsOf returns a row for each source, the most urgent first.
func rowsOf(sources []standing.Source, columns []standing.Member) (rows []row) {
	for i := range sources {
		rows = append(rows, newRow(&sources[i], columns))
	}
	slices.SortStableFunc(rows, func(a, b row) int { return a.worst.Compare(b.worst) })
	return rows
}

// shorten returns at most limit rows with problems, and then those in sync. If there are too many, it folds
// all that are in sync into one row, those on standby into another, and if that is not enough, those whose
// problems look alike.
func shorten(rows []row, limit int) (short []row, leftOut int) {
	if len(rows) <= limit {
		return rows, 0
	}
	end := slices.IndexFunc(rows, func(r row) bool { return !r.worst.IsProblem() })
	if end < 0 {
		end = len(rows)
	}
	problems, inSync := rows[:end], fold(rows[end:], func(r row) string { return string(r.worst) })
	if len(problems) > limit {
		problems = fold(problems, func(r row) string { return r.troubles })
	}
	for _, r := range problems[min(len(problems), limit):] {
		leftOut += r.sources
	}
	return slices.Concat(problems[:min(len(problems), limit)], inSync), leftOut
}

// fold merges the rows of one key. Each cell takes the most urgent of their states.
func fold(rows []row, key func(row) string) (folded []row) {
	keys, groups := cli.GroupBy(rows, key)
	for _, k := range keys {
		group := groups[k]
		merged := group[0]
		merged.sources, merged.cells = len(group), slices.Clone(merged.cells)
		for _, r := range group[1:] {
			for i, state := range r.cells {
				if state != merged.cells[i] && state.Compare(merged.cells[i]) < 0 {
					merged.cells[i] = state
				}
			}
		}
		folded = append(folded, merged)
	}
	return folded
}
