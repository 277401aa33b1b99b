package member

import (
	"errors"
	"net/http"
	"strings"
	"sync/atomic"
	"time"
)

// pluginGracePeriod is how long a canceled request may take to return. After that, its exec plugin counts as hung.
const pluginGracePeriod = 100 * time.Millisecond

var errPluginHung = errors.New("the exec plugin did not finish in time")

// isPluginFailure reports whether err came from an exec plugin. It has to match text, because client-go gives these
// errors no type.
func isPluginFailure(err error) bool {
	return errors.Is(err, errPluginHung) ||
		strings.Contains(err.Error(), "getting credentials: ") ||
		strings.Contains(err.Error(), `invalid header field value for "Authorization"`)
}

// hidePluginOutput removes the part of a message that can quote an exec plugin's output.
func hidePluginOutput(message string) string {
	if before, _, found := strings.Cut(message, "decoding stdout"); found {
		return before + "the exec plugin did not print an ExecCredential"
	}
	return message
}

// cancelableTransport returns when a request's context ends, even if the next transport doesn't. client-go runs exec
// plugins without a deadline, so a hung plugin would otherwise block its member's probes and the shutdown forever.
type cancelableTransport struct {
	next http.RoundTripper
	// abandoned counts the canceled requests that are still running. While there are any, new requests fail at once.
	abandoned atomic.Int32
}

func (t *cancelableTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	if t.abandoned.Load() > 0 {
		return nil, errPluginHung
	}
	var response *http.Response
	var err error
	done := make(chan struct{})
	go func() {
		defer close(done)
		response, err = t.next.RoundTrip(request.Clone(request.Context())) //nolint:bodyclose // returned, or closed below
	}()
	select {
	case <-done:
		return response, err
	case <-request.Context().Done():
	}
	select {
	case <-done:
		return response, err
	case <-time.After(pluginGracePeriod):
	}
	t.abandoned.Add(1)
	go func() {
		defer t.abandoned.Add(-1)
		<-done
		if err == nil {
			response.Body.Close()
		}
	}()
	return nil, errPluginHung
}
