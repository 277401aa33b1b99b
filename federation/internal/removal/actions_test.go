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

// This file has the actions that a random history is made of.

func (sim *simulation) workAll() {
	sim.log("all lanes work")
	for slot := range fleetSize {
		sim.workLane(slot)
	}
}

// catchUp syncs every source with fresh caches, and again after each write. No lane works meanwhile.
func (sim *simulation) catchUp() {
	sim.log("the controller catches up")
	for _, i := range sim.Perm(sourceCount) {
		for writes := 0; ; writes++ {
			before := sim.serial
			sim.refresh()
			sim.sync(i)
			if sim.serial == before {
				break
			}
			if writes > 3 {
				sim.fail("s%d is written again and again", i)
			}
		}
	}
}

func (sim *simulation) workLane(slot int) {
	for i := range sourceCount {
		sim.work(slot, i)
	}
}

func (sim *simulation) pass(d time.Duration) {
	sim.log("%s pass", d)
	sim.now = sim.now.Add(d)
}

func (sim *simulation) change(slot int, change func(*cluster)) {
	change(&sim.host.fleet[slot])
	sim.log("Cluster %+v", sim.host.fleet[slot])
}

func (sim *simulation) relabel(c *cluster) {
	c.env = oneOf(sim, "prod", "test")
}

func (sim *simulation) join(slot int) {
	sim.change(slot, func(c *cluster) {
		*c = cluster{
			name:   fmt.Sprint("m", slot),
			uid:    types.UID(sim.unique("uid-")),
			id:     sim.servers[slot].id,
			env:    oneOf(sim, "prod", "test"),
			region: oneOf(sim, "eu", "us"),
		}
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
	{
		"invalid",
		&v1alpha1.Placement{
			ClusterSelector: &metav1.LabelSelector{
				MatchExpressions: []metav1.LabelSelectorRequirement{{Key: "env", Operator: "Near"}},
			},
		},
	},
}

// rules saves compiling a placement at each sync.
var rules = func() map[*v1alpha1.Placement]*placement.Rule {
	rules := map[*v1alpha1.Placement]*placement.Rule{}
	for _, p := range placements {
		rules[p.Placement] = compile(p.Placement)
	}
	return rules
}()

func (sim *simulation) newPlacement(v *version) {
	p := oneOf(sim, placements...)
	v.Spec.Placement = p.Placement
	sim.log("place %s: %s", v.Name, p.name)
}

func (sim *simulation) newPolicies(v *version) {
	v.Spec.DeselectPolicy = oneOf(sim, retain, contents, all, all)
	v.Spec.DeletionPolicy = oneOf(sim, retain, contents, all, all)
}

func (sim *simulation) edit(i int, changes ...func(*version)) {
	sim.update(i, func(v *version) {
		for _, change := range changes {
			change(v)
		}
		v.Generation++
		sim.log("s%d has deselectPolicy %s, deletionPolicy %s, paused %t, profiles %v, owned %t, finalizers %v, deleted %t",
			i, v.Spec.DeselectPolicy, v.Spec.DeletionPolicy, v.Spec.Paused, v.Spec.Profiles, v.owned, v.Finalizers, v.DeletionTimestamp != nil)
	})
}

const otherFinalizer = "example.com/other"

// create creates the source, or removes one thing that prevents that.
func (sim *simulation) create(i int) {
	if sim.host.uninstalling && sim.host.sources == [sourceCount]*version{} {
		sim.log("install the CRD")
		sim.host.uninstalling = false
	}
	switch {
	case sim.host.sources[i] != nil:
		if sim.host.sources[i].DeletionTimestamp != nil {
			sim.edit(i, func(v *version) { v.setFinalizer(otherFinalizer, false) })
		}
	case !sim.host.uninstalling:
		sim.log("create s%d", i)
		sim.host.sources[i] = &version{}
		sim.edit(i, func(v *version) {
			v.Name = fmt.Sprint("s", i)
			v.UID = types.UID(sim.unique("source-"))
			v.setFinalizer(otherFinalizer, sim.IntN(3) == 0)
		}, sim.newPolicies, sim.newPlacement)
	}
}

func (sim *simulation) delete(i int) {
	sim.edit(i, func(v *version) { v.DeletionTimestamp = new(metav1.NewTime(sim.now)) })
}

func (sim *simulation) removeFinalizer(i int) {
	sim.log("remove the finalizer of s%d", i)
	sim.update(i, func(v *version) { v.setFinalizer(v1alpha1.FinalizerCleanup, false) })
}

func (sim *simulation) uninstall() {
	if sim.IntN(2) == 0 {
		return // this must be rarer than the lowest weight would make it
	}
	sim.log("delete the CRD")
	sim.host.uninstalling = true
	for i := range sourceCount {
		sim.delete(i)
	}
}

// approve sets a source's approval annotation to value or, if that is empty, to the hold in its status. A user who names
// that hold approves the removals that the status shows as held.
func (sim *simulation) approve(i int, value string) {
	sim.update(i, func(v *version) {
		shown := v.Status.Ledger
		if value == "" {
			value = shown.Hold
		}
		sim.log("approve s%d with %q", i, value)
		v.Annotations = map[string]string{v1alpha1.AnnotationApproveDeletion: value}
		for _, e := range shown.Members {
			if r := e.Removal; value == shown.Hold && r != nil && (r.State == v1alpha1.RemovalHeld || r.State == v1alpha1.RemovalHeldForClaims) {
				slot := slices.IndexFunc(sim.host.fleet[:], func(c cluster) bool { return c.name == e.Name })
				v.approvals = append(slices.Clip(v.approvals), approval{
					member: identity{slot: slot, uid: e.UID, id: e.ClusterID},
					pvcs:   r.State == v1alpha1.RemovalHeldForClaims,
					seen:   len(v.history),
				})
			}
		}
	})
}

// fixEverything removes everything that could stop a removal.
func (sim *simulation) fixEverything() {
	sim.log("writes work, and all members are up")
	sim.writesFail = false
	for slot, c := range sim.host.fleet {
		sim.servers[slot].down = false
		if c.paused || c.id != sim.servers[slot].id {
			sim.change(slot, func(c *cluster) { c.paused, c.id = false, sim.servers[slot].id })
		}
	}
	for i, v := range sim.host.sources {
		if v != nil && (v.Spec.Paused || v.isSpecInvalid()) {
			sim.edit(i, func(v *version) {
				v.Spec.Paused = false
				v.Spec.Profiles = nil
				if v.isPlacementInvalid() {
					v.Spec.Placement = nil
				}
			})
		}
	}
}

// settle checks that all removals end. Its deletes are checked but not counted, so that the counts show only
// what happens during failures.
func (sim *simulation) settle() {
	sim.counts = map[string]int{}
	sim.fixEverything()
	// The longest path: pending, held, released, held for PVCs, released, deleted, dropped.
	for range 7 {
		sim.workAll()
		sim.catchUp()
		sim.pass(delay + time.Second)
		for i, source := range sim.host.sources {
			if source != nil && source.Status.Ledger.Hold != "" {
				sim.approve(i, "")
			}
		}
	}
	for i, source := range sim.host.sources {
		if source == nil {
			continue
		}
		if source.DeletionTimestamp != nil && slices.Contains(source.Finalizers, v1alpha1.FinalizerCleanup) {
			sim.fail("s%d still has its finalizer", i)
		}
		sim.checkNothingDue(i, "nothing prevents it")
	}
}
