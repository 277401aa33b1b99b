package delivery

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
)

type metrics struct {
	duration *prometheus.HistogramVec
	writes   *prometheus.CounterVec
	errors   *prometheus.CounterVec
	works    *prometheus.CounterVec
}

func newMetrics(registry prometheus.Registerer, targets func() []Target) *metrics {
	depth := prometheus.NewDesc("atoll_lane_queue_depth", "Bundles that wait for a worker of the member's lane.", []string{"member"}, nil)
	registry.MustRegister(prometheus.CollectorFunc(func(out chan<- prometheus.Metric) {
		for _, t := range targets() {
			out <- prometheus.MustNewConstMetric(depth, prometheus.GaugeValue, float64(t.Lane.queueDepth()), t.Name)
		}
	}))
	factory := promauto.With(registry)
	return &metrics{
		duration: factory.NewHistogramVec(prometheus.HistogramOpts{
			Name:    "atoll_delivery_duration_seconds",
			Help:    "Time from a changed bundle entering the member's lane to its being in sync.",
			Buckets: []float64{.01, .025, .1, .25, 1, 2.5, 10, 60, 300},
		}, []string{"member"}),
		writes: factory.NewCounterVec(prometheus.CounterOpts{
			Name: "atoll_delivery_writes_total",
			Help: "Objects written or deleted in the member.",
		}, []string{"member", "action"}),
		errors: factory.NewCounterVec(prometheus.CounterOpts{
			Name: "atoll_delivery_errors_total",
			Help: "Attempts that left an object in the member not as wished.",
		}, []string{"member", "reason"}),
		works: factory.NewCounterVec(prometheus.CounterOpts{
			Name: "atoll_work_writes_total",
			Help: "Works, and Secrets beside them, written or deleted for the Pull member.",
		}, []string{"member"}),
	}
}

// laneMetrics holds one member's series. Using it after forget brings none of them back.
type laneMetrics struct {
	duration prometheus.Observer
	writes   map[action]prometheus.Counter
	errors   map[string]prometheus.Counter
}

func (m *metrics) forMember(member string) laneMetrics {
	lane := laneMetrics{
		duration: m.duration.WithLabelValues(member),
		writes:   map[action]prometheus.Counter{},
		errors:   map[string]prometheus.Counter{},
	}
	for _, a := range []action{create, update, adopt, remove, release} {
		lane.writes[a] = m.writes.WithLabelValues(member, string(a))
	}
	lane.writes[unshare] = lane.writes[update]
	for _, reason := range []string{v1alpha1.ReasonApplyFailed, v1alpha1.ReasonConflict, v1alpha1.ReasonFieldConflict, v1alpha1.ReasonTerminating} {
		lane.errors[reason] = m.errors.WithLabelValues(member, reason)
	}
	// An error counts at once, whether or not it lasts long enough to show as ApplyFailed.
	lane.errors[v1alpha1.ReasonProgressing] = lane.errors[v1alpha1.ReasonApplyFailed]
	return lane
}

// countErrors passes over what waits by design: for the end of a pause, or for approval.
func (m laneMetrics) countErrors(r report) {
	for _, p := range r.problems {
		if counter := m.errors[p.Reason]; counter != nil {
			counter.Inc()
		}
	}
	m.errors[v1alpha1.ReasonFieldConflict].Add(float64(len(r.waiting)))
}

func (m *metrics) forget(member string) {
	labels := prometheus.Labels{"member": member}
	m.duration.Delete(labels)
	m.works.Delete(labels)
	m.writes.DeletePartialMatch(labels)
	m.errors.DeletePartialMatch(labels)
}
