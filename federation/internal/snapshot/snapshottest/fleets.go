// Package snapshottest has fleets in many states, for the tests of the commands that show them.
package snapshottest

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/report"
	"github.com/atoll-federation/atoll/federation/internal/snapshot"
	"github.com/atoll-federation/atoll/test/expect"
	"github.com/atoll-federation/atoll/test/fixtures"
)

const (
	conflictMessage = "it already exists and is not Atoll's; set conflictPolicy: Adopt to take it over"
	inProd          = `spec: {placement: {clusterSelector: {matchLabels: {env: prod}}}}`
)

// New returns a snapshot in which a controller-manager is the leader.
func New(objects ...metav1.Object) *snapshot.Snapshot {
	s := snapshot.New(fixtures.Now, objects...)
	s.Lease = report.Lease{ConfigPublished: true, Leader: "replica-1", LastSeen: fixtures.Now}
	return s
}

// AsTeam returns what a user sees who may read only workloads.
func AsTeam(s *snapshot.Snapshot) *snapshot.Snapshot {
	visible := snapshot.New(s.Now)
	visible.Workloads = s.Workloads
	visible.FleetError = errors.New("forbidden")
	visible.LeaseError = errors.New("forbidden")
	return visible
}

func adoptableConflict(member string) string {
	return fixtures.Problem(member, "Conflict", conflictMessage, "adoptable: true")
}

// SmallFleet has three members, and namespaces with several kinds of problem.
func SmallFleet() *snapshot.Snapshot {
	const prod = `metadata: {labels: {env: prod}}`
	return New(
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

// PullFleet has a Pull member in each state, and one Push member.
func PullFleet() *snapshot.Snapshot {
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
	return New(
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

// LargeFleet has one member that is down, one that refuses a tenth of the namespaces, and a few other problems.
func LargeFleet(namespaces, members int, namespaceName, memberName func(int) string) *snapshot.Snapshot {
	s := New()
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

// NumberedNames returns a function that makes names of at least the given length.
func NumberedNames(prefix string, length int) func(int) string {
	return func(i int) string {
		suffix := fmt.Sprintf("-%03d", i)
		return prefix + strings.Repeat("x", max(length-len(prefix+suffix), 0)) + suffix
	}
}

// DifferingFleet has add-ons, and members that get different objects. The member us has lost its label env.
func DifferingFleet(t *testing.T) *snapshot.Snapshot {
	t.Helper()
	const (
		lostPolicy = `status: {
  inventory: {prunes: [{cause: Dropped, state: Held, hold: hold-1, objects: [LimitRange/strict], clusters: [us]}]},
  problems: [{cluster: us, reason: DeletionHeld, message: the message of the prune}]}`
		overrides = `spec: {profiles: [prod], manifests: [{apiVersion: v1, kind: LimitRange, metadata: {name: own}}], overrides: [
  {target: {kind: LimitRange, name: strict}, patch: {metadata: {labels: {a: b}}}},
  {target: {kind: LimitRange, name: own}, patch: {metadata: {labels: {a: b}}}},
  {target: {kind: LimitRange, name: own}, omit: true, placement: {clusterNames: [dev]}}]}`
		usesLabel = `spec: {variables: true, manifests: [
  {apiVersion: v1, kind: ConfigMap, metadata: {name: it, namespace: kube-system}, data: {env: "${cluster.labels.env}"}}]}`
		droppedCRD = `status: {inventory: {prunes: [{cause: Dropped, state: Held, hold: hold-2,
  objects: [CustomResourceDefinition.apiextensions.k8s.io/widgets.example.com]}]},
  problems: [{cluster: eu, reason: DeletionHeld, message: the message of the prune}]}`
	)
	profile := &v1alpha1.NamespaceProfile{ObjectMeta: metav1.ObjectMeta{Name: "prod"}}
	expect.Equal(t, "decoding", nil, yaml.UnmarshalStrict([]byte(`{placement: {clusterSelector: {matchLabels: {env: prod}}},
  manifests: [{apiVersion: v1, kind: LimitRange, metadata: {name: strict}}],
  overrides: [{patch: {metadata: {labels: {tier: prod}}}}]}`), &profile.Spec))
	withoutPods := []string{"dev Healthy 0/0", "eu Healthy 0/0", "us Healthy 0/0"}
	dns := fixtures.Addon("dns", withoutPods, usesLabel)
	dns.Status.Synced = 2
	dns.Status.Clusters[2].SyncedDigest = "" // and status.problems has no room for it

	return New(
		fixtures.Cluster("dev", "Healthy", `metadata: {labels: {env: dev}}`),
		fixtures.Cluster("eu", "Healthy", `metadata: {labels: {env: prod}}`),
		fixtures.Cluster("us", "Healthy"),
		profile,
		fixtures.Namespace("blog", "DeletionHeld", 2, 3, `spec: {profiles: [prod]}`, lostPolicy),
		fixtures.Namespace("dns", "DeletionHeld", 2, 3, overrides, lostPolicy),
		dns,
		fixtures.Addon("roles", withoutPods),
		fixtures.Addon("widgets", []string{"eu Healthy 1/1"}, fixtures.PlacedIn("eu"), droppedCRD),
		fixtures.Addon("ingress", []string{"eu Degraded 1/2"}, inProd, `spec: {deletionPolicy: Delete}`,
			fixtures.Removal("us", "cause: Deselected, policy: Delete, state: HeldForClaims")),
	)
}
