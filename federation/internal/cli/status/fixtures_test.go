package status

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/atoll-federation/atoll/federation/internal/cli"
	"github.com/atoll-federation/atoll/federation/internal/report"
	"github.com/atoll-federation/atoll/federation/internal/snapshot"
	"github.com/atoll-federation/atoll/test/expect"
	"github.com/atoll-federation/atoll/test/fixtures"
)

const (
	conflictMessage = "it already exists and is not Atoll's; set conflictPolicy: Adopt to take it over"
	inProd          = `spec: {placement: {clusterSelector: {matchLabels: {env: prod}}}}`
)

var update = flag.Bool("update", false, "Rewrite the golden files in testdata.")

func expectGolden(t *testing.T, file, got string) {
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

func expectGoldenJSON(t *testing.T, file string, value any) {
	t.Helper()
	var out strings.Builder
	expect.Equal(t, "printing", nil, new(cli.JSON).Print(&out, value))
	expectGolden(t, file, out.String())
}

func pageOfWidth(width int) page {
	return page{program: cli.Program, width: width}
}

func overviewOf(s *snapshot.Snapshot, width int, l limits) overview {
	return newOverview(pageOfWidth(width), l, s.Fleet(), false)
}

// newSnapshot returns a snapshot in which a controller-manager is the leader.
func newSnapshot(objects ...metav1.Object) *snapshot.Snapshot {
	s := snapshot.New(fixtures.Now, objects...)
	s.Lease = report.Lease{ConfigPublished: true, Leader: "replica-1", LastSeen: fixtures.Now}
	return s
}

// asTenant returns what a user sees who may read only workloads.
func asTenant(s *snapshot.Snapshot) *snapshot.Snapshot {
	visible := snapshot.New(s.Now)
	visible.Workloads = s.Workloads
	visible.FleetError = errors.New("forbidden")
	visible.LeaseError = errors.New("forbidden")
	return visible
}

func adoptableConflict(member string) string {
	return fixtures.Problem(member, "Conflict", conflictMessage, "adoptable: true")
}

// smallFleet has three members, and namespaces with several kinds of problem.
func smallFleet() *snapshot.Snapshot {
	const prod = `metadata: {labels: {env: prod}}`
	return newSnapshot(
		fixtures.Cluster("eu-1", "Healthy", prod),
		fixtures.Cluster("us-1", "Unreachable", prod, `status: {region: us-east-1}`),
		fixtures.Cluster("dev", "Healthy", `metadata: {labels: {env: dev}}`, fixtures.Paused),

		fixtures.Namespace("team-a", "Synced", 3, 3),
		fixtures.Namespace("team", "Conflict", 2, 3, adoptableConflict("eu-1")),
		fixtures.Namespace("typo", "MissingReference", 0, 0, inProd, `spec: {profiles: [baselien]}`),
		fixtures.Namespace("shop", "DeletionHeld", 2, 2, inProd,
			fixtures.Removal("dev", "cause: Deselected, policy: Delete, state: Held"),
			`spec: {deselectPolicy: Delete, profiles: [baseline], overrides: [{placement: {regions: [us-east-1]}}]}`),
	)
}

// pullFleet has a Pull member in each state, and one Push member.
func pullFleet() *snapshot.Snapshot {
	problem := func(member, reason string) string {
		return fmt.Sprintf(`status: {problems: [{cluster: %s, reason: %s, message: the problem %[2]s}]}`, member, reason)
	}
	blocked := fixtures.PullCluster("blocked", "NeverConnected", "NeverConnected")
	blocked.Status.Conditions = append(blocked.Status.Conditions, metav1.Condition{
		Type:               "Provisioned",
		Status:             "False",
		Reason:             "ProvisioningFailed",
		Message:            "its namespace is another's",
		LastTransitionTime: metav1.NewTime(fixtures.Now),
	})
	in := fixtures.PlacedIn
	return newSnapshot(
		fixtures.Cluster("push", "Healthy"),
		blocked,
		fixtures.PullCluster("edge", "Healthy", "ElectedLeader"),
		fixtures.PullCluster("new", "NeverConnected", "NeverConnected"),
		fixtures.PullCluster("late", "Healthy", "Disconnected"),
		fixtures.PullCluster("gone", "LeaseUpdateStopped", "Disconnected"),
		fixtures.PullCluster("back", "Healthy", "NotElectedLeader"),
		fixtures.PullCluster("spare", "Healthy", "NotElectedLeader", fixtures.Standby),

		fixtures.Namespace("shop", "Synced", 4, 4, in("push", "edge", "late", "gone")),
		fixtures.Namespace("blog", "NotElectedLeader", 1, 2, in("push", "spare"), problem("spare", "NotElectedLeader")),
		fixtures.Namespace("wiki", "NotElectedLeader", 1, 2, in("push", "back"), problem("back", "NotElectedLeader")),
		fixtures.Namespace("kiosk", "ClusterNotReady", 0, 1, in("new"), problem("new", "ClusterNotReady")),
	)
}

// largeFleet has one member that is down, one that refuses a tenth of the namespaces, and a few other problems.
func largeFleet(namespaces, members int, namespaceName, memberName func(int) string) *snapshot.Snapshot {
	s := newSnapshot()
	for i := range members {
		reason := "Healthy"
		if i == 17 {
			reason = "Unreachable"
		}
		env := []string{"prod", "dev"}[i%2]
		s.Put(fixtures.Cluster(memberName(i), reason, `metadata: {labels: {env: `+env+`}}`))
	}
	for i := range namespaces {
		name := namespaceName(i)
		switch {
		case i%10 == 3:
			refusal := fixtures.Problem(memberName(30), "ApplyFailed", "the policy refuses "+name)
			s.Put(fixtures.Namespace(name, "ApplyFailed", members-1, members, refusal))
		case i == 100:
			s.Put(fixtures.Namespace(name, "Conflict", members-1, members, adoptableConflict(memberName(5))))
		case i == 200:
			s.Put(fixtures.Namespace(name, "Invalid", 0, 0, inProd))
		case i%10 == 4:
			s.Put(fixtures.Namespace(name, "Synced", members/2, members/2, inProd))
		default:
			s.Put(fixtures.Namespace(name, "Synced", members, members))
		}
	}
	return s
}

// numberedNames returns a function that makes names of at least the given length.
func numberedNames(prefix string, length int) func(int) string {
	return func(i int) string {
		suffix := fmt.Sprintf("-%03d", i)
		return prefix + strings.Repeat("x", max(length-len(prefix+suffix), 0)) + suffix
	}
}

// workloadFleet has a workload with each kind of problem.
func workloadFleet() *snapshot.Snapshot {
	const (
		inOne       = `spec: {scheduling: {clusterCount: 1}}`
		appFailover = `spec: {failover: {purgeMode: Gracefully, cooldownSeconds: 600,
  application: {tolerationSeconds: 300, startupSeconds: 600, minReadyPercent: 50}}}`
		needsSecret = `spec: {manifests: [{apiVersion: apps/v1, kind: Deployment, metadata: {name: web},
  spec: {template: {spec: {containers: [{name: web, envFrom: [{secretRef: {name: db}}]}]}}}}]}`
	)
	in := fixtures.PlacedIn

	web := fixtures.Workload("shop/web", "Scheduled", []string{"eu-1 Unhealthy 1/3"}, inOne, appFailover, needsSecret,
		`spec: {overrides: [{target: {kind: Deployment, name: web}, patch: {spec: {replicas: 3}}}]}`)
	web.Status.Clusters[0].UnhealthySince = new(metav1.NewTime(fixtures.Now.Add(-2 * time.Minute)))
	cart := fixtures.Workload("shop/cart", "Scheduled", []string{"eu-2 Degraded 1/2"}, inOne, appFailover,
		fixtures.Eviction("eu-1", "reason: ApplicationFailure, state: Replacing, purgeMode: Gracefully"))
	cart.Status.Clusters[0].StartingSince = new(metav1.NewTime(fixtures.Now.Add(-time.Minute)))
	cart.Status.Clusters[0].Replaces = "eu-1"

	return newSnapshot(
		fixtures.Cluster("eu-1", "Healthy"),
		fixtures.Cluster("eu-2", "Healthy"),
		fixtures.Cluster("us-1", "Unreachable"),
		fixtures.Cluster("old", "Healthy", `spec: {unschedulable: true}`),
		fixtures.Cluster("dev", "Healthy"),

		fixtures.Namespace("shop", "Synced", 4, 4, in("eu-1", "eu-2", "us-1", "old")),
		fixtures.Namespace("blog", "Conflict", 4, 5, adoptableConflict("dev")),

		web,
		cart,
		fixtures.Workload("shop/api", "Scheduled", []string{"eu-1 Healthy 2/2", "eu-2 Healthy 2/2"}, in("eu-1", "eu-2"),
			`metadata: {labels: {tier: gold}}`),
		fixtures.Workload("shop/db", "AwaitingPurge", []string{"eu-2 Unknown 0/0"}, inOne,
			`spec: {failover: {cluster: {tolerationSeconds: 60}, purgeMode: Immediately, cooldownSeconds: 600}}`,
			fixtures.Eviction("us-1",
				"reason: ClusterFailure, state: Purging, purgeMode: Immediately, message: the member is not Ready")),
		fixtures.Workload("shop/cache", "NoReplacement", []string{"old Healthy 1/1", "us-1 Unknown 0/1"}, in("old", "us-1"),
			fixtures.Eviction("old", "reason: Manual, state: Waiting, message: no other member can take it")),
		fixtures.Workload("blog/web", "Scheduled", []string{"dev Unknown 0/0"}, in("dev"),
			`status: {problems: [{cluster: dev, reason: NamespaceNotSynced, message: the namespace is not in sync there}]}`),
		fixtures.Workload("blog/feed", "Scheduled", []string{"eu-1 Healthy 1/1"}, in("eu-1"),
			fixtures.Removal("eu-2", "cause: Deselected, policy: Delete, state: Held"),
			fixtures.Eviction("old", "reason: Manual, state: Kept, purgeMode: Never")),
	)
}

// largeWorkloadFleet has 300 workloads with long names, each in 10 of 40 members. A tenth are Degraded in one member.
func largeWorkloadFleet() *snapshot.Snapshot {
	team, member, app := numberedNames("team", 63), numberedNames("member", 50), numberedNames("app", 63)
	s := largeFleet(2, 40, team, member)
	for i := range 300 {
		var instances []string
		for j := range 10 {
			health := " Healthy 3/3"
			if i%10 == 0 && j == 7 {
				health = " Degraded 2/3"
			}
			instances = append(instances, member(j)+health)
		}
		s.Put(fixtures.Workload(team(0)+"/"+app(i), "Scheduled", instances))
	}
	return s
}
