package member

import (
	"context"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/atoll-federation/atoll/federation/internal/config"
	"github.com/atoll-federation/atoll/federation/internal/credentials"
	"github.com/atoll-federation/atoll/federation/internal/process"
	"github.com/atoll-federation/atoll/test/fakemember"
)

const (
	token = "s3cr3t-t0ken"
	// longTimeout is only reached by a broken test.
	longTimeout = time.Minute
)

var (
	epoch = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

	up      = Condition{Status: "True", Reason: "Healthy", Message: "the member passes its probes"}
	down    = Condition{Status: "False", Reason: "Unreachable", Message: "connection refused"}
	unknown = Condition{Status: "Unknown", Reason: "NeverConnected", Message: "the member has not passed its first probes yet"}
)

// TestMain keeps glog from leaving files behind.
func TestMain(m *testing.M) {
	if err := process.SetupLogging(0); err != nil {
		panic(err)
	}
	m.Run()
}

func passed(clusterID string) ProbeResult {
	return ProbeResult{Condition: up, ClusterID: clusterID}
}

func failed(reason, message string) ProbeResult {
	return ProbeResult{Condition: Condition{Status: "False", Reason: reason, Message: message}}
}

func check[T any](t *testing.T, what string, want, got T) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmp.AllowUnexported(NodeSummary{}), cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func eventually(t *testing.T, what string, condition func() bool) {
	t.Helper()
	poll := func(context.Context) (bool, error) { return condition(), nil }
	if err := wait.PollUntilContextTimeout(t.Context(), time.Millisecond, longTimeout, true, poll); err != nil {
		t.Fatalf("waiting until %s: %v", what, err)
	}
}

func message(err error) string {
	if err == nil {
		return ""
	}
	return err.Error()
}

// echoCredential is a handler that quotes the request's credential in an error.
func echoCredential(w http.ResponseWriter, r *http.Request) {
	fakemember.Fail(403, "not for "+r.Header.Get("Authorization"))(w, r)
}

// probeOnce probes with the default health path.
func probeOnce(t *testing.T, conn *Connection) ProbeResult {
	return conn.probe(t.Context(), "/healthz", longTimeout)
}

// connectInMemory returns a connection that opens no socket.
func connectInMemory(t *testing.T, member *fakemember.Server) *Connection {
	t.Helper()
	conn, err := NewConnection(member.InMemoryConfig(), &credentials.Credentials{}, config.Default())
	if err != nil {
		t.Fatal(err)
	}
	return conn
}

// connectAs connects with the given fields of a kubeconfig's user.
func connectAs(t *testing.T, server *httptest.Server, user string) *Connection {
	t.Helper()
	return connectTo(t, server.URL, server.Certificate().Raw, "", user)
}

// connectTo connects to a server with the given certificate authority, in DER. cluster and user are kubeconfig fields.
func connectTo(t *testing.T, endpoint string, authority []byte, cluster, user string) *Connection {
	t.Helper()
	authority = pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: authority})
	kubeconfig := fmt.Appendf(nil, `
clusters: [{name: c, cluster: {certificate-authority-data: %q, %s}}]
users: [{name: u, user: {%s}}]
contexts: [{name: x, context: {cluster: c, user: u}}]`, base64.StdEncoding.EncodeToString(authority), cluster, user)
	policy := credentials.Policy{AllowedExecPlugins: []string{"/bin/sh"}}
	creds, err := credentials.Parse(map[string][]byte{"kubeconfig": kubeconfig}, endpoint, policy)
	if err != nil {
		t.Fatal(err)
	}
	conn, err := NewConnection(creds.RESTConfig(), creds, config.Default())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(conn.Close)
	return conn
}
