package jsondepth

import (
	"io"
	"net/http"
	"strings"
)

// MaxResponse is the deepest level of a response that Truncate keeps.
const MaxResponse = 1000

// Truncate wraps a transport so that every JSON response is at most MaxResponse levels deep. The objects and arrays at
// that level arrive empty, and all else is unchanged. It is meant for rest.Config.Wrap.
//
// Go decodes at most 10,000 levels. An API server stores an object of that depth, and adds levels when it sends it in a
// list or a watch. So without this, one object could make all others of its resource unreadable.
//
// A caller must refuse content that is nested nearly this deep, because it may be incomplete.
func Truncate(next http.RoundTripper) http.RoundTripper {
	return transport{next: next}
}

type transport struct {
	next http.RoundTripper
}

func (t transport) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := t.next.RoundTrip(request)
	if err == nil && strings.HasPrefix(response.Header.Get("Content-Type"), "application/json") {
		response.Body = &truncatedBody{ReadCloser: response.Body}
	}
	return response, err
}

// WrappedRoundTripper gives client-go access to the transport, so that it can cancel a request that has timed out.
func (t transport) WrappedRoundTripper() http.RoundTripper {
	return t.next
}

// truncatedBody buffers nothing, so it doesn't delay the events of a watch.
type truncatedBody struct {
	io.ReadCloser
	scanner scanner
}

func (b *truncatedBody) Read(p []byte) (int, error) {
	for {
		n, err := b.ReadCloser.Read(p)
		s := b.scanner
		kept := 0
		for _, c := range p[:n] {
			// The brackets of the deepest level are kept, because the depth is lower on one side of each.
			before := s.depth
			if min(before, s.next(c)) < MaxResponse {
				p[kept] = c
				kept++
			}
		}
		b.scanner = s
		if kept > 0 || n == 0 || err != nil {
			return kept, err
		}
	}
}
