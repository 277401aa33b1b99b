package status

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/cli"
	"github.com/atoll-federation/atoll/federation/internal/cli/ref"
	"github.com/atoll-federation/atoll/federation/internal/cli/standing"
	"github.com/atoll-federation/atoll/federation/internal/cli/standing/scene"
	"github.com/atoll-federation/atoll/test/expect"
)

var update = flag.Bool("update", false, "Write the files in testdata anew.")

func golden(t *testing.T, file, got string) {
	t.Helper()
	path := filepath.Join("testdata", file)
	if *update {
		expect.Equal(t, "writing "+path, nil, os.WriteFile(path, []byte(got), 0o600))
	}
	want, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	expect.Equal(t, path, string(want), got)
}

func goldenJSON(t *testing.T, file string, value any) {
	t.Helper()
	var out strings.Builder
	expect.Equal(t, "printing", nil, new(cli.JSON).Print(&out, value))
	golden(t, file, out.String())
}

func columns(width int) page {
	return page{program: cli.Program, width: width}
}

func reportOf(s standing.Snapshot, width int, l limits) report {
	return newReport(columns(width), l, standing.Assess(s), false)
}

func TestReports(t *testing.T) {
	big := large(600, 40, numbered("team", 0), numbered("prod-eu", 0))
	unled := scene.Of(nil)
	unled.Controller.Leader = ""
	for file, r := range map[string]report{
		"empty.txt":         reportOf(unled, 80, usual),
		"small.txt":         reportOf(small(), 80, usual),
		"pull.txt":          reportOf(pulled(), 120, usual),
		"600x40-80.txt":     reportOf(big, 80, usual),
		"600x40-120.txt":    reportOf(big, 120, usual),
		"long-names-80.txt": reportOf(large(5, 32, numbered("team", 63), numbered("member", 50)), 80, limits{members: 4, rows: 5, causes: 5}),
	} {
		golden(t, file, r.String())
	}
	golden(t, "600x40-screen.txt", strings.Join(reportOf(big, 80, usual).within(23), "\n")+"\n")
	goldenJSON(t, "small.json", standing.Assess(small()))
}

func TestReportsFitTheTerminal(t *testing.T) {
	for name, snapshot := range map[string]standing.Snapshot{
		"small":          small(),
		"pulled":         pulled(),
		"workloads":      running(),
		"many workloads": crowded(),
		"long names":     large(300, 40, numbered("team", 63), numbered("member", 50)),
		"many members":   large(30, 1000, numbered("team", 63), numbered("member", 50)),
		"no members":     scene.Of(nil, scene.Source("team", "NoClusters", 0, 0)),
		"no sources":     large(0, 40, nil, numbered("member", 50)),
	} {
		for _, width := range []int{80, 120} {
			t.Run(fmt.Sprint(name, " in ", width), func(t *testing.T) {
				r := reportOf(snapshot, width, usual)
				for line := range strings.Lines(r.String() + reportOf(snapshot, width, unlimited).String()) {
					if isCommand := strings.Contains(line, ": "+cli.Program+" "); len(line)-1 > width && !isCommand {
						t.Fatalf("a line is too wide: %s", line)
					}
				}
				if lines := len(r.draw(usual).lines); lines > 120 {
					t.Errorf("it has %d lines", lines)
				}
				for _, height := range []int{1, 10, 23} {
					if lines := len(r.within(height)); lines == 0 || lines > height {
						t.Errorf("it has %d lines on a screen of %d", lines, height)
					}
				}
			})
		}
	}
}

func TestAllLeavesNothingOutOfAPipe(t *testing.T) {
	source, member := numbered("team", 63), numbered("member", 50)
	got := reportOf(large(60, 100, source, member), 0, unlimited).String()
	for i := range 60 {
		expect.Equal(t, "the rows of "+source(i)+", one in each block of columns", 2, strings.Count(got, "\n"+source(i)+" "))
	}
	for i := range 100 {
		expect.Equal(t, "has "+member(i), true, strings.Contains(got, member(i)))
	}
}

func TestColourChangesNothingElse(t *testing.T) {
	sequence := regexp.MustCompile("\x1b\\[[0-9]+m")
	r := reportOf(small(), 80, usual)
	plain := r.String()
	r.empty.paint = true
	expect.Equal(t, "has colour", true, sequence.MatchString(r.String()))
	expect.Equal(t, "less its colour", plain, sequence.ReplaceAllString(r.String(), ""))
}

func TestForeignTextCannotSteerTheTerminal(t *testing.T) {
	const evil = `\e[2J\r\a`
	s := scene.Of(
		[]v1alpha1.Cluster{scene.Member("a", "Odd\x1b[2J", `status: {region: "`+evil+`", kubernetesVersion: "`+evil+`"}`)},
		scene.Source("team", "Odd\x1b[2J", 0, 1, scene.Problem("a", `"`+evil+`"`, evil)),
	)
	got := append(reportOf(s, 80, usual).within(14), reportOf(s, 80, usual).String())
	for _, subject := range []ref.Ref{ref.Member.Named("a"), ref.Source.Named("team")} {
		e, _ := explain(s, nil, subject)
		got = append(got, e.draw(columns(80)).String())
	}
	if strings.ContainsAny(strings.Join(got, ""), "\x1b\r\a") {
		t.Errorf("got %q", got)
	}
}

func TestFilter(t *testing.T) {
	everything, dev := labels.Everything(), labels.SelectorFromSet(labels.Set{"env": "dev"})
	typo := []ref.Ref{ref.Source.Named("typo")}
	for want, f := range map[string]filter{
		"dev eu-1 us-1: shop team team-a typo": {nil, nil, everything, everything},
		"dev eu-1 us-1: typo":                  {typo, nil, everything, everything},
		"dev eu-1 us-1:":                       {nil, nil, dev, everything},
		"dev: shop team team-a":                {nil, nil, everything, dev},
		"dev: typo":                            {typo, []string{"dev"}, everything, everything},
	} {
		part, members, sources := f.apply(standing.Assess(small())), "", ""
		for _, m := range part.Members {
			members += " " + m.Name
		}
		for _, s := range part.Sources {
			sources += " " + s.Name
		}
		expect.Equal(t, "what is shown", want, strings.TrimSpace(members+":"+sources))
	}
}

func TestExplanations(t *testing.T) {
	baseline := v1alpha1.NamespaceProfile{Spec: v1alpha1.NamespaceProfileSpec{
		Overrides: []v1alpha1.Override{{Target: &v1alpha1.OverrideTarget{Kind: "ResourceQuota", Name: "default"}}},
	}}
	baseline.Name = "baseline"
	var all strings.Builder
	for _, subject := range []string{
		"fedns/shop", "fedns/team", "fedns/typo", "member/us-1", "member/dev", "nsprofile/baseline", "nsprofile/baselien", "nsprofile/base", "fedns/shoq",
	} {
		kind, name, _ := strings.Cut(subject, "/")
		fmt.Fprintf(&all, "$ explain %s\n", subject)
		e, err := explain(small(), []v1alpha1.NamespaceProfile{baseline}, ref.Kind(kind).Named(name))
		if err != nil {
			fmt.Fprintln(&all, err)
			continue
		}
		if fmt.Fprintln(&all, e.draw(columns(100))); name == "shop" {
			goldenJSON(t, "explain.json", e)
		}
	}
	golden(t, "explain.txt", all.String())
}

func TestExplainOffersToCancelOnlyWhatCanBeSaved(t *testing.T) {
	for reason, want := range map[string]string{"Progressing": "To cancel what is not deleted yet", "Terminating": "Too late to cancel"} {
		s := scene.Of([]v1alpha1.Cluster{scene.Member("a", "Healthy")}, scene.Source("team", reason, 0, 0,
			`metadata: {deletionTimestamp: "2030-01-01T11:00:00Z"}`, scene.Problem("a", reason, "it goes"), scene.Removal("a", "policy: Delete, state: Released")))
		e, _ := explain(s, nil, ref.Source.Named("team"))
		expect.Equal(t, reason, []string{want}, regexp.MustCompile(`To.* cancel[^:]*`).FindAllString(e.draw(columns(0)).String(), -1))
	}
}

func TestStatusHasOneWordForAMemberThatIsDown(t *testing.T) {
	golden(t, "down.txt", reportOf(scene.Of([]v1alpha1.Cluster{scene.Member("a", "Unreachable")},
		scene.Source("team", "ClusterNotReady", 0, 1, scene.Problem("a", "ClusterNotReady", "it waits"))), 80, usual).String())
}

func TestExplanationsOfPullMembers(t *testing.T) {
	var all strings.Builder
	for _, subject := range []ref.Ref{
		ref.Source.Named("blog"), ref.Source.Named("kiosk"), ref.Member.Named("new"), ref.Member.Named("blocked"), ref.Member.Named("gone"), ref.Member.Named("spare"),
	} {
		e, err := explain(pulled(), nil, subject)
		expect.Equal(t, "error", nil, err)
		e.Standings = slices.DeleteFunc(e.Standings, func(d detail) bool { return !d.Selected })
		fmt.Fprintf(&all, "$ explain %s\n%s\n", subject, e.draw(columns(120)))
	}
	golden(t, "explain-pull.txt", all.String())
	goldenJSON(t, "pull-member.json", standing.Assess(pulled()).Member("spare"))
}

func TestAStandbyHasNoProblemToShow(t *testing.T) {
	s := scene.Of([]v1alpha1.Cluster{scene.PullMember("edge", "Healthy", "NotElectedLeader", scene.Standby)})
	for i := range 30 {
		s.Sources = append(s.Sources, scene.Source(fmt.Sprint("team-", i), "NotElectedLeader", 0, 1, scene.Problem("edge", "NotElectedLeader", "")))
	}
	golden(t, "standby.txt", reportOf(s, 80, usual).String())
}

func TestAStandbyThatCannotTakeOverIsAProblem(t *testing.T) {
	edge := scene.PullMember("edge", "Healthy", "NotElectedLeader", scene.Standby)
	meta.FindStatusCondition(edge.Status.Conditions, "ImportsResources").Message = "the agent follows the host a, and will never follow this one: it is another federation"
	if got := reportOf(scene.Of([]v1alpha1.Cluster{edge}), 0, usual).String(); !strings.Contains(got, "one --federation-name") {
		t.Errorf("got %s", got)
	}
}
