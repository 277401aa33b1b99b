package ui

import (
	"net/url"

	"github.com/atoll-federation/atoll/federation/internal/cli"
	"github.com/atoll-federation/atoll/federation/internal/cli/describe"
	"github.com/atoll-federation/atoll/federation/internal/cli/ref"
	"github.com/atoll-federation/atoll/federation/internal/report"
)

// total counts the objects of one kind by their states.
type total struct {
	Title link
	// The ratio is of the objects in the state that GoodState names.
	ratio
	GoodState string
	Segments  []segment
	// Unaccepted counts the discovered members that await acceptance. They are in no other count.
	Unaccepted int
}

// segment is one state of a total. In a bar that is as wide as the total, it covers Count from Start.
type segment struct {
	describe.Status
	Href         string
	Start, Count int
}

func (b builder) totals() (totals []total) {
	fleet := b.fleet
	if !fleet.MembersHidden {
		totals = append(totals, b.memberTotal(), b.sourceTotal(ref.Source, fleet.Namespaces, report.Synced, "in sync"))
	}
	if len(fleet.Workloads) > 0 {
		totals = append(totals, b.sourceTotal(ref.Workload, fleet.Workloads, report.Healthy, "Healthy"))
	}
	if len(fleet.Addons) > 0 {
		totals = append(totals, b.sourceTotal(ref.Addon, fleet.Addons, report.Healthy, "Healthy"))
	}
	return totals
}

func (b builder) memberTotal() total {
	var statuses []describe.Status
	ready, unaccepted := 0, 0
	for _, m := range describe.MembersByUrgency(b.fleet.Members) {
		if m.Model.AwaitsAcceptance {
			unaccepted++
			continue
		}
		if m.Ready {
			ready++
		}
		statuses = append(statuses, describe.MemberStatus(&m))
	}
	t := b.newTotal(ref.Member, statuses, ready, "Ready")
	t.Unaccepted = unaccepted
	return t
}

func (b builder) sourceTotal(kind ref.Kind, sources []report.SourceView, good report.State, goodState string) total {
	var statuses []describe.Status
	count := 0
	for _, s := range describe.SourcesByUrgency(sources) {
		if s.OverallState() == good {
			count++
		}
		statuses = append(statuses, describe.StatusOf(s.OverallState()))
	}
	return b.newTotal(kind, statuses, count, goodState)
}

func (b builder) newTotal(kind ref.Kind, statuses []describe.Status, good int, goodState string) total {
	href := b.base() + string(kind)
	t := total{Title: link{Text: titles[kind], Href: href}, ratio: ratio{good, len(statuses)}, GoodState: goodState}
	start := 0
	distinct, byStatus := cli.GroupBy(statuses, func(s describe.Status) describe.Status { return s })
	for _, status := range distinct {
		count := len(byStatus[status])
		t.Segments = append(t.Segments, segment{status, href + "?state=" + url.QueryEscape(status.Text), start, count})
		start += count
	}
	return t
}
