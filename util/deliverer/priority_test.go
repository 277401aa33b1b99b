package deliverer

import (
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

func TestOrder(t *testing.T) {
	each := func(keys string, enqueue func(string)) {
		for key := range strings.FieldsSeq(keys) {
			enqueue(key)
		}
	}
	// Each case makes its requests while the only worker is handling the key "busy".
	for name, test := range map[string]struct {
		enqueue func(*fixture)
		want    string
	}{
		"changes go first, and each priority keeps its order": {func(f *fixture) {
			each("x y", f.Backfill)
			each("a b a", f.Deliver)
		}, "a b x y"},
		"a backfill gets a turn after eight changes": {func(f *fixture) {
			each("x y z", f.Backfill)
			each("a b c d e f g h i j k l m n o p q", f.Deliver)
		}, "a b c d e f g h x i j k l m n o p y q z"},
		"new keys go between changes and backfills": {func(f *fixture) {
			f.Backfill("x")
			each("m n o", f.DeliverNew)
			each("a o", f.Deliver)
			f.DeliverNew("a")
		}, "a o m n x"},
		"no priority starves": {func(f *fixture) {
			f.Backfill("x")
			each("0 1 2 3 4 5 6 7 8", f.DeliverNew)
			each("a b c d e f g h i", f.Deliver)
		}, "a b c d e f g h 0 i 1 2 3 4 5 6 7 x 8"},
		"a change promotes a waiting backfill": {func(f *fixture) {
			each("x y z", f.Backfill)
			each("a z", f.Deliver)
		}, "a z x y"},
		"a backfill doesn't demote a waiting change": {func(f *fixture) {
			f.Deliver("a")
			each("x a", f.Backfill)
		}, "a x"},
		"a change to the key being handled goes ahead": {func(f *fixture) {
			f.Backfill("x")
			f.Deliver("busy")
		}, "busy x"},
		"a promotion lasts for one turn": {func(f *fixture) {
			each("x busy", f.Backfill)
		}, "x busy"},
		"a delay that has passed goes ahead": {func(f *fixture) {
			f.Backfill("x")
			f.DeliverAfter("a", time.Second)
			f.clock.Step(time.Second)
		}, "a x"},
		"a delayed backfill keeps its priority until a later deadline promotes it": {func(f *fixture) {
			f.Backfill("x")
			f.BackfillAfter("y", time.Second)
			f.BackfillAfter("a", time.Second)
			f.DeliverAfter("a", time.Minute)
			f.clock.Step(time.Second)
			f.clock.Step(time.Minute)
		}, "a x y"},
		"a change overtakes a retry": {func(f *fixture) {
			f.Deliver("x")
			f.finish("busy", nil)
			f.Deliver("busy")
			f.finish("x", errFailed)
			f.expect(time.Second, "x", "busy")
			f.Deliver("a")
		}, "a x"},
	} {
		t.Run(name, func(t *testing.T) {
			withFixture(t, func(f *fixture) {
				f.start(1)
				f.Deliver("busy")
				f.expect(0, "busy")
				test.enqueue(f)
				var got []string
				for running := []string{"busy"}; len(running) > 0; got = append(got, running...) {
					f.finish(running[0], nil)
					running = f.takeStarted()
				}
				if diff := cmp.Diff(test.want, strings.Join(got, " ")); diff != "" {
					f.t.Errorf("(-want +got):\n%s", diff)
				}
			})
		})
	}
}
