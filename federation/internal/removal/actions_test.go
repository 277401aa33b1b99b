package removal

import (
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/placement"
)

// This file has what can happen in a random history.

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
