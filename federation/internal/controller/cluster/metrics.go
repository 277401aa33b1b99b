package cluster

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

type metrics struct {
	ready     *prometheus.GaugeVec
	probeTime *prometheus.HistogramVec
	beats     *prometheus.CounterVec
}

func newMetrics(registry prometheus.Registerer) metrics {
	factory := promauto.With(registry)
	return metrics{
		ready: factory.NewGaugeVec(prometheus.GaugeOpts{
			Name: "atoll_member_ready",
			Help: "1 while the member's Ready condition is True, else 0.",
		}, []string{"member"}),
		probeTime: newProbeTime(registry),
		beats: factory.NewCounterVec(prometheus.CounterOpts{
			Name: "atoll_member_heartbeats_total",
			Help: "Heartbeats that the host has seen from the Pull member.",
		}, []string{"member"}),
	}
}

func newProbeTime(registry prometheus.Registerer) *prometheus.HistogramVec {
	return promauto.With(registry).NewHistogramVec(prometheus.HistogramOpts{
		Name:    "atoll_member_probe_duration_seconds",
		Help:    "Time that a probe took, whether it passed or not.",
		Buckets: []float64{.005, .025, .1, .25, 1, 2.5, 10},
	}, []string{"member"})
}

func (m metrics) setReady(member string, ready bool) {
	value := 0.0
	if ready {
		value = 1
	}
	m.ready.WithLabelValues(member).Set(value)
}

func (m metrics) forget(member string) {
	m.ready.DeleteLabelValues(member)
	m.probeTime.DeleteLabelValues(member)
	m.beats.DeleteLabelValues(member)
}
