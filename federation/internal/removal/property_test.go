package removal

import (
	"flag"
	"math/rand/v2"
	"slices"
	"testing"
	"time"
)

var (
	seeds    = flag.Uint64("seeds", 150, "how many random histories to run")
	onlySeed = flag.Uint64("seed", 0, "the one random history to run")
)

// TestRandomHistories checks that every delete is one that the oracle allows, and that every removal ends
// once nothing is in its way.
func TestRandomHistories(t *testing.T) {
	tally := map[string]int{}
	if *onlySeed != 0 {
		runHistory(t, *onlySeed, tally)
		return
	}
	for seed := range *seeds {
		runHistory(t, seed+1, tally)
	}
	for _, event := range []string{
		"deletes for a deselection", "deletes for a deletion", "deletes under Delete", "deletes under DeleteContents",
		"deletes after the delay", "deletes after an approval", "deletes after an approval of claims",
		"deletes called off by a live read", "finalizers taken off",
	} {
		t.Logf("%s: %d", event, tally[event])
		if tally[event] < int(*seeds/20) {
			t.Errorf("only %d %s in %d histories: too few to prove anything", tally[event], event, *seeds)
		}
	}
}

func runHistory(t *testing.T, seed uint64, tally map[string]int) {
	w := &world{Rand: rand.New(rand.NewPCG(seed, 0)), t: t, seed: seed, tally: tally, now: start}
	w.limit = 1 + w.IntN(3)
	w.log("%d sources may wait", w.limit)
	for slot := range fleetSize {
		w.servers[slot].id = w.unique("id-")
		w.join(slot)
	}
	for i := range sourceCount {
		w.create(i)
	}
	w.catchUp()
	w.workAll()

	// Each history has only some kinds of trouble, or none would stay calm for long enough to delete.
	var steps []step
	for _, s := range everyStep {
		if s.weight >= common || w.IntN(2) == 0 {
			steps = append(steps, slices.Repeat([]step{s}, s.weight)...)
		}
	}
	// Chance alone seldom takes a removal to its end. So each episode goes the whole way with one source, and
	// chance comes in between any two of its steps.
	for range 8 {
		i := w.IntN(sourceCount)
		for _, next := range w.episode(i) {
			next()
			for w.IntN(5) < 2 {
				pick(w, steps...).do(w, pick(w, i, w.IntN(sourceCount)), w.IntN(fleetSize))
			}
		}
	}
	w.calmDown()
}

func (w *world) episode(i int) []func() {
	return []func(){
		func() {
			if w.IntN(2) == 0 {
				w.heal()
			}
			w.create(i)
			w.catchUp()
			w.workAll()
		},
		pick(w,
			func() { w.delete(i) },
			func() { w.edit(i, w.newPlacement) },
			func() { w.edit(i, w.newPolicies, w.newPlacement) },
			func() { w.change(w.IntN(fleetSize), w.relabel) },
			func() {
				for i := range sourceCount {
					w.edit(i, w.newPlacement)
				}
			}),
		w.catchUp,
		func() { w.pass(pick(w, delay-time.Millisecond, delay+time.Second, delay+time.Second)) },
		w.catchUp,
		func() {
			// Somebody has second thoughts, which no cache has heard of when the lanes work.
			if w.IntN(3) == 0 {
				pick(w, w.secondThoughts(i)...)()
			}
			w.workAll()
		},
		w.catchUp,
		func() { w.approve(i, "") },
		w.catchUp,
		w.workAll,
	}
}

func (w *world) secondThoughts(i int) []func() {
	everyMember := func(change func(*cluster)) func() {
		return func() {
			for slot := range fleetSize {
				w.change(slot, change)
			}
		}
	}
	return []func(){
		everyMember(w.relabel),
		everyMember(func(c *cluster) { c.paused = true }),
		func() { w.edit(i, w.newPolicies) },
		func() { w.letGo(i) },
		w.uninstall,
	}
}

func pick[T any](w *world, choices ...T) T {
	return choices[w.IntN(len(choices))]
}

// A step happens to the source i, or the member in slot, or both.
type step struct {
	weight int
	do     func(w *world, i, slot int)
}

// common is the weight from which a step is in every history.
const common = 4

var everyStep = []step{
	// The controller and time.
	{8, func(w *world, i, _ int) { w.log("sync s%d", i); w.sync(i) }},
	{4, func(w *world, _, slot int) { w.log("the lane of m%d works", slot); w.workLane(slot) }},
	{4, func(w *world, i, _ int) { w.log("the cache gets s%d", i); w.cache.sources[i] = w.host.sources[i] }},
	{4, func(w *world, _, _ int) { w.log("the cache gets the sources"); w.cache.sources = w.host.sources }},
	{3, func(w *world, _, _ int) { w.log("the cache gets the Clusters"); w.refreshFleet() }},
	{4, func(w *world, _, _ int) {
		w.pass(pick(w, 300*time.Millisecond, delay/2, delay-time.Millisecond, delay+time.Second))
	}},
	{2, func(w *world, _, _ int) { w.log("restart"); w.restart() }},
	{3, func(w *world, _, _ int) { w.writesFail = w.IntN(2) == 0; w.log("writes fail: %t", w.writesFail) }},

	// Sources.
	{4, func(w *world, i, _ int) { w.edit(i, w.newPlacement) }},
	{3, func(w *world, i, _ int) { w.edit(i, w.newPolicies) }},
	{2, func(w *world, i, _ int) { w.edit(i, w.newPolicies, w.newPlacement) }},
	{2, func(w *world, i, _ int) { w.edit(i, func(v *version) { v.Spec.Paused = w.IntN(3) > 0 }) }},
	{2, func(w *world, i, _ int) {
		w.edit(i, func(v *version) { v.Spec.Profiles = pick(w, nil, []string{"missing"}) })
	}},
	{1, func(w *world, i, _ int) { w.edit(i, func(v *version) { v.owned = w.IntN(3) > 0 }) }},
	{3, func(w *world, i, _ int) { w.delete(i) }},
	{4, func(w *world, i, _ int) { w.create(i) }},
	{1, func(w *world, i, _ int) { w.letGo(i) }},
	{1, func(w *world, _, _ int) { w.uninstall() }},
	{4, func(w *world, i, _ int) { w.approve(i, "") }},
	{3, func(w *world, i, _ int) { w.approve(i, pick(w, append([]string{"true"}, w.holds...)...)) }},

	// Members.
	{4, func(w *world, _, slot int) { w.change(slot, w.relabel) }},
	{2, func(w *world, _, slot int) { w.change(slot, func(c *cluster) { c.region = pick(w, "eu", "us", "") }) }},
	{2, func(w *world, _, slot int) { w.change(slot, func(c *cluster) { c.paused = w.IntN(3) > 0 }) }},
	{1, func(w *world, _, slot int) { w.change(slot, func(c *cluster) { c.duplicate = w.IntN(3) > 0 }) }},
	{2, func(w *world, _, slot int) {
		w.change(slot, func(c *cluster) { c.id = pick(w, "", w.servers[slot].id) })
	}},
	{1, func(w *world, _, slot int) { w.change(slot, func(c *cluster) { c.uid = "" }) }},
	{2, func(w *world, _, slot int) { w.join(slot) }},
	{1, func(w *world, _, slot int) {
		w.log("rebuild m%d", slot)
		w.servers[slot] = server{id: w.unique("id-")}
		w.change(slot, func(c *cluster) { c.id = pick(w, c.id, w.servers[slot].id) }) // the probe can be late
	}},
	{2, func(w *world, _, slot int) {
		w.servers[slot].down = w.IntN(3) > 0
		w.log("m%d is down: %t", slot, w.servers[slot].down)
	}},
	{4, func(w *world, i, _ int) {
		w.log("claims in s%d", i)
		for slot := range w.servers {
			ns := &w.servers[slot].namespaces[i]
			ns.claim = ns.owner != ""
		}
	}},
}
