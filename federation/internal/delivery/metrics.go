package delivery

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/apply"
	"github.com/atoll-federation/atoll/federation/internal/model"
)

type metrics struct {
	duration *prometheus.HistogramVec
	writes   *prometheus.CounterVec
	errors   *prometheus.CounterVec
}

func newMetrics(registry prometheus.Registerer, slots func() []memberSlot) *metrics {
	depth := prometheus.NewDesc("atoll_lane_queue_depth",
		"Bundles that wait for a worker of the member's lane.", []string{"member"}, nil)
	registry.MustRegister(prometheus.CollectorFunc(func(out chan<- prometheus.Metric) {
		for _, slot := range slots() {
			out <- prometheus.MustNewConstMetric(depth, prometheus.GaugeValue, float64(slot.lane.base().queueDepth()), slot.Name)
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
			Help: "Attempts that left an object in the member out of sync.",
		}, []string{"member", "reason"}),
	}
}

// forget deletes the series of a member.
func (m *metrics) forget(member string) {
	labels := prometheus.Labels{"member": member}
	m.duration.Delete(labels)
	m.writes.DeletePartialMatch(labels)
	m.errors.DeletePartialMatch(labels)
}

// laneMetrics holds the series of one member. A worker that still uses it after forget doesn't recreate them.
type laneMetrics struct {
	duration prometheus.Observer
	writes   map[apply.Action]prometheus.Counter
	errors   map[string]prometheus.Counter
}

// errorReasons are the reasons that count as errors. The others wait by design, for a resume or for an approval.
var errorReasons = []string{
	v1alpha1.ReasonApplyFailed,
	v1alpha1.ReasonConflict,
	v1alpha1.ReasonFieldConflict,
	v1alpha1.ReasonTerminating,
}

func (m *metrics) forMember(member string) laneMetrics {
	lane := laneMetrics{
		duration: m.duration.WithLabelValues(member),
		writes:   map[apply.Action]prometheus.Counter{},
		errors:   map[string]prometheus.Counter{},
	}
	for _, action := range []apply.Action{apply.Create, apply.Update, apply.Adopt, apply.Delete, apply.Release} {
		lane.writes[action] = m.writes.WithLabelValues(member, string(action))
	}
	lane.writes[apply.Unshare] = lane.writes[apply.Update]
	for _, reason := range errorReasons {
		lane.errors[reason] = m.errors.WithLabelValues(member, reason)
	}
	// A transient error counts at once, even if it ends before a result shows it as ApplyFailed.
	lane.errors[v1alpha1.ReasonProgressing] = lane.errors[v1alpha1.ReasonApplyFailed]
	return lane
}

func (m laneMetrics) countProblems(problems []model.Problem) {
	for _, p := range problems {
		if counter := m.errors[p.Reason]; counter != nil {
			counter.Inc()
		}
	}
}

func (m laneMetrics) countDeferredRepairs(count int) {
	m.errors[v1alpha1.ReasonFieldConflict].Add(float64(count))
}
