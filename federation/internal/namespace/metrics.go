package namespace

import (
	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	listers "github.com/atoll-federation/atoll/federation/client/listers/apis/v1alpha1"
)

// countedReasons have a series even while no source has them.
var countedReasons = []string{
	v1alpha1.ReasonSynced, v1alpha1.ReasonProgressing, v1alpha1.ReasonPaused,
	v1alpha1.ReasonNoClusters, v1alpha1.ReasonInvalid, v1alpha1.ReasonMissingReference,
	v1alpha1.ReasonConflict, v1alpha1.ReasonFieldConflict, v1alpha1.ReasonClusterNotReady, v1alpha1.ReasonApplyFailed,
	v1alpha1.ReasonTerminating, v1alpha1.ReasonDeletionPending, v1alpha1.ReasonDeletionHeld,
}

// sourcesByReason counts at each scrape, so it can't drift from what the sources' status says.
func sourcesByReason(lister listers.FederatedNamespaceLister) prometheus.Collector {
	desc := prometheus.NewDesc("atoll_sources", "Sources, by the reason of their Synced condition.", []string{"reason"}, prometheus.Labels{"kind": kind})
	return prometheus.CollectorFunc(func(out chan<- prometheus.Metric) {
		sources, _ := lister.List(labels.Everything()) // a cache doesn't fail
		for reason, count := range countByReason(sources) {
			out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, float64(count), reason)
		}
	})
}

// countByReason takes a source whose status is not yet about its spec for Progressing.
func countByReason(sources []*v1alpha1.FederatedNamespace) map[string]int {
	counts := map[string]int{}
	for _, reason := range countedReasons {
		counts[reason] = 0
	}
	for _, source := range sources {
		reason := v1alpha1.ReasonProgressing
		if synced := meta.FindStatusCondition(source.Status.Conditions, v1alpha1.ConditionSynced); synced != nil && synced.ObservedGeneration == source.Generation {
			reason = synced.Reason
		}
		counts[reason]++
	}
	return counts
}
