package heartbeat

import (
	"strconv"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

type metrics struct {
	connected, elected *prometheus.GaugeVec
	heartbeats         *prometheus.CounterVec
}

func newMetrics(registry prometheus.Registerer) metrics {
	factory := promauto.With(registry)
	return metrics{
		connected: factory.NewGaugeVec(prometheus.GaugeOpts{
			Name: "atoll_agent_host_connected",
			Help: "1 while the host responded to the last heartbeat and accepts the agent, else 0.",
		}, []string{"host"}),
		elected: factory.NewGaugeVec(prometheus.GaugeOpts{
			Name: "atoll_agent_host_elected",
			Help: "1 for the host whose Works the agent applies, else 0.",
		}, []string{"host"}),
		heartbeats: factory.NewCounterVec(prometheus.CounterOpts{
			Name: "atoll_agent_heartbeats_total",
			Help: "Heartbeats to the host, by whether its Lease was renewed.",
		}, []string{"host", "result"}),
	}
}

type hostMetrics struct {
	connected, elected prometheus.Gauge
	ok, failed         prometheus.Counter
}

// forHost labels a host with its position among the flags, which stays the same when its kubeconfig changes.
func (m metrics) forHost(index int) hostMetrics {
	host := strconv.Itoa(index + 1)
	return hostMetrics{
		connected: m.connected.WithLabelValues(host),
		elected:   m.elected.WithLabelValues(host),
		ok:        m.heartbeats.WithLabelValues(host, "ok"),
		failed:    m.heartbeats.WithLabelValues(host, "failed"),
	}
}

func (m hostMetrics) countHeartbeat(ok bool) {
	if ok {
		m.ok.Inc()
	} else {
		m.failed.Inc()
	}
}

func (m hostMetrics) set(connected, elected bool) {
	number := map[bool]float64{true: 1}
	m.connected.Set(number[connected])
	m.elected.Set(number[elected])
}
