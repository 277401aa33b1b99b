package cluster

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/flowcontrol"

	"github.com/atoll-federation/atoll/federation/internal/credentials"
	"github.com/atoll-federation/atoll/util/text"
)

const (
	identityPath = "/api/v1/namespaces/" + metav1.NamespaceSystem
	// maxAnswer bounds what a probe reads, and maxFact what a status keeps of it.
	maxAnswer = 1 << 20
	maxFact   = 128
)

// errBadAnswer marks an answer that is not a Kubernetes API server's.
var errBadAnswer = errors.New("the answer is not a Kubernetes API server's")

// connection is everything that talks to one member with one set of credentials.
type connection struct {
	credentials *credentials.Credentials
	endpoint    string
	dialer      *dialer
	// probes waits for no other request. client and rest are built on http, and add a rate limit and retries.
	probes, http *http.Client
	client       metadata.Interface
	rest         rest.Interface

	identity atomic.Pointer[identity]
}

// identity is a cluster ID, and how many sockets had closed when it was asked for.
type identity struct {
	id     string
	closes uint64
}

func newConnection(creds *credentials.Credentials, options Options) (*connection, error) {
	return connectionFor(creds.RESTConfig(), creds, options)
}

// connectionFor takes config over. creds says what is never to be shown.
func connectionFor(config *rest.Config, creds *credentials.Credentials, options Options) (*connection, error) {
	c := &connection{credentials: creds, endpoint: config.Host, dialer: newDialer()}
	config.Dial = c.dialer.dial
	config.RateLimiter = flowcontrol.NewTokenBucketRateLimiter(options.QPS, options.Burst)
	config.UserAgent = options.UserAgent
	config.WarningHandlerWithContext = rest.NoWarnings{}

	transport, err := rest.TransportFor(config)
	if err != nil {
		return nil, err
	}
	if config.ExecProvider != nil {
		transport = &impatientTransport{next: transport}
	}
	c.probes = &http.Client{Transport: transport, CheckRedirect: credentials.RefuseRedirect}
	c.http = &http.Client{Transport: newRedialOnce(transport, c.dialer), CheckRedirect: credentials.RefuseRedirect}
	if c.client, err = metadata.NewForConfigAndClient(config, c.http); err != nil {
		return nil, err
	}
	config.NegotiatedSerializer = scheme.Codecs.WithoutConversion()
	if c.rest, err = rest.UnversionedRESTClientForConfigAndClient(config, c.http); err != nil {
		return nil, err
	}
	return c, nil
}

// answerError is an HTTP answer other than 200.
type answerError struct {
	path string
	code int
	body []byte
}

func (e *answerError) Error() string {
	summary := fmt.Sprintf("GET %s answered %d %s", e.path, e.code, http.StatusText(e.code))
	var status metav1.Status
	if json.Unmarshal(e.body, &status) == nil && status.Message != "" && status.Message != http.StatusText(e.code) {
		return summary + ": " + status.Message
	}
	// A health endpoint lists its checks, the failed ones after "[-]".
	var failed []string
	for line := range strings.Lines(string(e.body)) {
		if check, ok := strings.CutPrefix(line, "[-]"); ok {
			failed = append(failed, strings.TrimSpace(check))
		}
	}
	if len(failed) > 0 {
		return summary + ": " + text.List(failed)
	}
	return summary
}

// get requests path once, and decodes the JSON answer into out unless that is nil.
func (c *connection) get(ctx context.Context, client *http.Client, path string, out any) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, c.endpoint+path, nil)
	if err != nil {
		return err
	}
	response, err := client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, maxAnswer))
	switch {
	case err != nil:
		return err
	case response.StatusCode != http.StatusOK:
		return &answerError{path: path, code: response.StatusCode, body: body}
	case out != nil && json.Unmarshal(body, out) != nil:
		return fmt.Errorf("GET %s: %w", path, errBadAnswer)
	}
	return nil
}

// readID asks the member who it is, which also proves the credential.
func (c *connection) readID(ctx context.Context, client *http.Client) (string, error) {
	closes := c.dialer.closes.Load()
	var namespace metav1.PartialObjectMetadata
	if err := c.get(ctx, client, identityPath, &namespace); err != nil {
		return "", err
	}
	id := string(namespace.UID)
	if id == "" || id != text.Line(id, maxFact) {
		return "", fmt.Errorf("GET %s: %w", identityPath, errBadAnswer)
	}
	c.identity.Store(&identity{id: id, closes: closes})
	return id, nil
}

// knownID is readID without the request while no socket has closed: a server that is replaced takes its
// sockets with it.
func (c *connection) knownID(ctx context.Context) (string, error) {
	if known := c.identity.Load(); known != nil && known.closes == c.dialer.closes.Load() {
		return known.id, nil
	}
	return c.readID(ctx, c.http)
}

func (c *connection) describe(err error) string {
	if errors.Is(err, net.ErrClosed) {
		return "the connection was given up because the member failed a probe"
	}
	message := err.Error()
	// The URL's query and the local port differ from one attempt to the next.
	if urlErr, ok := errors.AsType[*url.Error](err); ok {
		message = strings.Replace(message, urlErr.Error(), urlErr.Err.Error(), 1)
	}
	if opErr, ok := errors.AsType[*net.OpError](err); ok && opErr.Source != nil {
		message = strings.Replace(message, opErr.Source.String()+"->", "", 1)
	}
	return text.Message(c.credentials.Redact(hidePluginOutput(message)))
}
