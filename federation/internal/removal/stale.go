package removal

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
)

// An agent can report any object as stale. So a report never displaces the prune of a recorded change, and never changes a
// hold for objects that another member has. What exceeds these limits is recorded once the earlier objects are gone.
const (
	maxUnexplainedPrunes = 8
	// maxUnexplainedBytes limits the total length of the objects in one prune.
	maxUnexplainedBytes = 16 << 10
)

// StaleObjects is what the members have reported about a source's stale objects.
type StaleObjects struct {
	// ByMember has an entry for each member that has stale objects, in a stable order.
	ByMember [][]v1alpha1.StaleObject
	// Complete is true if every member that may have stale objects has reported all of them.
	Complete bool
}

// RecordStale updates an inventory from the members' reports. It drops the prunes that are done, holds the objects that
// own a PersistentVolumeClaim, and adds the stale objects that no prune explains. It doesn't modify its arguments.
func RecordStale(last v1alpha1.Inventory, stale StaleObjects, source Source, now time.Time) v1alpha1.Inventory {
	if len(last.Prunes) == 0 && len(stale.ByMember) == 0 {
		return last
	}
	r := staleRecorder{source: source, now: now, reporters: map[string]int{}, recorded: sets.New[string]()}
	owningClaims := sets.New[string]()
	for _, report := range stale.ByMember {
		for id := range idsOf(report) {
			r.reporters[id]++
		}
		for _, object := range report {
			if object.OwnsClaims {
				owningClaims.Insert(object.Object)
			}
		}
	}

	for _, prune := range last.Prunes {
		remaining := slices.DeleteFunc(slices.Clone(prune.Objects), func(id string) bool { return r.reporters[id] == 0 })
		if stale.Complete && len(remaining) == 0 {
			continue
		}
		if stale.Complete && isUnexplainedAndHeld(prune) {
			prune.Objects = remaining
		}
		r.recorded.Insert(prune.Objects...)
		r.prunes = append(r.prunes, prune)
	}
	r.holdForClaims(owningClaims)
	for _, report := range stale.ByMember {
		r.recordReport(idsOf(report), last.Objects)
	}
	return v1alpha1.Inventory{Objects: last.Objects, Prunes: r.prunes}
}

// staleRecorder holds the state of one call of RecordStale.
type staleRecorder struct {
	source Source
	now    time.Time
	// reporters counts the members that have each stale object.
	reporters map[string]int
	prunes    []v1alpha1.Prune
	// recorded holds the objects of the prunes.
	recorded sets.Set[string]
}

// holdForClaims gives the released objects that own claims a prune of their own, so that its approval covers no others.
func (r *staleRecorder) holdForClaims(owningClaims sets.Set[string]) {
	for i, prune := range slices.Clone(r.prunes) {
		if prune.State != v1alpha1.RemovalReleased || !owningClaims.HasAny(prune.Objects...) {
			continue
		}
		held := prune
		held.State = v1alpha1.RemovalHeldForClaims
		held.Objects = slices.DeleteFunc(slices.Clone(prune.Objects), func(id string) bool { return !owningClaims.Has(id) })
		held = withHold(held, prune, r.source, r.now)
		if len(held.Objects) == len(prune.Objects) {
			r.prunes[i] = held
		} else if r.add(held) {
			r.prunes[i].Objects = without(prune.Objects, held.Objects)
		}
	}
}

// recordReport records those of one member's stale objects that no prune lists. listed are the source's objects, whose
// prunes DecidePrunes records.
func (r *staleRecorder) recordReport(reported sets.Set[string], listed []string) {
	unexplained := without(sets.List(reported.Difference(r.recorded)), listed)
	if len(unexplained) > 0 {
		r.holdUnexplained(unexplained, reported)
	}
}

// holdUnexplained adds a held prune for the unexplained objects of a member that has reported the given objects. It
// replaces a held prune whose objects no other member has, so that no member can take up more than one.
func (r *staleRecorder) holdUnexplained(unexplained []string, reported sets.Set[string]) {
	isInOtherMember := func(id string) bool { return r.reporters[id] > 1 || r.reporters[id] == 1 && !reported.Has(id) }
	own := slices.IndexFunc(r.prunes, func(p v1alpha1.Prune) bool {
		return isUnexplainedAndHeld(p) && !slices.ContainsFunc(p.Objects, isInOtherMember)
	})
	var before v1alpha1.Prune
	if own >= 0 {
		before = r.prunes[own]
	}
	kept := slices.DeleteFunc(slices.Clone(before.Objects), func(id string) bool { return !reported.Has(id) })
	objects := firstIDs(append(kept, unexplained...), maxUnexplainedBytes)
	if len(objects) == len(kept) {
		return
	}
	slices.Sort(objects)

	// An approval covers only the objects that were listed when the hold got its name.
	prune := v1alpha1.Prune{Cause: v1alpha1.PruneCauseUnexplained, State: v1alpha1.RemovalHeld, Objects: objects}
	prune.Hold = NewHold(before.Hold+objects[0], r.source, r.now)
	isExplained := func(p v1alpha1.Prune) bool { return p.Cause != v1alpha1.PruneCauseUnexplained }
	if own >= 0 {
		r.prunes[own] = prune
		r.recorded.Insert(objects...)
	} else if len(slices.DeleteFunc(slices.Clone(r.prunes), isExplained)) < maxUnexplainedPrunes {
		r.add(prune)
	}
}

// add appends a prune if there is room, and reports whether there was.
func (r *staleRecorder) add(prune v1alpha1.Prune) bool {
	prunes := slices.Concat(r.prunes, []v1alpha1.Prune{prune})
	if len(prunes) > maxPrunes || prune.Cause == v1alpha1.PruneCauseUnexplained && !fitInStatus(prunes) {
		return false
	}
	r.prunes = prunes
	r.recorded.Insert(prune.Objects...)
	return true
}

func idsOf(report []v1alpha1.StaleObject) sets.Set[string] {
	ids := make(sets.Set[string], len(report))
	for _, object := range report {
		ids.Insert(object.Object)
	}
	return ids
}

// firstIDs returns as many IDs as fit into a number of bytes.
func firstIDs(ids []string, bytes int) []string {
	for i, id := range ids {
		bytes -= len(id)
		if bytes < 0 {
			return ids[:i]
		}
	}
	return ids
}
