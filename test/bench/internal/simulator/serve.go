package simulator

import (
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/url"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes/scheme"
)

const versionInfo = `{"major":"1","minor":"34","emulationMajor":"1","emulationMinor":"34","minCompatibilityMajor":"1",` +
	`"minCompatibilityMinor":"33","gitVersion":%q,"gitTreeState":"clean","compiler":"gc","platform":"linux/amd64"}`

// Header values that every answer shares.
var (
	noCache       = []string{"no-cache, private"}
	flowSchema    = []string{string(randomUID())}
	priorityLevel = []string{string(randomUID())}
)

// call is one request for a resource.
type call struct {
	target
	w        http.ResponseWriter
	r        *http.Request
	query    url.Values
	encoding encoding
}

func (m *member) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	h := w.Header()
	h["Audit-Id"], h["Cache-Control"] = []string{string(randomUID())}, noCache
	h["X-Kubernetes-Pf-Flowschema-Uid"], h["X-Kubernetes-Pf-Prioritylevel-Uid"] = flowSchema, priorityLevel
	c := &call{w: w, r: r}
	err := m.serve(c)
	if err == nil || r.Context().Err() != nil {
		return
	}
	refusal, ok := errors.AsType[*apierrors.StatusError](err)
	if !ok {
		what := fmt.Sprintf("%s %s: %v", r.Method, r.URL.RequestURI(), err)
		m.fleet.recordUnknown(what)
		refusal = &apierrors.StatusError{ErrStatus: metav1.Status{
			Status: metav1.StatusFailure, Code: http.StatusNotImplemented, Message: "the simulator doesn't know the call " + what,
		}}
	}
	c.sendStatus(int(refusal.ErrStatus.Code), refusal.ErrStatus)
}

// serve returns a StatusError where a real server would. Any other error makes the call an unknown one.
func (m *member) serve(c *call) (err error) {
	method, path := c.r.Method, c.r.URL.Path
	switch {
	case c.r.Header.Get("Authorization") != m.authorization:
		return apierrors.NewUnauthorized("Unauthorized")
	case method == http.MethodGet && path == "/healthz":
		m.tally.probed()
		c.send(http.StatusOK, "text/plain; charset=utf-8", []byte("ok"))
		return nil
	case method == http.MethodGet && path == "/version":
		c.send(http.StatusOK, runtime.ContentTypeJSON, fmt.Appendf(nil, versionInfo, m.version))
		return nil
	case method == http.MethodGet && (path == "/apis/apiextensions.k8s.io" || path == "/apis/apiregistration.k8s.io"):
		// Atoll looks for these when there is an add-on. Unlike a real server, a member has no CRDs and no APIServices.
		return apierrors.NewGenericServerResponse(http.StatusNotFound, method, schema.GroupResource{}, "", "", 0, false)
	case method == http.MethodPost && path == "/apis/authorization.k8s.io/v1/selfsubjectrulesreviews":
		const allowsAll = `{"status":{"resourceRules":[{"verbs":["*"],"apiGroups":["*"],"resources":["*"]}]}}`
		c.send(http.StatusCreated, runtime.ContentTypeJSON, []byte(allowsAll))
		return nil
	}
	c.target, err = parsePath(path)
	if err != nil {
		return err
	}
	c.query = c.r.URL.Query()
	isOne, isWatch := c.name.Name != "", c.query.Get("watch") == "true"
	c.encoding, err = negotiate(c.r.Header.Get("Accept"), !isOne && !isWatch)
	if err != nil {
		return err
	}
	switch {
	case method == http.MethodGet && isOne:
		return m.get(c)
	case method == http.MethodGet && isWatch:
		return m.watch(c)
	case method == http.MethodGet:
		return m.list(c)
	case method == http.MethodPatch && isOne:
		return m.apply(c)
	case method == http.MethodDelete && isOne:
		return m.delete(c)
	}
	return unknownCall("it only gets, lists, watches, applies and deletes")
}

func (m *member) get(c *call) error {
	if err := c.allow(); err != nil {
		return err
	}
	o := m.store.get(c.target)
	if !o.exists() {
		return apierrors.NewNotFound(c.kind.resource, c.name.Name)
	}
	return c.sendObject(http.StatusOK, o)
}

func (m *member) apply(c *call) error {
	m.tally.count(func(c *Counters) { c.Writes++ })
	if err := c.allow("fieldManager", "force", "fieldValidation"); err != nil {
		return err
	}
	if got := c.r.Header.Get("Content-Type"); got != string(types.ApplyPatchType) {
		return unknownf("it knows no patch of the type %q", got)
	}
	body, err := io.ReadAll(c.r.Body)
	if err != nil {
		return apierrors.NewBadRequest(err.Error())
	}
	s, required, err := m.fleet.shapes.of(c.target, c.query.Get("fieldManager"), body)
	if err != nil {
		return err
	}
	o, created, err := m.store.apply(s, required)
	switch {
	case err != nil:
		return err
	case created:
		return c.sendObject(http.StatusCreated, o)
	}
	return c.sendObject(http.StatusOK, o)
}

func (m *member) delete(c *call) error {
	m.tally.count(func(c *Counters) { c.Deletes++ })
	body, err := io.ReadAll(c.r.Body)
	if err := errors.Join(err, c.allow()); err != nil {
		return err
	}
	var options metav1.DeleteOptions
	if len(body) > 0 {
		if err := runtime.DecodeInto(scheme.Codecs.UniversalDeserializer(), body, &options); err != nil {
			return err
		}
	}
	if len(options.DryRun) > 0 {
		return unknownCall("it knows no dry run")
	}
	if err := m.store.delete(c.target, options.Preconditions); err != nil {
		return err
	}
	c.sendStatus(http.StatusOK, metav1.Status{Status: metav1.StatusSuccess})
	return nil
}

// allow fails if the query has any other parameter than these and timeout.
func (c *call) allow(parameters ...string) error {
	for name := range c.query {
		if name != "timeout" && !slices.Contains(parameters, name) {
			return unknownf("it doesn't know the parameter %s", name)
		}
	}
	return nil
}

func (c *call) sendObject(code int, o object) error {
	body, err := o.encode(c.encoding)
	if err == nil {
		c.send(code, c.encoding.mediaType(), body)
	}
	return err
}

func (c *call) sendStatus(code int, status metav1.Status) {
	status.APIVersion, status.Kind = "v1", "Status"
	e := negotiateStatus(c.r.Header.Get("Accept"))
	body, _ := e.encode(&status) // every Status can be encoded
	c.send(code, e.mediaType(), body)
}

func (c *call) send(code int, mediaType string, body []byte) {
	c.w.Header()["Content-Type"] = []string{mediaType}
	c.w.WriteHeader(code)
	_, _ = c.w.Write(body) // a client may leave
}

func randomUID() types.UID {
	return formatUID(rand.Uint64(), rand.Uint64())
}
