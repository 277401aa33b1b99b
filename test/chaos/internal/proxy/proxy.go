// Package proxy stands between a program and an API server, on loopback, and makes trouble on request.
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

// Trouble is what a proxy does to a request.
type Trouble string

const (
	// Throttle answers 429.
	Throttle Trouble = "429"
	// Fail answers 500.
	Fail Trouble = "500"
	// LoseRequest lets a write time out without passing it on.
	LoseRequest Trouble = "lost request"
	// LoseAnswer passes a write on, and lets it time out.
	LoseAnswer Trouble = "lost answer"
	// CutWatches breaks off the open watches, and new ones at once.
	CutWatches Trouble = "cut watch"
	// Lie answers a write with success, and has the server store nothing. No client can be expected to survive it.
	Lie Trouble = "lie"
	// Unauthorized is no trouble of the proxy's: it counts the server's own 401s.
	Unauthorized Trouble = "401"
)

// Mischief says which requests meet a trouble.
type Mischief struct {
	Trouble Trouble
	// Percent is the share of the requests that it can apply to.
	Percent int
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

	server   *httptest.Server
	upstream *httputil.ReverseProxy
	calm     chan struct{}
	calmOnce sync.Once

	mu       sync.Mutex
	dice     *rand.Rand
	mischief Mischief
	watches  map[*http.Request]context.CancelFunc
	hits     map[Trouble]int
	unsent   []Request
}

// Start starts a proxy that makes no trouble yet.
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
		upstream: httputil.NewSingleHostReverseProxy(address), calm: make(chan struct{}), dice: rand.New(rand.NewPCG(seed, 0)),
		watches: map[*http.Request]context.CancelFunc{}, hits: map[Trouble]int{},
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

// Make replaces the mischief. The zero value is none.
func (p *Proxy) Make(m Mischief) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.mischief = m; m.Trouble == CutWatches {
		p.hits[CutWatches] += len(p.watches)
		for _, cut := range p.watches {
			cut()
		}
	}
}

// Calm answers the writes that are held, and holds none from now on.
func (p *Proxy) Calm() {
	p.calmOnce.Do(func() { close(p.calm) })
}

// Disconnect closes the clients' connections, as the death of the server would without a proxy.
func (p *Proxy) Disconnect() {
	p.server.CloseClientConnections()
}

// Close ends the proxy. Its clients must have ended.
func (p *Proxy) Close() {
	p.Calm()
	p.Disconnect()
	p.server.Close()
}

// Hits counts the requests that have met each trouble.
func (p *Proxy) Hits() map[Trouble]int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return maps.Clone(p.hits)
}

// Unsent returns the writes that met LoseRequest or Lie.
func (p *Proxy) Unsent() []Request {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.unsent)
}
