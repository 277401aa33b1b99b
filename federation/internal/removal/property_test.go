package removal

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/placement"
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

func (w *world) workAll() {
	w.log("all lanes work")
	for slot := range fleetSize {
		w.workLane(slot)
	}
}

// catchUp syncs every source with fresh caches, and again after each write. No lane works meanwhile.
func (w *world) catchUp() {
	w.log("the controller catches up")
	for _, i := range w.Perm(sourceCount) {
		for writes := 0; ; writes++ {
			before := w.serial
			w.refresh()
			if w.sync(i); w.serial == before {
				break
			}
			if writes > 3 {
				w.fail("s%d is written again and again", i)
			}
		}
	}
}

func (w *world) workLane(slot int) {
	for i := range sourceCount {
		w.work(slot, i)
	}
}

func (w *world) pass(d time.Duration) {
	w.log("%s pass", d)
	w.now = w.now.Add(d)
}

func (w *world) change(slot int, change func(*cluster)) {
	change(&w.host.fleet[slot])
	w.log("Cluster %+v", w.host.fleet[slot])
}

func (w *world) relabel(c *cluster) {
	c.env = pick(w, "prod", "test")
}

func (w *world) join(slot int) {
	w.change(slot, func(c *cluster) {
		*c = cluster{name: fmt.Sprint("m", slot), uid: types.UID(w.unique("uid-")), id: w.servers[slot].id, env: pick(w, "prod", "test"), region: pick(w, "eu", "us")}
	})
}

var placements = []struct {
	name string
	*v1alpha1.Placement
}{
	{"everywhere", nil},
	{"m0", &v1alpha1.Placement{ClusterNames: []string{"m0"}}},
	{"m1 and m2", &v1alpha1.Placement{ClusterNames: []string{"m1", "m2"}}},
	{"a typo", &v1alpha1.Placement{ClusterNames: []string{"typo"}}},
	{"prod", &v1alpha1.Placement{ClusterSelector: &metav1.LabelSelector{MatchLabels: labelsOf["prod"]}}},
	{"test", &v1alpha1.Placement{ClusterSelector: &metav1.LabelSelector{MatchLabels: labelsOf["test"]}}},
	{"eu", &v1alpha1.Placement{Regions: []string{"eu"}}},
	{"m0 and m1 in us", &v1alpha1.Placement{ClusterNames: []string{"m0", "m1"}, Regions: []string{"us"}}},
	{"invalid", &v1alpha1.Placement{ClusterSelector: &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{{Key: "env", Operator: "Near"}}}}},
}

// rules saves compiling a placement at each sync.
var rules = func() map[*v1alpha1.Placement]*placement.Rule {
	rules := map[*v1alpha1.Placement]*placement.Rule{}
	for _, p := range placements {
		rules[p.Placement] = compile(p.Placement)
	}
	return rules
}()

func (w *world) newPlacement(v *version) {
	p := pick(w, placements...)
	v.Spec.Placement = p.Placement
	w.log("place %s: %s", v.Name, p.name)
}

func (w *world) newPolicies(v *version) {
	v.Spec.DeselectPolicy, v.Spec.DeletionPolicy = pick(w, retain, contents, all, all), pick(w, retain, contents, all, all)
}

func (w *world) edit(i int, changes ...func(*version)) {
	w.update(i, func(v *version) {
		for _, change := range changes {
			change(v)
		}
		v.Generation++
		w.log("s%d has deselectPolicy %s, deletionPolicy %s, paused %t, profiles %v, owned %t, finalizers %v, deleted %t",
			i, v.Spec.DeselectPolicy, v.Spec.DeletionPolicy, v.Spec.Paused, v.Spec.Profiles, v.owned, v.Finalizers, v.DeletionTimestamp != nil)
	})
}

const otherFinalizer = "example.com/other"

// create makes the source, or does away with one obstacle to that.
func (w *world) create(i int) {
	if w.host.uninstalling && w.host.sources == [sourceCount]*version{} {
		w.log("install the CRD")
		w.host.uninstalling = false
	}
	switch {
	case w.host.sources[i] != nil:
		if w.host.sources[i].DeletionTimestamp != nil {
			w.edit(i, func(v *version) { v.setFinalizer(otherFinalizer, false) })
		}
	case !w.host.uninstalling:
		w.log("create s%d", i)
		w.host.sources[i] = &version{}
		w.edit(i, func(v *version) {
			v.Name, v.UID = fmt.Sprint("s", i), types.UID(w.unique("source-"))
			v.setFinalizer(otherFinalizer, w.IntN(3) == 0)
		}, w.newPolicies, w.newPlacement)
	}
}

func (w *world) delete(i int) {
	w.edit(i, func(v *version) { v.DeletionTimestamp = new(metav1.NewTime(w.now)) })
}

func (w *world) letGo(i int) {
	w.log("take the finalizer off s%d", i)
	w.update(i, func(v *version) { v.setFinalizer(v1alpha1.FinalizerCleanup, false) })
}

func (w *world) uninstall() {
	if w.IntN(2) == 0 {
		return // rarer than any weight makes it
	}
	w.log("delete the CRD")
	w.host.uninstalling = true
	for i := range sourceCount {
		w.delete(i)
	}
}

// approve annotates a source with value, or without one with the hold in its status. Whoever names that
// hold consents to what the status shows as held.
func (w *world) approve(i int, value string) {
	w.update(i, func(v *version) {
		shown := v.Status.Ledger
		if value == "" {
			value = shown.Hold
		}
		w.log("approve s%d with %q", i, value)
		v.Annotations = map[string]string{v1alpha1.AnnotationApproveDeletion: value}
		for _, e := range shown.Members {
			if r := e.Removal; value == shown.Hold && r != nil && (r.State == v1alpha1.RemovalHeld || r.State == v1alpha1.RemovalHeldForClaims) {
				m := identity{slices.IndexFunc(w.host.fleet[:], func(c cluster) bool { return c.name == e.Name }), e.UID, e.ClusterID}
				v.approvals = append(slices.Clip(v.approvals), approval{m, r.State == v1alpha1.RemovalHeldForClaims, len(v.history)})
			}
		}
	})
}

// heal takes every obstacle away.
func (w *world) heal() {
	w.log("writes work, and all members are up")
	w.writesFail = false
	for slot, c := range w.host.fleet {
		if w.servers[slot].down = false; c.paused || c.id != w.servers[slot].id {
			w.change(slot, func(c *cluster) { c.paused, c.id = false, w.servers[slot].id })
		}
	}
	for i, v := range w.host.sources {
		if v != nil && (v.Spec.Paused || v.faulty()) {
			w.edit(i, func(v *version) {
				v.Spec.Paused, v.Spec.Profiles = false, nil
				if v.invalid() {
					v.Spec.Placement = nil
				}
			})
		}
	}
}

// calmDown checks that all removals end. Its deletes are judged but not counted, so that the tally shows what
// happens amid trouble.
func (w *world) calmDown() {
	w.tally = map[string]int{}
	w.heal()
	// The longest way: pending, held, released, held for claims, released, deleted, dropped.
	for range 7 {
		w.workAll()
		w.catchUp()
		w.pass(delay + time.Second)
		for i, source := range w.host.sources {
			if source != nil && source.Status.Ledger.Hold != "" {
				w.approve(i, "")
			}
		}
	}
	for i, source := range w.host.sources {
		if source == nil {
			continue
		}
		if source.DeletionTimestamp != nil && slices.Contains(source.Finalizers, v1alpha1.FinalizerCleanup) {
			w.fail("s%d still has its finalizer", i)
		}
		w.checkNothingOwed(i, "all is calm")
	}
}
