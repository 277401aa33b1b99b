package cluster

import (
	"context"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/client-go/util/connrotation"
)

// dialer opens the sockets of one connection, and can close them all.
type dialer struct {
	sockets *connrotation.ConnectionTracker
	// closes counts the sockets that have closed, for whatever reason.
	closes  atomic.Uint64
	retired atomic.Bool
}

func newDialer() *dialer {
	return &dialer{sockets: connrotation.NewConnectionTracker()}
}

func (d *dialer) dial(ctx context.Context, network, address string) (net.Conn, error) {
	if d.retired.Load() {
		return nil, net.ErrClosed
	}
	conn, err := (&net.Dialer{Timeout: 30 * time.Second, KeepAlive: 30 * time.Second}).DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	conn = d.sockets.Track(&countedConn{Conn: conn, count: sync.OnceFunc(func() { d.closes.Add(1) })})
	if d.retired.Load() {
		d.reset()
		return nil, net.ErrClosed
	}
	return conn, nil
}

// reset closes every socket, so that the next request doesn't wait on one that is hung.
func (d *dialer) reset() {
	d.sockets.CloseAll()
}

// retire closes every socket and opens no more.
func (d *dialer) retire() {
	d.retired.Store(true)
	d.reset()
}

type countedConn struct {
	net.Conn
	count func()
}

func (c *countedConn) Close() error {
	c.count()
	return c.Conn.Close()
}
