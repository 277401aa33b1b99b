package ui

import (
	"github.com/atoll-federation/atoll/federation/internal/cli"
	"github.com/atoll-federation/atoll/federation/internal/cli/describe"
	"github.com/atoll-federation/atoll/federation/internal/report"
)

// region lists the members of one region.
type region struct {
	// Name has no Href for the members whose region is not known.
	Name    link
	Members []memberRow
}

type memberRow struct {
	Name    link
	Status  describe.Status
	Version string
	Zones   []string
	// Reason and Message say what is wrong with the member itself.
	Reason, Message string
	InSync          ratio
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
		Zones:   m.Zones,
		InSync:  ratio{m.Synced, m.Placed},
	}
	row.Reason, row.Message = m.Problem()
	return row
}
