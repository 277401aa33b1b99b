package workload

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/failover"
)

var seeds = flag.Int("seeds", 24, "How many random schedules TestProperties runs.")

// trial is a world under a seeded schedule of failures, recoveries, requests and restarts.
type trial struct {
	*world
	random         *rand.Rand
	mode           string
	count, total   int
	divided, force bool
	// steered has members cordoned and relabelled too.
	steered bool
	// changedAt is when a member last died or broke.
	changedAt time.Time
}

func TestProperties(t *testing.T) {
	var ran, moves, purges int
	for seed := range uint64(*seeds) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			tr := newTrial(t, seed)
			tr.purging = func(s *site) {
				purges++
				tr.checkPurge(s)
			}
			for range 600 {
				tr.disturb()
				tr.run(s)
				tr.checkShares()
				tr.checkOverlap()
			}
			tr.checkMovesEnd()
			tr.checkRecovery()
			ran, moves = ran+1, moves+len(tr.begun)
		})
	}
	if t.Logf("%d moves, %d purges", moves, purges); moves < 3*ran || purges < ran {
		t.Error("the schedules are too tame to show anything")
	}
}

func newTrial(t *testing.T, seed uint64) *trial {
	r := rand.New(rand.NewPCG(seed, 0))
	tr := &trial{random: r, mode: purgeModes[seed%3], count: 1 + r.IntN(2), total: 1 + r.IntN(9), divided: r.IntN(3) == 0, force: r.IntN(3) == 0}
	scheduling := fmt.Sprint("clusterCount: ", tr.count)
	if tr.divided {
		if r.IntN(2) == 0 {
			tr.count, scheduling = 0, "clusterCount: null"
		}
		scheduling += fmt.Sprintf(", replicaMode: Divided, weights: [{placement: {clusterNames: [b]}, weight: %d}]", 1+r.IntN(4))
	}
	tr.world = newWorld(t, 3+r.IntN(3), fmt.Sprintf(
		"manifests: [%s], scheduling: {%s}, failover: {purgeMode: %s, cooldownSeconds: %d, application: {tolerationSeconds: %d, startupSeconds: %d}, cluster: {tolerationSeconds: %d}}",
		deployment(tr.total, ""), scheduling, tr.mode, r.IntN(3)*30, r.IntN(3)*5, 5+r.IntN(10), r.IntN(3)*5))
	if tr.steered = r.IntN(2) == 0; tr.steered {
		tr.edit(byLabel)
	}
	tr.crashes = func() bool { return r.IntN(20) == 0 }
	return tr
}

func (tr *trial) disturb() {
	site := tr.sites[tr.random.IntN(len(tr.sites))]
	switch roll := tr.random.IntN(150); {
	case roll < 4:
		site.broken, tr.changedAt = true, tr.clock.Now()
	case roll < 10:
		site.broken = false
	case roll < 12 && site.deadSince.IsZero():
		site.die()
		tr.changedAt = tr.clock.Now()
	case roll < 18:
		site.revive()
	case roll < 20:
		tr.restart()
	case roll == 20:
		tr.request(site.Name, v1alpha1.EvictPlainly)
	case roll == 21 && tr.force:
		tr.request(site.Name, v1alpha1.EvictByForce)
	case roll == 22 && tr.steered:
		tr.in(site.Name).Unschedulable = !site.Unschedulable
	case roll == 23 && tr.steered:
		tr.in(site.Name).Labels = map[string]string{"env": []string{"prod", "test"}[tr.random.IntN(2)]}
	}
}

// checkPurge allows only for a failure in the very second of the purge, which nobody can have seen.
func (tr *trial) checkPurge(purged *site) {
	if failover.StateOf(tr.source.Status).Role(purged.Name, purged.ID) != failover.Purge {
		return // the placement has dropped it
	}
	if tr.mode == "Never" {
		tr.t.Fatalf("%s is purged: %s", purged.Name, tr)
	}
	other := slices.ContainsFunc(tr.sites, func(s *site) bool { return s != purged && s.serves() && s.deadSince.IsZero() })
	if tr.mode == "Gracefully" && purged.serves() && !other && tr.clock.Since(tr.changedAt) > s {
		tr.t.Fatalf("after %s, the last healthy copy is purged in %s: %s", tr.clock.Since(epoch), purged.Name, tr)
	}
}

// checkShares looks at what the lanes hold, with the share of a copy that must go first.
func (tr *trial) checkShares() {
	state := failover.StateOf(tr.source.Status)
	if !tr.divided || len(state.Clusters) == 0 {
		return
	}
	var sum int32
	for _, s := range tr.sites {
		if state.Copy(s.Name) != nil {
			sum += s.replicas
		} else if slices.Contains(state.Sharers(), s.Name) {
			sum += state.Eviction(s.Name).Shares["Deployment/web"]
		}
	}
	if int(sum) != tr.total {
		tr.t.Fatalf("after %s, the shares sum to %d, not %d: %s", tr.clock.Since(epoch), sum, tr.total, tr)
	}
}

func (tr *trial) checkOverlap() {
	if tr.mode != "Immediately" || tr.count == 0 {
		return
	}
	copies, state := 0, failover.StateOf(tr.source.Status)
	for _, s := range tr.sites {
		if e := state.Eviction(s.Name); s.copy != nil && (e == nil || !e.Forced) {
			copies++
		}
	}
	if copies > tr.count {
		tr.t.Fatalf("after %s, old and new run together: %s", tr.clock.Since(epoch), tr)
	}
}

func (tr *trial) checkMovesEnd() {
	clear(tr.source.Annotations)
	for _, s := range tr.sites {
		s.broken, s.deadSince = true, time.Time{}
		tr.in(s.Name).Unschedulable, s.Labels = false, map[string]string{"env": "prod"}
	}
	// The last healthy answers take a moment to be corrected.
	before := len(tr.run(2 * s).begun)
	if moves := len(tr.run(10*minute).begun) - before; moves > 3 {
		tr.t.Fatalf("%d moves with no healthy copy: %s", moves, tr)
	}
}

func (tr *trial) checkRecovery() {
	for _, s := range tr.sites {
		s.broken = false
	}
	tr.crashes = func() bool { return false }
	status, want := tr.run(5*minute).source.Status, tr.count
	if want == 0 {
		tr.edit("") // which lets the members back in that the application failed in
		status, want = tr.run(minute).source.Status, len(tr.sites)
	}
	unfinished := slices.ContainsFunc(status.Evictions, func(e v1alpha1.Eviction) bool { return e.State != v1alpha1.EvictionKept })
	if int(status.Healthy) != want || int(status.Placed) != want || unfinished {
		tr.t.Fatalf("it has not recovered: %s", tr)
	}
	for _, s := range tr.sites {
		if s.copy != nil && failover.StateOf(status).Role(s.Name, s.ID) == failover.None {
			tr.t.Fatalf("a copy is forgotten in %s: %s", s.Name, tr)
		}
	}
	if writes := tr.writes; tr.run(2*minute).writes != writes {
		tr.t.Fatalf("the status is written while nothing changes: %s", tr)
	}
}
