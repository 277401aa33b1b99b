package agent

import (
	"context"
	"errors"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/uuid"

	"github.com/atoll-federation/atoll/federation/internal/bundle"
	"github.com/atoll-federation/atoll/federation/internal/delivery"
	"github.com/atoll-federation/atoll/federation/internal/model"
)

const (
	// answerWait is how long a worker waits for the host. A later answer brings the source back.
	answerWait = 5 * time.Second
	// answerLife is how long after its question an answer counts. The host read the source between the two,
	// so no clock of the host's is needed.
	answerLife = 30 * time.Second
	// maxOpen questions are asked within an answerLife and not answered. With no limit, a host that is slow
	// would give every answer too late.
	maxOpen = 32
)

var (
	errUnanswered = errors.New("its controller-manager has not answered")
	errOutdated   = errors.New("its Work has changed")
)

// question asks the host whether the agent may delete for one generation of a Work.
type question struct {
	id    string
	asked time.Time
	// answered is closed once refusal is set.
	answered chan struct{}
	refusal  error
	// waited is set while a worker waits for the answer.
	waited bool
}

func (q *question) isAnswered() bool {
	select {
	case <-q.answered:
		return true
	default:
		return false
	}
}

// ConfirmDelete implements delivery.Listener. A Work may be as old as the last outage, so it is never cause enough:
// each attempt to delete uses up one answer of the host's. A question stands until it is answered, so a host
// that is away gets one write, and costs one wait.
func (f *follower) ConfirmDelete(ctx context.Context, desired *bundle.Bundle, _ model.Member) error {
	name := bundle.WorkName(desired.Source)
	f.mu.Lock()
	defer f.mu.Unlock()
	r := f.records[name]
	if r == nil || r.bundle == nil || !r.bundle.Equal(desired) {
		return errOutdated
	}
	q := r.question
	if q == nil || q.isAnswered() && f.Clock.Since(q.asked) > answerLife {
		f.open = slices.DeleteFunc(f.open, func(q *question) bool { return q.isAnswered() || f.Clock.Since(q.asked) > answerLife })
		if f.unheard && len(f.open) >= maxOpen {
			return errUnanswered
		}
		q = &question{id: string(uuid.NewUUID()), asked: f.Clock.Now(), answered: make(chan struct{})}
		r.question, f.open = q, append(f.open, q)
		f.reports.Deliver(name)
		if !f.unheard {
			f.await(ctx, q)
		}
	}
	switch {
	case f.records[name] != r || r.question != q:
		return errOutdated
	case !q.isAnswered():
		f.unheard = true
		return errUnanswered
	}
	r.question = nil
	return q.refusal
}

// await needs the lock held, and gives it up meanwhile.
func (f *follower) await(ctx context.Context, q *question) {
	timer := f.Clock.NewTimer(answerWait)
	defer timer.Stop()
	q.waited = true
	f.mu.Unlock()
	select {
	case <-ctx.Done():
	case <-timer.C():
	case <-q.answered:
	}
	f.mu.Lock()
	q.waited = false
}

// hear takes in the answer on a Work. It needs the lock held.
func (f *follower) hear(r *record, answer delivery.Answer) {
	q := r.question
	if q == nil || q.id != answer.Question || q.isAnswered() {
		return
	}
	q.refusal, f.unheard = answer.Refusal, false
	close(q.answered)
	if !q.waited {
		f.lane.Retry(r.source)
	}
}

// withdraw ends the record's question, and the wait for it. It needs the follower's lock held.
func (r *record) withdraw() {
	if q := r.question; q != nil && !q.isAnswered() {
		q.refusal = errOutdated
		close(q.answered)
	}
	r.question = nil
}
