package drain

import (
	"fmt"
	"strings"
	"testing"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/test/expect"
	"github.com/atoll-federation/atoll/test/fixtures"
)

// requested returns the overlay for a request to leave the member a.
func requested(value string) string {
	return `metadata: {annotations: {evict.atoll.dev/a: "` + value + `"}}`
}

// leavingA returns the move out of a, for a workload with clusterCount: 1 that is placed in one member.
func leavingA(placedIn, scheduled string, overlays ...string) *move {
	overlays = append([]string{`spec: {scheduling: {clusterCount: 1}}`}, overlays...)
	return newMove(fixtures.Workload("team/web", scheduled, []string{placedIn + " Healthy 2/2"}, overlays...), "a")
}

func TestProgress(t *testing.T) {
	check := func(name string, m *move, cluster *v1alpha1.Cluster, wantPhase phase, wantPrefix string) {
		t.Helper()
		if p, description := m.progress(cluster); p != wantPhase || !strings.HasPrefix(description, wantPrefix) {
			t.Errorf("%s: got phase %d, %q; want %d, %q", name, p, description, wantPhase, wantPrefix)
		}
	}
	const stillIn, oldInstance = "is still in a: ", "still has its old instance in a: why"
	asked := requested("true")
	up, down := fixtures.Cluster("a", "Healthy"), fixtures.Cluster("a", "Unreachable")
	eviction := func(state string) string { return fixtures.Eviction("a", "message: why, state: "+state) }
	waiting, replacing, purging := eviction("Waiting"), eviction("Replacing"), eviction("Purging")
	forcedPurge := eviction("Purging, forced: true")
	forced := func(m *move) *move {
		m.force = true
		return m
	}
	recreated := leavingA("a", "Scheduled", asked)
	recreated.update(leavingA("a", "Scheduled", `metadata: {uid: other}`).workload)

	check("not seen yet", leavingA("a", "Scheduled", asked), nil,
		inProgress, stillIn+"no controller-manager has handled the request yet")
	check("rate limited", leavingA("a", "Progressing", asked, waiting), down, inProgress, stillIn+"why")
	check("no replacement", leavingA("a", "NoReplacement", asked, waiting), nil, stuck, stillIn+"why")
	check("no replacement for an older spec", leavingA("a", "NoReplacement", asked, waiting, fixtures.Edited), nil,
		inProgress, stillIn+"why")
	check("in every member", leavingA("a", "Scheduled", asked, `spec: {scheduling: {clusterCount: null}}`), nil,
		stuck, stillIn+"it runs in every member")
	check("paused", leavingA("a", "Scheduled", asked, fixtures.Paused), nil, stuck, stillIn+"it is paused")
	check("invalid", leavingA("a", "Invalid", asked), nil, stuck, stillIn+"Invalid: the message of Invalid")
	check("withdrawn", leavingA("a", "Scheduled"), nil, stuck, stillIn+"the request was withdrawn")
	check("awaiting a member that is down", leavingA("a", "AwaitingPurge", asked, waiting), down, stuck, stillIn+"why")

	check("replacing a member that is down", leavingA("b", "Scheduled", replacing), down, inProgress, oldInstance)
	check("while another move is stuck", leavingA("b", "NoReplacement", replacing), nil, inProgress, oldInstance)
	check("purging", leavingA("b", "Scheduled", purging), up, inProgress, oldInstance)
	check("purging a member that is down", leavingA("b", "Scheduled", purging), down, stuck, oldInstance)
	check("forced, but not seen yet", forced(leavingA("b", "AwaitingPurge", purging)), nil, inProgress, oldInstance)
	check("forced", forced(leavingA("b", "Scheduled", forcedPurge)), down, done, "has left a by force")
	check("forced, as drain sees it", leavingA("b", "Scheduled", forcedPurge), down, stuck, oldInstance)

	check("purged", leavingA("b", "Scheduled", eviction("Purged")), down, done, "has left a; it is placed in b (Healthy)")
	check("purged, with no cooldown", leavingA("b", "Scheduled"), nil, done, "has left a; it is placed in b (Healthy)")
	check("kept", leavingA("b", "Scheduled", eviction("Kept")), nil, done, "has left a, where its old instance is kept")
	check("deselected", leavingA("b", "Scheduled", fixtures.Removal("a", "state: Pending")), nil,
		stuck, "still has an instance in a, which has left its placement")
	check("deleted and created again", recreated, nil, done, "was deleted meanwhile")
}

func TestNoCommandWeakensAnotherRequest(t *testing.T) {
	purging := fixtures.Eviction("a", "state: Purging, purgeMode: Immediately")
	// Each key lists what drain, uncordon, evict and evict --force leave in the annotation.
	for want, m := range map[string]*move{
		"drain,,true,force":       leavingA("a", "Scheduled", requested("drain")),
		"true,true,true,force":    leavingA("a", "Scheduled", requested("true")),
		"force,force,force,force": leavingA("a", "Scheduled", requested("force")),
		",,,force":                leavingA("b", "AwaitingPurge", purging),
		",,,":                     leavingA("a", "Scheduled", fixtures.Deleted),
	} {
		got := []string{drainRequest(m), uncordonRequest(m), evictRequest(m)}
		m.force = true
		expect.Equal(t, "requests", want, strings.Join(append(got, evictRequest(m)), ","))
	}
}

func TestForceEndsTheWaitForADeselectedMember(t *testing.T) {
	m := leavingA("b", "AwaitingPurge", fixtures.Removal("a", "state: Released"))
	m.force = true
	expect.Equal(t, "the request under Gracefully", "", evictRequest(m))

	m.workload.Spec.Failover = &v1alpha1.Failover{PurgeMode: v1alpha1.PurgeImmediately}
	expect.Equal(t, "the request under Immediately", v1alpha1.EvictByForce, evictRequest(m))

	m.workload.Annotations = map[string]string{m.annotation(): v1alpha1.EvictByForce}
	p, _ := m.progress(nil)
	expect.Equal(t, "the phase", inProgress, p)
}

func TestWorkloadParser(t *testing.T) {
	parser := workloadParser{namespace: "mine"}
	for args, want := range map[string]string{
		"a fedwl/b c/d fedwl/e/f": "[fedwl/mine/a fedwl/mine/b fedwl/c/d fedwl/e/f]",
		"fedwl a":                 "[fedwl/mine/a]",
		"A":                       "[]",
	} {
		refs, err := parser.Parse(strings.Fields(args))
		expect.Equal(t, args, want, fmt.Sprint(refs))
		expect.Equal(t, args+": fails", want == "[]", err != nil)
	}
}
