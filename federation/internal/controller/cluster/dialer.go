package cluster

import (
	"context"
	"maps"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// dialer opens the sockets of one connection, and can close them.
type dialer struct {
	// closes counts the sockets that have closed, for whatever reason.
	closes  atomic.Uint64
	retired atomic.Bool

	mu   sync.Mutex
	open map[*socket]struct{}
}

func newDialer() *dialer {
	return &dialer{open: map[*socket]struct{}{}}
}

func (d *dialer) dial(ctx context.Context, network, address string) (net.Conn, error) {
	if d.retired.Load() {
		return nil, net.ErrClosed
	}
	conn, err := (&net.Dialer{Timeout: 30 * time.Second, KeepAlive: 30 * time.Second}).DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	s := &socket{Conn: conn, dialer: d}
	d.mu.Lock()
	d.open[s] = struct{}{}
	d.mu.Unlock()
	if d.retired.Load() {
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

// listen begins the span that closeSilent looks back on.
func (d *dialer) listen() {
	for _, s := range d.sockets() {
		s.heard.Store(false)
	}
}

// closeSilent closes the sockets that have brought nothing since listen, so that the next request doesn't wait on one
// that is hung. One that is only slow stays: to replace it would add handshakes and listings to an overload.
func (d *dialer) closeSilent() {
	for _, s := range d.sockets() {
		if !s.heard.Load() {
			_ = s.Close() // its requests get the error
		}
	}
}

func (d *dialer) closeAll() {
	for _, s := range d.sockets() {
		_ = s.Close() // its requests get the error
	}
}

// retire closes every socket and opens no more.
func (d *dialer) retire() {
	d.retired.Store(true)
	d.closeAll()
}

type socket struct {
	net.Conn
	dialer *dialer
	heard  atomic.Bool
}

func (s *socket) Read(p []byte) (int, error) {
	n, err := s.Conn.Read(p)
	if n > 0 {
		s.heard.Store(true)
	}
	return n, err
}

func (s *socket) Close() error {
	d := s.dialer
	d.mu.Lock()
	if _, open := d.open[s]; open {
		delete(d.open, s)
		d.closes.Add(1)
	}
	d.mu.Unlock()
	return s.Conn.Close()
}
