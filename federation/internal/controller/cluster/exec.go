package cluster

import (
	"errors"
	"net/http"
	"strings"
	"sync/atomic"
	"time"
)

// pluginGrace is how long a cancelled request may take to return before an exec plugin is blamed.
const pluginGrace = 100 * time.Millisecond

var errPluginHangs = errors.New("the exec plugin did not finish in time")

// isPluginFailure reports whether err came from an exec plugin. client-go gives such errors no type.
func isPluginFailure(err error) bool {
	return errors.Is(err, errPluginHangs) || strings.Contains(err.Error(), "getting credentials: ") ||
		strings.Contains(err.Error(), `invalid header field value for "Authorization"`)
}

// hidePluginOutput cuts off the part of a message that can quote what an exec plugin printed.
func hidePluginOutput(message string) string {
	if before, _, found := strings.Cut(message, "decoding stdout"); found {
		return before + "the exec plugin did not print an ExecCredential"
	}
	return message
}

// impatientTransport returns when a request's context ends. client-go runs exec plugins with no
// deadline, so one that hangs would otherwise hold its member's probe, and the shutdown, for good.
type impatientTransport struct {
	next http.RoundTripper
	// stuck counts the requests left behind. While there are any, no more pile up behind them.
	stuck atomic.Int32
}

func (t *impatientTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	if t.stuck.Load() > 0 {
		return nil, errPluginHangs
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
	case <-time.After(pluginGrace):
	}
	t.stuck.Add(1)
	go func() {
		defer t.stuck.Add(-1)
		<-done
		if err == nil {
			response.Body.Close()
		}
	}()
	return nil, errPluginHangs
}
