package source

import (
	"iter"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/model"
	"github.com/atoll-federation/atoll/federation/internal/plan"
	"github.com/atoll-federation/atoll/federation/internal/removal"
)

// indexRemoval indexes sources by the state of their removals.
const indexRemoval = "removal"

// The values of indexRemoval. The last three are also the values of the label of atoll_deletions_waiting.
const (
	removalPossible = "possible"
	removalPending  = "pending"
	removalHeld     = "held"
	removalReleased = "released"
)

func removalIndexValues(source plan.Source) []string {
	if !source.MayHaveRemovals() {
		return nil
	}
	values := []string{removalPossible}
	for _, entry := range source.Ledger.Members {
		if entry.Removal == nil {
			continue
		}
		switch {
		case entry.Removal.State == v1alpha1.RemovalPending:
			values = append(values, removalPending)
		case removal.IsHeld(entry.Removal):
			values = append(values, removalHeld)
		default:
			values = append(values, removalReleased)
		}
	}
	return values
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
