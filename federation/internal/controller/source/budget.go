package source

import (
	"iter"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/model"
	"github.com/atoll-federation/atoll/federation/internal/plan"
	"github.com/atoll-federation/atoll/federation/internal/removal"
)

// indexRemoval indexes sources by the state of their removals and prunes, and by what their moves wait for.
const indexRemoval = "removal"

// The values of indexRemoval. The last three are also the values of the label of atoll_deletions_waiting.
const (
	removalPossible = "possible"
	pruneWaiting    = "prune"
	removalPending  = "pending"
	removalHeld     = "held"
	removalReleased = "released"
)

func removalIndexValues(source plan.Source) []string {
	var values []string
	if source.MayHaveRemovals() {
		values = append(values, removalPossible)
	}
	for _, entry := range source.Ledger.Members {
		if entry.Removal != nil {
			values = append(values, indexValueOf(entry.Removal.State))
		}
	}
	for _, prune := range source.Inventory.Prunes {
		values = append(values, indexValueOf(prune.State))
	}
	for _, move := range source.OpenMoves() {
		if move.WaitsFor != "" {
			values = append(values, string(move.WaitsFor))
		}
		if move.WaitsFor == v1alpha1.WaitClaims {
			values = append(values, removalHeld)
		}
	}
	if removal.WaitingObjects(source.Inventory, source.Source) > 0 {
		values = append(values, pruneWaiting)
	}
	return values
}

func indexValueOf(state v1alpha1.RemovalState) string {
	switch state {
	case v1alpha1.RemovalPending:
		return removalPending
	case v1alpha1.RemovalHeld, v1alpha1.RemovalHeldForClaims:
		return removalHeld
	default:
		return removalReleased
	}
}

// budgetExceeded reports whether too many sources have a pending removal, given that this one has. If so, it queues the
// others, so that they are held too, whatever becomes of this one.
func (c *Controller) budgetExceeded(source model.SourceRef, members []model.Member) bool {
	if !plan.BudgetExceeded(c.config.MaxPendingDeletions, source, c.sourcesWithRemoval(removalPossible), members) {
		return false
	}
	for _, r := range c.reconcilers {
		r.backfill(indexRemoval, removalPending)
	}
	return true
}

// pruneBudgetExceeded is budgetExceeded for the objects that wait to be pruned.
func (c *Controller) pruneBudgetExceeded(source plan.Source, waiting int) bool {
	if !plan.PruneBudgetExceeded(c.config.MaxPendingDeletions, source, waiting, c.sourcesWithRemoval(pruneWaiting)) {
		return false
	}
	for _, r := range c.reconcilers {
		r.backfill(indexRemoval, removalPending)
	}
	return true
}

// sourcesWithRemoval returns the cached sources of every kind that have a value in indexRemoval.
func (c *Controller) sourcesWithRemoval(value string) iter.Seq[plan.Source] {
	return func(yield func(plan.Source) bool) {
		for _, r := range c.reconcilers {
			for source := range r.sourcesIn(indexRemoval, value) {
				if !yield(source) {
					return
				}
			}
		}
	}
}
