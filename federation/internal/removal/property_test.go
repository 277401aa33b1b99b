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
// once nothing prevents it.
func TestRandomHistories(t *testing.T) {
	counts := map[string]int{}
	if *onlySeed != 0 {
		runHistory(t, *onlySeed, counts)
		return
	}
	for seed := range *seeds {
		runHistory(t, seed+1, counts)
	}
	for _, event := range []string{
		"deletes for a deselection", "deletes for a deletion", "deletes under Delete", "deletes under DeleteContents",
		"deletes after the delay", "deletes after an approval", "deletes after an approval of PVCs",
		"deletes cancelled by a live read", "finalizers removed",
	} {
		t.Logf("%s: %d", event, counts[event])
		if counts[event] < int(*seeds/20) {
			t.Errorf("only %d %s in %d histories: too few to prove anything", counts[event], event, *seeds)
		}
	}
}

func runHistory(t *testing.T, seed uint64, counts map[string]int) {
	sim := &simulation{Rand: rand.New(rand.NewPCG(seed, 0)), t: t, seed: seed, counts: counts, now: start}
	sim.limit = 1 + sim.IntN(3)
	sim.log("%d sources may wait", sim.limit)
	for slot := range fleetSize {
		sim.servers[slot].id = sim.unique("id-")
		sim.join(slot)
	}
	for i := range sourceCount {
		sim.create(i)
	}
	sim.catchUp()
	sim.workAll()

	// Each history has only some kinds of failure. Otherwise none would be quiet for long enough to delete anything.
	var steps []step
	for _, s := range everyStep {
		if s.weight >= common || sim.IntN(2) == 0 {
			steps = append(steps, slices.Repeat([]step{s}, s.weight)...)
		}
	}
	// Random steps alone seldom complete a removal. So each episode takes one source through a whole removal, with
	// random steps between its own.
	for range 8 {
		i := sim.IntN(sourceCount)
		for _, next := range sim.episode(i) {
			next()
			for sim.IntN(5) < 2 {
				oneOf(sim, steps...).do(sim, oneOf(sim, i, sim.IntN(sourceCount)), sim.IntN(fleetSize))
			}
		}
	}
	sim.settle()
}

func (sim *simulation) episode(i int) []func() {
	return []func(){
		func() {
			if sim.IntN(2) == 0 {
				sim.fixEverything()
			}
			sim.create(i)
			sim.catchUp()
			sim.workAll()
		},
		oneOf(sim,
			func() { sim.delete(i) },
			func() { sim.edit(i, sim.newPlacement) },
			func() { sim.edit(i, sim.newPolicies, sim.newPlacement) },
			func() { sim.change(sim.IntN(fleetSize), sim.relabel) },
			func() {
				for i := range sourceCount {
					sim.edit(i, sim.newPlacement)
				}
			}),
		sim.catchUp,
		func() { sim.pass(oneOf(sim, delay-time.Millisecond, delay+time.Second, delay+time.Second)) },
		sim.catchUp,
		func() {
			// A user corrects something, and no cache has the correction yet when the lanes work.
			if sim.IntN(3) == 0 {
				oneOf(sim, sim.corrections(i)...)()
			}
			sim.workAll()
		},
		sim.catchUp,
		func() { sim.approve(i, "") },
		sim.catchUp,
		sim.workAll,
	}
}

func (sim *simulation) corrections(i int) []func() {
	everyMember := func(change func(*cluster)) func() {
		return func() {
			for slot := range fleetSize {
				sim.change(slot, change)
			}
		}
	}
	return []func(){
		everyMember(sim.relabel),
		everyMember(func(c *cluster) { c.paused = true }),
		func() { sim.edit(i, sim.newPolicies) },
		func() { sim.removeFinalizer(i) },
		sim.uninstall,
	}
}

func oneOf[T any](sim *simulation, choices ...T) T {
	return choices[sim.IntN(len(choices))]
}

// A step happens to the source i, or the member in slot, or both.
type step struct {
	weight int
	do     func(sim *simulation, i, slot int)
}

// common is the weight from which a step is in every history.
const common = 4

var everyStep = []step{
	// The controller and time.
	{8, func(sim *simulation, i, _ int) { sim.log("sync s%d", i); sim.sync(i) }},
	{4, func(sim *simulation, _, slot int) { sim.log("the lane of m%d works", slot); sim.workLane(slot) }},
	{4, func(sim *simulation, i, _ int) {
		sim.log("the cache gets s%d", i)
		sim.cache.sources[i] = sim.host.sources[i]
	}},
	{4, func(sim *simulation, _, _ int) {
		sim.log("the cache gets the sources")
		sim.cache.sources = sim.host.sources
	}},
	{3, func(sim *simulation, _, _ int) { sim.log("the cache gets the Clusters"); sim.refreshFleet() }},
	{4, func(sim *simulation, _, _ int) {
		sim.pass(oneOf(sim, 300*time.Millisecond, delay/2, delay-time.Millisecond, delay+time.Second))
	}},
	{2, func(sim *simulation, _, _ int) { sim.log("restart"); sim.restart() }},
	{3, func(sim *simulation, _, _ int) {
		sim.writesFail = sim.IntN(2) == 0
		sim.log("writes fail: %t", sim.writesFail)
	}},

	// Sources.
	{4, func(sim *simulation, i, _ int) { sim.edit(i, sim.newPlacement) }},
	{3, func(sim *simulation, i, _ int) { sim.edit(i, sim.newPolicies) }},
	{2, func(sim *simulation, i, _ int) { sim.edit(i, sim.newPolicies, sim.newPlacement) }},
	{2, func(sim *simulation, i, _ int) { sim.edit(i, func(v *version) { v.Spec.Paused = sim.IntN(3) > 0 }) }},
	{2, func(sim *simulation, i, _ int) {
		sim.edit(i, func(v *version) { v.Spec.Profiles = oneOf(sim, nil, []string{"missing"}) })
	}},
	{1, func(sim *simulation, i, _ int) { sim.edit(i, func(v *version) { v.owned = sim.IntN(3) > 0 }) }},
	{3, func(sim *simulation, i, _ int) { sim.delete(i) }},
	{4, func(sim *simulation, i, _ int) { sim.create(i) }},
	{1, func(sim *simulation, i, _ int) { sim.removeFinalizer(i) }},
	{1, func(sim *simulation, _, _ int) { sim.uninstall() }},
	{4, func(sim *simulation, i, _ int) { sim.approve(i, "") }},
	{3, func(sim *simulation, i, _ int) { sim.approve(i, oneOf(sim, append([]string{"true"}, sim.holds...)...)) }},

	// Members.
	{4, func(sim *simulation, _, slot int) { sim.change(slot, sim.relabel) }},
	{2, func(sim *simulation, _, slot int) {
		sim.change(slot, func(c *cluster) { c.region = oneOf(sim, "eu", "us", "") })
	}},
	{2, func(sim *simulation, _, slot int) { sim.change(slot, func(c *cluster) { c.paused = sim.IntN(3) > 0 }) }},
	{1, func(sim *simulation, _, slot int) {
		sim.change(slot, func(c *cluster) { c.duplicate = sim.IntN(3) > 0 })
	}},
	{2, func(sim *simulation, _, slot int) {
		sim.change(slot, func(c *cluster) { c.id = oneOf(sim, "", sim.servers[slot].id) })
	}},
	{1, func(sim *simulation, _, slot int) { sim.change(slot, func(c *cluster) { c.uid = "" }) }},
	{2, func(sim *simulation, _, slot int) { sim.join(slot) }},
	{1, func(sim *simulation, _, slot int) {
		sim.log("rebuild m%d", slot)
		sim.servers[slot] = server{id: sim.unique("id-")}
		sim.change(slot, func(c *cluster) { c.id = oneOf(sim, c.id, sim.servers[slot].id) }) // the probe can be late
	}},
	{2, func(sim *simulation, _, slot int) {
		sim.servers[slot].down = sim.IntN(3) > 0
		sim.log("m%d is down: %t", slot, sim.servers[slot].down)
	}},
	{4, func(sim *simulation, i, _ int) {
		sim.log("PVCs in s%d", i)
		for slot := range sim.servers {
			ns := &sim.servers[slot].namespaces[i]
			ns.hasPVC = ns.owner != ""
		}
	}},
}
