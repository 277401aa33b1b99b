package manager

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

	"github.com/atoll-federation/atoll/federation/internal/version"
)

// phase is how far a replica has come.
type phase int32

const (
	checkingHost phase = iota
	standingBy
	syncingCaches
	working
)

// monitoring is what a replica shows of itself.
type monitoring struct {
	registry *prometheus.Registry
	phase    atomic.Int32
}

func newMonitoring() *monitoring {
	m := &monitoring{registry: prometheus.NewRegistry()}
	m.registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	factory := promauto.With(m.registry)
	factory.NewGauge(prometheus.GaugeOpts{
		Name:        "atoll_build_info",
		Help:        "Always 1; the labels say which build this is.",
		ConstLabels: prometheus.Labels{"version": version.String(), "go_version": runtime.Version()},
	}).Set(1)
	factory.NewGaugeFunc(prometheus.GaugeOpts{
		Name: "atoll_leader",
		Help: "1 in the replica that does the work, else 0.",
	}, func() float64 {
		if phase(m.phase.Load()) >= syncingCaches {
			return 1
		}
		return 0
	})
	return m
}

func (m *monitoring) enter(p phase) {
	m.phase.Store(int32(p))
}

// readyz counts a standby as ready, or a rolling update would wait for ever. Members have no say in it.
func (m *monitoring) readyz(w http.ResponseWriter, _ *http.Request) {
	switch phase(m.phase.Load()) {
	case checkingHost:
		http.Error(w, "checking the host", http.StatusServiceUnavailable)
	case syncingCaches:
		http.Error(w, "listing the host's objects", http.StatusServiceUnavailable)
	case standingBy, working:
		fmt.Fprintln(w, "ok")
	}
}

// serve listens until stop is called.
func (m *monitoring) serve(address string, profiling bool) (stop func(), err error) {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	mux.HandleFunc("GET /readyz", m.readyz)
	mux.Handle("GET /metrics", promhttp.HandlerFor(m.registry, promhttp.HandlerOpts{}))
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
