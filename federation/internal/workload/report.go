package workload

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/golang/glog"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/failover"
	"github.com/atoll-federation/atoll/federation/internal/lifecycle"
	"github.com/atoll-federation/atoll/federation/internal/synced"
)

// report writes the workload's status if it has changed, and then tells of what that has made true.
func (c *Controller) report(ctx context.Context, r *record, a *assessment) error {
	source, overview := a.source, a.overview()
	status := a.status(overview)
	if equality.Semantic.DeepEqual(status, source.Status) {
		r.wait.End()
		return nil
	}
	if lastAnswer, owed := a.answersOwed(overview); owed && a.mayWait(status) {
		if wait := r.wait.Left(lifecycle.MaxStatusWait, lastAnswer, a.now); wait > 0 {
			c.queue.BackfillAfter(keyOf(source), wait)
			return nil
		}
	}
	updated := *source // shallow, since the client only encodes it
	updated.Status = status
	written, err := r.writer.Write(ctx, c.Host.Client.FederationV1alpha1().FederatedWorkloads(source.Namespace), &updated)
	if written {
		r.wait.End()
		c.tell(r, a, status)
	}
	return err
}

// answersOwed returns the latest sign of life from a lane that still owes its answer, if there is such a lane.
func (a *assessment) answersOwed(o synced.Overview) (lastAnswer time.Time, owed bool) {
	for i := range a.members {
		m := &a.members[i]
		if m.role == failover.Run && len(o.Placed) > 0 && a.standingIn(m).Awaited() {
			if t := m.Lane.LastAnswer(); t.After(lastAnswer) {
				lastAnswer = t
			}
			owed = true
		}
	}
	return lastAnswer, owed
}

// mayWait reports whether a status has no news that a decision rests on, so that nothing is late for its waiting.
func (a *assessment) mayWait(status v1alpha1.FederatedWorkloadStatus) bool {
	stored := a.source.Status
	sameTimers := func(x, y v1alpha1.WorkloadCluster) bool {
		return len(x.Jobs) == len(y.Jobs) && (a.source.Spec.Failover == nil || x.UnhealthySince.Equal(y.UnhealthySince) && x.DownSince.Equal(y.DownSince))
	}
	return a.fault == nil && a.isStored && lifecycle.OnlyAdds(stored.Ledger, status.Ledger) &&
		equality.Semantic.DeepEqual(stored.Evictions, status.Evictions) && slices.EqualFunc(a.stored.Clusters, status.Clusters, sameTimers)
}

func (c *Controller) tell(r *record, a *assessment, status v1alpha1.FederatedWorkloadStatus) {
	stored := a.source.Status
	for _, e := range a.decision.Begun {
		message := fmt.Sprintf("evicted from %s (%s, purgeMode %s); %s", e.Cluster, e.Reason, e.PurgeMode, e.Message)
		glog.Infof("%s is %s", a.name, message)
		eventType := corev1.EventTypeWarning
		if e.Reason == v1alpha1.EvictionManual {
			eventType = corev1.EventTypeNormal
		}
		c.Tell(a.name, eventType, "Evicted", message)
		c.metrics.evictions.WithLabelValues(string(e.Reason)).Inc()
	}
	if !a.isFrozen() { // else Synced says the same
		c.TellOfCondition(a.name, v1alpha1.ConditionScheduled, stored.Conditions, status.Conditions, false)
	}
	if a.isFrozen() || status.Placed > 0 || len(status.Problems) > 0 {
		c.TellOfCondition(a.name, v1alpha1.ConditionSynced, stored.Conditions, status.Conditions, status.Ledger.Hold != stored.Ledger.Hold)
	}

	warning := a.stranded()
	shown := slices.ContainsFunc(stored.Conditions, func(c metav1.Condition) bool { return strings.Contains(c.Message, warning) })
	if warning != r.warned && !shown {
		c.Tell(a.name, corev1.EventTypeWarning, "DependenciesStayBehind", warning)
	}
	r.warned = warning
}

// answeredRequests returns the annotations that ask for an eviction which has begun, or has no copy to evict.
func (a *assessment) answeredRequests() (keys []string) {
	for _, member := range a.decision.Answered {
		keys = append(keys, v1alpha1.AnnotationEvictPrefix+member)
	}
	return keys
}
