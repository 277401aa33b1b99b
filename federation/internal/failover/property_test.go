package failover_test

import (
	"flag"
	"fmt"
	rand "math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/failover"
)

var seeds = flag.Int("seeds", 48, "How many random histories TestProperties runs.")

// randomHistory is a simulation with a seeded sequence of failures, recoveries, edits, eviction requests, restarts and
// restores of the host.
type randomHistory struct {
	*simulation
	random *rand.Rand

	purgeMode     string
	clusterCount  int
	totalReplicas int
	divided       bool
	// forces is true if some requests are forced, and editsClusters if members are also cordoned and relabelled.
	forces, editsClusters bool
	// editsPlacement is true if the placement and the weights are edited, and restores if the status is lost or replaced.
	editsPlacement, restores bool
	// backup is an older status, and restoredAt is when the status was last replaced.
	backup     v1alpha1.FederatedWorkloadStatus
	restoredAt time.Time
	// hasRunInFull is true once all divided replicas have been ready at the same time.
	hasRunInFull bool
	// lastFailure is when a member last went down or broke.
	lastFailure time.Time
}

func TestProperties(t *testing.T) {
	var histories, moves, purges, scaleDowns int
	for seed := range uint64(*seeds) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			h := newRandomHistory(t, seed)
			h.beforeDelete = func(m *fakeMember) {
				purges++
				h.checkDelete(m)
			}
			h.onScaleDown = func(m *fakeMember) {
				scaleDowns++
				// A restored status may not know which divided replicas are still to be replaced.
				if h.restoredAt.IsZero() {
					h.checkCapacity(m, m.orderedReplicas())
				}
			}
			for range 600 {
				h.disturb()
				h.run(second)
				status := h.workload.Status
				h.hasRunInFull = h.hasRunInFull || status.Placed > 0 && status.Healthy == status.Placed
				h.checkShares()
				h.checkOverlap()
			}
			h.checkMovesEnd()
			h.checkRecovery()
			histories++
			moves += len(h.evictions)
		})
	}
	t.Logf("%d moves, %d purges, %d scale-downs", moves, purges, scaleDowns)
	if moves < 3*histories || purges < histories || scaleDowns == 0 {
		t.Error("too few moves or purges to prove anything")
	}
}

func newRandomHistory(t *testing.T, seed uint64) *randomHistory {
	r := rand.New(rand.NewPCG(seed, 0))
	h := &randomHistory{
		random:        r,
		purgeMode:     purgeModes[seed%3],
		clusterCount:  1 + r.IntN(2),
		totalReplicas: 1 + r.IntN(9),
		divided:       r.IntN(3) == 0,
		forces:        r.IntN(3) == 0,
	}
	scheduling := fmt.Sprint("clusterCount: ", h.clusterCount)
	if !h.divided && h.purgeMode != "Immediately" && r.IntN(4) == 0 {
		h.clusterCount = 0
		scheduling = "clusterCount: null"
	}
	if h.divided {
		if r.IntN(2) == 0 {
			h.clusterCount = 0
			scheduling = "clusterCount: null"
		}
		scheduling += fmt.Sprintf(", replicaMode: Divided, weights: [{placement: {clusterNames: [b]}, weight: %d}]", 1+r.IntN(4))
	}
	h.simulation = newSimulation(t, 3+r.IntN(3), "manifests: ["+deployment(h.totalReplicas, "")+"]")
	h.edit("scheduling: {" + scheduling + "}")
	h.edit(fmt.Sprintf("failover: {purgeMode: %s, cooldownSeconds: %d}", h.purgeMode, r.IntN(3)*30))
	h.edit(fmt.Sprintf("failover: {application: {tolerationSeconds: %d, startupSeconds: %d}}", r.IntN(3)*5, 5+r.IntN(10)))
	h.edit(fmt.Sprintf("failover: {cluster: {tolerationSeconds: %d}}", r.IntN(3)*5))
	h.editsClusters = r.IntN(2) == 0
	if h.editsClusters {
		h.edit(byLabel)
	}
	h.editsPlacement = r.IntN(2) == 0
	// Immediately can't know of an instance that the status has lost.
	h.restores = h.purgeMode != "Immediately" && r.IntN(3) == 0
	h.crashes = func() bool { return r.IntN(20) == 0 }
	return h
}

func (h *randomHistory) disturb() {
	m := h.members[h.random.IntN(len(h.members))]
	switch roll := h.random.IntN(150); {
	case roll < 4:
		m.broken = true
		h.lastFailure = h.clock.Now()
	case roll < 10:
		m.broken = false
	case roll < 12 && m.downSince.IsZero():
		m.goDown()
		h.lastFailure = h.clock.Now()
	case roll < 18:
		m.comeUp()
	case roll < 20:
		h.restart()
	case roll == 20:
		h.requestEviction(m.Name, v1alpha1.EvictPlainly)
	case roll == 21 && h.forces:
		h.requestEviction(m.Name, v1alpha1.EvictByForce)
	case roll == 22 && h.editsClusters:
		h.member(m.Name).Unschedulable = !m.Unschedulable
	case roll == 23 && h.editsClusters:
		h.member(m.Name).Labels = map[string]string{"env": []string{"prod", "test"}[h.random.IntN(2)]}
	case roll == 24:
		m.refuses = true
	case roll < 28:
		m.refuses = false
	case roll == 28:
		h.edit("overrides: [{patch: {metadata: {labels: {a: b}}}}]") // invalid, since it has no target
	case roll < 33 && h.workload.Spec.Overrides != nil:
		h.edit("overrides: null")
	case roll < 35 && h.editsPlacement:
		h.placeInSome(1 + h.random.IntN(len(h.members)))
	case roll == 35 && h.editsPlacement && h.divided:
		h.edit(fmt.Sprintf("scheduling: {weights: [{placement: {clusterNames: [%s]}, weight: %d}]}", m.Name, 1+h.random.IntN(4)))
	case roll == 36:
		h.backup = h.workload.Status
	case roll == 37 && h.restores:
		h.workload.Status = []v1alpha1.FederatedWorkloadStatus{h.backup, {}}[h.random.IntN(2)]
		h.restoredAt = h.clock.Now()
		h.restart()
	}
}

func (h *randomHistory) placeInSome(count int) {
	var names []string
	for _, i := range h.random.Perm(len(h.members))[:count] {
		names = append(names, h.members[i].Name)
	}
	h.place(strings.Join(names, ", "))
}

// checkDelete fails if a serving instance is deleted before its replacement works.
func (h *randomHistory) checkDelete(deleted *fakeMember) {
	state := failover.StateOf(h.workload.Status)
	isPurge := state.Role(deleted.Name, deleted.ClusterID) == failover.Purge
	if isPurge && h.purgeMode == "Never" {
		h.t.Fatalf("%s is purged: %s", deleted.Name, h)
	}
	// An instance that had no ready pods when it was deselected is not watched any more.
	if m := state.PendingMove(deleted.Name); m == nil || !m.Idle {
		h.checkCapacity(deleted, 0)
	}
}

// checkCapacity holds the promise that no serving instance goes before its replacement works. It is called when a
// member's replicas are about to drop to remaining. It excuses only a failure in the same second, which the host can't have seen.
func (h *randomHistory) checkCapacity(shrinking *fakeMember, remaining int32) {
	if h.purgeMode == "Immediately" || shrinking.readyReplicas() <= remaining || h.clock.Since(h.lastFailure) <= second {
		return
	}
	state := failover.StateOf(h.workload.Status)
	ready := remaining
	var othersEverReady int32
	for _, m := range h.members {
		if m == shrinking {
			continue
		}
		if m.downSince.IsZero() {
			ready += m.readyReplicas()
		}
		if m.instance != nil && !m.isTerminating() {
			othersEverReady += min(m.instance.everReady, m.lastOrdered)
		}
		instance := state.Instance(m.Name)
		isReplacement := instance != nil && instance.Replaces == shrinking.Name && m.orderedReplicas() > 0
		if isReplacement && m.readyReplicas() < m.orderedReplicas() {
			h.t.Fatalf("after %s, %s goes before %s works: %s", h.clock.Since(epoch), shrinking.Name, m.Name, h)
		}
	}
	if h.divided && h.restoredAt.IsZero() && int(remaining+othersEverReady) < h.totalReplicas && h.hasRunInFull {
		h.t.Fatalf("after %s, %s drops to %d replicas, and only %d others have ever been ready: %s",
			h.clock.Since(epoch), shrinking.Name, remaining, othersEverReady, h)
	}
	if ready == 0 {
		h.t.Fatalf("after %s, the last serving instance goes in %s: %s", h.clock.Since(epoch), shrinking.Name, h)
	}
}

// checkShares adds up the replicas in the lanes' orders, and the share of an instance that must be purged first.
func (h *randomHistory) checkShares() {
	state := failover.StateOf(h.workload.Status)
	if !h.divided || len(state.Clusters) == 0 {
		return
	}
	var sum int32
	for _, m := range h.members {
		if state.Instance(m.Name) != nil {
			sum += m.orderedReplicas()
		} else if slices.Contains(state.ReplicaHolders(), m.Name) {
			if h.editsPlacement {
				return // an edit may have changed the share that is reserved for it
			}
			sum += state.Eviction(m.Name).Shares["Deployment/web"]
		}
	}
	// The sum may exceed the total only during a move.
	if int(sum) < h.totalReplicas || int(sum) > h.totalReplicas && len(state.PendingMoves) == 0 {
		h.t.Fatalf("after %s, the shares sum to %d, not %d: %s", h.clock.Since(epoch), sum, h.totalReplicas, h)
	}
}

// checkOverlap fails if, under Immediately, an old and a new instance run together without a forced eviction.
func (h *randomHistory) checkOverlap() {
	if h.purgeMode != "Immediately" || h.clusterCount == 0 {
		return
	}
	state := failover.StateOf(h.workload.Status)
	instances := 0
	for _, m := range h.members {
		if e := state.Eviction(m.Name); m.instance != nil && (e == nil || !e.Forced) {
			instances++
		}
	}
	if instances > h.clusterCount {
		h.t.Fatalf("after %s, old and new run together: %s", h.clock.Since(epoch), h)
	}
}

// checkMovesEnd breaks the application in every member, and fails if the workload keeps moving.
func (h *randomHistory) checkMovesEnd() {
	clear(h.workload.Annotations)
	h.edit("overrides: null")
	h.placeInSome(len(h.members))
	for _, m := range h.members {
		m.broken = true
		m.refuses = false
		m.comeUp()
		m.Unschedulable = false
		m.Labels = map[string]string{"env": "prod"}
	}
	h.queued = true
	// It takes a moment until no member reports Healthy any more.
	before := len(h.run(2 * second).evictions)
	if moves := len(h.run(10*minute).evictions) - before; moves > 3 {
		h.t.Fatalf("%d moves with no healthy instance: %s", moves, h)
	}
}

// checkRecovery ends all failures, and fails unless the workload settles with the instances that its spec asks for.
func (h *randomHistory) checkRecovery() {
	for _, m := range h.members {
		m.broken = false
	}
	h.crashes = func() bool { return false }
	h.run(5 * minute)
	want := h.clusterCount
	if want == 0 {
		h.edit("") // an edit lets the workload return to the members where the application failed
		h.run(minute)
		want = len(h.members)
	}

	status := h.workload.Status
	unfinished := slices.ContainsFunc(status.Evictions, func(e v1alpha1.Eviction) bool { return e.State != v1alpha1.EvictionKept })
	if int(status.Healthy) != want || int(status.Placed) != want || unfinished {
		h.t.Fatalf("it has not recovered: %s", h)
	}
	if len(status.PendingMoves) > 0 {
		h.t.Fatalf("a move is still pending: %+v", status.PendingMoves)
	}
	for _, m := range h.members {
		// An instance that a restore has lost the record of is left alone.
		isForgotten := m.instance != nil && failover.StateOf(status).Role(m.Name, m.ClusterID) == failover.None
		if isForgotten && h.restoredAt.IsZero() {
			h.t.Fatalf("an instance is forgotten in %s: %s", m.Name, h)
		}
	}
	if writes := h.statusWrites; h.run(2*minute).statusWrites != writes {
		h.t.Fatalf("the status is written while nothing changes: %s", h)
	}
}
