package snapshottest

import (
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/snapshot"
	"github.com/atoll-federation/atoll/test/fixtures"
)

// WorkloadFleet has a workload with each kind of problem.
func WorkloadFleet() *snapshot.Snapshot {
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

	return New(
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

// LargeWorkloadFleet has 300 workloads with long names, each in 10 of 40 members. A tenth are Degraded in one member.
func LargeWorkloadFleet() *snapshot.Snapshot {
	team, member, app := NumberedNames("team", 63), NumberedNames("member", 50), NumberedNames("app", 63)
	s := LargeFleet(2, 40, team, member)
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

// WaitingFleet has a source with each kind of wait and hold.
func WaitingFleet() *snapshot.Snapshot {
	inEU := fixtures.PlacedIn("eu")
	prune := func(reason, fields string, moreProblems string) string {
		const format = `status: {inventory: {prunes: [{%s}]}, problems: [{cluster: eu, reason: %s, message: what eu says}, %s]}`
		return fmt.Sprintf(format, fields, reason, moreProblems)
	}
	healthy := []string{"eu Healthy 2/2"}
	s := New(
		fixtures.Cluster("eu", "Healthy"),
		fixtures.Cluster("us", "Healthy"),
		fixtures.Namespace("restored", "DeletionHeld", 0, 1, inEU,
			prune("DeletionHeld", "cause: Unexplained, state: Held, hold: hold-1, objects: [ConfigMap/a, Secret/b]", "")),
		fixtures.Namespace("delayed", "DeletionPending", 0, 1, inEU,
			prune("DeletionPending", `cause: Dropped, state: Pending, since: "2030-01-01T12:00:00Z", objects: [Secret/b]`, "")),
		fixtures.Namespace("unguarded", "ApplyFailed", 0, 1, inEU,
			`status: {problems: [{cluster: eu, object: NetworkPolicy/deny, reason: ApplyFailed, message: refused, blocking: true}]}`),
		fixtures.Namespace("typo", "Invalid", 0, 0, inEU, `status: {revision: {name: last}}`),
		fixtures.Namespace("shop", "DeletionPending", 1, 1, inEU,
			fixtures.Removal("us", "cause: Deselected, policy: Delete, state: Released"),
			`status: {pendingMoves: [{cluster: us, waitsFor: Replacement, hold: hold-2, message: it stays until cart has moved}]}`),
		fixtures.Workload("shop/web", "Scheduled", healthy,
			prune("DeletionPending", "cause: Dropped, state: Released, hold: hold-3, objects: [Service/old]",
				"{cluster: eu, object: Service/new, reason: ApplyFailed, message: its node port is taken}")),
		fixtures.Workload("shop/cart", "Scheduled", healthy,
			fixtures.Removal("us", "cause: Deselected, policy: Delete, state: Held"),
			`status: {pendingMoves: [{cluster: us, waitsFor: Jobs, hold: hold-4, message: its Jobs are running}]}`),
		fixtures.Workload("shop/db", "Scheduled", healthy,
			fixtures.Eviction("us", "reason: Manual, state: Purging, waitsFor: Claims, hold: hold-5, message: it owns claims"),
			`status: {inventory: {leftClaims: [{cluster: us, name: data-0}, {cluster: us, name: data-1}]}}`),
	)
	for i := range 4 {
		fields := fmt.Sprintf("cause: Dropped, state: Held, hold: hold-1%d, objects: [LimitRange/all], profiles: [base]", i)
		s.Put(fixtures.Namespace(fmt.Sprint("team-", i), "DeletionHeld", 0, 1, inEU, prune("DeletionHeld", fields, "")))
	}
	return s
}

// SoakingFleet has a workload whose rollout has passed its first stage, skipped an empty one, and soaks in the third.
func SoakingFleet() *snapshot.Snapshot {
	web := fixtures.Workload("shop/web", "Scheduled",
		[]string{"dev Healthy 1/1", "eu-1 Healthy 2/2", "eu-2 Unknown 0/2", "us-1 Degraded 1/2"},
		`{spec: {rolloutStrategy: careful}, status: {rollout: {phase: Progressing, reason: Soaking, stage: europe,
  message: the stage europe soaks, soakingSince: "2030-01-01T11:56:00Z", stableRevision: old, targetRevision: new,
  updated: 2, total: 4,
  members: [{name: dev, stage: test, state: Updated, revision: new}, {name: eu-1, stage: europe, state: Updated, revision: new},
    {name: eu-2, stage: europe, state: Waiting, skipped: Down, revision: older}, {name: us-1, stage: rest, state: Waiting}]}}}`)
	web.Status.Conditions = append(web.Status.Conditions,
		metav1.Condition{Type: v1alpha1.ConditionReady, Reason: "Progressing", Message: web.Status.Rollout.Message})
	return New(web,
		fixtures.Strategy("careful", `{name: test, placement: {clusterNames: [dev]}, approval: true}`,
			`{name: asia, placement: {regions: [ap-east-1]}, approval: true}`,
			`{name: europe, placement: {clusterNames: [eu-1, eu-2]}, maxConcurrent: 1, soakSeconds: 600}`),
		fixtures.Cluster("dev", "Healthy"), fixtures.Cluster("eu-1", "Healthy"),
		fixtures.Cluster("eu-2", "Unreachable"), fixtures.Cluster("us-1", "Healthy"),
		fixtures.Namespace("shop", "Synced", 4, 4))
}
