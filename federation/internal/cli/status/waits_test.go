package status

import (
	"fmt"
	"testing"

	"github.com/atoll-federation/atoll/federation/internal/snapshot"
	"github.com/atoll-federation/atoll/test/fixtures"
)

// waitingFleet has a source with each kind of wait and hold.
func waitingFleet() *snapshot.Snapshot {
	inEU := fixtures.PlacedIn("eu")
	prune := func(reason, fields string, moreProblems string) string {
		const format = `status: {inventory: {prunes: [{%s}]}, problems: [{cluster: eu, reason: %s, message: what eu says}, %s]}`
		return fmt.Sprintf(format, fields, reason, moreProblems)
	}
	healthy := []string{"eu Healthy 2/2"}
	s := newSnapshot(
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

func TestEveryWaitIsShown(t *testing.T) {
	s := waitingFleet()
	tr := transcript{width: 120}
	fmt.Fprintln(&tr, overviewOf(s, tr.width, noLimits))
	for _, namespace := range []string{"restored", "unguarded", "typo", "shop"} {
		tr.explain(t, s, "fedns/"+namespace)
	}
	for _, workload := range []string{"web", "cart", "db"} {
		tr.explain(t, asTenant(s), "fedwl/shop/"+workload)
	}
	expectGolden(t, "waits.txt", tr.String())
}
