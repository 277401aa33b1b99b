package agent

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/atoll-federation/atoll/federation/internal/bundle"
	"github.com/atoll-federation/atoll/federation/internal/model"
)

const (
	// responseTimeout is how long a worker waits for the host. A later response queues the source again.
	responseTimeout = 5 * time.Second
	// responseValidity is how long after its request a response may be used. The host has read the source between the
	// request and the response, so this bounds the age of that read without relying on the host's clock.
	responseValidity = 30 * time.Second
	// maxPendingRequests limits the requests without a response within one responseValidity, while the host is
	// unresponsive. Without a limit, a slow host would give every response too late.
	maxPendingRequests = 32
)

var (
	errNoResponse  = errors.New("its controller-manager has not answered")
	errWorkChanged = errors.New("its Work has changed")
)

// confirmationRequest asks the host whether the agent may delete for one generation of a Work. Its ID is sent in
// status.question.
type confirmationRequest struct {
	id        string
	createdAt time.Time
	// done is closed when the host has responded or the request is canceled. refusal is set before that.
	done    chan struct{}
	refusal error
	// hasWaiter is true while a worker waits for the response.
	hasWaiter bool
}

func (r *confirmationRequest) isDone() bool {
	select {
	case <-r.done:
		return true
	default:
		return false
	}
}

func (r *confirmationRequest) finish(refusal error) {
	r.refusal = refusal
	close(r.done)
}

// ConfirmDelete implements delivery.Listener. A cached Work may be as old as the host's last outage, so it never
// justifies a delete by itself: each attempt that deletes uses up one response from the host. A request stays open
// until the host responds, so an unreachable host costs one status write and one wait.
func (f *follower) ConfirmDelete(ctx context.Context, desired *bundle.Bundle, _ model.Member) error {
	name := bundle.WorkName(desired.Source)
	f.mu.Lock()
	defer f.mu.Unlock()
	r := f.records[name]
	if r == nil || r.bundle == nil || !r.bundle.Equal(desired) {
		return errWorkChanged
	}

	request := r.request
	if request == nil || request.isDone() && f.isExpired(request) {
		request = f.newRequestLocked()
		if request == nil {
			return errNoResponse
		}
		r.request = request
		f.statusQueue.Deliver(name)
		if !f.hostUnresponsive {
			f.awaitResponseLocked(ctx, request)
		}
	}

	if f.records[name] != r || r.request != request {
		return errWorkChanged
	}
	if !request.isDone() {
		f.hostUnresponsive = true
		return errNoResponse
	}
	r.request = nil
	return request.refusal
}

func (f *follower) isExpired(request *confirmationRequest) bool {
	return f.Clock.Since(request.createdAt) > responseValidity
}

// newRequestLocked returns a new request, or nil if too many are pending.
func (f *follower) newRequestLocked() *confirmationRequest {
	f.recentRequests = slices.DeleteFunc(f.recentRequests, func(request *confirmationRequest) bool {
		return request.isDone() || f.isExpired(request)
	})
	if f.hostUnresponsive && len(f.recentRequests) >= maxPendingRequests {
		return nil
	}
	request := &confirmationRequest{id: bundle.NewRequestID(), createdAt: f.Clock.Now(), done: make(chan struct{})}
	f.recentRequests = append(f.recentRequests, request)
	return request
}

// awaitResponseLocked waits until a request is done or times out. It releases the lock while it waits.
func (f *follower) awaitResponseLocked(ctx context.Context, request *confirmationRequest) {
	timer := f.Clock.NewTimer(responseTimeout)
	defer timer.Stop()
	request.hasWaiter = true
	f.mu.Unlock()
	select {
	case <-ctx.Done():
	case <-timer.C():
	case <-request.done:
	}
	f.mu.Lock()
	request.hasWaiter = false
}

// receiveConfirmationLocked completes a record's request, if the response on its Work is for that request.
func (f *follower) receiveConfirmationLocked(r *record, response bundle.Confirmation) {
	request := r.request
	if request == nil || request.id != response.RequestID || request.isDone() {
		return
	}
	f.hostUnresponsive = false
	request.finish(response.Refusal)
	if !request.hasWaiter {
		f.lane.Retry(r.source)
	}
}

// cancelRequest ends the record's request, and any wait for it. The follower's lock must be held.
func (r *record) cancelRequest() {
	if r.request != nil && !r.request.isDone() {
		r.request.finish(errWorkChanged)
	}
	r.request = nil
}
