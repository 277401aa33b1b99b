package simulator

import (
	"crypto/tls"
	"io"
	"log"
	"net"
	"net/http"
)

// The HTTP/2 settings of kube-apiserver. A client sizes its buffers by them.
const (
	maxStreams = 100
	frameSize  = 256 << 10
)

// member is one simulated cluster.
type member struct {
	fleet         *fleet
	address       string
	authorization string
	version       string
	server        *http.Server
	network       *network
	store         *store
	tally         tally
}

func startMember(f *fleet, token string, site *Site) (*member, error) {
	listener, err := net.Listen("tcp", net.JoinHostPort(loopback, "0"))
	if err != nil {
		return nil, err
	}
	m := &member{
		fleet: f, address: listener.Addr().String(), authorization: "Bearer " + token, network: &network{Listener: listener},
	}
	objects := f.shapes.seeds
	m.version = defaultSite.Version
	if site != nil {
		objects, m.version = seeds(*site), site.Version
	}
	m.store = newStore(&m.tally, objects)
	m.server = &http.Server{
		Handler:   m,
		TLSConfig: &tls.Config{Certificates: []tls.Certificate{f.cert}},
		HTTP2: &http.HTTP2Config{
			MaxConcurrentStreams: maxStreams, MaxReadFrameSize: frameSize,
			MaxReceiveBufferPerStream: frameSize, MaxReceiveBufferPerConnection: frameSize * maxStreams,
		},
		// The server would log each handshake that a client abandons on a hung member.
		ErrorLog: log.New(io.Discard, "", 0),
	}
	go func() { _ = m.server.ServeTLS(m.network, "", "") }() // it ends with kill, or with the process
	return m, nil
}

// kill closes the member's port and its sockets, for good.
func (m *member) kill() {
	_ = m.server.Close() // all that can fail is the closing of what is closed already
	m.network.resume()
}
