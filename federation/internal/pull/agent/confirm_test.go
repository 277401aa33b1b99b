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

// confirmFixture is a follower with one removal. It also acts as that follower's lane.
type confirmFixture struct {
	delivery.Lane
	t        *testing.T
	follower *follower
	record   *record
	retries  int
}

func (f *confirmFixture) Retry(model.SourceRef) { f.retries++ }

func removalOf(scope bundle.Scope) *bundle.Bundle {
	return bundle.NewRemoval(bundle.Header{Owner: bundle.Owner{Source: "FederatedNamespace/team"}, Removal: scope})
}

// confirm calls ConfirmDelete, and checks its error and how long it took. meanwhile, unless it is nil, runs while
// ConfirmDelete waits.
func (f *confirmFixture) confirm(want error, after time.Duration, meanwhile func()) {
	f.t.Helper()
	began, done := time.Now(), make(chan error, 1)
	go func() {
		done <- f.follower.ConfirmDelete(f.t.Context(), removalOf(bundle.ScopeContents), model.Member{})
	}()
	synctest.Wait()
	if meanwhile != nil {
		f.follower.mu.Lock()
		meanwhile()
		f.follower.mu.Unlock()
	}
	if err := <-done; !errors.Is(err, want) || time.Since(began) != after {
		f.t.Errorf("ConfirmDelete returned %v after %s, want %v after %s", err, time.Since(began), want, after)
	}
}

func (f *confirmFixture) yes() {
	f.follower.receiveConfirmationLocked(f.record, bundle.Confirmation{RequestID: f.record.request.id})
}

func TestConfirmDelete(t *testing.T) {
	for name, test := range map[string]func(*confirmFixture){
		"a response is good for one attempt": func(f *confirmFixture) {
			var first string
			f.confirm(nil, 0, func() {
				first = f.record.request.id
				f.yes()
			})
			f.confirm(errNoResponse, responseTimeout, func() {
				f.follower.receiveConfirmationLocked(f.record, bundle.Confirmation{RequestID: first})
			})
		},
		"a refusal is passed on": func(f *confirmFixture) {
			no := errors.New("its cause has changed")
			f.confirm(no, 0, func() {
				f.follower.receiveConfirmationLocked(f.record, bundle.Confirmation{RequestID: f.record.request.id, Refusal: no})
			})
		},
		"an unreachable host costs one wait and one request": func(f *confirmFixture) {
			f.confirm(errNoResponse, responseTimeout, nil)
			asked := f.record.request.id
			time.Sleep(time.Hour)
			f.confirm(errNoResponse, 0, nil)
			expect.Equal(f.t, "the request", asked, f.record.request.id)
		},
		"a late response queues the source again, and counts": func(f *confirmFixture) {
			f.confirm(errNoResponse, responseTimeout, nil)
			f.yes()
			expect.Equal(f.t, "retries", 1, f.retries)
			f.confirm(nil, 0, nil)
		},
		"a response of unknown age is requested again": func(f *confirmFixture) {
			f.confirm(errNoResponse, responseTimeout, nil)
			time.Sleep(responseValidity)
			f.yes()
			f.confirm(errNoResponse, responseTimeout, nil)
		},
		"a host that is slow gets only so many requests at once": func(f *confirmFixture) {
			f.follower.hostUnresponsive = true
			for range maxPendingRequests + 1 {
				f.record.request = nil
				f.confirm(errNoResponse, 0, nil)
			}
			expect.Equal(f.t, "whether one more was asked", false, f.record.request != nil)
			time.Sleep(responseValidity + 1)
			f.confirm(errNoResponse, 0, nil)
			expect.Equal(f.t, "whether it was asked later", true, f.record.request != nil)
		},
		"a Work that changes ends the wait": func(f *confirmFixture) {
			f.confirm(errWorkChanged, 0, f.record.cancelRequest)
		},
		"a yes doesn't outlast its Work": func(f *confirmFixture) {
			f.confirm(errWorkChanged, 0, func() {
				f.yes()
				f.record.cancelRequest()
			})
		},
		"nothing is asked for another bundle than the Work's": func(f *confirmFixture) {
			f.record.bundle = removalOf(bundle.ScopeNamespaceAndPVCs)
			f.confirm(errWorkChanged, 0, nil)
			f.record.bundle = nil
			f.confirm(errWorkChanged, 0, nil)
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				f := &confirmFixture{t: t, record: &record{bundle: removalOf(bundle.ScopeContents)}}
				f.follower = &follower{
					Options:     Options{Clock: clock.RealClock{}},
					lane:        f,
					statusQueue: deliverer.New[string](clock.RealClock{}),
					records:     map[string]*record{"federatednamespace.team": f.record},
				}
				test(f)
			})
		})
	}
}
