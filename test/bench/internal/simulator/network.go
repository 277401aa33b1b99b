package simulator

import (
	"bytes"
	"net"
	"sync"
	"sync/atomic"
	"time"
)

// network is a member's listener. Its faults are those of sockets, so they hit handshakes and pings too.
type network struct {
	net.Listener
	// hung is nil unless the member hangs, and is closed when that ends.
	hung    atomic.Pointer[chan struct{}]
	latency atomic.Int64
}

// hang acts like SIGSTOP: connections are still accepted, but nothing is read or written on them.
func (n *network) hang() {
	n.hung.CompareAndSwap(nil, new(make(chan struct{})))
}

func (n *network) resume() {
	if hung := n.hung.Swap(nil); hung != nil {
		close(*hung)
	}
}

func (n *network) Accept() (net.Conn, error) {
	conn, err := n.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return &socket{Conn: conn, network: n, closed: make(chan struct{})}, nil
}

// socket is a connection with the faults of its network. Writes must not be concurrent, which crypto/tls guarantees.
type socket struct {
	net.Conn
	network *network
	closed  chan struct{}
	closing sync.Once
	// inFlight is nil until the first write with latency. All later writes go through it, to stay in order.
	inFlight chan packet
}

type packet struct {
	data []byte
	due  time.Time
}

func (s *socket) awaitResume() {
	if hung := s.network.hung.Load(); hung != nil {
		select {
		case <-*hung:
		case <-s.closed:
		}
	}
}

func (s *socket) Read(p []byte) (int, error) {
	n, err := s.Conn.Read(p)
	s.awaitResume()
	return n, err
}

// Write charges the whole latency of a round trip to the way back, and doesn't limit the bandwidth.
func (s *socket) Write(p []byte) (int, error) {
	const maxInFlight = 4096
	s.awaitResume()
	latency := time.Duration(s.network.latency.Load())
	if s.inFlight == nil {
		if latency == 0 {
			return s.Conn.Write(p)
		}
		s.inFlight = make(chan packet, maxInFlight)
		go s.carry()
	}
	select {
	case s.inFlight <- packet{bytes.Clone(p), time.Now().Add(latency)}:
		return len(p), nil
	case <-s.closed:
		return 0, net.ErrClosed
	}
}

func (s *socket) carry() {
	defer s.Close()
	for {
		select {
		case <-s.closed:
			return
		case p := <-s.inFlight:
			time.Sleep(time.Until(p.due))
			if _, err := s.Conn.Write(p.data); err != nil {
				return
			}
		}
	}
}

func (s *socket) Close() error {
	s.closing.Do(func() { close(s.closed) })
	return s.Conn.Close()
}
