package e2e

import (
	"encoding/pem"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"sync/atomic"

	"k8s.io/client-go/rest"

	"github.com/atoll-federation/atoll/test/internal/testbed"
)

const gatewayPrefix = "/clusters/behind"

// gateway stands before an API server, under a path prefix, and can answer in its place.
type gateway struct {
	*httptest.Server
	cluster     *testbed.Cluster
	interceptor atomic.Pointer[interceptor]
	// connections counts those that are open.
	connections atomic.Int32
}

// interceptor reports whether it has dealt with a request.
type interceptor func(http.ResponseWriter, *http.Request) bool

func (e *env) gateway(c *testbed.Cluster) *gateway {
	e.Helper()
	target, err := url.Parse(c.Endpoint)
	e.check(err)
	quiet := log.New(io.Discard, "", 0)
	proxy := httputil.NewSingleHostReverseProxy(target)
	proxy.FlushInterval, proxy.ErrorLog = -1, quiet
	proxy.Transport, err = rest.TransportFor(rest.AnonymousClientConfig(c.Config))
	e.check(err)

	g := &gateway{cluster: c}
	g.Server = httptest.NewUnstartedServer(http.StripPrefix(gatewayPrefix, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if intercept := g.interceptor.Load(); intercept == nil || *intercept == nil || !(*intercept)(w, r) {
			proxy.ServeHTTP(w, r)
		}
	})))
	g.EnableHTTP2, g.Config.ErrorLog = true, quiet
	g.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		switch state {
		case http.StateNew:
			g.connections.Add(1)
		case http.StateClosed:
			g.connections.Add(-1)
		default:
		}
	}
	g.StartTLS()
	e.Cleanup(func() {
		g.Listener.Close()
		g.CloseClientConnections()
		g.Close()
	})
	return g
}

func (g *gateway) intercept(i interceptor) {
	g.interceptor.Store(&i)
}

// failing answers the requests that match with 503.
func failing(matches func(*http.Request) bool) interceptor {
	return func(w http.ResponseWriter, r *http.Request) bool {
		if matches(r) {
			http.Error(w, "out of order", http.StatusServiceUnavailable)
		}
		return matches(r)
	}
}

// route is the edit that leads a kubeconfig through g.
func (g *gateway) route(s *server, _ *user) {
	s.Server = g.URL + gatewayPrefix
	s.CertificateAuthorityData = pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: g.Certificate().Raw})
}

// kubeconfigThrough returns the controller-manager's kubeconfig for the cluster behind g.
func (e *env) kubeconfigThrough(g *gateway) []byte {
	return e.kubeconfig(g.cluster, g.route)
}
