package namespace

import (
	"testing"

	"github.com/atoll-federation/atoll/test/expect"
)

func TestTally(t *testing.T) {
	var results tally
	expect.Equal(t, "due before the first sync", true, results.count())

	expect.Equal(t, "due with three answers owed", false, results.await(results.seen(), 3))
	expect.Equal(t, "due after each", []bool{false, false, true}, []bool{results.count(), results.count(), results.count()})

	// The timer ends a wait, and an answer comes after that sync has read its lane.
	results.await(results.seen(), 5)
	seen := results.seen()
	expect.Equal(t, "due during the sync", false, results.count())
	expect.Equal(t, "due after it", true, results.await(seen, 1))
}
