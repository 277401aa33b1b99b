package removal

import (
	"crypto/sha256"
	"fmt"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
)

// advance moves each removal on by at most one state, and drops those that are complete.
func (b Brake) advance(entries []entry, lastHold string, source Source, now time.Time) (d Decision) {
	crowded := sync.OnceValue(b.BudgetExceeded)
	var held, grown bool
	for _, e := range entries {
		if r := e.Removal; r != nil {
			if e.isComplete() {
				continue
			}
			before := r.State
			*r = b.next(e, e.isApproved(lastHold, source), crowded, now)
			held = held || IsHeld(r)
			grown = grown || IsHeld(r) && (e.changed || r.State != before)
			if r.Since != nil && (d.RequeueAt.IsZero() || r.Since.Add(b.Delay).Before(d.RequeueAt)) {
				d.RequeueAt = r.Since.Add(b.Delay)
			}
		}
		d.Ledger.Members = append(d.Ledger.Members, e.LedgerEntry)
	}
	switch {
	case grown || held && lastHold == "":
		d.Ledger.Hold = newHold(lastHold, source, now)
	case held:
		d.Ledger.Hold = lastHold
	}
	return d
}

// next returns the removal after one step. The first rule that applies wins.
func (b Brake) next(e entry, approved bool, crowded func() bool, now time.Time) v1alpha1.Removal {
	r := *e.Removal
	become := func(state v1alpha1.RemovalState) v1alpha1.Removal {
		return v1alpha1.Removal{Cause: r.Cause, Policy: r.Policy, State: state}
	}
	switch {
	case approved && r.State == v1alpha1.RemovalHeld:
		return become(v1alpha1.RemovalReleased)
	case approved:
		return become(v1alpha1.RemovalReleasedWithClaims)
	case IsHeld(&r):
		return r
	case isReleased(&r) && e.stopped:
		// Whoever pulled the cord gets the whole delay again afterwards.
		return become(v1alpha1.RemovalPending)
	case r.State == v1alpha1.RemovalReleased && e.lane == FoundPVCs:
		return become(v1alpha1.RemovalHeldForClaims)
	case isReleased(&r):
		return r
	case crowded():
		return become(v1alpha1.RemovalHeld)
	case e.stopped:
		return become(v1alpha1.RemovalPending)
	case r.Since == nil:
		// A stored time has whole seconds, and must not be early.
		r.Since = new(metav1.NewTime(now.Truncate(time.Second).Add(time.Second)))
	case !now.Before(r.Since.Add(b.Delay)):
		return become(v1alpha1.RemovalReleased)
	}
	return r
}

func (e entry) isComplete() bool {
	return isReleased(e.Removal) && e.lane == Removed
}

func (e entry) isApproved(hold string, source Source) bool {
	return IsHeld(e.Removal) && !e.changed && !e.stopped && hold != "" && source.Annotations[v1alpha1.AnnotationApproveDeletion] == hold
}

// newHold returns a name that no earlier hold had, so that an approval that is left in place, or in git,
// approves nothing else. Its prefix keeps YAML from taking it for a number.
func newHold(last string, source Source, now time.Time) string {
	approved := source.Annotations[v1alpha1.AnnotationApproveDeletion]
	sum := sha256.Sum256(fmt.Appendln(nil, last, approved, source.UID, source.ResourceVersion, now.UnixNano()))
	return fmt.Sprintf("hold-%x", sum[:5])
}
