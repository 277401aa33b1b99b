package fanout

import (
	"context"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/atoll-federation/atoll/test/expect"
)

// slowServer sends the header after one delay, and its body after another. Like an exec plugin, it ignores the context
// before the header.
type slowServer struct {
	headerDelay, bodyDelay time.Duration
	body                   string
}

func (s slowServer) RoundTrip(request *http.Request) (*http.Response, error) {
	<-time.After(s.headerDelay)
	reader, writer := io.Pipe()
	// As in a real transport, cancelling the request also ends a write that nobody reads.
	context.AfterFunc(request.Context(), func() { writer.CloseWithError(request.Context().Err()) })
	time.AfterFunc(s.bodyDelay, func() {
		_, err := io.WriteString(writer, s.body)
		writer.CloseWithError(err)
	})
	return &http.Response{StatusCode: http.StatusOK, Body: reader}, nil
}

func TestLimitedTransport(t *testing.T) {
	const silent = "no response within 5s (--member-timeout)"
	large := strings.Repeat("x", 11)
	for name, test := range map[string]struct {
		server      slowServer
		query, want string
	}{
		"each wait counts alone":       {slowServer{4 * time.Second, 4 * time.Second, "ok"}, "", "ok"},
		"no header":                    {slowServer{time.Hour, 0, "ok"}, "follow=true", silent},
		"no body":                      {slowServer{0, time.Hour, "ok"}, "", silent},
		"a log that is not followed":   {slowServer{0, time.Hour, "ok"}, "container=app", silent},
		"a followed log may be silent": {slowServer{0, time.Hour, "ok"}, "container=app&follow=true", "ok"},
		"a watch may be silent":        {slowServer{0, time.Hour, "ok"}, "watch=true", "ok"},
		"too large":                    {slowServer{0, 0, large}, "watch=true", ErrTooLarge.Error()},
		"a log may be large":           {slowServer{0, 0, large}, "container=app", large},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				client := http.Client{Transport: limitedTransport{next: test.server, timeout: 5 * time.Second, maxBytes: 10}}
				var got []byte
				response, err := client.Get("https://member.invalid/?" + test.query)
				if err == nil {
					got, err = io.ReadAll(response.Body)
					response.Body.Close()
				}
				if err != nil {
					got = []byte(Describe(err))
				}
				expect.Equal(t, "result", test.want, string(got))
				<-time.After(2 * time.Hour) // on the fake clock, for the abandoned request to end
			})
		})
	}
}
