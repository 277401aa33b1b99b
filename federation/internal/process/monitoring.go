package process

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/pprof"
	"runtime"
	"sync/atomic"
	"time"

	"github.com/golang/glog"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/atoll-federation/atoll/federation/internal/config"
)

// Phase is the stage of a replica's life.
type Phase int32

const (
	// Starting lasts until the preflight checks have passed.
	Starting Phase = iota
	// StandingBy means that the replica waits for the Lease.
	StandingBy
	// SyncingCaches means that the replica is the leader, and is listing the host's objects.
	SyncingCaches
	// Working means that the replica is the leader, and delivers.
	Working
)

// Monitoring holds the state that a replica serves on /healthz, /readyz and /metrics.
type Monitoring struct {
	Registry *prometheus.Registry
	phase    atomic.Int32
	// checkResult points to the result of the last readiness check. It is nil until the first one has finished.
	checkResult atomic.Pointer[error]
}

func newMonitoring() *Monitoring {
	m := &Monitoring{Registry: prometheus.NewRegistry()}
	m.Registry.MustRegister(
		collectors.NewGoCollector(),
		collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}),
	)
	factory := promauto.With(m.Registry)
	factory.NewGauge(prometheus.GaugeOpts{
		Name:        "atoll_build_info",
		Help:        "Always 1; the labels say which build this is.",
		ConstLabels: prometheus.Labels{"version": config.BuildVersion(), "go_version": runtime.Version()},
	}).Set(1)
	factory.NewGaugeFunc(prometheus.GaugeOpts{
		Name: "atoll_leader",
		Help: "1 in the replica that does the work, else 0.",
	}, func() float64 {
		if Phase(m.phase.Load()) >= SyncingCaches {
			return 1
		}
		return 0
	})
	factory.NewGaugeFunc(prometheus.GaugeOpts{
		Name: "atoll_ready",
		Help: "1 while the replica's /readyz passes, else 0.",
	}, func() float64 {
		if m.ready() == nil {
			return 1
		}
		return 0
	})
	return m
}

// SetPhase records the replica's phase.
func (m *Monitoring) SetPhase(p Phase) {
	m.phase.Store(int32(p))
}

// serve serves the endpoints until stop is called.
func (m *Monitoring) serve(address string, profiling bool) (stop func(), err error) {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	mux.HandleFunc("GET /readyz", m.readyz)
	mux.Handle("GET /metrics", promhttp.HandlerFor(m.Registry, promhttp.HandlerOpts{}))
	if profiling {
		mux.HandleFunc("/debug/pprof/", pprof.Index)
		mux.HandleFunc("/debug/pprof/profile", pprof.Profile)
		mux.HandleFunc("/debug/pprof/trace", pprof.Trace)
	}

	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("%w; give another --http-address", err)
	}
	glog.Infof("Serving /healthz, /readyz and /metrics on http://%s", listener.Addr())
	server := &http.Server{Handler: mux, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute}
	go func() {
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			glog.Errorf("Serving on %s: %v", listener.Addr(), err)
		}
	}()
	return func() { _ = server.Close() }, nil
}
