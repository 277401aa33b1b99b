package lifecycle

import (
	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
)

// SyncedReasons are those that sources of both kinds can have.
var SyncedReasons = []string{
	v1alpha1.ReasonSynced, v1alpha1.ReasonProgressing, v1alpha1.ReasonPaused,
	v1alpha1.ReasonNoClusters, v1alpha1.ReasonInvalid, v1alpha1.ReasonMissingReference,
	v1alpha1.ReasonConflict, v1alpha1.ReasonFieldConflict, v1alpha1.ReasonClusterNotReady, v1alpha1.ReasonApplyFailed,
	v1alpha1.ReasonTerminating, v1alpha1.ReasonDeletionPending, v1alpha1.ReasonDeletionHeld,
}

// SourcesByReason returns the metric of the sources of one kind.
func SourcesByReason[T Source](kind string, sources cache.Store, reasons []string, conditionsOf func(T) []metav1.Condition) prometheus.Collector {
	desc := prometheus.NewDesc("atoll_sources", "Sources, by the reason of their Synced condition.", []string{"reason"}, prometheus.Labels{"kind": kind})
	return Count(desc, sources, reasons, func(source T) string {
		return ReasonOf(conditionsOf(source), v1alpha1.ConditionSynced, source.GetGeneration(), v1alpha1.ReasonProgressing)
	})
}

// ReasonOf returns the reason of a condition, or otherwise if that is not yet about this generation.
func ReasonOf(conditions []metav1.Condition, conditionType string, generation int64, otherwise string) string {
	if c := meta.FindStatusCondition(conditions, conditionType); c != nil && c.ObservedGeneration == generation {
		return c.Reason
	}
	return otherwise
}

// Count returns a gauge of sources by one label. It counts at each scrape, so it can't drift from what their
// status says. Each of values has a series even while no source has it, and the empty value has none.
func Count[T Source](desc *prometheus.Desc, sources cache.Store, values []string, valueOf func(T) string) prometheus.Collector {
	return prometheus.CollectorFunc(func(out chan<- prometheus.Metric) {
		counts := map[string]int{}
		for _, value := range values {
			counts[value] = 0
		}
		for _, obj := range sources.List() {
			counts[valueOf(obj.(T))]++
		}
		delete(counts, "")
		for value, count := range counts {
			out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, float64(count), value)
		}
	})
}
