package source

import (
	"testing"
	"time"

	"github.com/atoll-federation/atoll/federation/internal/plan"
	"github.com/atoll-federation/atoll/test/expect"
)

func TestStatusDelay(t *testing.T) {
	at := func(seconds int) time.Time { return time.Unix(1e9, 0).Add(time.Duration(seconds) * time.Second) }
	// The status was first delayed at second 0.
	for name, test := range map[string]struct {
		lastProgress, now time.Time
		want              time.Duration
	}{
		"at first it waits the minimum":        {time.Time{}, at(0), 2 * time.Second},
		"asking again doesn't extend it":       {time.Time{}, at(1), time.Second},
		"old progress doesn't shorten it":      {at(-60), at(1), time.Second},
		"a silent lane gets only the minimum":  {time.Time{}, at(2), 0},
		"a lane that makes progress gets more": {at(9), at(10), 10 * time.Second},
		"a lane that stops doesn't":            {at(9), at(12), 0},
		"the last wait ends at the limit":      {at(29), at(29), time.Second},
		"a lane that never finishes gets 30 s": {at(30), at(30), 0},
	} {
		t.Run(name, func(t *testing.T) {
			var d statusDelay
			d.remaining(plan.MaxStatusDelay, time.Time{}, at(0))
			expect.Equal(t, "wait", test.want, max(d.remaining(plan.MaxStatusDelay, test.lastProgress, test.now), 0))
		})
	}
}

func TestLongStatusDelayIsStillChecked(t *testing.T) {
	var d statusDelay
	began := time.Unix(1e9, 0)
	d.remaining(10*time.Minute, began, began)
	later := began.Add(5 * time.Minute)
	expect.Equal(t, "wait", plan.MaxStatusDelay, d.remaining(10*time.Minute, later, later))
}

func TestResultCounter(t *testing.T) {
	var results resultCounter
	expect.Equal(t, "due before the first sync", true, results.add())

	expect.Equal(t, "due with three results awaited", false, results.syncAfter(results.seen(), 3))
	expect.Equal(t, "due after each", []bool{false, false, true}, []bool{results.add(), results.add(), results.add()})

	// The timer ends a wait, and a result arrives after that sync has read its lane.
	results.syncAfter(results.seen(), 5)
	seen := results.seen()
	expect.Equal(t, "due during the sync", false, results.add())
	expect.Equal(t, "due after it", true, results.syncAfter(seen, 1))
}
