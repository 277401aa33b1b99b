package cluster

import (
	"context"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/atoll-federation/atoll/federation/internal/credentials"
)

const (
	token      = "s3cr3t-t0ken"
	kubeSystem = "/api/v1/namespaces/kube-system"
	nodesPath  = "/api/v1/nodes"
	// ample is a timeout that only a broken test reaches.
	ample = time.Minute
)

var (
	epoch       = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	testOptions = Options{
		MonitorPeriod: 5 * time.Second, HealthTimeout: 3 * time.Second, HealthPath: "/healthz",
		Thresholds: Thresholds{Failure: 3, Success: 1}, ZoneRefreshPeriod: time.Minute, QPS: 1000, Burst: 1000,
	}

	up      = verdict{"True", "Healthy", "the member answers its probe"}
	down    = verdict{"False", "Unreachable", "connection refused"}
	unknown = verdict{"Unknown", "NeverConnected", "the member has not passed its first probes yet"}
)

func check[T any](t *testing.T, what string, want, got T) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmp.AllowUnexported(verdict{}, outcome{}, survey{}, topology{}), cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func eventually(t *testing.T, what string, condition func() bool) {
	t.Helper()
	if err := wait.PollUntilContextTimeout(t.Context(), time.Millisecond, ample, true, func(context.Context) (bool, error) { return condition(), nil }); err != nil {
		t.Fatalf("waiting until %s: %v", what, err)
	}
}

// stub answers the four requests that this package makes of a member.
type stub struct {
	mu       sync.Mutex
	routes   map[string]http.HandlerFunc
	requests []string
	// sockets counts those that are open.
	sockets atomic.Int32
}

func newStub(id string) *stub {
	return &stub{routes: map[string]http.HandlerFunc{
		"/healthz": answer(200, "ok"),
		"/version": answer(200, `{"gitVersion": "v1.34.3"}`),
		kubeSystem: identify(id),
		nodesPath:  nodePage("", `{"metadata": {"labels": {"topology.kubernetes.io/region": "eu", "topology.kubernetes.io/zone": "eu-a"}}}`),
	}}
}

func answer(code int, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(code)
		fmt.Fprint(w, body)
	}
}

func identify(id string) http.HandlerFunc {
	return answer(200, fmt.Sprintf(`{"metadata": {"uid": %q}}`, id))
}

func refuse(code int, message string) http.HandlerFunc {
	return answer(code, fmt.Sprintf(`{"apiVersion": "v1", "kind": "Status", "status": "Failure", "code": %d, "message": %q}`, code, message))
}

func nodePage(next, items string) http.HandlerFunc {
	return answer(200, fmt.Sprintf(`{"apiVersion": "meta.k8s.io/v1", "kind": "PartialObjectMetadataList", "metadata": {"continue": %q}, "items": [%s]}`, next, items))
}

func hang(_ http.ResponseWriter, r *http.Request) {
	<-r.Context().Done()
}

// echo refuses a request with its own credential.
func echo(w http.ResponseWriter, r *http.Request) {
	refuse(403, "not for "+r.Header.Get("Authorization"))(w, r)
}

func (s *stub) route(path string, handler http.HandlerFunc) *stub {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.routes[path] = handler
	return s
}

// take returns the requests since it was last called.
func (s *stub) take() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	requests := s.requests
	s.requests = nil
	return requests
}

func (s *stub) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	s.requests = append(s.requests, r.URL.RequestURI())
	handler := s.routes[r.URL.Path]
	s.mu.Unlock()
	if handler == nil {
		handler = http.NotFound
	}
	handler(w, r)
}

// RoundTrip answers without a socket, which a synctest bubble can't wait on.
func (s *stub) RoundTrip(r *http.Request) (*http.Response, error) {
	recorder := httptest.NewRecorder()
	s.ServeHTTP(recorder, r)
	if err := r.Context().Err(); err != nil {
		return nil, err
	}
	return recorder.Result(), nil
}

// inMemory returns a connection to s that dials nothing.
func (s *stub) inMemory(t *testing.T) *connection {
	t.Helper()
	conn := connectTo(t, "https://127.0.0.1", nil, "", "token: "+token)
	conn.http.Transport, conn.probes.Transport = s, s
	return conn
}

// serve serves s on loopback, over HTTP/2 as an API server does.
func (s *stub) serve(t *testing.T) *httptest.Server {
	server := httptest.NewUnstartedServer(s)
	server.EnableHTTP2 = true
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		s.sockets.Add(map[http.ConnState]int32{http.StateNew: 1, http.StateClosed: -1}[state])
	}
	server.StartTLS()
	t.Cleanup(server.Close)
	return server
}

// connectAs connects with the given fields of a kubeconfig's user.
func connectAs(t *testing.T, server *httptest.Server, user string) *connection {
	t.Helper()
	return connectTo(t, server.URL, server.Certificate().Raw, "", user)
}

// connectTo trusts the DER certificate authority, if there is one. cluster and user are kubeconfig fields.
func connectTo(t *testing.T, endpoint string, authority []byte, cluster, user string) *connection {
	t.Helper()
	if authority != nil {
		authority = pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: authority})
	}
	kubeconfig := fmt.Appendf(nil, `
clusters: [{name: c, cluster: {certificate-authority-data: %q, %s}}]
users: [{name: u, user: {%s}}]
contexts: [{name: x, context: {cluster: c, user: u}}]`, base64.StdEncoding.EncodeToString(authority), cluster, user)
	creds, err := credentials.Parse(map[string][]byte{"kubeconfig": kubeconfig}, endpoint, credentials.Policy{AllowedExecPlugins: []string{"/bin/sh"}})
	if err != nil {
		t.Fatal(err)
	}
	conn, err := newConnection(creds, testOptions)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(conn.dialer.retire)
	return conn
}
