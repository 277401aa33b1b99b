package status

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/cli/ref"
	"github.com/atoll-federation/atoll/federation/internal/cli/standing"
	"github.com/atoll-federation/atoll/federation/internal/cli/standing/scene"
	"github.com/atoll-federation/atoll/test/expect"
)

// running has a workload in each kind of trouble.
func running() standing.Snapshot {
	const (
		inOne = `spec: {scheduling: {clusterCount: 1}}`
		moves = `spec: {failover: {application: {tolerationSeconds: 300, startupSeconds: 600, minReadyPercent: 50}, purgeMode: Gracefully, cooldownSeconds: 600}}`
		pod   = `spec: {manifests: [{apiVersion: apps/v1, kind: Deployment, metadata: {name: web},
  spec: {template: {spec: {containers: [{name: web, envFrom: [{secretRef: {name: db}}]}]}}}}]}`
	)
	in := func(members ...string) []string { return members }
	only := func(members string) string { return `spec: {placement: {clusterNames: [` + members + `]}}` }
	s := scene.Of(
		[]v1alpha1.Cluster{
			scene.Member("eu-1", "Healthy"), scene.Member("eu-2", "Healthy"), scene.Member("us-1", "Unreachable"),
			scene.Member("old", "Healthy", `spec: {unschedulable: true}`), scene.Member("dev", "Healthy"),
		},
		scene.Source("shop", "Synced", 4, 4, only("eu-1, eu-2, us-1, old")), scene.Source("blog", "Conflict", 4, 5, scene.Problem("dev", "Conflict", taken)),
	)
	s.Workloads = []v1alpha1.FederatedWorkload{
		scene.Workload("shop/web", "Scheduled", in("eu-1 Unhealthy 1/3"), inOne, moves, pod,
			`spec: {overrides: [{target: {kind: Deployment, name: web}, patch: {spec: {replicas: 3}}}]}`),
		scene.Workload("shop/api", "Scheduled", in("eu-1 Healthy 2/2", "eu-2 Healthy 2/2"), only("eu-1, eu-2"), `metadata: {labels: {tier: gold}}`),
		scene.Workload("shop/cart", "Scheduled", in("eu-2 Degraded 1/2"), inOne, moves,
			scene.Eviction("eu-1", "reason: ApplicationFailure, state: Replacing, purgeMode: Gracefully")),
		scene.Workload("shop/db", "AwaitingPurge", in("eu-2 Unknown 0/0"), inOne,
			`spec: {failover: {cluster: {tolerationSeconds: 60}, purgeMode: Immediately, cooldownSeconds: 600}}`,
			scene.Eviction("us-1", "reason: ClusterFailure, state: Purging, purgeMode: Immediately, message: the member is not Ready")),
		scene.Workload("shop/cache", "NoReplacement", in("old Healthy 1/1", "us-1 Unknown 0/1"), only("old, us-1"),
			scene.Eviction("old", "reason: Manual, state: Waiting, message: no other member can take it")),
		scene.Workload("blog/web", "Scheduled", in("dev Unknown 0/0"), only("dev"),
			`status: {problems: [{cluster: dev, reason: NamespaceNotSynced, message: the namespace is not in sync there}]}`),
		scene.Workload("blog/feed", "Scheduled", in("eu-1 Healthy 1/1"), only("eu-1"), scene.Removal("eu-2", "cause: Deselected, policy: Delete, state: Held"),
			scene.Eviction("old", "reason: Manual, state: Kept, purgeMode: Never")),
	}
	s.Workloads[0].Status.Clusters[0].UnhealthySince = new(metav1.NewTime(scene.Now.Add(-2 * time.Minute)))
	s.Workloads[2].Status.Clusters[0].StartingSince = new(metav1.NewTime(scene.Now.Add(-time.Minute)))
	s.Workloads[2].Status.Clusters[0].Replaces = "eu-1"
	return s
}

// crowded has 300 workloads with long names, a tenth of them Degraded, in 40 members.
func crowded() standing.Snapshot {
	member := numbered("member", 50)
	s := large(2, 40, numbered("team", 63), member)
	for i := range 300 {
		var members []string
		for j := range 10 {
			members = append(members, member(j)+map[bool]string{true: " Degraded 2/3", false: " Healthy 3/3"}[i%10 == 0 && j == 7])
		}
		s.Workloads = append(s.Workloads, scene.Workload(s.Sources[0].Name+"/"+numbered("app", 63)(i), "Scheduled", members))
	}
	return s
}

// asTeam is what a user sees who has rights in one namespace only.
func asTeam(s standing.Snapshot) standing.Snapshot {
	forbidden := errors.New("forbidden")
	return standing.Snapshot{Workloads: s.Workloads, Now: s.Now, FleetError: forbidden, LeaseError: forbidden}
}

func TestReportsOnWorkloads(t *testing.T) {
	golden(t, "workloads.txt", reportOf(running(), 100, unlimited).String())
	golden(t, "workloads-screen.txt", strings.Join(reportOf(crowded(), 120, usual).within(30), "\n")+"\n")
	goldenJSON(t, "workload.json", standing.Assess(running()).Workload("shop/cart"))

	f := filter{[]ref.Ref{ref.Workload.In("shop", "db")}, nil, labels.Everything(), labels.Everything()}
	golden(t, "workloads-team.txt", newReport(columns(100), usual, f.apply(standing.Assess(asTeam(running()))), true).String())
}

func TestAllShowsEveryWorkloadInEveryMember(t *testing.T) {
	got := reportOf(crowded(), 0, unlimited).String()
	expect.Equal(t, "the copies", 3000, strings.Count(got, " 3/3,")+strings.Count(got, " 3/3\n")+strings.Count(got, " 2/3 Degraded"))
}

func TestFilterOfWorkloads(t *testing.T) {
	everything, gold := labels.Everything(), labels.SelectorFromSet(labels.Set{"tier": "gold"})
	for want, f := range map[string]filter{
		"blog blog/feed blog/web":        {[]ref.Ref{ref.Source.Named("blog")}, nil, everything, everything},
		"shop shop/web":                  {[]ref.Ref{ref.Workload.In("shop", "web")}, nil, everything, everything},
		"shop/api":                       {nil, nil, gold, everything},
		"blog shop blog/feed shop/cache": {nil, []string{"old"}, everything, everything},
	} {
		var got []string
		part := f.apply(standing.Assess(running()))
		for _, s := range part.Sources {
			got = append(got, s.Name)
		}
		for _, w := range part.Workloads {
			got = append(got, w.Ref().Key())
		}
		expect.Equal(t, "what is shown", want, strings.Join(got, " "))
	}
}

func TestExplanationsOfWorkloads(t *testing.T) {
	var all strings.Builder
	show := func(s standing.Snapshot, argument string) explanation {
		refs, _ := ref.Kinds{ref.Workload, ref.Member}.Parse([]string{argument})
		fmt.Fprintf(&all, "$ explain %s\n", argument)
		e, err := explain(s, nil, refs[0])
		if err != nil {
			fmt.Fprintln(&all, err)
		} else {
			fmt.Fprintln(&all, e.draw(columns(120)))
		}
		return e
	}
	goldenJSON(t, "explain-workload.json", show(running(), "fedwl/shop/web"))
	for _, argument := range []string{"fedwl/shop/cart", "fedwl/shop/db", "fedwl/shop/cache", "fedwl/blog/web", "fedwl/blog/feed", "member/eu-1", "member/old", "fedwl/shop/wep"} {
		show(running(), argument)
	}
	show(asTeam(running()), "fedwl/shop/web")
	show(asTeam(running()), "fedwl/blog/feed")
	golden(t, "explain-workloads.txt", all.String())
}

func TestAWorkloadsTextCannotSteerTheTerminal(t *testing.T) {
	const evil = `"\e[2J\r\a"`
	s := running()
	s.Workloads = []v1alpha1.FederatedWorkload{scene.Workload("shop/web", "Odd\x1b[2J", []string{"eu-1 Odd\x1b[2J 0/1", "odd\x1b[2J Healthy 1/1"},
		scene.Eviction("eu-2", "reason: "+evil+", state: "+evil+", message: "+evil), scene.Problem("eu-1", evil, `\e[2J`))}
	got := append(reportOf(s, 80, usual).within(14), reportOf(s, 80, usual).String())
	for _, subject := range []ref.Ref{ref.Member.Named("eu-1"), ref.Member.Named("eu-2"), ref.Workload.In("shop", "web")} {
		e, err := explain(s, nil, subject)
		expect.Equal(t, "error", nil, err)
		got = append(got, e.draw(columns(80)).String())
	}
	if strings.ContainsAny(strings.Join(got, ""), "\x1b\r\a") {
		t.Errorf("got %q", got)
	}
}
