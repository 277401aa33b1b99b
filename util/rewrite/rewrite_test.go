package rewrite

import (
	"flag"
	"slices"
	"testing"
	"time"
)

// TestMain keeps glog from leaving files behind.
func TestMain(m *testing.M) {
	if err := flag.Set("logtostderr", "true"); err != nil {
		panic(err)
	}
	m.Run()
}

func TestBackoff(t *testing.T) {
	var b Backoff[string]
	now := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	// expect writes each content as soon as it may, and checks how many seconds each write has waited.
	expect := func(what string, contents []string, want ...int) {
		t.Helper()
		var got []int
		for _, content := range contents {
			delay := b.Delay(content, now)
			now = now.Add(delay)
			b.Wrote("the object", content, now)
			got = append(got, int(delay.Seconds()))
		}
		if !slices.Equal(got, want) {
			t.Errorf("%s waited %v, want %v", what, got, want)
		}
	}
	expect("a burst of changes", slices.Repeat([]string{"a", "b"}, 50), make([]int, 100)...)
	expect("rewrites", slices.Repeat([]string{"c"}, 14), 0, 0, 0, 0, 0, 0, 1, 2, 4, 8, 16, 32, 60, 60)
	expect("a change, and its rewrites", slices.Repeat([]string{"d"}, 7), 0, 0, 0, 0, 0, 0, 1)
	now = now.Add(time.Minute)
	expect("rewrites after a quiet minute", slices.Repeat([]string{"d"}, 3), 0, 0, 0)
}
