package lifecycle

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
)

const (
	// A status waits statusGrace for the members' answers, so that a change costs the host one write and
	// not one for each member.
	statusGrace = 2 * time.Second
	// MaxStatusWait is how long it goes on waiting for a lane that is busy but moving.
	MaxStatusWait = 30 * time.Second
	// maxIdleWait takes its place if the status would only say that it waits, and corrects no claim.
	maxIdleWait = 10 * time.Minute
)

// StatusWait holds one source's changed status back for answers that are still owed. Its zero value holds none.
type StatusWait struct {
	since time.Time
}

// Left returns how long the status should wait before it is looked at again. lastAnswer is the latest sign of life
// from a lane that owes its answer. The looks get rarer, or a long backfill would be spent on them, but never so
// rare that a problem would be found later than it may be told.
func (w *StatusWait) Left(limit time.Duration, lastAnswer, now time.Time) time.Duration {
	if w.since.IsZero() {
		w.since = now
	}
	waited := now.Sub(w.since)
	if now.Sub(lastAnswer) >= statusGrace {
		return statusGrace - waited
	}
	return min(max(statusGrace, waited), MaxStatusWait, limit-waited)
}

// End says that the stored status is current.
func (w *StatusWait) End() {
	w.since = time.Time{}
}

// WaitLimit returns how long the conditions in wished may wait to replace those that are stored. It is for a status
// that has no news beside Synced, which a workload's health would be.
func WaitLimit(stored, wished []metav1.Condition) time.Duration {
	was, is := meta.FindStatusCondition(stored, v1alpha1.ConditionSynced), meta.FindStatusCondition(wished, v1alpha1.ConditionSynced)
	claims := was != nil && was.ObservedGeneration == is.ObservedGeneration && was.Reason != v1alpha1.ReasonProgressing
	if is.Reason == v1alpha1.ReasonProgressing && !claims {
		return maxIdleWait
	}
	return MaxStatusWait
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
