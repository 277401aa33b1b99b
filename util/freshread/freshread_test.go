package freshread

import (
	"context"
	"errors"
	"slices"
	"testing"
	"testing/synctest"
)

// fakeReader numbers its reads in the order in which they start. A read blocks until the test sends its outcome.
type fakeReader struct {
	Group[int]
	started int
	outcome chan error
}

// startGet calls Get in a goroutine and waits until it blocks. The result becomes the number of the read that the
// caller received, and stays 0 after an error.
func (s *fakeReader) startGet(ctx context.Context, key string) *int {
	got := new(int)
	go func() {
		value, err := s.Get(ctx, key, func(context.Context) (int, error) {
			s.started++
			number := s.started
			return number, <-s.outcome
		})
		if err == nil {
			*got = value
		}
	}()
	synctest.Wait()
	return got
}

func (s *fakeReader) finishReads(outcomes ...error) {
	for _, err := range outcomes {
		s.outcome <- err
		synctest.Wait()
	}
}

func TestGet(t *testing.T) {
	failure := errors.New("read failed")
	for name, test := range map[string]struct {
		// All callers start before the first read ends.
		keys     []string
		outcomes []error
		want     []int
	}{
		"callers that arrive during a read share the next one": {
			[]string{"a", "a", "a", "a"}, []error{nil, nil}, []int{1, 2, 2, 2},
		},
		"an error is not shared":         {[]string{"a", "a", "a", "a"}, []error{nil, failure, nil}, []int{1, 0, 3, 3}},
		"keys don't wait for each other": {[]string{"a", "b"}, []error{nil, nil}, []int{1, 2}},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s := &fakeReader{outcome: make(chan error)}
				var callers []*int
				for _, key := range test.keys {
					callers = append(callers, s.startGet(t.Context(), key))
				}
				s.finishReads(test.outcomes...)
				var got []int
				for _, number := range callers {
					got = append(got, *number)
				}
				if !slices.Equal(got, test.want) || len(s.entries) > 0 {
					t.Errorf(
						"the callers got the reads %v, want %v; %d keys are still kept", got, test.want, len(s.entries),
					)
				}
			})
		})
	}
}

func TestWaitingCallerCanBeCancelled(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &fakeReader{outcome: make(chan error)}
		s.startGet(t.Context(), "a")
		ctx, cancel := context.WithCancel(t.Context())
		cancel()
		if _, err := s.Get(ctx, "a", nil); !errors.Is(err, context.Canceled) {
			t.Errorf("got %v, want the context's error", err)
		}
		s.finishReads(nil)
	})
}
