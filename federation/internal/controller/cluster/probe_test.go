package cluster

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"errors"
	"math/big"
	"net"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"
)

func failed(reason, message string) outcome {
	return outcome{verdict: verdict{"False", reason, message}}
}

func TestProbeJudgesTheAnswer(t *testing.T) {
	const notKubernetes = "GET /api/v1/namespaces/kube-system: the answer is not a Kubernetes API server's"
	for name, test := range map[string]struct {
		path    string
		handler http.HandlerFunc
		want    outcome
	}{
		"a healthy member gives its ID": {"/healthz", answer(200, "ok"), outcome{up, "a"}},
		"forbidden nodes don't matter":  {nodesPath, refuse(403, "no"), outcome{up, "a"}},
		"failed checks are named": {
			"/healthz", answer(500, "[+]ping ok\n[-]etcd failed: reason withheld\n[-]log failed\nhealthz check failed\n"),
			failed("Unhealthy", "GET /healthz answered 500 Internal Server Error: etcd failed: reason withheld, log failed"),
		},
		"a gateway's error page is left out": {
			"/healthz", answer(502, "<html>request 4711</html>"), failed("Unhealthy", "GET /healthz answered 502 Bad Gateway"),
		},
		"a refused credential": {
			"/healthz", refuse(401, "Unauthorized"),
			failed("Unauthorized", "the member refuses the credential; check that it is this member's and has not expired: GET /healthz answered 401 Unauthorized"),
		},
		"a credential that has lost its rights": {
			kubeSystem, refuse(403, "namespaces is\nforbidden"),
			failed("Unauthorized", "the credential lacks a right in the member: GET /api/v1/namespaces/kube-system answered 403 Forbidden: namespaces is forbidden"),
		},
		"an echoed token is hidden": {
			"/healthz", echo,
			failed("Unauthorized", "the credential lacks a right in the member: GET /healthz answered 403 Forbidden: not for Bearer [redacted]"),
		},
		"a token is hidden before the message is cut": {
			"/healthz", refuse(500, strings.Repeat("x", 964)+token+"xxxx"),
			failed("Unhealthy", "GET /healthz answered 500 Internal Server Error: "+strings.Repeat("x", 964)+"[redacte..."),
		},
		"a web page":         {kubeSystem, answer(200, "<html></html>"), failed("Unhealthy", notKubernetes)},
		"JSON with no UID":   {kubeSystem, answer(200, "{}"), failed("Unhealthy", notKubernetes)},
		"a UID of two lines": {kubeSystem, identify("a\nb"), failed("Unhealthy", notKubernetes)},
		"a UID too long":     {kubeSystem, identify(strings.Repeat("a", 129)), failed("Unhealthy", notKubernetes)},
	} {
		t.Run(name, func(t *testing.T) {
			conn := connectAs(t, newStub("a").route(test.path, test.handler).serve(t), "token: "+token)
			check(t, "outcome", test.want, conn.probe(t.Context(), "/healthz", ample))
		})
	}
}

func TestProbeHonoursPrefixHealthPathAndServerName(t *testing.T) {
	member := newStub("a").route("/k8s/c-1/readyz", answer(200, "ok")).route("/k8s/c-1"+kubeSystem, func(w http.ResponseWriter, r *http.Request) {
		identify(r.TLS.ServerName)(w, r)
	})
	server := member.serve(t)
	// The name is one that httptest's certificate holds. It is never looked up.
	conn := connectTo(t, server.URL+"/k8s/c-1/", server.Certificate().Raw, "tls-server-name: example.com", "token: "+token)
	check(t, "outcome", outcome{up, "example.com"}, conn.probe(t.Context(), "/readyz?exclude=etcd", ample))
	check(t, "requests", []string{"/k8s/c-1/readyz?exclude=etcd", "/k8s/c-1/api/v1/namespaces/kube-system"}, member.take())
}

func TestProbeFollowsNoRedirect(t *testing.T) {
	elsewhere := newStub("b")
	member := newStub("a").route("/healthz", http.RedirectHandler(elsewhere.serve(t).URL+"/healthz", http.StatusFound).ServeHTTP)
	conn := connectAs(t, member.serve(t), "token: "+token)
	check(t, "outcome", failed("Unhealthy", "GET /healthz answered 302 Found"), conn.probe(t.Context(), "/healthz", ample))
	check(t, "requests elsewhere", nil, elsewhere.take())
}

func TestProbeWithAnotherAuthority(t *testing.T) {
	public, private, err := ed25519.GenerateKey(nil)
	if err != nil {
		t.Fatal(err)
	}
	template := &x509.Certificate{SerialNumber: big.NewInt(1), IsCA: true, BasicConstraintsValid: true}
	authority, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	if err != nil {
		t.Fatal(err)
	}
	member := newStub("a")
	server := member.serve(t)
	want := failed("InvalidCredentials", "the certificate of "+server.URL+" is not trusted; check the certificate authority in the Secret, "+
		"and the address: tls: failed to verify certificate: x509: certificate signed by unknown authority")
	check(t, "outcome", want, connectTo(t, server.URL, authority, "", "token: "+token).probe(t.Context(), "/healthz", ample))
	check(t, "requests", nil, member.take())
}

func TestProbeOfAClosedPort(t *testing.T) {
	server := newStub("a").serve(t)
	conn := connectAs(t, server, "token: "+token)
	server.Close()
	want := failed("Unreachable", server.URL+" can't be reached: dial tcp "+server.Listener.Addr().String()+": connect: connection refused")
	check(t, "outcome", want, conn.probe(t.Context(), "/healthz", ample))
}

// A close with unread data resets the connection, and one without ends it in order.
func TestProbeOfALoadBalancerWithNoBackend(t *testing.T) {
	for name, readFirst := range map[string]int{"at once": 0, "amid the handshake": 1, "after the client's hello": 1 << 16} {
		t.Run(name, func(t *testing.T) {
			listener, err := net.Listen("tcp", "127.0.0.1:0")
			if err != nil {
				t.Fatal(err)
			}
			defer listener.Close()
			go func() {
				for {
					conn, err := listener.Accept()
					if err != nil {
						return
					}
					_, _ = conn.Read(make([]byte, readFirst))
					_ = conn.Close()
				}
			}()
			address := "https://" + listener.Addr().String()
			conn := connectTo(t, address, newStub("a").serve(t).Certificate().Raw, "", "token: "+token)
			want := failed("Unreachable", address+" can't be reached: it closed the connection")
			check(t, "outcome", want, conn.probe(t.Context(), "/healthz", ample))
		})
	}
}

func TestProbeOfAHungMember(t *testing.T) {
	for name, member := range map[string]*stub{
		"at the health path": newStub("a").route("/healthz", hang),
		"at kube-system":     newStub("a").route(kubeSystem, hang),
		"within the body": newStub("a").route("/healthz", func(w http.ResponseWriter, r *http.Request) {
			w.(http.Flusher).Flush()
			hang(w, r)
		}),
	} {
		t.Run(name, func(t *testing.T) {
			server := member.serve(t)
			got := connectAs(t, server, "token: "+token).probe(t.Context(), "/healthz", 100*time.Millisecond)
			check(t, "outcome", failed("Unreachable", server.URL+" did not answer within 100ms"), got)
		})
	}
}

func TestGatewayThatWantsACertificateIsUnauthorized(t *testing.T) {
	conn := connectAs(t, newStub("a").serve(t), "token: "+token)
	alert := &url.Error{Op: "Get", Err: &net.OpError{Op: "remote error", Err: errors.New("tls: certificate required")}}
	check(t, "reason", "Unauthorized", conn.diagnose(alert, ample).reason)
}
