// Package applytest provides a member.Session for tests that apply bundles.
package applytest

import (
	"context"
	"encoding/json"
	"errors"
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
)

// Session is a member.Session for a real API server. It records requests, and can fail them or delay watch events.
// It names a request like "apply configmaps/a", "list secrets" or "discover /apis/example.com".
type Session struct {
	client metadata.Interface
	rest   rest.Interface
	next   http.RoundTripper

	mu       sync.Mutex
	requests []string
	hooks    map[string]func() int
	// emptyPages has, by request, the continue token of an empty first page.
	emptyPages map[string]string
	// open counts the open watches by resource.version.
	open map[string]int
	// thawed is closed while events may pass.
	thawed      chan struct{}
	identityErr error
}

// NewSession returns a Session for the API server at config.
func NewSession(t *testing.T, config *rest.Config) *Session {
	t.Helper()
	s := &Session{
		hooks:      map[string]func() int{},
		emptyPages: map[string]string{},
		open:       map[string]int{},
		thawed:     make(chan struct{}),
	}
	close(s.thawed)
	config = rest.CopyConfig(config)
	config.WarningHandler = rest.NoWarnings{}
	config.NegotiatedSerializer = scheme.Codecs.WithoutConversion()
	config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		s.next = next
		return s
	})
	httpClient, err := rest.HTTPClientFor(config)
	if err != nil {
		t.Fatal(err)
	}
	var metadataErr, restErr error
	s.client, metadataErr = metadata.NewForConfigAndClient(config, httpClient)
	s.rest, restErr = rest.UnversionedRESTClientForConfigAndClient(config, httpClient)
	if err := errors.Join(metadataErr, restErr); err != nil {
		t.Fatal(err)
	}
	return s
}

// Client implements member.Session.
func (s *Session) Client() metadata.Interface { return s.client }

// REST implements member.Session.
func (s *Session) REST() rest.Interface { return s.rest }

// Describe implements member.Session.
func (*Session) Describe(err error) string { return err.Error() }

// VerifyIdentity implements member.Session.
func (s *Session) VerifyIdentity(context.Context) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.identityErr
}

// SetIdentityError sets what VerifyIdentity returns.
func (s *Session) SetIdentityError(err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.identityErr = err
}

// nameRequest returns a request's name, and the API version that it asks for.
func nameRequest(r *http.Request) (name, version string) {
	parts := strings.Split(strings.Replace(r.URL.Path, "/api/", "/apis/core/", 1), "/")
	if len(parts) < 5 {
		return "discover " + r.URL.Path, ""
	}
	version = parts[3]
	parts = parts[4:]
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

// RoundTrip implements http.RoundTripper.
func (s *Session) RoundTrip(r *http.Request) (*http.Response, error) {
	name, version := nameRequest(r)
	s.mu.Lock()
	s.requests = append(s.requests, name)
	hook := s.hooks[name]
	token := s.emptyPages[name]
	s.mu.Unlock()
	if token != "" && !r.URL.Query().Has("continue") {
		return jsonResponse(r, http.StatusOK, metav1.PartialObjectMetadataList{
			TypeMeta: metav1.TypeMeta{APIVersion: metav1.SchemeGroupVersion.String(), Kind: "PartialObjectMetadataList"},
			ListMeta: metav1.ListMeta{Continue: token},
		})
	}
	if hook != nil {
		if code := hook(); code != 0 {
			return errorResponse(r, code)
		}
	}
	response, err := s.next.RoundTrip(r)
	if resource, isWatch := strings.CutPrefix(name, "watch "); isWatch && err == nil {
		key := resource + "." + version
		s.countWatch(key, 1)
		response.Body = &watchBody{
			ReadCloser: response.Body,
			session:    s,
			done:       r.Context().Done(),
			closed:     sync.OnceFunc(func() { s.countWatch(key, -1) }),
		}
	}
	return response, err
}

func errorResponse(r *http.Request, code int) (*http.Response, error) {
	return jsonResponse(r, code, metav1.Status{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Status"},
		Status:   metav1.StatusFailure, Code: int32(code), Message: "injected error",
	})
}

func jsonResponse(r *http.Request, code int, object any) (*http.Response, error) {
	body, err := json.Marshal(object)
	return &http.Response{
		Request: r, StatusCode: code,
		Header: http.Header{"Content-Type": {"application/json"}}, Body: io.NopCloser(strings.NewReader(string(body))),
	}, err
}

// On calls hook before each request with the given name. If hook returns a status code other than 0, the request fails
// with that code.
func (s *Session) On(request string, hook func() int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.hooks[request] = hook
}

// Fail makes requests fail with a status code until restore is called.
func (s *Session) Fail(code int, requests ...string) (restore func()) {
	for _, request := range requests {
		s.On(request, func() int { return code })
	}
	return func() {
		for _, request := range requests {
			s.On(request, nil)
		}
	}
}

// StartWithEmptyPage makes the first page of a list empty, with a token for the next page.
func (s *Session) StartWithEmptyPage(request, token string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.emptyPages[request] = token
}

// TakeRequests returns the recorded requests that have one of the verbs, and clears the whole record.
func (s *Session) TakeRequests(verbs ...string) []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	requests := s.requests
	s.requests = nil
	return slices.DeleteFunc(requests, func(request string) bool {
		verb, _, _ := strings.Cut(request, " ")
		return !slices.Contains(verbs, verb)
	})
}

func (s *Session) countWatch(key string, delta int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.open[key] += delta
	if s.open[key] == 0 {
		delete(s.open, key)
	}
}

// OpenWatches returns the open watches as resource.version, sorted.
func (s *Session) OpenWatches() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Sorted(maps.Keys(s.open))
}

// FreezeWatches delays the events of every watch until thaw is called.
func (s *Session) FreezeWatches() (thaw func()) {
	thawed := make(chan struct{})
	s.mu.Lock()
	defer s.mu.Unlock()
	s.thawed = thawed
	return func() { close(thawed) }
}

// watchBody is the response body of a watch.
type watchBody struct {
	io.ReadCloser
	session *Session
	done    <-chan struct{}
	closed  func()
}

func (e *watchBody) Read(p []byte) (int, error) {
	n, err := e.ReadCloser.Read(p)
	e.session.mu.Lock()
	thawed := e.session.thawed
	e.session.mu.Unlock()
	select {
	case <-thawed:
	case <-e.done:
	}
	return n, err
}

func (e *watchBody) Close() error {
	e.closed()
	return e.ReadCloser.Close()
}
