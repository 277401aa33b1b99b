package status

import (
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/atoll-federation/atoll/federation/internal/cli"
	"github.com/atoll-federation/atoll/federation/internal/cli/ref"
	"github.com/atoll-federation/atoll/federation/internal/snapshot"
	"github.com/atoll-federation/atoll/federation/internal/snapshot/snapshottest"
	"github.com/atoll-federation/atoll/test/expect"
	"github.com/atoll-federation/atoll/test/fixtures"
)

func expectMention(t *testing.T, output, words string, want bool) {
	t.Helper()
	if strings.Contains(output, words) != want {
		t.Errorf("mentions %q: got %t, want %t, in\n%s", words, !want, want, output)
	}
}

func TestTeamIsSentOnlyToWhatItMayRead(t *testing.T) {
	instances := []string{"eu Healthy 1/1"}
	s := snapshottest.New(fixtures.Cluster("eu", "Healthy"), fixtures.Cluster("us", "Healthy"),
		fixtures.Workload("team/web", "NotEnoughClusters", instances,
			fixtures.Problem("eu", "NamespaceNotSynced", "no guardrails"), fixtures.Eviction("us", "state: Kept")))
	output := func(s *snapshot.Snapshot) string {
		return overviewOf(s, 0, noLimits).String() + explained(t, s, "fedwl/team/web")
	}
	for _, words := range []string{"explain fedns/team", "orphans", "uncordon"} {
		expectMention(t, output(s), words, true)
		expectMention(t, output(snapshottest.AsTeam(s)), words, false)
	}
	expectMention(t, output(snapshottest.AsTeam(s)), "ask the fleet's administrators", true)
}

func TestHiddenNamespaceIsNotCalledMissing(t *testing.T) {
	f := filter{sources: []ref.Ref{ref.Source.Named("empty")}, members: cli.MemberFilter{Selector: labels.Everything()}}
	expect.Equal(t, "for a team", nil, f.check(snapshottest.AsTeam(snapshottest.WorkloadFleet())))
	expect.Error(t, "the host has no fedns/empty...", func() error { return f.check(snapshottest.WorkloadFleet()) })
}

func TestExplainShowsTheWholeCause(t *testing.T) {
	web := fixtures.Workload("team/web", "Scheduled", []string{"eu Unhealthy 0/1"})
	cause := strings.Repeat("word ", 100) + "the cause"
	web.Status.Clusters[0].Message = cause
	tr := transcript{width: 60}
	tr.explain(t, snapshottest.AsTeam(snapshottest.New(web)), "fedwl/team/web")
	expectMention(t, strings.Join(strings.Fields(tr.String()), " "), cause, true)
}

func TestReadyCountsTheOldInstance(t *testing.T) {
	for state, want := range map[string]bool{"Replacing": true, "Purging": false} {
		web := fixtures.Workload("team/web", "Scheduled", []string{"us Degraded 0/2"},
			fixtures.Eviction("eu", "replicas: 2, state: "+state))
		expectMention(t, overviewOf(snapshottest.New(web), 0, noLimits).String(), "0/2 +2 old", want)
	}
}

func TestExplainShowsTheKindsOfANamespace(t *testing.T) {
	s := snapshottest.New(fixtures.Namespace("team", "NoClusters", 0, 0, `status: {workloadKinds: [Widget.example.com]}`))
	expectMention(t, explained(t, s, "fedns/team"), "Further kinds of workloads: Widget.example.com", true)
}
