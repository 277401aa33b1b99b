package deliverer

import (
	"testing"
)

func TestPoolIsSharedAmongActiveDeliverers(t *testing.T) {
	withFixture(t, func(a *fixture) {
		pool := &Pool{Size: 2}
		join := func() *fixture {
			f := &fixture{Deliverer: New[string](a.clock), t: a.t, clock: a.clock, running: map[string]chan error{}}
			go f.RunIn(f.t.Context(), pool, 8, f.handle)
			return f
		}
		first, second, third := join(), join(), join()

		for _, key := range []string{"a", "b"} {
			first.Backfill(key)
			first.expect(0, key) // alone, it has the whole pool
		}
		first.Backfill("c")
		first.expect(0)

		for _, f := range []*fixture{second, third} {
			f.Backfill("x")
			f.Backfill("y")
			f.expect(0, "x") // one call, although the pool is used up
		}
		first.finish("a", nil)
		first.expect(0)
		first.finish("b", nil)
		first.expect(0, "c")

		first.finish("c", nil)
		third.finish("x", nil)
		third.expect(0, "y")
		third.finish("y", nil)
		second.Deliver("z")
		second.expect(0, "z") // the others are idle, so the stuck call does not delay a change
	})
}

func TestQuarterOfWorkersIsReservedForChanges(t *testing.T) {
	withFixture(t, func(f *fixture) {
		f.start(4)
		for _, key := range []string{"a", "b", "c"} {
			f.Backfill(key)
			f.expect(0, key)
		}
		f.Backfill("old")
		f.DeliverNew("new")
		f.expect(0)

		f.Deliver("edited")
		f.expect(0, "edited")
		f.Deliver("old")
		f.expect(0) // all four workers are busy

		f.finish("edited", nil)
		f.expect(0, "old")
		f.finish("old", nil)
		f.expect(0)
		f.finish("a", nil)
		f.expect(0, "new")
	})
}
