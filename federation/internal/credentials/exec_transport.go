package credentials

import (
	"context"
	"crypto/tls"
	"fmt"
	"net/http"
	"reflect"
	"sync"
	"time"

	"golang.org/x/sync/singleflight"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/transport"
)

// TransportFor is rest.TransportFor, except that it runs an exec plugin itself. client-go runs plugins with no timeout,
// under a lock that all clients with the same plugin and arguments share. Here:
//   - a request waits for the plugin only until its context ends;
//   - the plugin and its children are killed after pluginTimeout, and the next request starts it again;
//   - transports share no plugin.
//
// closeSockets is called when the plugin has printed a new client certificate. stop kills a plugin that is running.
func TransportFor(config *rest.Config, closeSockets func()) (rt http.RoundTripper, stop func(), err error) {
	withoutPlugin := *config
	withoutPlugin.ExecProvider = nil
	transportConfig, err := withoutPlugin.TransportConfig()
	if err != nil {
		return nil, nil, err
	}
	stop = func() {}
	// As in kubectl, any other credential takes precedence over the plugin.
	hasOther := transportConfig.HasTokenAuth() || transportConfig.HasBasicAuth() || transportConfig.HasCertAuth()
	if config.ExecProvider != nil && !hasOther {
		p, err := newPlugin(config)
		if err != nil {
			return nil, nil, err
		}
		ctx, cancel := context.WithCancel(context.Background())
		stop = cancel
		t := &pluginTransport{
			run:          func() (*pluginCredential, error) { return p.run(ctx, pluginTimeout) },
			closeSockets: closeSockets,
		}
		transportConfig.TLS.GetCertHolder = &transport.GetCertHolder{GetCert: t.certificate}
		transportConfig.Wrap(func(next http.RoundTripper) http.RoundTripper {
			t.next = next
			return t
		})
	}
	rt, err = transport.New(transportConfig)
	return rt, stop, err
}

// pluginTransport authenticates requests with an exec plugin's credential, until that expires or is refused.
type pluginTransport struct {
	next         http.RoundTripper
	run          func() (*pluginCredential, error)
	closeSockets func()
	runs         singleflight.Group

	mu sync.Mutex
	// latest is nil until the plugin has succeeded. refused is true once the server has responded to it with 401.
	latest  *pluginCredential
	refused bool
}

func (t *pluginTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	credential, err := t.credential(request.Context())
	if err != nil {
		if request.Body != nil {
			_ = request.Body.Close() // a RoundTripper must always close the body
		}
		return nil, fmt.Errorf("%w: %w", ErrExecPlugin, err)
	}
	if credential.token != "" {
		request = request.Clone(request.Context())
		request.Header.Set("Authorization", "Bearer "+credential.token)
	}
	response, err := t.next.RoundTrip(request)
	if err == nil && response.StatusCode == http.StatusUnauthorized {
		t.mu.Lock()
		defer t.mu.Unlock()
		t.refused = t.refused || t.latest == credential
	}
	return response, err
}

// credential returns a usable credential. Concurrent requests share one run of the plugin, which outlives their
// contexts, so that a plugin which is slower than a probe still succeeds.
func (t *pluginTransport) credential(ctx context.Context) (*pluginCredential, error) {
	if credential := t.usable(); credential != nil {
		return credential, nil
	}
	select {
	case result := <-t.runs.DoChan("", t.refresh):
		credential, _ := result.Val.(*pluginCredential)
		return credential, result.Err
	case <-ctx.Done():
		return nil, errPluginHung
	}
}

// usable returns the latest credential, or nil if a new one is needed.
func (t *pluginTransport) usable() *pluginCredential {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.latest == nil || t.refused || (t.latest.expiry != nil && time.Now().After(t.latest.expiry.Time)) {
		return nil
	}
	return t.latest
}

func (t *pluginTransport) refresh() (any, error) {
	if credential := t.usable(); credential != nil {
		return credential, nil // another run has just ended
	}
	credential, err := t.run()
	if err != nil {
		return nil, err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.latest != nil && !reflect.DeepEqual(t.latest.certificate, credential.certificate) {
		t.closeSockets()
	}
	t.latest = credential
	t.refused = false
	return credential, nil
}

// certificate is called for a TLS handshake, which only a request that has a credential can cause.
func (t *pluginTransport) certificate() (*tls.Certificate, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.latest.certificate, nil
}
