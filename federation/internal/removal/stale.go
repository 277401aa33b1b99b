package removal

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
)

// StaleObjects is what the members have reported about a source's stale objects.
type StaleObjects struct {
	// IDs holds the objects that some member still has, and OwningClaims those that own a PersistentVolumeClaim there.
	IDs, OwningClaims sets.Set[string]
	// Complete is true if every member that may have stale objects has reported all of them.
	Complete bool
}

// RecordStale updates an inventory from the members' reports. It drops the prunes that are done, holds those that would
// delete a PersistentVolumeClaim, and adds the stale objects that no prune explains. It doesn't modify its arguments.
func RecordStale(last v1alpha1.Inventory, stale StaleObjects, source Source, now time.Time) v1alpha1.Inventory {
	if len(last.Prunes) == 0 && stale.IDs.Len() == 0 {
		return last
	}
	next := v1alpha1.Inventory{Objects: last.Objects}
	unexplained := v1alpha1.Prune{Cause: v1alpha1.PruneCauseUnexplained, State: v1alpha1.RemovalHeld}
	unrecorded := stale.IDs.Clone()
	for _, before := range last.Prunes {
		prune := before
		unrecorded.Delete(prune.Objects...)
		if prune.State == v1alpha1.RemovalReleased && stale.OwningClaims.HasAny(prune.Objects...) {
			prune.State = v1alpha1.RemovalHeldForClaims
		}
		if isUnexplainedAndHeld(prune) {
			unexplained = prune
		} else if !stale.Complete || stale.IDs.HasAny(prune.Objects...) {
			next.Prunes = append(next.Prunes, withHold(prune, before, source, now))
		}
	}

	// An object that is still in the inventory is a dependency that only other members need, because of their overrides.
	if unused := unrecorded.Intersection(sets.New(last.Objects...)); unused.Len() > 0 {
		unrecorded = unrecorded.Difference(unused)
		prune := v1alpha1.Prune{Cause: v1alpha1.PruneCauseDropped, State: v1alpha1.RemovalReleased, Objects: sets.List(unused)}
		next.Prunes = appendPrune(next.Prunes, withHold(prune, prune, source, now))
	}

	if stale.Complete {
		unexplained.Objects = slices.DeleteFunc(slices.Clone(unexplained.Objects), func(id string) bool { return !stale.IDs.Has(id) })
	}
	if unrecorded.Len() > 0 && len(unexplained.Objects) < maxPruneObjects {
		// An approval covers only the objects that were listed when the hold got its name.
		unexplained.Objects = sets.List(unrecorded.Insert(unexplained.Objects...))
		unexplained.Hold = NewHold(unexplained.Hold, source, now)
	}
	if len(unexplained.Objects) > 0 {
		next.Prunes = appendPrune(next.Prunes, unexplained)
	}
	return next
}
