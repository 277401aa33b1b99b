package schedule

import (
	"fmt"
	"maps"
	"slices"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/test/chaos/internal/proxy"
)

// Mistake is a kind of edit that would take an application down or lose data, if Atoll carried it out at once.
type Mistake string

const (
	emptiedProfile Mistake = "emptied profile"
	emptiedSource  Mistake = "emptied source"
	invalidProfile Mistake = "invalid profile"
	invalidSource  Mistake = "invalid source"
	recreated      Mistake = "source created again"
	renamed        Mistake = "rename"
	renamedBroken  Mistake = "rename with a broken image"
	movedToRefusal Mistake = "move to a member that refuses"
	movedToBroken  Mistake = "move to a member with broken pods"
	moved          Mistake = "move"

	// mistakePeriods is the number of steps from one mistake to the next, unless a schedule is too short for one of each.
	mistakePeriods = 6
)

// Mistakes lists every Mistake.
var Mistakes = []Mistake{
	emptiedProfile, emptiedSource, invalidProfile, invalidSource, recreated, renamed, renamedBroken, movedToRefusal,
	movedToBroken, moved,
}

// makeMistake makes each mistake once, in a random order, before it repeats any.
func (g *generator) makeMistake() {
	if len(g.mistakes) == 0 {
		g.mistakes = slices.Clone(Mistakes)
		g.Shuffle(len(g.mistakes), func(i, j int) { g.mistakes[i], g.mistakes[j] = g.mistakes[j], g.mistakes[i] })
	}
	mistake := g.mistakes[0]
	g.mistakes = g.mistakes[1:]

	d := g.victimOf(mistake)
	if d.deleted {
		g.add(0, g.create(d))
	}
	d.undoMistake()
	detail := ""
	switch mistake {
	case emptiedProfile, emptiedSource:
		d.corrected = d.clone()
		d.empty()
	case invalidProfile, invalidSource:
		// The edit also drops objects, which must stay.
		d.corrected = d.clone()
		d.empty()
		d.invalid = true
	case recreated:
		d.onDelete = v1alpha1.DeletionPolicyRetain
		g.add(0, d.put("retained when it is deleted"))
		g.add(0, d.delete())
		g.create(d)
	case renamed:
		detail = g.rename(d, g.next())
	case renamedBroken:
		d.corrected = d.clone()
		detail = g.rename(d, Broken)
	case moved, movedToRefusal, movedToBroken:
		detail = g.move(d, mistake)
	}
	put := d.put(string(mistake) + detail)
	put.Mistake = mistake
	g.add(stepPeriod, put)
}

func (g *generator) victimOf(mistake Mistake) *draft {
	placedByHand := g.workloads[:len(g.workloads)-1]
	switch mistake {
	case emptiedProfile, invalidProfile:
		return choose(g, g.shared[:len(profileNames)]...)
	case emptiedSource, invalidSource:
		return choose(g, slices.Concat(g.namespaces, g.workloads)...)
	case recreated:
		return choose(g, slices.Concat(g.namespaces[1:], placedByHand)...)
	case renamed:
		return choose(g, g.workloads...)
	default:
		return choose(g, placedByHand...)
	}
}

// empty drops all objects, apart from the one manifest that a workload must have.
func (d *draft) empty() {
	d.values, d.profiles, d.copies = map[Ref]int{}, nil, nil
	if d.kind == "FederatedWorkload" {
		d.values[d.settings(0)] = 0
	}
}

// rename gives a workload's Deployment or StatefulSet a new name and a new value.
func (g *generator) rename(d *draft, value int) string {
	r := d.podOwner()
	delete(d.values, r)
	r.Name = fmt.Sprint(d.name, "-v", g.next())
	d.values[r] = value
	return " to " + r.String()
}

// move places a workload in a member that its placement doesn't name, and mostly in no other.
func (g *generator) move(d *draft, mistake Mistake) string {
	current := d.placement.ClusterNames
	candidates := slices.DeleteFunc(slices.Clone(Members), func(name string) bool { return slices.Contains(current, name) })
	to := choose(g, candidates...)
	names := []string{to}
	if len(current) > 0 && g.IntN(3) == 0 {
		names = append(names, current[0])
	}
	d.placement = &v1alpha1.Placement{ClusterNames: names}

	// The fault outlasts the deletion delay.
	fault := Fault{Kind: BreakPods, Target: to, For: g.seconds(5, 8)}
	if mistake == movedToRefusal {
		fault.Kind = Disturb
		fault.Injection = proxy.Injection{Type: proxy.Refuse, Percent: 100, Path: choose(g, "/apis/apps/", "/namespaces/"+Prefix)}
	}
	if mistake != moved {
		g.add(0, fault)
	}
	return fmt.Sprint(": placed in ", names)
}

func (d *draft) undoMistake() {
	if d.corrected != nil {
		*d = *d.corrected.clone()
	}
}

func (d *draft) correct() Put {
	d.undoMistake()
	return d.put("the mistake is undone")
}

func (d *draft) clone() *draft {
	clone := *d
	clone.values, clone.labels = maps.Clone(d.values), maps.Clone(d.labels)
	return &clone
}

// backedUp returns the drafts that a backup includes.
func (g *generator) backedUp() []*draft {
	return slices.Concat(g.shared[:len(profileNames)], g.namespaces, g.workloads)
}

func (g *generator) backUp() {
	g.backup = nil
	for _, d := range g.backedUp() {
		g.backup = append(g.backup, d.clone())
	}
	g.add(0, BackUp{})
}

func (g *generator) restore() {
	for i, d := range g.backedUp() {
		*d = *g.backup[i].clone()
	}
	g.add(0, Restore{})
}
