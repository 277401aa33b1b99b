package delivery

import (
	"context"
	"encoding/json"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"

	"github.com/atoll-federation/atoll/test/localfleet"
)

// wire is a MemberAPI for the real server that records requests, and can fail them or hold back watches.
// It names a request as "apply configmaps/a", "list secrets" or "discover /apis/example.com".
type wire struct {
	client metadata.Interface
	rest   rest.Interface
	next   http.RoundTripper

	mu       sync.Mutex
	requests []string
	hooks    map[string]func() int
	// open counts the open watches by resource.version.
	open map[string]int
	// thawed is closed while events may pass.
	thawed chan struct{}
	// stranger is what Confirm returns.
	stranger error
}

func newWire(t *testing.T) *wire {
	t.Helper()
	w := &wire{hooks: map[string]func() int{}, open: map[string]int{}, thawed: make(chan struct{})}
	close(w.thawed)
	config := rest.CopyConfig(server.Config)
	config.BearerToken, config.WarningHandler = server.Token(localfleet.AtollUser), rest.NoWarnings{}
	config.NegotiatedSerializer = scheme.Codecs.WithoutConversion()
	config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		w.next = next
		return w
	})
	httpClient, err := rest.HTTPClientFor(config)
	check(t, err)
	w.client, err = metadata.NewForConfigAndClient(config, httpClient)
	check(t, err)
	w.rest, err = rest.UnversionedRESTClientForConfigAndClient(config, httpClient)
	check(t, err)
	return w
}

func (w *wire) Client() metadata.Interface { return w.client }
func (w *wire) REST() rest.Interface       { return w.rest }
func (*wire) Describe(err error) string    { return err.Error() }

func (w *wire) Confirm(context.Context) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.stranger
}

func (w *wire) setStranger(err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.stranger = err
}

// nameRequest returns a request's name, and the API version that it asks for.
func nameRequest(r *http.Request) (name, version string) {
	parts := strings.Split(strings.Replace(r.URL.Path, "/api/", "/apis/core/", 1), "/")
	if len(parts) < 5 {
		return "discover " + r.URL.Path, ""
	}
	version, parts = parts[3], parts[4:]
	if len(parts) > 2 {
		parts = parts[2:]
	}
	verb := strings.ToLower(r.Method)
	switch query := r.URL.Query(); {
	case query.Has("dryRun"):
		verb = "dry-run"
	case query.Has("watch"):
		verb = "watch"
	case r.Method == http.MethodPatch:
		verb = "apply"
	case r.Method == http.MethodGet && len(parts) == 1:
		verb = "list"
	}
	return verb + " " + strings.Join(parts, "/"), version
}

func (w *wire) RoundTrip(r *http.Request) (*http.Response, error) {
	name, version := nameRequest(r)
	w.mu.Lock()
	w.requests = append(w.requests, name)
	hook := w.hooks[name]
	w.mu.Unlock()
	if hook != nil {
		if code := hook(); code != 0 {
			return refusal(r, code)
		}
	}
	response, err := w.next.RoundTrip(r)
	if resource, isWatch := strings.CutPrefix(name, "watch "); isWatch && err == nil {
		key := resource + "." + version
		w.countWatch(key, 1)
		response.Body = &events{ReadCloser: response.Body, wire: w, done: r.Context().Done(), closed: sync.OnceFunc(func() { w.countWatch(key, -1) })}
	}
	return response, err
}

func refusal(r *http.Request, code int) (*http.Response, error) {
	body, err := json.Marshal(metav1.Status{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Status"},
		Status:   metav1.StatusFailure, Code: int32(code), Message: "injected fault",
	})
	return &http.Response{
		Request: r, StatusCode: code,
		Header: http.Header{"Content-Type": {"application/json"}}, Body: io.NopCloser(strings.NewReader(string(body))),
	}, err
}

// on calls hook before each request of a name. Unless it returns 0, that is the code of the answer.
func (w *wire) on(request string, hook func() int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.hooks[request] = hook
}

// fail answers requests with code until mend is called.
func (w *wire) fail(code int, requests ...string) (mend func()) {
	for _, request := range requests {
		w.on(request, func() int { return code })
	}
	return func() {
		for _, request := range requests {
			w.on(request, nil)
		}
	}
}

// take returns the requests with one of the verbs, and forgets all.
func (w *wire) take(verbs ...string) []string {
	w.mu.Lock()
	defer w.mu.Unlock()
	requests := w.requests
	w.requests = nil
	return slices.DeleteFunc(requests, func(request string) bool {
		verb, _, _ := strings.Cut(request, " ")
		return !slices.Contains(verbs, verb)
	})
}

func (w *wire) countWatch(key string, delta int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.open[key] += delta; w.open[key] == 0 {
		delete(w.open, key)
	}
}

func (w *wire) watching() []string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Sorted(maps.Keys(w.open))
}

// freeze holds back the events of every watch until thaw is called.
func (w *wire) freeze() (thaw func()) {
	thawed := make(chan struct{})
	w.mu.Lock()
	defer w.mu.Unlock()
	w.thawed = thawed
	return func() { close(thawed) }
}

// events is the body of a watch.
type events struct {
	io.ReadCloser
	wire   *wire
	done   <-chan struct{}
	closed func()
}

func (e *events) Read(p []byte) (int, error) {
	n, err := e.ReadCloser.Read(p)
	e.wire.mu.Lock()
	thawed := e.wire.thawed
	e.wire.mu.Unlock()
	select {
	case <-thawed:
	case <-e.done:
	}
	return n, err
}

func (e *events) Close() error {
	e.closed()
	return e.ReadCloser.Close()
}
