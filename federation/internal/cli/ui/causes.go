package ui

import (
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/atoll-federation/atoll/federation/internal/cli"
	"github.com/atoll-federation/atoll/federation/internal/cli/describe"
	"github.com/atoll-federation/atoll/federation/internal/report"
)

const (
	// openCauses are shown at once, and those up to maxCauses after a click.
	openCauses = 5
	maxCauses  = 50
	// namesPerCause is how many sources and how many members a cause names.
	namesPerCause = 4
)

// causes is one section of causes, the most urgent first.
type causes struct {
	ID, Title    string
	Open, Folded []cause
	// Total includes the Omitted.
	Total, Omitted int
}

type cause struct {
	Status           describe.Status
	Message          string
	Sources, Members names
	Fields           []field
}

// names is a list of links, of which only the first few are shown at once.
type names struct {
	Open, Folded []link
	Omitted      int
}

// causes returns those that wait for a user's approval, and the others.
func (b builder) causes(all []*report.Cause) (approvals, problems causes) {
	_, byApproval := cli.GroupBy(all, (*report.Cause).NeedsApproval)
	return b.section("approvals", "Waiting for approval", byApproval[true]), b.section("problems", "Problems", byApproval[false])
}

func (b builder) section(id, title string, all []*report.Cause) causes {
	c := causes{ID: id, Title: title, Total: len(all)}
	c.Open, c.Folded, c.Omitted = fold(all, openCauses, maxCauses, b.cause)
	return c
}

func (b builder) cause(c *report.Cause) cause {
	view := cause{
		Status:  describe.Status{Text: c.Title, Severity: describe.StyleOf(c.State).Severity},
		Message: c.Message,
		Fields:  b.fields(describe.Cause(c)),
	}
	view.Sources = newNames(c.Sources(), namesPerCause, namesPerCause, func(name string) link {
		parsed, err := kinds.Parse([]string{name})
		if err != nil {
			return link{Text: name}
		}
		return b.linkTo(parsed[0], name)
	})
	view.Members = newNames(sets.List(c.Members), namesPerCause, namesPerCause, b.memberLink)
	return view
}

func newNames[T any](items []T, open, limit int, linkTo func(T) link) (n names) {
	n.Open, n.Folded, n.Omitted = fold(items, open, limit, linkTo)
	return n
}

// fold converts the items up to a limit, splits them after the first few, and counts the rest.
func fold[T, U any](items []T, first, limit int, convert func(T) U) (open, folded []U, omitted int) {
	converted := mapSlice(items[:min(len(items), limit)], convert)
	first = min(first, len(converted))
	return converted[:first], converted[first:], len(items) - len(converted)
}
