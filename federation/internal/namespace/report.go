package namespace

import (
	"context"
	"slices"
	"time"

	"github.com/golang/glog"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/controller"
)

const (
	// A status waits statusGrace for the members' answers, so that a change costs the host one write and
	// not one for each member. It goes on waiting, up to maxStatusWait, for a lane that is busy but moving.
	statusGrace   = 2 * time.Second
	maxStatusWait = 30 * time.Second
)

// holdStatus returns how much longer a status should wait for answers that are still owed.
func (r *record) holdStatus(lastAnswer, now time.Time) time.Duration {
	if r.waitingSince.IsZero() {
		r.waitingSince = now
	}
	grace := max(r.waitingSince.Sub(now), lastAnswer.Sub(now)) + statusGrace
	return min(grace, r.waitingSince.Add(maxStatusWait).Sub(now))
}

// report writes the source's status if it has changed. News of a fault or a removal never waits.
func (c *Controller) report(ctx context.Context, r *record, source *v1alpha1.FederatedNamespace, o overview, lastAnswer, now time.Time) error {
	status := o.status(source, now)
	if equality.Semantic.DeepEqual(status, source.Status) {
		r.waitingSince = time.Time{}
		return nil
	}
	if o.awaitsAnswer && o.fault == nil && onlyAdds(source.Status.Ledger, status.Ledger) {
		if wait := r.holdStatus(lastAnswer, now); wait > 0 {
			c.queue.DeliverAfter(source.Name, wait)
			return nil
		}
	}
	updated := *source // shallow, since the client only encodes it
	updated.Status = status
	written, err := r.writer.Write(ctx, c.host.Client.FederationV1alpha1().FederatedNamespaces(), &updated)
	if !written {
		return err
	}
	r.waitingSince = time.Time{}
	was := meta.FindStatusCondition(source.Status.Conditions, v1alpha1.ConditionSynced)
	is := meta.FindStatusCondition(status.Conditions, v1alpha1.ConditionSynced)
	// A new hold outdates the command in the last event.
	newHold := is.Reason == v1alpha1.ReasonDeletionHeld && status.Ledger.Hold != source.Status.Ledger.Hold
	if newHold || isNews(was, is) {
		if isBraked(is.Reason) || bool(glog.V(1)) {
			glog.Infof("%s %s is %s: %s", kind, source.Name, is.Reason, is.Message)
		}
		c.host.Events.Event(source, controller.EventType(is), is.Reason, is.Message)
	}
	return nil
}

// onlyAdds reports whether a ledger differs from the stored one by no more than new members with no removal.
// To lose those in a crash is safe; to lose that a member was left behind is not.
func onlyAdds(stored, ledger v1alpha1.Ledger) bool {
	listed := sets.New[string]()
	for _, e := range stored.Members {
		listed.Insert(e.Name)
	}
	ledger.Members = slices.DeleteFunc(slices.Clone(ledger.Members), func(e v1alpha1.LedgerEntry) bool { return e.Removal == nil && !listed.Has(e.Name) })
	return equality.Semantic.DeepEqual(stored, ledger)
}

// isNews reports whether a change of Synced deserves an event: a problem or its end does. The ordinary
// way to Synced doesn't, since that would double the writes to the host.
func isNews(was, is *metav1.Condition) bool {
	if was == nil {
		return isProblem(is)
	}
	return is.Reason != was.Reason && (isProblem(was) || isProblem(is))
}

func isProblem(synced *metav1.Condition) bool {
	// A member's change of hosts is one event on its Cluster, and not one on every source.
	return !slices.Contains([]string{v1alpha1.ReasonSynced, v1alpha1.ReasonProgressing, v1alpha1.ReasonNotElectedLeader}, synced.Reason)
}
