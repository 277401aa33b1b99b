package removal

import (
	"sync"
	"time"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
)

// Brake is the deletion brake, which every removal must pass before it is released.
type Brake struct {
	Delay Delay
	// BudgetExceeded reports whether too many sources have a pending removal, including this one. Decide calls it at most
	// once, and only if this source has such a removal.
	BudgetExceeded func() bool
}

// advance moves each removal forward by at most one state, and drops those that are complete.
func (b Brake) advance(entries []entry, lastHold string, source Source, now time.Time) Decision {
	b.BudgetExceeded = sync.OnceValue(b.BudgetExceeded)
	var d Decision
	var anyHeld, newlyHeld bool
	for _, e := range entries {
		if e.Removal != nil {
			if e.isComplete() {
				continue
			}
			next := b.next(e, e.isApproved(lastHold, source), now)
			if IsHeld(&next) {
				anyHeld = true
				newlyHeld = newlyHeld || e.changed || next.State != e.Removal.State
			}
			d.RequeueAt = b.Delay.earliestEnd(d.RequeueAt, next.Since)
			e.Removal = &next
		}
		d.Ledger.Members = append(d.Ledger.Members, e.LedgerEntry)
	}

	// An approval covers only what was held when the hold got its name, so a hold that grows gets a new name.
	switch {
	case newlyHeld, anyHeld && lastHold == "":
		d.Ledger.Hold = NewHold(lastHold, source, now)
	case anyHeld:
		d.Ledger.Hold = lastHold
	}
	return d
}

// next returns an entry's removal after one step. The first rule that applies wins.
func (b Brake) next(e entry, approved bool, now time.Time) v1alpha1.Removal {
	r := *e.Removal
	inState := func(state v1alpha1.RemovalState) v1alpha1.Removal {
		return v1alpha1.Removal{Cause: r.Cause, Policy: r.Policy, State: state}
	}
	switch {
	case approved && r.State == v1alpha1.RemovalHeld:
		// Approving a bulk deletion doesn't approve the deletion of PersistentVolumeClaims.
		return inState(v1alpha1.RemovalReleased)
	case approved:
		return inState(v1alpha1.RemovalReleasedWithClaims)
	case e.preapproved && !e.stopped && (r.State == v1alpha1.RemovalPending || r.State == v1alpha1.RemovalHeld):
		return inState(v1alpha1.RemovalReleased)
	case IsHeld(&r):
		return r
	case isReleased(&r) && e.stopped:
		// Resuming restarts the deletion delay.
		return inState(v1alpha1.RemovalPending)
	case r.State == v1alpha1.RemovalReleased && e.lane == FoundPVCs:
		return inState(v1alpha1.RemovalHeldForClaims)
	case isReleased(&r):
		return r
	case b.BudgetExceeded():
		return inState(v1alpha1.RemovalHeld)
	case e.stopped:
		return inState(v1alpha1.RemovalPending)
	}
	r.Since = b.Delay.advance(r.Since, now)
	if r.Since == nil {
		r.State = v1alpha1.RemovalReleased
	}
	return r
}

func (e entry) isComplete() bool {
	return isReleased(e.Removal) && e.lane == Removed
}

// isApproved reports whether the source's annotation approves the entry's removal exactly as the given hold showed it.
func (e entry) isApproved(hold string, source Source) bool {
	return source.ApprovesIn(hold, e.Name) && IsHeld(e.Removal) && !e.changed && !e.stopped
}
