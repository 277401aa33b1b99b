package source

import (
	"maps"
	"strconv"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/prometheus/client_golang/prometheus"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
)

func TestSourcesMetric(t *testing.T) {
	reporting := func(reason string, observed int64) *v1alpha1.FederatedNamespace {
		source := &v1alpha1.FederatedNamespace{ObjectMeta: metav1.ObjectMeta{Generation: 2}}
		source.Status.Conditions = []metav1.Condition{{Type: "Synced", Reason: reason, ObservedGeneration: observed}}
		return source
	}
	type sources = []*v1alpha1.FederatedNamespace
	for _, c := range []struct {
		name    string
		sources sources
		want    map[string]int
	}{
		{"no sources", nil, map[string]int{}},
		{
			"each counts once", sources{reporting("Synced", 2), reporting("Conflict", 2), reporting("Synced", 2)},
			map[string]int{"Synced": 2, "Conflict": 1},
		},
		{"no status yet", sources{{}}, map[string]int{"Progressing": 1}},
		{"the status of an earlier spec", sources{reporting("Synced", 1)}, map[string]int{"Progressing": 1}},
		{"a reason that a later version wrote", sources{reporting("Novel", 2)}, map[string]int{"Novel": 1}},
	} {
		t.Run(c.name, func(t *testing.T) {
			got := countByReason(t, c.sources)
			if _, has := got["Invalid"]; !has {
				t.Error("a reason that no source has is not counted as 0")
			}
			maps.DeleteFunc(got, func(_ string, count int) bool { return count == 0 })
			if diff := cmp.Diff(c.want, got); diff != "" {
				t.Errorf("(-want +got):\n%s", diff)
			}
		})
	}
}

func countByReason(t *testing.T, sources []*v1alpha1.FederatedNamespace) map[string]int {
	t.Helper()
	reconciler := newTestEnv(t).controller.namespaces
	for i, source := range sources {
		source.Name = strconv.Itoa(i)
		if err := reconciler.informer.GetStore().Add(source); err != nil {
			t.Fatal(err)
		}
	}
	registry := prometheus.NewRegistry()
	registry.MustRegister(reconciler.sourcesMetric(syncedReasons))
	families, err := registry.Gather()
	if err != nil {
		t.Fatal(err)
	}
	counts := map[string]int{}
	for _, metric := range families[0].GetMetric() {
		counts[metric.GetLabel()[1].GetValue()] = int(metric.GetGauge().GetValue())
	}
	return counts
}
