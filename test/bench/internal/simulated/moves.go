package simulated

import (
	"time"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/test/bench/internal/simulator"
)

// checkMove returns when a workload first reached a spare, and whether it has moved exactly once. That means that one
// instance was created in the spares and none was deleted, and that the status names that member and one eviction, from
// the member that died.
func checkMove(
	w *v1alpha1.FederatedWorkload, key string, histories map[string]map[string]simulator.History,
) (arrived time.Time, once bool) {
	var creates, deletes int
	var holder string
	for member, byKey := range histories {
		h, ok := byKey[key]
		if !ok {
			continue
		}
		creates, deletes, holder = creates+h.Creates, deletes+h.Deletes, member
		if arrived.IsZero() || h.FirstWrite.Before(arrived) {
			arrived = h.FirstWrite
		}
	}
	evictions := w.Status.Evictions
	return arrived, creates == 1 && deletes == 0 && healthyIn(w) == holder &&
		len(evictions) == 1 && evictions[0].Cluster == doomed && evictions[0].Reason == v1alpha1.EvictionClusterFailure
}

// mostWithin returns how many of some sorted times the busiest window holds.
func mostWithin(times []time.Time, window time.Duration) (most int) {
	first := 0
	for last, t := range times {
		for t.Sub(times[first]) >= window {
			first++
		}
		most = max(most, last-first+1)
	}
	return most
}
