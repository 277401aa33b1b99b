package cluster

import (
	"net/http"
	"net/http/httptrace"
	"sync"
	"sync/atomic"
)

// redialOnce lets one request go ahead after a socket has closed, and the others once that has a connection. Go's
// transport would dial for each, although HTTP/2 keeps only one. In a large fleet those handshakes alone can make
// the probes fail, which closes more sockets.
type redialOnce struct {
	next   http.RoundTripper
	dialer *dialer
	turn   chan struct{}
	// connectedAt is how many sockets had closed when a request last got a connection.
	connectedAt atomic.Uint64
}

func newRedialOnce(next http.RoundTripper, d *dialer) *redialOnce {
	return &redialOnce{next: next, dialer: d, turn: make(chan struct{}, 1)}
}

func (t *redialOnce) isConnected() bool {
	return t.connectedAt.Load() == t.dialer.closes.Load()
}

func (t *redialOnce) RoundTrip(request *http.Request) (*http.Response, error) {
	if t.isConnected() {
		return t.next.RoundTrip(request)
	}
	ctx := request.Context()
	select {
	case <-ctx.Done():
		if request.Body != nil {
			_ = request.Body.Close() // nothing was read
		}
		return nil, ctx.Err()
	case t.turn <- struct{}{}:
	}
	pass := sync.OnceFunc(func() { <-t.turn })
	defer pass()
	return t.next.RoundTrip(request.WithContext(httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		GotConn: func(httptrace.GotConnInfo) {
			t.connectedAt.Store(t.dialer.closes.Load())
			pass()
		},
	})))
}
