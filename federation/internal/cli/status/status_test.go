package status

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/atoll-federation/atoll/federation/internal/cli"
	"github.com/atoll-federation/atoll/federation/internal/cli/ref"
	"github.com/atoll-federation/atoll/federation/internal/model"
	"github.com/atoll-federation/atoll/federation/internal/report"
	"github.com/atoll-federation/atoll/federation/internal/snapshot"
	"github.com/atoll-federation/atoll/federation/internal/snapshot/snapshottest"
	"github.com/atoll-federation/atoll/test/expect"
	"github.com/atoll-federation/atoll/test/fixtures"
)

func screenOf(o overview, height int) string {
	return strings.Join(o.fitHeight(height), "\n") + "\n"
}

func TestOverview(t *testing.T) {
	large := snapshottest.LargeFleet(600, 40, snapshottest.NumberedNames("team", 0), snapshottest.NumberedNames("prod-eu", 0))
	longNames := snapshottest.LargeFleet(5, 32, snapshottest.NumberedNames("team", 63), snapshottest.NumberedNames("member", 50))
	noLeader := snapshottest.New()
	noLeader.Lease.Leader = ""
	noLeader.Lease.Absent = true
	for file, o := range map[string]overview{
		"empty.txt":         overviewOf(noLeader, 80, defaultLimits),
		"small.txt":         overviewOf(snapshottest.SmallFleet(), 80, defaultLimits),
		"pull.txt":          overviewOf(snapshottest.PullFleet(), 120, defaultLimits),
		"600x40-80.txt":     overviewOf(large, 80, defaultLimits),
		"600x40-120.txt":    overviewOf(large, 120, defaultLimits),
		"long-names-80.txt": overviewOf(longNames, 80, limits{members: 4, rows: 5, causes: 5}),
	} {
		expectGolden(t, file, o.String())
	}
	expectGolden(t, "600x40-screen.txt", screenOf(overviewOf(large, 80, defaultLimits), 23))
	expectGoldenJSON(t, "small.json", snapshottest.SmallFleet().Fleet())
}

func TestOverviewOfWorkloads(t *testing.T) {
	expectGolden(t, "workloads.txt", overviewOf(snapshottest.WorkloadFleet(), 100, noLimits).String())
	expectGolden(t, "workloads-screen.txt", screenOf(overviewOf(snapshottest.LargeWorkloadFleet(), 120, defaultLimits), 30))
	expectGoldenJSON(t, "workload.json", snapshottest.WorkloadFleet().Fleet().Source(model.WorkloadRef("shop", "cart")))

	db := applyFilter(filter{sources: []ref.Ref{ref.Workload.In("shop", "db")}}, snapshottest.AsTeam(snapshottest.WorkloadFleet()))
	expectGolden(t, "workloads-team.txt", newOverview(pageOfWidth(100), defaultLimits, db, true).String())
}

func TestOverviewFitsTheTerminal(t *testing.T) {
	team, member := snapshottest.NumberedNames("team", 63), snapshottest.NumberedNames("member", 50)
	for name, s := range map[string]*snapshot.Snapshot{
		"small":          snapshottest.SmallFleet(),
		"Pull members":   snapshottest.PullFleet(),
		"workloads":      snapshottest.WorkloadFleet(),
		"many workloads": snapshottest.LargeWorkloadFleet(),
		"long names":     snapshottest.LargeFleet(300, 40, team, member),
		"many members":   snapshottest.LargeFleet(30, 1000, team, member),
		"no members":     snapshottest.New(fixtures.Namespace("team", "NoClusters", 0, 0)),
		"no sources":     snapshottest.LargeFleet(0, 40, team, member),
	} {
		for _, width := range []int{80, 120} {
			t.Run(fmt.Sprint(name, " in ", width), func(t *testing.T) {
				o := overviewOf(s, width, defaultLimits)
				for line := range strings.Lines(o.String() + overviewOf(s, width, noLimits).String()) {
					isCommand := strings.Contains(line, ": "+cli.Program+" ")
					if len(line)-1 > width && !isCommand {
						t.Fatalf("a line is too wide: %s", line)
					}
				}
				if lines := len(o.draw(defaultLimits).lines); lines > 120 {
					t.Errorf("it has %d lines", lines)
				}
				for _, height := range []int{1, 10, 23} {
					if lines := len(o.fitHeight(height)); lines == 0 || lines > height {
						t.Errorf("it has %d lines on a screen of %d", lines, height)
					}
				}
			})
		}
	}
}

func TestAllOmitsNothingInAPipe(t *testing.T) {
	team, member := snapshottest.NumberedNames("team", 63), snapshottest.NumberedNames("member", 50)
	got := overviewOf(snapshottest.LargeFleet(60, 100, team, member), 0, noLimits).String()
	for i := range 60 {
		expect.Equal(t, "the rows of "+team(i)+", one in each block of columns", 2, strings.Count(got, "\n"+team(i)+" "))
	}
	for i := range 100 {
		expect.Equal(t, "has "+member(i), true, strings.Contains(got, member(i)))
	}
}

func TestAllShowsEveryInstance(t *testing.T) {
	got := overviewOf(snapshottest.LargeWorkloadFleet(), 0, noLimits).String()
	instances := strings.Count(got, " 3/3,") + strings.Count(got, " 3/3\n") + strings.Count(got, " 2/3 Degraded")
	expect.Equal(t, "instances", 3000, instances)
}

func TestColorChangesNothingElse(t *testing.T) {
	sequence := regexp.MustCompile("\x1b\\[[0-9]+m")
	o := overviewOf(snapshottest.SmallFleet(), 80, defaultLimits)
	uncolored := o.String()
	o.template.painter = true
	expect.Equal(t, "has colour", true, sequence.MatchString(o.String()))
	expect.Equal(t, "without its colour", uncolored, sequence.ReplaceAllString(o.String(), ""))
}

func TestTextFromTheHostCannotControlTheTerminal(t *testing.T) {
	const odd, escapes = "Odd\x1b[2J", `\e[2J\r\a`
	const quoted = `"` + escapes + `"`
	withNamespace := snapshottest.New(
		fixtures.Cluster("a", odd, `status: {region: `+quoted+`, kubernetesVersion: `+quoted+`}`),
		fixtures.Namespace("team", odd, 0, 1, fixtures.Problem("a", quoted, escapes)),
	)
	withWorkload := snapshottest.WorkloadFleet()
	clear(withWorkload.Workloads)
	withWorkload.Put(fixtures.Workload("shop/web", odd, []string{"eu-1 " + odd + " 0/1", "odd\x1b[2J Healthy 1/1"},
		fixtures.Eviction("eu-2", "reason: "+quoted+", state: "+quoted+", message: "+quoted),
		fixtures.Problem("eu-1", quoted, `\e[2J`)))

	for s, subjects := range map[*snapshot.Snapshot][]ref.Ref{
		withNamespace: {ref.Member.Named("a"), ref.Source.Named("team")},
		withWorkload:  {ref.Member.Named("eu-1"), ref.Member.Named("eu-2"), ref.Workload.In("shop", "web")},
	} {
		o := overviewOf(s, 80, defaultLimits)
		pages := []string{screenOf(o, 14), o.String()}
		for _, subject := range subjects {
			e, err := s.Reporter().Explain(subject)
			expect.Equal(t, "error", nil, err)
			pages = append(pages, drawExplanation(pageOfWidth(80), e).String())
		}
		if got := strings.Join(pages, ""); strings.ContainsAny(got, "\x1b\r\a") {
			t.Errorf("got %q", got)
		}
	}
}

// applyFilter applies a filter whose unset selectors match everything.
func applyFilter(f filter, s *snapshot.Snapshot) report.Fleet {
	if f.selector == nil {
		f.selector = labels.Everything()
	}
	if f.members.Selector == nil {
		f.members.Selector = labels.Everything()
	}
	return f.apply(s.Fleet())
}

func sourceKeys(fleet report.Fleet) string {
	var keys []string
	for _, s := range fleet.Sources() {
		keys = append(keys, s.Ref.Key())
	}
	return strings.Join(keys, " ")
}

func TestFilter(t *testing.T) {
	dev := labels.SelectorFromSet(labels.Set{"env": "dev"})
	typo := []ref.Ref{ref.Source.Named("typo")}
	for want, f := range map[string]filter{
		"dev eu-1 us-1: shop team team-a typo": {},
		"dev eu-1 us-1: typo":                  {sources: typo},
		"dev eu-1 us-1: ":                      {selector: dev},
		"dev: shop team team-a":                {members: cli.MemberFilter{Selector: dev}},
		"dev: typo":                            {sources: typo, members: cli.MemberFilter{Names: []string{"dev"}}},
	} {
		part := applyFilter(f, snapshottest.SmallFleet())
		var members []string
		for _, m := range part.Members {
			members = append(members, m.Name)
		}
		expect.Equal(t, "what is shown", want, strings.Join(members, " ")+": "+sourceKeys(part))
	}
}

func TestFilterOfWorkloads(t *testing.T) {
	for want, f := range map[string]filter{
		"blog blog/feed blog/web":        {sources: []ref.Ref{ref.Source.Named("blog")}},
		"shop shop/web":                  {sources: []ref.Ref{ref.Workload.In("shop", "web")}},
		"shop/api":                       {selector: labels.SelectorFromSet(labels.Set{"tier": "gold"})},
		"blog shop blog/feed shop/cache": {members: cli.MemberFilter{Names: []string{"old"}}},
	} {
		expect.Equal(t, "what is shown", want, sourceKeys(applyFilter(f, snapshottest.WorkloadFleet())))
	}
}

func TestOverviewHasOneWordForAMemberThatIsDown(t *testing.T) {
	s := snapshottest.New(
		fixtures.Cluster("a", "Unreachable"),
		fixtures.Namespace("team", "ClusterNotReady", 0, 1, fixtures.Problem("a", "ClusterNotReady", "it waits")),
	)
	expectGolden(t, "down.txt", overviewOf(s, 80, defaultLimits).String())
}

func TestStandbyHostHasNoProblemToShow(t *testing.T) {
	s := snapshottest.New(fixtures.PullCluster("edge", "Healthy", "NotElectedLeader", fixtures.Standby))
	for i := range 30 {
		problem := fixtures.Problem("edge", "NotElectedLeader", "")
		s.Put(fixtures.Namespace(fmt.Sprint("team-", i), "NotElectedLeader", 0, 1, problem))
	}
	expectGolden(t, "standby.txt", overviewOf(s, 80, defaultLimits).String())
}

func TestStandbyHostThatCannotTakeOverIsAProblem(t *testing.T) {
	const objection = `status: {objection: it is another federation}`
	s := snapshottest.New(fixtures.PullCluster("edge", "Healthy", "NotElectedLeader", fixtures.Standby, objection))
	if got := overviewOf(s, 0, defaultLimits).String(); !strings.Contains(got, "one --federation-name") {
		t.Errorf("got %s", got)
	}
}
