package agent

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/utils/clock"

	"github.com/atoll-federation/atoll/federation/internal/bundle"
	"github.com/atoll-federation/atoll/federation/internal/delivery"
	"github.com/atoll-federation/atoll/federation/internal/model"
	"github.com/atoll-federation/atoll/test/expect"
	"github.com/atoll-federation/atoll/util/deliverer"
)

// asker is a follower with one removal, and stands in for its lane.
type asker struct {
	delivery.Lane
	t       *testing.T
	f       *follower
	r       *record
	retries int
}

func (a *asker) Retry(model.SourceRef) { a.retries++ }

func removalOf(scope bundle.Scope) *bundle.Bundle {
	return bundle.NewRemoval(bundle.Header{Owner: bundle.Owner{Source: "FederatedNamespace/team"}, Removal: scope})
}

// confirm runs meanwhile, unless that is nil, once Confirm waits. It checks Confirm's error and how long it took.
func (a *asker) confirm(want error, after time.Duration, meanwhile func()) {
	a.t.Helper()
	began, done := time.Now(), make(chan error, 1)
	go func() { done <- a.f.ConfirmDelete(a.t.Context(), removalOf(bundle.ScopeContents), delivery.Target{}) }()
	if synctest.Wait(); meanwhile != nil {
		a.f.mu.Lock()
		meanwhile()
		a.f.mu.Unlock()
	}
	if err := <-done; !errors.Is(err, want) || time.Since(began) != after {
		a.t.Errorf("Confirm returned %v after %s, want %v after %s", err, time.Since(began), want, after)
	}
}

func (a *asker) yes() {
	a.f.hear(a.r, delivery.Answer{Question: a.r.question.id})
}

func TestConfirm(t *testing.T) {
	for name, test := range map[string]func(*asker){
		"an answer is good for one attempt": func(a *asker) {
			var first string
			a.confirm(nil, 0, func() { first = a.r.question.id; a.yes() })
			a.confirm(errUnanswered, answerWait, func() { a.f.hear(a.r, delivery.Answer{Question: first}) })
		},
		"a refusal is passed on": func(a *asker) {
			no := errors.New("its cause has changed")
			a.confirm(no, 0, func() { a.f.hear(a.r, delivery.Answer{Question: a.r.question.id, Refusal: no}) })
		},
		"a host that is away costs one wait and one question": func(a *asker) {
			a.confirm(errUnanswered, answerWait, nil)
			asked := a.r.question.id
			time.Sleep(time.Hour)
			a.confirm(errUnanswered, 0, nil)
			expect.Equal(a.t, "the question", asked, a.r.question.id)
		},
		"a late answer brings the source back, and counts": func(a *asker) {
			a.confirm(errUnanswered, answerWait, nil)
			a.yes()
			expect.Equal(a.t, "retries", 1, a.retries)
			a.confirm(nil, 0, nil)
		},
		"an answer of unknown age is asked for again": func(a *asker) {
			a.confirm(errUnanswered, answerWait, nil)
			time.Sleep(answerLife)
			a.yes()
			a.confirm(errUnanswered, answerWait, nil)
		},
		"a host that is slow gets only so many questions at once": func(a *asker) {
			a.f.unheard = true
			for range maxOpen + 1 {
				a.r.question = nil
				a.confirm(errUnanswered, 0, nil)
			}
			expect.Equal(a.t, "whether one more was asked", false, a.r.question != nil)
			time.Sleep(answerLife + 1)
			a.confirm(errUnanswered, 0, nil)
			expect.Equal(a.t, "whether it was asked later", true, a.r.question != nil)
		},
		"a Work that changes ends the wait": func(a *asker) {
			a.confirm(errOutdated, 0, a.r.withdraw)
		},
		"a yes doesn't outlast its Work": func(a *asker) {
			a.confirm(errOutdated, 0, func() { a.yes(); a.r.withdraw() })
		},
		"nothing is asked for another bundle than the Work's": func(a *asker) {
			a.r.bundle = removalOf(bundle.ScopeNamespaceAndPVCs)
			a.confirm(errOutdated, 0, nil)
			a.r.bundle = nil
			a.confirm(errOutdated, 0, nil)
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				a := &asker{t: t, r: &record{bundle: removalOf(bundle.ScopeContents)}}
				a.f = &follower{
					Config: Config{Clock: clock.RealClock{}}, lane: a, reports: deliverer.New[string](clock.RealClock{}),
					records: map[string]*record{"federatednamespace.team": a.r},
				}
				test(a)
			})
		})
	}
}
