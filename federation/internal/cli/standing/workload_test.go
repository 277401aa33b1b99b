package standing_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/cli/standing"
	"github.com/atoll-federation/atoll/federation/internal/cli/standing/scene"
	"github.com/atoll-federation/atoll/test/expect"
)

func TestWorkloads(t *testing.T) {
	healthy := func(overlays ...string) v1alpha1.FederatedWorkload {
		return scene.Workload("team/web", "Scheduled", []string{"a Healthy 2/2"}, overlays...)
	}
	unexplained := healthy(`status: {synced: 0}`)
	unexplained.Status.Clusters[0].SyncedDigest = ""
	for name, c := range map[string]struct {
		workload v1alpha1.FederatedWorkload
		want     string
	}{
		"as wished":                     {healthy(), "Healthy, 1 healthy: a Synced"},
		"a status of an older spec":     {healthy(`metadata: {generation: 2}`), "Unknown, 0 healthy: a Unknown"},
		"a problem that found no room":  {unexplained, "Unknown, 1 healthy: a Unknown"},
		"a conflict":                    {healthy(scene.Problem("a", "Conflict", "taken")), "Conflict, 1 healthy: a Conflict"},
		"paused":                        {healthy(`spec: {paused: true}`), "Paused, 1 healthy: a Synced"},
		"leaving a member":              {healthy(scene.Eviction("down", "state: Purging")), "Evicting, 1 healthy: a Synced down NotPlaced"},
		"an eviction that is over":      {healthy(scene.Eviction("down", "state: Purged")), "Healthy, 1 healthy: a Synced down NotPlaced"},
		"a removal":                     {healthy(scene.Removal("down", "state: Pending")), "DeletionPending, 1 healthy: a Synced down DeletionPending"},
		"a removal from no more member": {healthy(scene.Removal("unjoined", "state: Pending")), "Healthy, 1 healthy: a Synced"},
		"in a member that is down":      {scene.Workload("team/web", "Scheduled", []string{"down Unknown 0/2"}), "Unknown, 0 healthy: down LastSeenSynced"},
		"on a standby": {
			scene.Workload("team/web", "Scheduled", []string{"spare Unknown 0/0"}, scene.Problem("spare", "NotElectedLeader", "")), "Standby, 0 healthy: spare Standby",
		},
	} {
		s := scene.Of([]v1alpha1.Cluster{
			scene.Member("a", "Healthy"), scene.Member("down", "Unreachable"), scene.PullMember("spare", "Healthy", "NotElectedLeader", scene.Standby),
		})
		s.Workloads = append(s.Workloads, c.workload)
		w := standing.Assess(s).Workload("team/web")
		got := []string{fmt.Sprintf("%s, %d healthy:", w.State, w.Healthy)}
		for _, in := range w.Standings {
			got = append(got, in.Member, string(in.State))
		}
		expect.Equal(t, name, c.want, strings.Join(got, " "))
	}
}
