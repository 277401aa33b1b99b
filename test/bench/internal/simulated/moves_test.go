package simulated

import (
	"testing"
	"time"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/test/bench/internal/simulator"
)

func TestOnlyOneMoveCountsAsOnce(t *testing.T) {
	const key = "apps/web"
	first := time.Unix(100, 0)
	made := simulator.History{FirstWrite: first, Creates: 1}
	left := v1alpha1.Eviction{Cluster: doomed, Reason: v1alpha1.EvictionClusterFailure}
	for name, test := range map[string]struct {
		a, b      simulator.History
		scheduled string
		evictions []v1alpha1.Eviction
		want      bool
	}{
		"one move": {a: made, scheduled: "a", evictions: []v1alpha1.Eviction{left}, want: true},
		"an instance in two members": {
			a: made, b: simulator.History{FirstWrite: first.Add(time.Second), Creates: 1}, scheduled: "a",
			evictions: []v1alpha1.Eviction{left},
		},
		"an instance that was made twice": {
			a: simulator.History{FirstWrite: first, Creates: 2, Deletes: 1}, scheduled: "a", evictions: []v1alpha1.Eviction{left},
		},
		"a status that names another": {a: made, scheduled: "b", evictions: []v1alpha1.Eviction{left}},
		"a second eviction":           {a: made, scheduled: "a", evictions: []v1alpha1.Eviction{left, {Cluster: "b"}}},
		"no eviction":                 {a: made, scheduled: "a"},
	} {
		histories := map[string]map[string]simulator.History{"a": {key: test.a}, "b": {}}
		if test.b.Creates > 0 {
			histories["b"][key] = test.b
		}
		w := &v1alpha1.FederatedWorkload{Status: v1alpha1.FederatedWorkloadStatus{
			Clusters:  []v1alpha1.WorkloadCluster{{Name: test.scheduled, Health: v1alpha1.HealthHealthy}},
			Evictions: test.evictions,
		}}
		if arrived, once := checkMove(w, key, histories); once != test.want || !arrived.Equal(first) {
			t.Errorf("%s: arrived at %v and once is %t, want %v and %t", name, arrived, once, first, test.want)
		}
	}
}

func TestTheBusiestWindowIsFound(t *testing.T) {
	var times []time.Time
	for _, second := range []int64{0, 9, 10, 11, 18, 19, 40} {
		times = append(times, time.Unix(second, 0))
	}
	if got := mostWithin(times, 10*time.Second); got != 4 {
		t.Errorf("the busiest 10 s hold %d, want 4", got)
	}
}
