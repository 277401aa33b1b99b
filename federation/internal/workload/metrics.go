package workload

import (
	"slices"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/lifecycle"
)

type metrics struct {
	evictions *prometheus.CounterVec
}

var stuckReasons = []string{v1alpha1.ReasonNoReplacement, v1alpha1.ReasonFailoverExhausted, v1alpha1.ReasonAwaitingPurge}

func newMetrics(registry prometheus.Registerer, sources cache.Store) metrics {
	m := metrics{promauto.With(registry).NewCounterVec(prometheus.CounterOpts{Name: "atoll_evictions_total", Help: "Evictions that have begun."}, []string{"reason"})}
	for _, reason := range []v1alpha1.EvictionReason{v1alpha1.EvictionApplicationFailure, v1alpha1.EvictionClusterFailure, v1alpha1.EvictionManual} {
		m.evictions.WithLabelValues(string(reason))
	}
	var healths []string
	for _, health := range worstFirst {
		healths = append(healths, string(health))
	}
	registry.MustRegister(
		lifecycle.SourcesByReason(kind, sources, append(slices.Clone(lifecycle.SyncedReasons), v1alpha1.ReasonNamespaceNotSynced),
			func(s *v1alpha1.FederatedWorkload) []metav1.Condition { return s.Status.Conditions }),
		lifecycle.Count(prometheus.NewDesc("atoll_workloads", "Workloads, by the health of their copy that is worst off.", []string{"health"}, nil),
			sources, healths, func(s *v1alpha1.FederatedWorkload) string {
				return lifecycle.ReasonOf(s.Status.Conditions, v1alpha1.ConditionHealthy, s.Generation, string(v1alpha1.HealthUnknown))
			}),
		lifecycle.Count(prometheus.NewDesc("atoll_workloads_stuck", "Workloads that should move and can't, by the reason of their Scheduled condition.", []string{"reason"}, nil),
			sources, stuckReasons, func(s *v1alpha1.FederatedWorkload) string {
				if reason := lifecycle.ReasonOf(s.Status.Conditions, v1alpha1.ConditionScheduled, s.Generation, ""); slices.Contains(stuckReasons, reason) {
					return reason
				}
				return ""
			}),
	)
	return m
}
