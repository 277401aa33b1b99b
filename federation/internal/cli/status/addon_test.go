package status

import (
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/atoll-federation/atoll/federation/internal/cli"
	"github.com/atoll-federation/atoll/federation/internal/cli/ref"
	"github.com/atoll-federation/atoll/federation/internal/report"
	"github.com/atoll-federation/atoll/federation/internal/snapshot/snapshottest"
	"github.com/atoll-federation/atoll/test/expect"
	"github.com/atoll-federation/atoll/test/fixtures"
)

func TestMembersThatDiffer(t *testing.T) {
	s := snapshottest.DifferingFleet(t)
	tr := transcript{width: 120}
	fmt.Fprintf(&tr, "$ status\n%s\n", overviewOf(s, tr.width, defaultLimits))
	for _, argument := range []string{
		"fedaddon/dns", "fedaddon/ingress", "fedaddon/widgets", "fedaddon/dsn", "fedns/dns", "nsprofile/prod", "member/us",
	} {
		tr.explain(t, s, argument)
	}
	expectGolden(t, "differ.txt", tr.String())
}

func TestFiltersWithAddonsAndLimitedPrunes(t *testing.T) {
	fleet := snapshottest.DifferingFleet(t).Fleet()
	check := func(want string, f filter) {
		t.Helper()
		f.selector = labels.Everything()
		f.members.Selector = labels.Everything()
		var got []string
		for _, s := range f.apply(fleet).Sources() {
			got = append(got, report.DisplayName(s.Ref)+strings.Repeat("!", len(s.Waits)))
		}
		expect.Equal(t, "sources, with a ! for each wait", want, strings.Join(got, " "))
	}
	check("fedaddon/dns", filter{sources: []ref.Ref{ref.Addon.Named("dns")}})
	check("dns!", filter{sources: []ref.Ref{ref.Source.Named("dns")}})
	check("blog dns fedaddon/dns fedaddon/ingress fedaddon/roles fedaddon/widgets!", filter{members: cli.MemberFilter{Names: []string{"eu"}}})
	check("blog! dns! fedaddon/dns fedaddon/ingress! fedaddon/roles", filter{members: cli.MemberFilter{Names: []string{"us"}}})
}

func TestAddonWithMoreMembersThanItsStatusLists(t *testing.T) {
	s := snapshottest.DifferingFleet(t)
	s.Put(fixtures.Addon("roles", []string{"gone Healthy 0/0", "eu Healthy 0/0"}, `status: {placed: 4, synced: 4}`))
	roles := s.Fleet().Source(ref.Addon.Named("roles").SourceRef())
	expect.Equal(t, "counts", report.Counts{Placed: 4, Synced: 4}, roles.Counts)
	expect.Equal(t, "an unlisted member", report.Healthy, roles.In("us").Health.Reason)
}
