package member

import (
	"context"
	"maps"
	"net"
	"net/http"
	"net/http/httptrace"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// dialer opens the sockets of one Connection and keeps track of them, so that it can close them.
type dialer struct {
	// closed counts the sockets that have closed, for any reason.
	closed  atomic.Uint64
	stopped atomic.Bool

	mu   sync.Mutex
	open map[*socket]struct{}
}

func newDialer() *dialer {
	return &dialer{open: map[*socket]struct{}{}}
}

func (d *dialer) dial(ctx context.Context, network, address string) (net.Conn, error) {
	if d.stopped.Load() {
		return nil, net.ErrClosed
	}
	netDialer := net.Dialer{Timeout: 30 * time.Second, KeepAlive: 30 * time.Second}
	conn, err := netDialer.DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	s := &socket{Conn: conn, dialer: d}
	d.mu.Lock()
	d.open[s] = struct{}{}
	d.mu.Unlock()
	// shutDown may have run while the socket was connecting.
	if d.stopped.Load() {
		d.closeAll()
		return nil, net.ErrClosed
	}
	return s, nil
}

func (d *dialer) sockets() []*socket {
	d.mu.Lock()
	defer d.mu.Unlock()
	return slices.Collect(maps.Keys(d.open))
}

// resetActivity makes every socket count as silent until it next receives data.
func (d *dialer) resetActivity() {
	for _, s := range d.sockets() {
		s.active.Store(false)
	}
}

// closeSilent closes the sockets that have received nothing since resetActivity, so that the next request doesn't wait
// on a hung one. A slow socket stays open: replacing it would add handshakes and lists to an overloaded server.
func (d *dialer) closeSilent() {
	for _, s := range d.sockets() {
		if !s.active.Load() {
			_ = s.Close() // the socket's requests report the failure
		}
	}
}

func (d *dialer) closeAll() {
	for _, s := range d.sockets() {
		_ = s.Close() // the socket's requests report the failure
	}
}

// shutDown closes every socket, and makes all later attempts to connect fail.
func (d *dialer) shutDown() {
	d.stopped.Store(true)
	d.closeAll()
}

// socket is a net.Conn that reports to its dialer.
type socket struct {
	net.Conn
	dialer *dialer
	// active is set whenever the socket receives data.
	active atomic.Bool
}

func (s *socket) Read(p []byte) (int, error) {
	n, err := s.Conn.Read(p)
	if n > 0 {
		s.active.Store(true)
	}
	return n, err
}

func (s *socket) Close() error {
	d := s.dialer
	d.mu.Lock()
	if _, open := d.open[s]; open {
		delete(d.open, s)
		d.closed.Add(1)
	}
	d.mu.Unlock()
	return s.Conn.Close()
}

// reconnectTransport lets only one request reconnect after a socket has closed. The others wait until that request has
// a socket. Go's transport would open one for each request, although HTTP/2 keeps only one. In a large fleet, those
// handshakes alone can make probes fail, which closes more sockets.
type reconnectTransport struct {
	next   http.RoundTripper
	dialer *dialer
	// reconnecting is a semaphore with one slot.
	reconnecting chan struct{}
	// closedAtConnect is the number of closed sockets at the time when a request last got a socket.
	closedAtConnect atomic.Uint64
}

func newReconnectTransport(next http.RoundTripper, d *dialer) *reconnectTransport {
	return &reconnectTransport{next: next, dialer: d, reconnecting: make(chan struct{}, 1)}
}

func (t *reconnectTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	if t.closedAtConnect.Load() == t.dialer.closed.Load() {
		return t.next.RoundTrip(request)
	}
	ctx := request.Context()
	select {
	case <-ctx.Done():
		if request.Body != nil {
			_ = request.Body.Close() // a RoundTripper must always close the body
		}
		return nil, ctx.Err()
	case t.reconnecting <- struct{}{}:
	}
	release := sync.OnceFunc(func() { <-t.reconnecting })
	defer release()
	trace := &httptrace.ClientTrace{
		GotConn: func(httptrace.GotConnInfo) {
			t.closedAtConnect.Store(t.dialer.closed.Load())
			release()
		},
	}
	return t.next.RoundTrip(request.WithContext(httptrace.WithClientTrace(ctx, trace)))
}
