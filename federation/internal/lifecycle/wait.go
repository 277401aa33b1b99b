package lifecycle

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
)

const (
	// A status waits statusGrace for the members' answers, so that a change costs the host one write and
	// not one for each member. It goes on waiting, up to maxStatusWait, for a lane that is busy but moving.
	statusGrace   = 2 * time.Second
	maxStatusWait = 30 * time.Second
)

// StatusWait holds one source's changed status back for answers that are still owed. Its zero value holds none.
type StatusWait struct {
	since time.Time
}

// Left returns how much longer the status should wait. lastAnswer is the latest sign of life from a lane that
// owes its answer.
func (w *StatusWait) Left(lastAnswer, now time.Time) time.Duration {
	if w.since.IsZero() {
		w.since = now
	}
	grace := max(w.since.Sub(now), lastAnswer.Sub(now)) + statusGrace
	return min(grace, w.since.Add(maxStatusWait).Sub(now))
}

// End says that the stored status is current.
func (w *StatusWait) End() {
	w.since = time.Time{}
}

// OnlyAdds reports whether a ledger differs from the stored one by no more than new members with no removal.
// To lose those in a crash is safe; to lose that a member was left behind is not.
func OnlyAdds(stored, ledger v1alpha1.Ledger) bool {
	listed := sets.New[string]()
	for _, e := range stored.Members {
		listed.Insert(e.Name)
	}
	ledger.Members = slices.DeleteFunc(slices.Clone(ledger.Members), func(e v1alpha1.LedgerEntry) bool { return e.Removal == nil && !listed.Has(e.Name) })
	return equality.Semantic.DeepEqual(stored, ledger)
}
