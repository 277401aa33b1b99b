package fanout

import (
	"context"
	"fmt"
	"io"
	"math"
	"net/http"
	"time"
)

// MaxBytes is the most that a command keeps of one member's responses.
const MaxBytes = 256 << 20

// ErrTooLarge means that a member has exceeded MaxBytes.
var ErrTooLarge = fmt.Errorf("it has sent more than %d MiB: ask for fewer objects", MaxBytes>>20)

// silenceError means that a member has sent nothing for some time.
type silenceError time.Duration

func (e silenceError) Error() string {
	return fmt.Sprintf("no response within %s (--member-timeout)", time.Duration(e))
}

// limitedTransport fails a request if the server is silent for too long, or sends too much. A watch or a followed log may
// be silent once it has started, and a log may have any size.
type limitedTransport struct {
	next     http.RoundTripper
	timeout  time.Duration
	maxBytes int64
}

func (t limitedTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	ctx, cancel := context.WithCancelCause(request.Context())
	timer := time.AfterFunc(t.timeout, func() { cancel(silenceError(t.timeout)) })
	defer timer.Stop()

	// An exec plugin ignores the context, so the request may have to be abandoned. Cancelling it releases its response.
	var response *http.Response
	finished := make(chan error, 1)
	go func() {
		var err error
		response, err = t.next.RoundTrip(request.WithContext(ctx)) //nolint:bodyclose // the caller closes it
		finished <- err
	}()
	select {
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	case err := <-finished:
		if err != nil {
			cancel(err)
			return nil, context.Cause(ctx)
		}
	}

	body := &limitedBody{body: response.Body, ctx: ctx, cancel: cancel, timer: timer, timeout: t.timeout, left: t.maxBytes}
	query := request.URL.Query()
	succeeded := response.StatusCode == http.StatusOK
	if succeeded && (query.Has("watch") || query.Has("follow")) {
		body.timeout = math.MaxInt64
	}
	if succeeded && query.Has("container") {
		body.left = math.MaxInt64
	}
	response.Body = body
	return response, nil
}

// limitedBody runs its timer only during Read, so a slow reader, such as a pager, is not taken for a silent server.
type limitedBody struct {
	body    io.ReadCloser
	ctx     context.Context
	cancel  context.CancelCauseFunc
	timer   *time.Timer
	timeout time.Duration
	left    int64
}

func (b *limitedBody) Read(p []byte) (int, error) {
	b.timer.Reset(b.timeout)
	n, err := b.body.Read(p)
	b.timer.Stop()
	b.left -= int64(n)
	if b.left < 0 {
		return 0, ErrTooLarge
	}
	if err != nil && b.ctx.Err() != nil {
		return n, context.Cause(b.ctx)
	}
	return n, err
}

func (b *limitedBody) Close() error {
	defer b.cancel(nil)
	return b.body.Close()
}
