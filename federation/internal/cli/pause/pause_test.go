package pause

import (
	"testing"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/cli/batch"
	"github.com/atoll-federation/atoll/federation/internal/cli/ref"
	"github.com/atoll-federation/atoll/federation/internal/snapshot"
	"github.com/atoll-federation/atoll/test/expect"
	"github.com/atoll-federation/atoll/test/fixtures"
)

func TestResumeAllEndsOnlyWhatPauseAllBegan(t *testing.T) {
	const byAll = `metadata: {annotations: {atoll.dev/paused-by-all: "true"}}`
	resumed, others := splitPaused(snapshot.New(fixtures.Now,
		fixtures.Cluster("by-all", "Healthy", fixtures.Paused, byAll),
		fixtures.Cluster("by-name", "Healthy", fixtures.Paused),
		fixtures.Cluster("resumed-by-kubectl", "Healthy", byAll),
		fixtures.Namespace("team", "Paused", 3, 3, fixtures.Paused),
		fixtures.Workload("team/web", "Paused", nil, fixtures.Paused),
	).Fleet())
	expect.Equal(t, "resumed", []ref.Ref{ref.Member.Named("by-all")}, resumed)
	expect.Equal(t, "still paused", []string{"member/by-name", "fedns/team", "fedwl/team/web"}, others)

	for before, want := range map[state]state{running: pausedByAll, pausedByAll: pausedByAll, pausedByName: pausedByName} {
		expect.Equal(t, "after pause --all", want, before.afterPause(true))
		expect.Equal(t, "after a pause by name", pausedByName, before.afterPause(false))
	}
}

func resultOfResuming(s *snapshot.Snapshot, r ref.Ref) batch.Result {
	var result batch.Result
	clearPause(s, r)
	describeResumed(&result, s.Fleet(), r)
	return result
}

func TestResumeOfAMemberSaysWhatWaited(t *testing.T) {
	waits := fixtures.Problem("a", "Paused", "the pause holds it back")
	s := snapshot.New(fixtures.Now,
		fixtures.Cluster("a", "Healthy", fixtures.Paused),
		fixtures.Namespace("quiet", "Synced", 1, 1),
		fixtures.Namespace("edited", "Paused", 0, 1, waits),
		fixtures.Namespace("frozen", "Paused", 0, 1, waits, fixtures.Paused),
		fixtures.Namespace("new", "Synced", 1, 1, fixtures.Edited),
		fixtures.Namespace("gone", "DeletionPending", 0, 0, fixtures.Deleted,
			fixtures.Removal("a", "cause: SourceDeleted, policy: DeleteContents, state: Pending")),
	)
	result := resultOfResuming(s, ref.Member.Named("a"))
	expect.Equal(t, "lines", []string{
		"member/a resumed",
		"  gone in a: the source was deleted, so Atoll is to delete what Atoll put in the namespace; " +
			"that is due once the deletion delay has passed",
		"  changes that waited go ahead now: edited",
		"  another pause still holds changes back: frozen",
		"  status doesn't say whether changes waited: new",
	}, result.Lines)
	expect.Equal(t, "entries", 3, len(result.Entries))
}

func TestResumeOfAWorkloadSaysWhatWaited(t *testing.T) {
	s := snapshot.New(fixtures.Now,
		fixtures.Cluster("a", "Healthy"),
		fixtures.Cluster("b", "Healthy"),
		fixtures.Cluster("c", "Healthy"),
		fixtures.Workload("team/web", "Paused", []string{"a Healthy 1/1"}, fixtures.Paused,
			fixtures.Problem("a", "Paused", "it waits"),
			fixtures.Eviction("b", "reason: Manual, state: Replacing"),
			fixtures.Removal("c", "cause: Deselected, policy: Delete, state: Held")),
	)
	expect.Equal(t, "lines", []string{
		"fedwl/team/web resumed",
		"  team/web in b: its eviction (Manual) is Replacing",
		"  team/web in c: the member left the placement, so Atoll is to delete the workload's objects, " +
			"except PersistentVolumeClaims; that needs approval, since too many sources waited at once",
		"  changes that waited go ahead now: a",
	}, resultOfResuming(s, ref.Workload.In("team", "web")).Lines)
}

func TestPauseWarnsAboutAgentsThatItCannotReach(t *testing.T) {
	expect.Equal(t, "warnings", []string{
		"writes may continue in late, gone, since the pause has no effect while the member's agent is not connected",
		"writes may continue in spare, since the pause has no effect while the member follows another host",
	}, agentWarnings([]*v1alpha1.Cluster{
		nil,
		fixtures.Cluster("push", "Unreachable"),
		fixtures.PullCluster("edge", "Healthy", "ElectedLeader"),
		fixtures.PullCluster("late", "Healthy", "Disconnected"),
		fixtures.PullCluster("spare", "Healthy", "NotElectedLeader", fixtures.Standby),
		fixtures.PullCluster("gone", "LeaseUpdateStopped", "Disconnected"),
	}))
}
