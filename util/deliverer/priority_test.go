package deliverer

import (
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

func TestOrder(t *testing.T) {
	each := func(keys string, ask func(string)) {
		for key := range strings.FieldsSeq(keys) {
			ask(key)
		}
	}
	// Each case asks while the only worker is held up by the key "busy".
	for name, test := range map[string]struct {
		ask  func(*rig)
		want string
	}{
		"changes go first, and each line keeps its order": {func(r *rig) {
			each("x y", r.Backfill)
			each("a b a", r.Deliver)
		}, "a b x y"},
		"a backfill gets a turn after eight changes": {func(r *rig) {
			each("x y z", r.Backfill)
			each("a b c d e f g h i j k l m n o p q", r.Deliver)
		}, "a b c d e f g h x i j k l m n o p y q z"},
		"new keys go between changes and backfills": {func(r *rig) {
			r.Backfill("x")
			each("m n o", r.DeliverNew)
			each("a o", r.Deliver)
			r.DeliverNew("a")
		}, "a o m n x"},
		"no line starves": {func(r *rig) {
			r.Backfill("x")
			each("0 1 2 3 4 5 6 7 8", r.DeliverNew)
			each("a b c d e f g h i", r.Deliver)
		}, "a b c d e f g h 0 i 1 2 3 4 5 6 7 x 8"},
		"a change promotes a waiting backfill": {func(r *rig) {
			each("x y z", r.Backfill)
			each("a z", r.Deliver)
		}, "a z x y"},
		"a backfill doesn't demote a waiting change": {func(r *rig) {
			r.Deliver("a")
			each("x a", r.Backfill)
		}, "a x"},
		"a change to the key being handled goes ahead": {func(r *rig) {
			r.Backfill("x")
			r.Deliver("busy")
		}, "busy x"},
		"a promotion lasts for one turn": {func(r *rig) {
			each("x busy", r.Backfill)
		}, "x busy"},
		"a delay that has passed goes ahead": {func(r *rig) {
			r.Backfill("x")
			r.DeliverAfter("a", time.Second)
			r.clock.Step(time.Second)
		}, "a x"},
		"a delayed backfill doesn't, nor keep a later deadline from it": {func(r *rig) {
			r.Backfill("x")
			r.BackfillAfter("y", time.Second)
			r.BackfillAfter("a", time.Second)
			r.DeliverAfter("a", time.Minute)
			r.clock.Step(time.Second)
			r.clock.Step(time.Minute)
		}, "a x y"},
		"a change overtakes a retry": {func(r *rig) {
			r.Deliver("x")
			r.finish("busy", nil)
			r.Deliver("busy")
			r.finish("x", errFailed)
			r.expect(time.Second, "x", "busy")
			r.Deliver("a")
		}, "a x"},
	} {
		t.Run(name, func(t *testing.T) {
			withRig(t, func(r *rig) {
				r.start(1)
				r.Deliver("busy")
				r.expect(0, "busy")
				test.ask(r)
				var got []string
				for running := []string{"busy"}; len(running) > 0; got = append(got, running...) {
					r.finish(running[0], nil)
					running = r.take()
				}
				if diff := cmp.Diff(test.want, strings.Join(got, " ")); diff != "" {
					r.t.Errorf("(-want +got):\n%s", diff)
				}
			})
		})
	}
}
