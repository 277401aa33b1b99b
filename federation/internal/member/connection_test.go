package member

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/atoll-federation/atoll/test/fakemember"
)

// newSession returns a session with the cluster "a", after the probe that started it.
func newSession(t *testing.T, member *fakemember.Server) (s *session, closeSockets func()) {
	t.Helper()
	server := member.Start(t)
	conn := connectAs(t, server, "token: "+token)
	check(t, "the first probe", passed("a"), probeOnce(t, conn))
	member.TakeRequests()
	return &session{conn: conn, clusterID: "a"}, func() {
		server.CloseClientConnections()
		eventually(t, "the client sees its socket close", func() bool { return conn.dialer.closed.Load() > 0 })
	}
}

func TestVerifyIdentity(t *testing.T) {
	const replaced = "the server is now cluster b, not a"
	for name, test := range map[string]struct {
		change       func(*fakemember.Server)
		closeSockets bool
		// want is the error of each of two calls, and requests what both cost together.
		want     string
		requests []string
	}{
		"it sends no request while the sockets stay open": {},
		"a restarted server is asked once":                {closeSockets: true, requests: []string{fakemember.KubeSystemPath}},
		"a replaced server is noticed": {
			change:       func(s *fakemember.Server) { s.Handle(fakemember.KubeSystemPath, fakemember.ClusterID("b")) },
			closeSockets: true,
			want:         replaced,
			requests:     []string{fakemember.KubeSystemPath},
		},
		"a server that gives no ID is not trusted": {
			change:       func(s *fakemember.Server) { s.Handle(fakemember.KubeSystemPath, fakemember.Respond(503, "")) },
			closeSockets: true,
			want:         "GET /api/v1/namespaces/kube-system returned 503 Service Unavailable",
			requests:     []string{fakemember.KubeSystemPath, fakemember.KubeSystemPath},
		},
	} {
		t.Run(name, func(t *testing.T) {
			member := fakemember.New("a")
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
			check(t, "requests", test.requests, member.TakeRequests())
		})
	}

	t.Run("an ID that a probe has read takes effect at once", func(t *testing.T) {
		member := fakemember.New("a")
		session, _ := newSession(t, member)
		member.Handle(fakemember.KubeSystemPath, fakemember.ClusterID("b"))
		probeOnce(t, session.conn)
		check(t, "error", replaced, message(session.VerifyIdentity(t.Context())))
	})
}

func TestCloseAffectsOnlyItsOwnSockets(t *testing.T) {
	member := fakemember.New("a")
	server := member.Start(t)
	closed, other := connectAs(t, server, "token: "+token), connectAs(t, server, "token: "+token)
	probeOnce(t, closed)
	probeOnce(t, other)
	check(t, "sockets of two connections with equal credentials", 2, member.OpenSockets.Load())
	member.TakeRequests()

	closed.Close()
	eventually(t, "one socket is left", func() bool { return member.OpenSockets.Load() == 1 })
	check(t, "the closed one's reason", "Unreachable", probeOnce(t, closed).Reason)
	check(t, "the other's ID", nil, other.Session("a", nil).VerifyIdentity(t.Context()))
	check(t, "requests", nil, member.TakeRequests())
}

func TestWhichSocketsAFailedProbeCloses(t *testing.T) {
	for name, test := range map[string]struct {
		active bool
		probes []Condition
		closed uint64
	}{
		"a silent one":                    {active: false, probes: []Condition{down}, closed: 1},
		"not a slow one":                  {active: true, probes: []Condition{down}, closed: 0},
		"unless the next probe fails too": {active: true, probes: []Condition{down, down}, closed: 1},
		"a passed probe resets the count": {active: true, probes: []Condition{down, up, down}, closed: 0},
	} {
		t.Run(name, func(t *testing.T) {
			session, _ := newSession(t, fakemember.New("a"))
			m := &Monitor{Connection: session.conn}
			for _, probe := range test.probes {
				session.conn.dialer.resetActivity()
				if test.active {
					check(t, "a request", nil, session.REST().Get().AbsPath("/version").Do(t.Context()).Error())
				}
				m.closeHungSockets(ProbeResult{Condition: probe})
			}
			check(t, "closed sockets", test.closed, session.conn.dialer.closed.Load())
		})
	}
}

func TestRequestsShareOneNewSocket(t *testing.T) {
	session, closeSockets := newSession(t, fakemember.New("a"))
	closeSockets()
	var requests sync.WaitGroup
	for range 20 {
		requests.Go(func() { check(t, "a request", nil, session.VerifyIdentity(t.Context())) })
	}
	requests.Wait()
	d := session.conn.dialer
	check(t, "sockets in all", 2, len(d.sockets())+int(d.closed.Load()))
}

func TestDescribeIsTheSameEachTime(t *testing.T) {
	loopback := func(port int) net.Addr { return &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: port} }
	session, _ := newSession(t, fakemember.New("a"))
	for attempt := range 2 {
		cause := errors.New("reset by " + token)
		err := fmt.Errorf("watching:\n%w", &url.Error{
			Op:  "Get",
			URL: fmt.Sprint("https://127.0.0.1:6443/api?resourceVersion=", attempt),
			Err: &net.OpError{Op: "read", Net: "tcp", Source: loopback(40000 + attempt), Addr: loopback(6443), Err: cause},
		})
		check(t, "description", "watching: read tcp 127.0.0.1:6443: reset by [redacted]", session.Describe(err))
	}
}

func TestDescribeGivesEveryClosedConnectionOneMessage(t *testing.T) {
	session, _ := newSession(t, fakemember.New("a"))
	for _, cause := range []error{
		io.EOF,
		io.ErrUnexpectedEOF,
		&net.OpError{Op: "read", Net: "tcp", Err: os.NewSyscallError("read", syscall.ECONNRESET)},
		&net.OpError{Op: "write", Net: "tcp", Err: os.NewSyscallError("write", syscall.EPIPE)},
	} {
		// client-go wraps the cause differently before and after the response's headers have arrived.
		for _, err := range []error{
			&url.Error{Op: "Patch", URL: "https://127.0.0.1:6443/api", Err: cause},
			fmt.Errorf("unexpected error when reading response body: %w", cause),
		} {
			check(t, err.Error(), "the server closed the connection", session.Describe(err))
		}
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
		"an exec plugin's token":                {goodPlugin, echoCredential, token},
		"a plugin's output of other JSON":       {sloppyPlugin, echoCredential, token},
		"a plugin's output that is not YAML":    {aliasPlugin, echoCredential, token},
		"a password, as it is sent":             {"username: me, password: " + token, echoCredential, "bWU6czNjcjN0LXQwa2Vu"},
		"a long token that client-go truncates": {"token: " + long, echoAsText, token},
	} {
		t.Run(name, func(t *testing.T) {
			member := fakemember.New("a").Handle("/healthz", test.handler).Handle(fakemember.NodesPath, test.handler)
			conn := connectAs(t, member.Start(t), test.user)
			update, _ := conn.readInfo(t.Context(), "a")
			for _, message := range []string{probeOnce(t, conn).Message, update.NodesForbidden} {
				if strings.Contains(message, test.hidden) {
					t.Errorf("the credential is in %.200q", message)
				}
			}
		})
	}
}
