package namespace

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/lifecycle"
)

// report writes the source's status if it has changed. News of a fault or a removal never waits.
func (c *Controller) report(ctx context.Context, r *record, source *v1alpha1.FederatedNamespace, o overview, lastAnswer, now time.Time) (heldBack bool, err error) {
	status := o.status(source, now)
	if equality.Semantic.DeepEqual(status, source.Status) {
		r.wait.End()
		return false, nil
	}
	if o.awaited > 0 && o.Fault == nil && lifecycle.OnlyAdds(source.Status.Ledger, status.Ledger) {
		if wait := r.wait.Left(lifecycle.WaitLimit(source.Status.Conditions, status.Conditions), lastAnswer, now); wait > 0 {
			c.queue.BackfillAfter(source.Name, wait)
			return true, nil
		}
	}
	updated := *source // shallow, since the client only encodes it
	updated.Status = status
	written, err := r.writer.Write(ctx, c.host.Client.FederationV1alpha1().FederatedNamespaces(), &updated)
	if !written {
		return false, err
	}
	r.wait.End()
	c.TellOfCondition(Source(source.Name), v1alpha1.ConditionSynced, source.Status.Conditions, status.Conditions, status.Ledger.Hold != source.Status.Ledger.Hold)
	return false, nil
}
