package failover_test

import (
	"flag"
	"fmt"
	rand "math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/failover"
)

var seeds = flag.Int("seeds", 24, "How many random histories TestProperties runs.")

// randomHistory is a simulation with a seeded sequence of failures, recoveries, eviction requests and restarts.
type randomHistory struct {
	*simulation
	random *rand.Rand

	purgeMode     string
	clusterCount  int
	totalReplicas int
	divided       bool
	// forces is true if some requests are forced, and editsClusters if members are also cordoned and relabelled.
	forces, editsClusters bool
	// lastFailure is when a member last went down or broke.
	lastFailure time.Time
}

func TestProperties(t *testing.T) {
	var histories, moves, purges int
	for seed := range uint64(*seeds) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			h := newRandomHistory(t, seed)
			h.beforeDelete = func(m *fakeMember) {
				purges++
				h.checkPurge(m)
			}
			for range 600 {
				h.disturb()
				h.run(second)
				h.checkShares()
				h.checkOverlap()
			}
			h.checkMovesEnd()
			h.checkRecovery()
			histories++
			moves += len(h.evictions)
		})
	}
	t.Logf("%d moves, %d purges", moves, purges)
	if moves < 3*histories || purges < histories {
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
	}
}

// checkPurge fails if the last serving instance is purged. It excuses only a failure in the same second as the purge,
// which the host can't have seen.
func (h *randomHistory) checkPurge(purged *fakeMember) {
	if failover.StateOf(h.workload.Status).Role(purged.Name, purged.ClusterID) != failover.Purge {
		return // it is a removal after a deselection
	}
	if h.purgeMode == "Never" {
		h.t.Fatalf("%s is purged: %s", purged.Name, h)
	}
	otherServes := slices.ContainsFunc(h.members, func(m *fakeMember) bool {
		return m != purged && m.isServing() && m.downSince.IsZero()
	})
	if h.purgeMode == "Gracefully" && purged.isServing() && !otherServes && h.clock.Since(h.lastFailure) > second {
		h.t.Fatalf("after %s, the last healthy instance is purged in %s: %s", h.clock.Since(epoch), purged.Name, h)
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
			sum += state.Eviction(m.Name).Shares["Deployment/web"]
		}
	}
	if int(sum) != h.totalReplicas {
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
	for _, m := range h.members {
		m.broken = true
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
	for _, m := range h.members {
		if m.instance != nil && failover.StateOf(status).Role(m.Name, m.ClusterID) == failover.None {
			h.t.Fatalf("an instance is forgotten in %s: %s", m.Name, h)
		}
	}
	if writes := h.statusWrites; h.run(2*minute).statusWrites != writes {
		h.t.Fatalf("the status is written while nothing changes: %s", h)
	}
}
