package steer

import (
	"testing"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/cli/ref"
	"github.com/atoll-federation/atoll/federation/internal/cli/standing"
	"github.com/atoll-federation/atoll/federation/internal/cli/standing/scene"
	"github.com/atoll-federation/atoll/test/expect"
)

const (
	paused  = `spec: {paused: true}`
	marked  = `metadata: {annotations: {atoll.dev/paused-by-all: "true"}}`
	deleted = `metadata: {deletionTimestamp: "2030-01-01T11:00:00Z"}`
)

func TestResumeAllEndsOnlyWhatPauseAllBegan(t *testing.T) {
	withAll, others := splitPaused(standing.Assess(scene.Of([]v1alpha1.Cluster{
		scene.Member("by-all", "Healthy", paused, marked), scene.Member("by-name", "Healthy", paused), scene.Member("by-kubectl-resumed", "Healthy", marked),
	}, scene.Source("team", "Paused", 3, 3, paused))))
	expect.Equal(t, "resumed", []ref.Ref{ref.Member.Named("by-all")}, withAll)
	expect.Equal(t, "left", []string{"member/by-name", "fedns/team"}, others)

	for was, want := range map[pauseState]pauseState{running: pausedWithAll, pausedWithAll: pausedWithAll, pausedByName: pausedByName} {
		expect.Equal(t, "after pause --all, and by name", []pauseState{want, pausedByName}, []pauseState{was.afterPause(true), was.afterPause(false)})
	}
}

func TestResumeSaysWhatWaited(t *testing.T) {
	waits, a := scene.Problem("a", "Paused", "the pause holds it back"), ref.Member.Named("a")
	before := scene.Of([]v1alpha1.Cluster{scene.Member("a", "Healthy", paused)},
		scene.Source("quiet", "Synced", 1, 1),
		scene.Source("edited", "Paused", 0, 1, waits),
		scene.Source("frozen", "Paused", 0, 1, waits, paused),
		scene.Source("new", "Synced", 1, 1, `metadata: {generation: 2}`),
		scene.Source("gone", "DeletionPending", 0, 0, deleted, scene.Removal("a", "cause: SourceDeleted, policy: DeleteContents, state: Pending")),
	)
	var res result
	res.sayWhatWaited(standing.Assess(withoutPauses(before, []ref.Ref{a})), a)
	expect.Equal(t, "what is said", []string{
		"member/a resumed",
		"  gone in a: the source was deleted, so Atoll is to delete what Atoll put in the namespace; that is due once the deletion delay has passed",
		"  changes that waited go ahead now: edited",
		"  another pause still holds changes back: frozen",
		"  status doesn't say whether changes waited: new",
	}, res.said)
	expect.Equal(t, "the number affected", 3, len(res.Standings))
}

func TestHoldSaysWhatIsLostAndWhatStillWaits(t *testing.T) {
	const ledger = `status: {ledger: {hold: hold-1, sealed: true, members: [
  {name: a, uid: a, removal: {cause: SourceDeleted, policy: Delete, state: Held}},
  {name: b, uid: b, removal: {cause: SourceDeleted, policy: Delete, state: Held}},
  {name: c, uid: c, removal: {cause: SourceDeleted, policy: Delete, state: HeldForClaims}},
  {name: d, uid: d, removal: {cause: SourceDeleted, policy: Delete, state: Released}}]}}`
	h := holdOf(sourceIn(standing.Assess(scene.Of([]v1alpha1.Cluster{
		scene.Member("a", "Healthy"), scene.Member("b", "Healthy", paused), scene.Member("c", "Healthy"), scene.Member("d", "Healthy"),
	}, scene.Source("team", "DeletionHeld", 0, 0, deleted, ledger))), ref.Source.Named("team")))
	expect.Equal(t, "losses", []string{
		"in a, b: the namespace and all in it (or, unless Atoll created it, what Atoll put in it), since the source was deleted",
		"in c: the namespace and all in it, PersistentVolumeClaims included, since the source was deleted",
	}, h.losses())
	expect.Equal(t, "caveats", []string{
		"in b: nothing is deleted while the member is paused; the approval stands",
		"in a, b: if the namespace holds a PersistentVolumeClaim, it is held again for a second approval",
	}, h.caveats())
}

func TestPauseWarnsOfAgentsThatCannotHearIt(t *testing.T) {
	var results []result
	for _, c := range []v1alpha1.Cluster{
		scene.Member("push", "Unreachable"), scene.PullMember("edge", "Healthy", "ElectedLeader"), scene.PullMember("late", "Healthy", "Disconnected"),
		scene.PullMember("spare", "Healthy", "NotElectedLeader", scene.Standby), scene.PullMember("gone", "LeaseUpdateStopped", "Disconnected"),
	} {
		results = append(results, result{Name: c.Name, unheard: standing.AgentOf(&c).Obstacle()})
	}
	expect.Equal(t, "warnings", []string{
		"writes may go on in late, gone, since the pause is not heard while the member's agent is not connected",
		"writes may go on in spare, since the pause is not heard while the member follows another host",
	}, unheardPauses(results))
}
