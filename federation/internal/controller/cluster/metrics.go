package cluster

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/atoll-federation/atoll/federation/internal/member"
)

type metrics struct {
	ready         *prometheus.GaugeVec
	probeDuration *prometheus.HistogramVec
	heartbeats    *prometheus.CounterVec
}

func newMetrics(registry prometheus.Registerer) metrics {
	factory := promauto.With(registry)
	return metrics{
		ready: factory.NewGaugeVec(prometheus.GaugeOpts{
			Name: "atoll_member_ready",
			Help: "1 while the member's Ready condition is True, else 0.",
		}, []string{"member"}),
		probeDuration: member.NewProbeDuration(registry),
		heartbeats: factory.NewCounterVec(prometheus.CounterOpts{
			Name: "atoll_member_heartbeats_total",
			Help: "Heartbeats that the host has seen from the Pull member.",
		}, []string{"member"}),
	}
}

func (m metrics) setReady(name string, ready bool) {
	value := 0.0
	if ready {
		value = 1
	}
	m.ready.WithLabelValues(name).Set(value)
}

func (m metrics) forget(name string) {
	m.ready.DeleteLabelValues(name)
	m.probeDuration.DeleteLabelValues(name)
	m.heartbeats.DeleteLabelValues(name)
}
