package report

import (
	"fmt"
	"strings"
	"testing"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/model"
	"github.com/atoll-federation/atoll/test/expect"
	"github.com/atoll-federation/atoll/test/fixtures"
)

func TestWorkloadStates(t *testing.T) {
	check := func(name, want string, workload *v1alpha1.FederatedWorkload) {
		t.Helper()
		h := newTestHost(
			fixtures.Cluster("a", "Healthy"),
			fixtures.Cluster("down", "Unreachable"),
			fixtures.PullCluster("spare", "Healthy", "NotElectedLeader", fixtures.Standby),
		)
		h.Workloads["team/web"] = workload
		s := h.fleet().Source(model.WorkloadRef("team", "web"))
		got := []string{fmt.Sprintf("%s, %d healthy:", s.State, s.Healthy)}
		for _, e := range s.Entries {
			got = append(got, e.Member, string(e.State))
		}
		expect.Equal(t, name, want, strings.Join(got, " "))
	}
	web := func(instance string, overlays ...string) *v1alpha1.FederatedWorkload {
		return fixtures.Workload("team/web", "Scheduled", []string{instance}, overlays...)
	}
	healthy := func(overlays ...string) *v1alpha1.FederatedWorkload { return web("a Healthy 2/2", overlays...) }
	truncated := healthy(`status: {synced: 0}`)
	truncated.Status.Clusters[0].SyncedDigest = ""

	check("in sync", "Healthy, 1 healthy: a Synced", healthy())
	check("a status of an older spec", "Unknown, 0 healthy: a Unknown", healthy(fixtures.Edited))
	check("a truncated problem", "Unknown, 1 healthy: a Unknown", truncated)
	check("a conflict", "Conflict, 1 healthy: a Conflict", healthy(fixtures.Problem("a", "Conflict", "taken")))
	check("paused", "Paused, 1 healthy: a Synced", healthy(fixtures.Paused))
	check("an eviction in progress", "Evicting, 1 healthy: a Synced down NotPlaced",
		healthy(fixtures.Eviction("down", "state: Purging")))
	check("an eviction that has ended", "Healthy, 1 healthy: a Synced down NotPlaced",
		healthy(fixtures.Eviction("down", "state: Purged")))
	check("a removal", "DeletionPending, 1 healthy: a Synced down DeletionPending",
		healthy(fixtures.Removal("down", "state: Pending")))
	check("a removal from a cluster that was unjoined", "Healthy, 1 healthy: a Synced",
		healthy(fixtures.Removal("unjoined", "state: Pending")))
	check("in a member that is down", "Unknown, 0 healthy: down LastSeenSynced", web("down Unknown 0/2"))
	check("on a standby host", "Standby, 0 healthy: spare Standby",
		web("spare Unknown 0/0", fixtures.Problem("spare", "NotElectedLeader", "")))
}
