package plan

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/failover"
)

// HealthsWorstFirst lists the values of an instance's health, from the worst to the best.
var HealthsWorstFirst = []v1alpha1.Health{
	v1alpha1.HealthUnhealthy, v1alpha1.HealthUnknown, v1alpha1.HealthDegraded, v1alpha1.HealthHealthy,
}

func compareHealth(a, b v1alpha1.WorkloadCluster) int {
	return cmp.Compare(slices.Index(HealthsWorstFirst, a.Health), slices.Index(HealthsWorstFirst, b.Health))
}

// healthyCondition counts the Healthy instances, and returns the health of the least healthy one.
func healthyCondition(entries []v1alpha1.WorkloadCluster) (healthy int32, _ v1alpha1.Health, message string) {
	if len(entries) == 0 {
		return 0, v1alpha1.HealthUnknown, "it is placed in no member"
	}
	for _, entry := range entries {
		if entry.Health == v1alpha1.HealthHealthy {
			healthy++
		}
	}
	worst := slices.MinFunc(entries, compareHealth)
	message = fmt.Sprintf("Healthy in %d of %d members", healthy, len(entries))
	if worst.Health != v1alpha1.HealthHealthy {
		message += "; " + worst.Name + ": " + worst.Message
	}
	return healthy, worst.Health, message
}

// instanceReadiness returns nil for an instance that is Healthy. Any other is stalled once it has had its time to start.
func (w *instancePlanner) instanceReadiness(m memberResult, entry *v1alpha1.WorkloadCluster, policy failover.Policy) *readiness {
	if entry.Health == v1alpha1.HealthHealthy {
		return nil
	}
	r := &readiness{reason: string(entry.Health), message: entry.Name + ": " + entry.Message}
	if entry.Health == v1alpha1.HealthUnknown {
		r.reason = v1alpha1.ReasonProgressing
		return r
	}
	if entry.StartingSince != nil {
		started := entry.StartingSince.Add(policy.Startup)
		r.isStalled = !w.in.Now.Before(started)
		if !r.isStalled {
			w.requeueAt(started)
		}
	} else {
		r.isStalled = entry.Health == v1alpha1.HealthUnhealthy && entry.Revision != ""
	}
	if m.result.Health != nil {
		r.isStalled = r.isStalled || m.inSync() && m.result.Health.Failed
	} else {
		// After a restart, the stored status stands until the member has reported again.
		stored := currentCondition(w.source.Conditions, v1alpha1.ConditionStalled, w.source.Generation)
		r.isStalled = r.isStalled || stored != nil && stored.Reason == r.reason
	}
	return r
}
