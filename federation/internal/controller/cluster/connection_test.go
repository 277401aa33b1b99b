package cluster

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"testing"
)

// newSession returns a session with member "a", after the probe that began it.
func newSession(t *testing.T, member *stub) (session *Session, closeSockets func()) {
	t.Helper()
	server := member.serve(t)
	conn := connectAs(t, server, "token: "+token)
	check(t, "the first probe", outcome{up, "a"}, conn.probe(t.Context(), "/healthz", ample))
	member.take()
	return &Session{conn: conn, id: "a"}, func() {
		server.CloseClientConnections()
		eventually(t, "the client sees its socket close", func() bool { return conn.dialer.closes.Load() > 0 })
	}
}

func TestConfirm(t *testing.T) {
	const replaced = "the server is now cluster b, not a"
	for name, test := range map[string]struct {
		change       func(*stub)
		closeSockets bool
		// want is the error of each of two calls, and requests what both cost together.
		want     string
		requests []string
	}{
		"it is free while the sockets last": {},
		"a restarted server is asked once":  {closeSockets: true, requests: []string{kubeSystem}},
		"a replaced server is noticed": {
			change: func(s *stub) { s.route(kubeSystem, identify("b")) }, closeSockets: true,
			want: replaced, requests: []string{kubeSystem},
		},
		"a server that won't say is not trusted": {
			change: func(s *stub) { s.route(kubeSystem, answer(503, "")) }, closeSockets: true,
			want: "GET /api/v1/namespaces/kube-system answered 503 Service Unavailable", requests: []string{kubeSystem, kubeSystem},
		},
	} {
		t.Run(name, func(t *testing.T) {
			member := newStub("a")
			session, closeSockets := newSession(t, member)
			if test.change != nil {
				test.change(member)
			}
			if test.closeSockets {
				closeSockets()
			}
			for range 2 {
				check(t, "error", test.want, message(session.VerifyIdentity(t.Context())))
			}
			check(t, "requests", test.requests, member.take())
		})
	}

	t.Run("what a probe has seen counts at once", func(t *testing.T) {
		member := newStub("a")
		session, _ := newSession(t, member)
		member.route(kubeSystem, identify("b"))
		session.conn.probe(t.Context(), "/healthz", ample)
		check(t, "error", replaced, message(session.VerifyIdentity(t.Context())))
	})
}

func TestRetireClosesOnlyItsOwnSocketsForGood(t *testing.T) {
	member := newStub("a")
	server := member.serve(t)
	retired, other := connectAs(t, server, "token: "+token), connectAs(t, server, "token: "+token)
	retired.probe(t.Context(), "/healthz", ample)
	other.probe(t.Context(), "/healthz", ample)
	check(t, "sockets of two connections with equal credentials", 2, member.sockets.Load())
	member.take()

	retired.dialer.retire()
	eventually(t, "one socket is left", func() bool { return member.sockets.Load() == 1 })
	check(t, "the retired one's reason", "Unreachable", retired.probe(t.Context(), "/healthz", ample).reason)
	check(t, "the other's ID", nil, (&Session{conn: other, id: "a"}).VerifyIdentity(t.Context()))
	check(t, "requests", nil, member.take())
}

func TestWhichSocketsAFailedProbeCloses(t *testing.T) {
	for name, test := range map[string]struct {
		heard  bool
		probes []verdict
		closed uint64
	}{
		"a silent one":                         {false, []verdict{down}, 1},
		"not a slow one":                       {true, []verdict{down}, 0},
		"unless the next probe fails too":      {true, []verdict{down, down}, 1},
		"a passed probe starts the count anew": {true, []verdict{down, up, down}, 0},
	} {
		t.Run(name, func(t *testing.T) {
			session, _ := newSession(t, newStub("a"))
			m := &monitor{conn: session.conn}
			for _, v := range test.probes {
				if m.conn.dialer.listen(); test.heard {
					check(t, "a request", nil, session.REST().Get().AbsPath("/version").Do(t.Context()).Error())
				}
				m.dropHungSockets(outcome{verdict: v})
			}
			check(t, "closed sockets", test.closed, m.conn.dialer.closes.Load())
		})
	}
}

func TestRequestsShareOneNewSocket(t *testing.T) {
	session, closeSockets := newSession(t, newStub("a"))
	closeSockets()
	var requests sync.WaitGroup
	for range 20 {
		requests.Go(func() { check(t, "a request", nil, session.VerifyIdentity(t.Context())) })
	}
	requests.Wait()
	d := session.conn.dialer
	check(t, "sockets in all", 2, len(d.sockets())+int(d.closes.Load()))
}

func TestDescribeIsTheSameEachTime(t *testing.T) {
	loopback := func(port int) net.Addr { return &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: port} }
	session := &Session{conn: newStub("a").inMemory(t)}
	for attempt := range 2 {
		err := fmt.Errorf("watching:\n%w", &url.Error{
			Op: "Get", URL: fmt.Sprint("https://127.0.0.1:6443/api?resourceVersion=", attempt),
			Err: &net.OpError{Op: "read", Net: "tcp", Source: loopback(40000 + attempt), Addr: loopback(6443), Err: errors.New("reset by " + token)},
		})
		check(t, "description", "watching: read tcp 127.0.0.1:6443: reset by [redacted]", session.Describe(err))
	}
}

func TestNoFormOfCredentialReachesAStatus(t *testing.T) {
	long := token + strings.Repeat("x", 2500)
	goodPlugin, _ := plugin(t, printCredential)
	sloppyPlugin, _ := plugin(t, `echo '{"kind": "Token", "accessToken": "`+token+`"}'`)
	aliasPlugin, _ := plugin(t, `echo 'token: *`+token+`'`)
	echoAsText := func(w http.ResponseWriter, r *http.Request) {
		http.Error(w, "not for "+r.Header.Get("Authorization"), http.StatusForbidden)
	}
	for name, test := range map[string]struct {
		user    string
		handler http.HandlerFunc
		hidden  string
	}{
		"an exec plugin's token":            {goodPlugin, echo, token},
		"a plugin's output of other JSON":   {sloppyPlugin, echo, token},
		"a plugin's output that is no YAML": {aliasPlugin, echo, token},
		"a password, as it is sent":         {"username: me, password: " + token, echo, "bWU6czNjcjN0LXQwa2Vu"},
		"a long token that client-go cuts":  {"token: " + long, echoAsText, token},
	} {
		t.Run(name, func(t *testing.T) {
			conn := connectAs(t, newStub("a").route("/healthz", test.handler).route(nodesPath, test.handler).serve(t), test.user)
			s, _ := conn.survey(t.Context(), "a")
			for _, message := range []string{conn.probe(t.Context(), "/healthz", ample).message, s.refusal} {
				if strings.Contains(message, test.hidden) {
					t.Errorf("the credential is in %.200q", message)
				}
			}
		})
	}
}
