package status

import (
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/cli/standing"
	"github.com/atoll-federation/atoll/federation/internal/cli/standing/scene"
)

const (
	taken  = "it already exists and is not Atoll's; set conflictPolicy: Adopt to take it over"
	inProd = `spec: {placement: {clusterSelector: {matchLabels: {env: prod}}}}`
)

// small has a bit of everything, in three members.
func small() standing.Snapshot {
	const prod = `metadata: {labels: {env: prod}}`
	return scene.Of(
		[]v1alpha1.Cluster{
			scene.Member("eu-1", "Healthy", prod),
			scene.Member("us-1", "Unreachable", prod, `status: {region: us-east-1}`),
			scene.Member("dev", "Healthy", `{metadata: {labels: {env: dev}}, spec: {paused: true}}`),
		},
		scene.Source("team-a", "Synced", 3, 3),
		scene.Source("team", "Conflict", 2, 3, scene.Problem("eu-1", "Conflict", taken)),
		scene.Source("typo", "MissingReference", 0, 0, inProd, `spec: {profiles: [baselien]}`),
		scene.Source("shop", "DeletionHeld", 2, 2, inProd, scene.Removal("dev", "cause: Deselected, policy: Delete, state: Held"),
			`spec: {deselectPolicy: Delete, profiles: [baseline], overrides: [{placement: {regions: [us-east-1]}}]}`),
	)
}

// pulled has a Pull member in each state, and one Push member.
func pulled() standing.Snapshot {
	only := func(members string) string { return `spec: {placement: {clusterNames: [` + members + `]}}` }
	problem := func(member, reason string) string {
		return `status: {problems: [{cluster: ` + member + `, reason: ` + reason + `, message: the problem ` + reason + `}]}`
	}
	blocked := scene.PullMember("blocked", "NeverConnected", "NeverConnected")
	blocked.Status.Conditions = append(blocked.Status.Conditions, metav1.Condition{
		Type: "Provisioned", Status: "False", Reason: "ProvisioningFailed", Message: "its namespace is another's", LastTransitionTime: metav1.NewTime(scene.Now),
	})
	return scene.Of(
		[]v1alpha1.Cluster{
			scene.Member("push", "Healthy"), scene.PullMember("edge", "Healthy", "ElectedLeader"), blocked,
			scene.PullMember("new", "NeverConnected", "NeverConnected"), scene.PullMember("late", "Healthy", "Disconnected"),
			scene.PullMember("gone", "LeaseUpdateStopped", "Disconnected"), scene.PullMember("back", "Healthy", "NotElectedLeader"),
			scene.PullMember("spare", "Healthy", "NotElectedLeader", scene.Standby),
		},
		scene.Source("shop", "Synced", 4, 4, only("push, edge, late, gone")),
		scene.Source("blog", "NotElectedLeader", 1, 2, only("push, spare"), problem("spare", "NotElectedLeader")),
		scene.Source("wiki", "NotElectedLeader", 1, 2, only("push, back"), problem("back", "NotElectedLeader")),
		scene.Source("kiosk", "ClusterNotReady", 0, 1, only("new"), problem("new", "ClusterNotReady")),
	)
}

// large has a dead member, one that refuses a tenth of the sources, and a few odd sources.
func large(sources, members int, sourceName, memberName func(int) string) standing.Snapshot {
	s := scene.Of(nil)
	for i := range members {
		reason := map[bool]string{true: "Unreachable", false: "Healthy"}[i == 17]
		s.Clusters = append(s.Clusters, scene.Member(memberName(i), reason, fmt.Sprintf(`metadata: {labels: {env: %s}}`, []string{"prod", "dev"}[i%2])))
	}
	for i := range sources {
		name := sourceName(i)
		source := scene.Source(name, "Synced", members, members)
		switch {
		case i%10 == 3:
			source = scene.Source(name, "ApplyFailed", members-1, members, scene.Problem(memberName(30), "ApplyFailed", "the policy refuses "+name))
		case i == 100:
			source = scene.Source(name, "Conflict", members-1, members, scene.Problem(memberName(5), "Conflict", taken))
		case i == 200:
			source = scene.Source(name, "Invalid", 0, 0, inProd)
		case i%10 == 4:
			source = scene.Source(name, "Synced", members/2, members/2, inProd)
		}
		s.Sources = append(s.Sources, source)
	}
	return s
}

// numbered returns names that are stretched to at least a length.
func numbered(prefix string, length int) func(int) string {
	return func(i int) string {
		suffix := fmt.Sprintf("-%03d", i)
		return prefix + strings.Repeat("x", max(length-len(prefix+suffix), 0)) + suffix
	}
}
