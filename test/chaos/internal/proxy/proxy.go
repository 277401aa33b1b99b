// Package proxy is a reverse proxy on loopback between a binary and an API server, which injects faults on request.
package proxy

import (
	"context"
	"encoding/pem"
	"io"
	"log"
	"maps"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"sync"
	"time"

	"k8s.io/client-go/rest"
)

// FaultType is what a proxy does to a request.
type FaultType string

const (
	// Throttle responds with 429.
	Throttle FaultType = "429"
	// Fail responds with 500.
	Fail FaultType = "500"
	// Refuse responds to an apply with 403, as an admission webhook does.
	Refuse FaultType = "refused apply"
	// LoseRequest lets a write time out without passing it on.
	LoseRequest FaultType = "lost request"
	// LoseResponse passes a write on, but lets it time out.
	LoseResponse FaultType = "lost answer"
	// CutWatches breaks off the open watches, and new ones at once.
	CutWatches FaultType = "cut watch"
	// Lie responds to a write with success, but has the server store nothing. No client can be expected to survive it.
	Lie FaultType = "lie"
	// Unauthorized is never injected. It counts the server's own 401 responses.
	Unauthorized FaultType = "401"
)

// Injection says which requests get a fault.
type Injection struct {
	Type FaultType
	// Percent is the share of the eligible requests that get the fault.
	Percent int
	// Path limits Refuse to the requests whose path contains it.
	Path string
	// Hold is how long a write waits for its 504, unless its client gives up first.
	Hold time.Duration
}

// Request is a write that was kept from the server.
type Request struct {
	Time         time.Time
	Method, Path string
}

// Proxy is safe for concurrent use. Clients bring their own credentials.
type Proxy struct {
	// URL and CA are what a client needs in place of the server's.
	URL string
	CA  []byte

	server      *httptest.Server
	upstream    *httputil.ReverseProxy
	released    chan struct{}
	releaseOnce sync.Once

	mu        sync.Mutex
	random    *rand.Rand
	injection Injection
	watches   map[*http.Request]context.CancelFunc
	hits      map[FaultType]int
	unsent    []Request
}

// Start starts a proxy that injects no fault yet.
func Start(target *rest.Config, seed uint64) (*Proxy, error) {
	address, err := url.Parse(target.Host)
	if err != nil {
		return nil, err
	}
	transport, err := rest.TransportFor(rest.AnonymousClientConfig(target))
	if err != nil {
		return nil, err
	}
	p := &Proxy{
		upstream: httputil.NewSingleHostReverseProxy(address), released: make(chan struct{}),
		random:  rand.New(rand.NewPCG(seed, 0)),
		watches: map[*http.Request]context.CancelFunc{}, hits: map[FaultType]int{},
	}
	quiet := log.New(io.Discard, "", 0)
	p.upstream.Transport, p.upstream.FlushInterval, p.upstream.ErrorLog = transport, -1, quiet
	p.upstream.ErrorHandler = func(http.ResponseWriter, *http.Request, error) { panic(http.ErrAbortHandler) }
	p.upstream.ModifyResponse = func(r *http.Response) error {
		if r.StatusCode == http.StatusUnauthorized {
			p.mu.Lock()
			defer p.mu.Unlock()
			p.hits[Unauthorized]++
		}
		return nil
	}
	p.server = httptest.NewUnstartedServer(http.HandlerFunc(p.serve))
	p.server.EnableHTTP2, p.server.Config.ErrorLog = true, quiet
	p.server.StartTLS()
	p.URL, p.CA = p.server.URL, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: p.server.Certificate().Raw})
	return p, nil
}

// Inject replaces the current injection. The zero value injects nothing.
func (p *Proxy) Inject(m Injection) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.injection = m
	if m.Type == CutWatches {
		p.hits[CutWatches] += len(p.watches)
		for _, cut := range p.watches {
			cut()
		}
	}
}

// Release responds to the writes that are held, and holds none from then on.
func (p *Proxy) Release() {
	p.releaseOnce.Do(func() { close(p.released) })
}

// Disconnect closes the clients' connections, as the death of the server would without a proxy.
func (p *Proxy) Disconnect() {
	p.server.CloseClientConnections()
}

// Close ends the proxy. Its clients must have ended.
func (p *Proxy) Close() {
	p.Release()
	p.Disconnect()
	p.server.Close()
}

// Hits counts the requests that have got each type of fault.
func (p *Proxy) Hits() map[FaultType]int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return maps.Clone(p.hits)
}

// Unsent returns the writes that got LoseRequest or Lie.
func (p *Proxy) Unsent() []Request {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.unsent)
}
