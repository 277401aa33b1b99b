package synced

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/text"
)

// Fault is why a source, or a part of it, can't be had as it is written, in any member.
type Fault struct {
	// Reason is Invalid or MissingReference.
	Reason, Message string
}

// Invalid returns the Fault of bad input.
func Invalid(err error) *Fault {
	return &Fault{v1alpha1.ReasonInvalid, err.Error()}
}

// Overview is how a source stands in the whole fleet.
type Overview struct {
	// Placed is sorted by member. If it is empty, WhyNone says why.
	Placed  []Standing
	WhyNone string
	// Evicted are the members that a workload's eviction is at work in. Only their problems count.
	Evicted []Standing
	// Remarks are about what is allowed, but is more likely a slip.
	Remarks []string

	// Fault is set while the members keep the last good wish, and UnusableCopies while they get all the rest.
	Fault, UnusableCopies *Fault
	Paused                bool

	Ledger  v1alpha1.Ledger
	Leaving []Leaving
	Delay   time.Duration
}

// Report is what an Overview puts into a status.
type Report struct {
	Placed, Synced int32
	Problems       []v1alpha1.Problem
	// Reason and Message are those of Synced.
	Reason, Message string
}

// Report sums the overview up.
func (o Overview) Report(source Subject) (r Report) {
	var problems []v1alpha1.Problem
	// With a fault, there is no valid wish for a member to be in sync with.
	if o.Fault == nil {
		for _, s := range o.Placed {
			r.Placed++
			if s.InSync() {
				r.Synced++
			}
			problems = append(problems, s.problems()...)
		}
		for _, s := range o.Evicted {
			problems = append(problems, s.problems()...)
		}
	}
	for _, l := range o.Leaving {
		problems = append(problems, l.problems(source, o.Ledger, o.Delay)...)
	}
	r.Problems = shortlist(problems)
	r.Reason, r.Message = o.summary(r, source.DeletionTimestamp != nil)
	return r
}

func (o Overview) summary(r Report, deleting bool) (reason, message string) {
	switch {
	case o.Fault != nil && len(o.Leaving) > 0:
		return o.Fault.Reason, "a removal waits for this to be mended (see status.problems): " + o.Fault.Message
	case o.Fault != nil:
		return o.Fault.Reason, o.Fault.Message
	}
	// Each finding adds to the message, and the first one gives the reason.
	parts := []string{fmt.Sprintf("%d of %d members in sync", r.Synced, r.Placed)}
	found := func(r, words string) { reason, parts = cmp.Or(reason, r), append(parts, words) }
	switch {
	case deleting:
		parts[0] = fmt.Sprintf("being deleted, and still in %d of its members", len(o.Leaving))
	case len(o.Placed) == 0:
		parts = nil
	}
	if o.Paused {
		found(v1alpha1.ReasonPaused, "paused, so nothing is written or deleted")
	}
	if deleting && len(o.Leaving) == 0 {
		found(v1alpha1.ReasonProgressing, "it waits only for other finalizers")
	}
	if len(o.Placed) == 0 && !deleting {
		found(v1alpha1.ReasonNoClusters, o.WhyNone)
	}
	if len(r.Problems) > 0 {
		lead := r.Problems[0]
		if o.UnusableCopies != nil && !IsBraked(lead.Reason) {
			reason = cmp.Or(reason, o.UnusableCopies.Reason)
		}
		found(lead.Reason, fmt.Sprintf("%s: %s", strings.TrimSpace(lead.Cluster+" "+lead.Object), lead.Message))
	}
	if o.UnusableCopies != nil {
		found(o.UnusableCopies.Reason, o.UnusableCopies.Message)
	}
	return cmp.Or(reason, v1alpha1.ReasonSynced), strings.Join(append(parts, o.Remarks...), "; ")
}

// Slips returns the Remarks on names in clusterNames that no Cluster has, and on overrides that select no member.
func Slips(unregistered, idleOverrides []string) (remarks []string) {
	if len(unregistered) > 0 {
		remarks = append(remarks, "named in clusterNames but not registered: "+text.List(unregistered))
	}
	if len(idleOverrides) > 0 {
		remarks = append(remarks, "overrides that select no member: "+text.List(idleOverrides))
	}
	return remarks
}

// IsBraked reports whether a reason says that a removal waits.
func IsBraked(reason string) bool {
	return reason == v1alpha1.ReasonDeletionHeld || reason == v1alpha1.ReasonDeletionPending
}

// WithCondition returns a copy of conditions with one set. It is True if its reason is its type, and Unknown if
// its reason is.
func WithCondition(conditions []metav1.Condition, conditionType, reason, message string, generation int64, now time.Time) []metav1.Condition {
	condition := metav1.Condition{
		Type: conditionType, Status: metav1.ConditionFalse, Reason: reason, Message: text.Message(message),
		ObservedGeneration: generation, LastTransitionTime: metav1.NewTime(now),
	}
	switch reason {
	case conditionType:
		condition.Status = metav1.ConditionTrue
	case string(metav1.ConditionUnknown):
		condition.Status = metav1.ConditionUnknown
	}
	conditions = slices.Clone(conditions)
	meta.SetStatusCondition(&conditions, condition)
	return conditions
}
