// Package fakemember is a fake API server for unit tests. It handles the four requests that probe a member and read its
// version and nodes, and a test can replace each handler.
package fakemember

import (
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"

	"k8s.io/client-go/rest"
)

// The paths that a Server handles.
const (
	HealthPath     = "/healthz"
	VersionPath    = "/version"
	KubeSystemPath = "/api/v1/namespaces/kube-system"
	NodesPath      = "/api/v1/nodes"
)

// Server is a fake API server. Use Start to serve it on a socket, or use it as an http.RoundTripper.
type Server struct {
	// OpenSockets counts the sockets that clients have open.
	OpenSockets atomic.Int32

	mu       sync.Mutex
	handlers map[string]http.HandlerFunc
	requests []string
}

// New returns a healthy cluster of version v1.34.3, with one node in the region eu and the zone eu-a.
func New(clusterID string) *Server {
	const node = `{"metadata": {"labels": {"topology.kubernetes.io/region": "eu", "topology.kubernetes.io/zone": "eu-a"}}}`
	return &Server{handlers: map[string]http.HandlerFunc{
		HealthPath:     Respond(http.StatusOK, "ok"),
		VersionPath:    Respond(http.StatusOK, `{"gitVersion": "v1.34.3"}`),
		KubeSystemPath: ClusterID(clusterID),
		NodesPath:      NodePage("", node),
	}}
}

// Handle replaces the handler for a path, and returns s.
func (s *Server) Handle(path string, handler http.HandlerFunc) *Server {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.handlers[path] = handler
	return s
}

// TakeRequests returns the URIs that were requested since its last call.
func (s *Server) TakeRequests() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	requests := s.requests
	s.requests = nil
	return requests
}

// ServeHTTP implements http.Handler.
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	s.requests = append(s.requests, r.URL.RequestURI())
	handler := s.handlers[r.URL.Path]
	s.mu.Unlock()
	if handler == nil {
		handler = http.NotFound
	}
	handler(w, r)
}

// RoundTrip responds without a socket. Tests under synctest need that, because synctest can't wait for network I/O.
func (s *Server) RoundTrip(r *http.Request) (*http.Response, error) {
	recorder := httptest.NewRecorder()
	s.ServeHTTP(recorder, r)
	if err := r.Context().Err(); err != nil {
		return nil, err
	}
	return recorder.Result(), nil
}

// InMemoryConfig returns a client configuration whose requests go to RoundTrip.
func (s *Server) InMemoryConfig() *rest.Config {
	return &rest.Config{
		Host:          "https://member.invalid",
		WrapTransport: func(http.RoundTripper) http.RoundTripper { return s },
	}
}

// Start serves on loopback until the test ends. Like an API server, it uses TLS and HTTP/2.
func (s *Server) Start(t *testing.T) *httptest.Server {
	server := httptest.NewUnstartedServer(s)
	server.EnableHTTP2 = true
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		s.OpenSockets.Add(map[http.ConnState]int32{http.StateNew: 1, http.StateClosed: -1}[state])
	}
	server.StartTLS()
	t.Cleanup(server.Close)
	return server
}

// Respond returns a handler with a fixed response.
func Respond(code int, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(code)
		fmt.Fprint(w, body)
	}
}

// ClusterID returns a handler for KubeSystemPath.
func ClusterID(id string) http.HandlerFunc {
	return Respond(http.StatusOK, fmt.Sprintf(`{"metadata": {"uid": %q}}`, id))
}

// Fail returns a handler that responds with a Status object.
func Fail(code int, message string) http.HandlerFunc {
	const status = `{"apiVersion": "v1", "kind": "Status", "status": "Failure", "code": %d, "message": %q}`
	return Respond(code, fmt.Sprintf(status, code, message))
}

// NodePage returns a handler for NodesPath. items are JSON objects, separated by commas.
func NodePage(continueToken, items string) http.HandlerFunc {
	const list = `{"apiVersion": "meta.k8s.io/v1", "kind": "PartialObjectMetadataList",
		"metadata": {"continue": %q}, "items": [%s]}`
	return Respond(http.StatusOK, fmt.Sprintf(list, continueToken, items))
}

// Hang is a handler that never responds.
func Hang(_ http.ResponseWriter, r *http.Request) {
	<-r.Context().Done()
}
