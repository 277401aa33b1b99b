package freshread

import (
	"context"
	"errors"
	"slices"
	"testing"
	"testing/synctest"
)

// server numbers its reads as they begin, and ends each when the test says how.
type server struct {
	Group[int]
	began   int
	outcome chan error
}

// ask starts a caller and waits until it blocks. It gets the number of its read, or 0 after an error.
func (s *server) ask(ctx context.Context, key string) *int {
	got := new(int)
	go func() {
		value, err := s.Get(ctx, key, func(context.Context) (int, error) {
			s.began++
			number := s.began
			return number, <-s.outcome
		})
		if err == nil {
			*got = value
		}
	}()
	synctest.Wait()
	return got
}

func (s *server) answer(outcomes ...error) {
	for _, err := range outcomes {
		s.outcome <- err
		synctest.Wait()
	}
}

func TestGet(t *testing.T) {
	failure := errors.New("no answer")
	for name, test := range map[string]struct {
		// All callers ask before the first read ends.
		keys     []string
		outcomes []error
		want     []int
	}{
		"those who come during a read share the next": {[]string{"a", "a", "a", "a"}, []error{nil, nil}, []int{1, 2, 2, 2}},
		"an error is not shared":                      {[]string{"a", "a", "a", "a"}, []error{nil, failure, nil}, []int{1, 0, 3, 3}},
		"keys don't wait for each other":              {[]string{"a", "b"}, []error{nil, nil}, []int{1, 2}},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s := &server{outcome: make(chan error)}
				var callers []*int
				for _, key := range test.keys {
					callers = append(callers, s.ask(t.Context(), key))
				}
				s.answer(test.outcomes...)
				var got []int
				for _, number := range callers {
					got = append(got, *number)
				}
				if !slices.Equal(got, test.want) || len(s.lines) > 0 {
					t.Errorf("the callers got the reads %v, want %v; %d keys are still kept", got, test.want, len(s.lines))
				}
			})
		})
	}
}

func TestCallerGivesUpBehindAReadThatHangs(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &server{outcome: make(chan error)}
		s.ask(t.Context(), "a")
		ctx, cancel := context.WithCancel(t.Context())
		cancel()
		if _, err := s.Get(ctx, "a", nil); !errors.Is(err, context.Canceled) {
			t.Errorf("got %v, want the context's error", err)
		}
		s.answer(nil)
	})
}
