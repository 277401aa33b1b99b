package status

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/cli/ref"
	"github.com/atoll-federation/atoll/federation/internal/report"
	"github.com/atoll-federation/atoll/federation/internal/snapshot"
	"github.com/atoll-federation/atoll/federation/internal/snapshot/snapshottest"
	"github.com/atoll-federation/atoll/test/expect"
	"github.com/atoll-federation/atoll/test/fixtures"
)

// transcript records the output of several explain commands.
type transcript struct {
	strings.Builder
	width int
}

func (tr *transcript) explain(t *testing.T, s *snapshot.Snapshot, argument string) report.Explanation {
	t.Helper()
	refs, err := ref.Kinds{ref.Source, ref.Member, ref.Workload, ref.Profile, ref.Addon}.Parse([]string{argument})
	if err != nil {
		t.Fatal(err)
	}
	fmt.Fprintf(tr, "$ explain %s\n", argument)
	e, err := s.Reporter().Explain(refs[0])
	if err != nil {
		fmt.Fprintln(tr, err)
	} else {
		fmt.Fprintln(tr, drawExplanation(pageOfWidth(tr.width), e))
	}
	return e
}

// explained returns the output of one explain command.
func explained(t *testing.T, s *snapshot.Snapshot, argument string) string {
	t.Helper()
	var tr transcript
	tr.explain(t, s, argument)
	return tr.String()
}

func TestExplain(t *testing.T) {
	s := snapshottest.SmallFleet()
	s.Put(&v1alpha1.NamespaceProfile{
		ObjectMeta: metav1.ObjectMeta{Name: "baseline"},
		Spec: v1alpha1.NamespaceProfileSpec{
			Overrides: []v1alpha1.Override{{Target: &v1alpha1.OverrideTarget{Kind: "ResourceQuota", Name: "default"}}},
		},
	})
	tr := transcript{width: 100}
	expectGoldenJSON(t, "explain.json", tr.explain(t, s, "fedns/shop"))
	for _, argument := range []string{
		"fedns/team", "fedns/typo", "member/us-1", "member/dev",
		"nsprofile/baseline", "nsprofile/baselien", "nsprofile/base", "fedns/shoq",
	} {
		tr.explain(t, s, argument)
	}
	expectGolden(t, "explain.txt", tr.String())
}

func TestExplainPullMembers(t *testing.T) {
	var all strings.Builder
	for _, subject := range []ref.Ref{
		ref.Source.Named("blog"), ref.Source.Named("kiosk"),
		ref.Member.Named("new"), ref.Member.Named("blocked"), ref.Member.Named("gone"), ref.Member.Named("spare"),
	} {
		e, err := snapshottest.PullFleet().Reporter().Explain(subject)
		expect.Equal(t, "error", nil, err)
		e.NamespaceDetails = slices.DeleteFunc(e.NamespaceDetails, func(d report.Detail) bool { return !d.Selected })
		fmt.Fprintf(&all, "$ explain %s\n%s\n", subject, drawExplanation(pageOfWidth(120), e))
	}
	expectGolden(t, "explain-pull.txt", all.String())
	expectGoldenJSON(t, "pull-member.json", snapshottest.PullFleet().Fleet().Member("spare"))
}

func TestExplainWorkloads(t *testing.T) {
	s := snapshottest.WorkloadFleet()
	tr := transcript{width: 120}
	expectGoldenJSON(t, "explain-workload.json", tr.explain(t, s, "fedwl/shop/web"))
	for _, argument := range []string{
		"fedwl/shop/cart", "fedwl/shop/db", "fedwl/shop/cache", "fedwl/blog/web", "fedwl/blog/feed",
		"member/eu-1", "member/old", "fedwl/shop/wep",
	} {
		tr.explain(t, s, argument)
	}
	tr.explain(t, snapshottest.AsTeam(s), "fedwl/shop/web")
	tr.explain(t, snapshottest.AsTeam(s), "fedwl/blog/feed")
	expectGolden(t, "explain-workloads.txt", tr.String())
}

func TestExplainOffersToCancelOnlyWhatCanBeSaved(t *testing.T) {
	offers := regexp.MustCompile(`To.* cancel[^:]*`)
	for reason, want := range map[string]string{
		"Progressing": "To cancel what is not deleted yet",
		"Terminating": "Too late to cancel",
	} {
		s := snapshottest.New(
			fixtures.Cluster("a", "Healthy"),
			fixtures.Namespace("team", reason, 0, 0, fixtures.Deleted,
				fixtures.Problem("a", reason, "it goes"), fixtures.Removal("a", "policy: Delete, state: Released")),
		)
		expect.Equal(t, reason, []string{want}, offers.FindAllString(explained(t, s, "fedns/team"), -1))
	}
}

func TestExplainShowsTheMessageOfASyncedNamespaceOnlyIfItMayWarn(t *testing.T) {
	const unusedOverride = `spec: {overrides: [{placement: {clusterNames: [b]}, patch: {metadata: {labels: {a: b}}}}]}`
	for overlay, want := range map[string]bool{
		fixtures.PlacedIn("a"):           false,
		fixtures.PlacedIn("a", "typo"):   true,
		unusedOverride:                   true,
		`spec: {profiles: [unreadable]}`: true,
	} {
		s := snapshottest.New(fixtures.Cluster("a", "Healthy"), fixtures.Namespace("team", "Synced", 1, 1, overlay))
		expect.Equal(t, overlay, want, strings.Contains(explained(t, s, "fedns/team"), "Status: the message of Synced"))
	}
}

func TestExplainSaysWhereAWorkloadIsAboutToBePlaced(t *testing.T) {
	s := snapshottest.New(
		fixtures.Cluster("a", "Healthy"),
		fixtures.Cluster("b", "Healthy"),
		fixtures.Namespace("team", "Synced", 2, 2),
		fixtures.Workload("team/web", "Scheduled", []string{"a Healthy 1/1"}, fixtures.Edited,
			`spec: {scheduling: {clusterCount: 2}}`),
	)
	if got := explained(t, s, "fedwl/team/web"); !strings.Contains(got, "NotPlaced: b\n  About to be placed: ") {
		t.Errorf("got %s", got)
	}
}

func TestExplainWorksWithoutWorkloadKinds(t *testing.T) {
	s := snapshottest.WorkloadFleet()
	s.Config.WorkloadKinds = nil
	e, err := s.Reporter().Explain(ref.Workload.In("shop", "api"))
	expect.Equal(t, "error", nil, err)
	expect.Equal(t, "warnings", []string{}, e.Warnings)
	expect.Equal(t, "members", len(s.Clusters), len(e.WorkloadDetails))
	for _, d := range e.WorkloadDetails {
		if !strings.Contains(d.Placement, "--workload-kinds") {
			t.Errorf("%s: got %q, want the reason why the workload is invalid", d.Member, d.Placement)
		}
	}
}

func TestExplainSimulatesNothingWithInvalidKinds(t *testing.T) {
	s := snapshottest.WorkloadFleet()
	s.KindsError = errors.New("invalid kinds")
	e, err := s.Reporter().Explain(ref.Workload.In("shop", "web"))
	expect.Equal(t, "error", nil, err)
	want := []string{"the reasons for scheduling and the times of moves are left out: invalid kinds"}
	expect.Equal(t, "warnings", want, e.Warnings)
	for _, d := range e.WorkloadDetails {
		expect.Equal(t, "placement in "+d.Member, "", d.Placement)
	}
}
