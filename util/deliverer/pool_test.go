package deliverer

import (
	"testing"
)

func TestPoolIsSharedAmongThoseAtWork(t *testing.T) {
	withRig(t, func(a *rig) {
		pool := &Pool{Size: 2}
		join := func() *rig {
			r := &rig{Deliverer: New[string](a.clock), t: a.t, clock: a.clock, running: map[string]chan error{}}
			go r.RunIn(r.t.Context(), pool, 8, r.handle)
			return r
		}
		first, second, third := join(), join(), join()

		for _, key := range []string{"a", "b"} {
			first.Backfill(key)
			first.expect(0, key) // alone, it has the whole pool
		}
		first.Backfill("c")
		first.expect(0)

		for _, r := range []*rig{second, third} {
			r.Backfill("x")
			r.Backfill("y")
			r.expect(0, "x") // one call, although the pool is used up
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
		second.expect(0, "z") // the others are done, so a stuck call holds up no change
	})
}

func TestAQuarterOfTheWorkersIsKeptForChanges(t *testing.T) {
	withRig(t, func(r *rig) {
		r.start(4)
		for _, key := range []string{"a", "b", "c"} {
			r.Backfill(key)
			r.expect(0, key)
		}
		r.Backfill("old")
		r.DeliverNew("new")
		r.expect(0)

		r.Deliver("edited")
		r.expect(0, "edited")
		r.Deliver("old")
		r.expect(0) // all four are at work

		r.finish("edited", nil)
		r.expect(0, "old")
		r.finish("old", nil)
		r.expect(0)
		r.finish("a", nil)
		r.expect(0, "new")
	})
}
