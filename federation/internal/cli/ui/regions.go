package ui

import (
	"cmp"
	"strings"

	"github.com/atoll-federation/atoll/federation/internal/cli"
	"github.com/atoll-federation/atoll/federation/internal/cli/describe"
	"github.com/atoll-federation/atoll/federation/internal/report"
	"github.com/atoll-federation/atoll/util/text"
)

// region lists the members of one region.
type region struct {
	// Name has no Href for the members whose region is not known.
	Name    link
	Members []memberRow
}

type memberRow struct {
	Name           link
	Status         describe.Status
	Version, Zones string
	// Reason and Message say what is wrong with the member itself.
	Reason, Message string
	InSync          ratio
	IsDown          bool
	// Worst is the most urgent problem of a namespace or an add-on in a Ready member, or zero.
	Worst describe.Status
}

// regions keeps the order of the members, so a region with a problem comes first.
func (b builder) regions(members []report.MemberView) (regions []region) {
	names, byRegion := cli.GroupBy(members, func(m report.MemberView) string { return m.Region })
	for _, name := range names {
		r := region{Name: link{Text: "No region"}, Members: mapSlice(byRegion[name], b.memberRow)}
		if name != "" {
			r.Name = link{Text: name, Href: b.hrefWith("region", name)}
		}
		regions = append(regions, r)
	}
	return regions
}

func (b builder) memberRow(m report.MemberView) memberRow {
	row := memberRow{
		Name:    b.memberLink(m.Name),
		Status:  describe.MemberStatus(&m),
		Version: m.KubernetesVersion,
		Zones:   describeZones(m),
		InSync:  ratio{m.Synced, m.Placed},
		IsDown:  !m.Ready && m.Synced > 0,
	}
	row.Reason, row.Message = m.Problem()
	if m.Ready && m.Worst.IsProblem() {
		row.Worst = describe.StatusOf(m.Worst)
	}
	return row
}

// describeZones leaves out the region, with which the names of zones tend to start, as in "zones a, b".
func describeZones(m report.MemberView) string {
	zones := mapSlice(m.Zones, func(zone string) string {
		return cmp.Or(strings.TrimLeft(strings.TrimPrefix(zone, m.Region), "-"), zone)
	})
	switch len(zones) {
	case 0:
		return ""
	case 1:
		return "zone " + zones[0]
	}
	return "zones " + text.List(zones)
}
