package source

import (
	"slices"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/model"
	"github.com/atoll-federation/atoll/federation/internal/plan"
	"github.com/atoll-federation/atoll/federation/internal/rollout"
)

var (
	// syncedReasons are the reasons of Synced that every kind of source can have.
	syncedReasons = []string{
		v1alpha1.ReasonSynced, v1alpha1.ReasonProgressing, v1alpha1.ReasonPaused,
		v1alpha1.ReasonNoClusters, v1alpha1.ReasonInvalid, v1alpha1.ReasonMissingReference,
		v1alpha1.ReasonConflict, v1alpha1.ReasonFieldConflict, v1alpha1.ReasonClusterNotReady, v1alpha1.ReasonApplyFailed,
		v1alpha1.ReasonTerminating, v1alpha1.ReasonDeletionPending, v1alpha1.ReasonDeletionHeld,
	}
	// stuckReasons are the reasons of Scheduled for a workload that should move and can't.
	stuckReasons = []string{v1alpha1.ReasonNoReplacement, v1alpha1.ReasonFailoverExhausted, v1alpha1.ReasonAwaitingPurge}

	rolloutPhases = []v1alpha1.RolloutPhase{
		v1alpha1.RolloutProgressing, v1alpha1.RolloutAwaitingApproval, v1alpha1.RolloutComplete,
		v1alpha1.RolloutHalted, v1alpha1.RolloutRolledBack,
	}
)

func (c *Controller) registerMetrics() {
	factory := promauto.With(c.host.Metrics)
	c.evictions = factory.NewCounterVec(prometheus.CounterOpts{
		Name: "atoll_evictions_total",
		Help: "Evictions that have begun.",
	}, []string{"reason"})
	for _, reason := range []v1alpha1.EvictionReason{
		v1alpha1.EvictionApplicationFailure, v1alpha1.EvictionClusterFailure, v1alpha1.EvictionManual,
	} {
		c.evictions.WithLabelValues(string(reason))
	}

	for _, state := range []string{removalPending, removalHeld, removalReleased} {
		factory.NewGaugeFunc(prometheus.GaugeOpts{
			Name: "atoll_deletions_waiting",
			Help: "Sources with a removal or a prune that waits for its delay (pending), for approval (held), " +
				"or for a member, a rollout or a move (released).",
			ConstLabels: prometheus.Labels{"state": state},
		}, func() float64 { return float64(len(slices.Collect(c.sourcesWithRemoval(state)))) })
	}

	for _, wait := range []v1alpha1.MoveWait{v1alpha1.WaitReplacement, v1alpha1.WaitJobs, v1alpha1.WaitClaims} {
		factory.NewGaugeFunc(prometheus.GaugeOpts{
			Name:        "atoll_moves_waiting",
			Help:        "Sources with a move that waits for its replacement, for running Jobs, or for approval to delete claims.",
			ConstLabels: prometheus.Labels{"reason": string(wait)},
		}, func() float64 { return float64(len(slices.Collect(c.sourcesWithRemoval(string(wait))))) })
	}
	factory.NewGaugeFunc(prometheus.GaugeOpts{
		Name: "atoll_unexplained_objects",
		Help: "Objects that are held because their sources don't list them, and no recorded change explains why.",
	}, func() float64 { return float64(c.countUnexplained()) })

	c.registerRolloutMetrics()

	c.host.Metrics.MustRegister(
		c.namespaces.sourcesMetric(syncedReasons),
		c.addons.sourcesMetric(syncedReasons),
		c.workloads.sourcesMetric(append(slices.Clone(syncedReasons), v1alpha1.ReasonNamespaceNotSynced)),
		c.addons.healthMetric("atoll_addons", "Add-ons, by the health of their least healthy instance."),
		c.workloads.healthMetric("atoll_workloads", "Workloads, by the health of their least healthy instance."),
		c.workloads.countMetric(
			prometheus.NewDesc("atoll_workloads_stuck",
				"Workloads that should move and can't, by the reason of their Scheduled condition.", []string{"reason"}, nil),
			stuckReasons,
			func(s plan.Source) string {
				if reason := currentReason(s, v1alpha1.ConditionScheduled, ""); slices.Contains(stuckReasons, reason) {
					return reason
				}
				return ""
			},
		),
	)
}

func (c *Controller) registerRolloutMetrics() {
	byPhase := prometheus.NewDesc("atoll_rollouts",
		"Sources and profiles that have a strategy, by the phase of their rollout.", []string{"kind", "phase"}, nil)
	stalled := prometheus.NewDesc("atoll_rollouts_stalled",
		"Rollouts that have failed or can't go on without a user's action, by their reason.", []string{"kind", "reason"}, nil)
	c.host.Metrics.MustRegister(prometheus.CollectorFunc(func(out chan<- prometheus.Metric) {
		for kind, statuses := range c.rolloutsByKind() {
			phases, reasons := map[v1alpha1.RolloutPhase]float64{}, map[string]float64{}
			for _, status := range statuses {
				phases[status.Phase]++
				reasons[status.Reason]++
			}
			for _, phase := range rolloutPhases {
				out <- prometheus.MustNewConstMetric(byPhase, prometheus.GaugeValue, phases[phase], kind, string(phase))
			}
			for _, reason := range rollout.StalledReasons {
				out <- prometheus.MustNewConstMetric(stalled, prometheus.GaugeValue, reasons[reason], kind, reason)
			}
		}
	}))
}

// rolloutsByKind has an entry for every kind.
func (c *Controller) rolloutsByKind() map[string][]*v1alpha1.RolloutStatus {
	byKind := map[string][]*v1alpha1.RolloutStatus{
		model.KindNamespace: nil, model.KindWorkload: nil, model.KindAddon: nil, kindProfile: nil,
	}
	add := func(kind string, status *v1alpha1.RolloutStatus) {
		if status != nil {
			byKind[kind] = append(byKind[kind], status)
		}
	}
	for _, obj := range c.namespaces.informer.GetStore().List() {
		add(model.KindNamespace, obj.(*v1alpha1.FederatedNamespace).Status.Rollout)
	}
	for _, obj := range c.workloads.informer.GetStore().List() {
		add(model.KindWorkload, obj.(*v1alpha1.FederatedWorkload).Status.Rollout)
	}
	for _, obj := range c.addons.informer.GetStore().List() {
		add(model.KindAddon, obj.(*v1alpha1.FederatedAddon).Status.Rollout)
	}
	for _, obj := range c.profiles.informer.GetStore().List() {
		add(kindProfile, obj.(*v1alpha1.NamespaceProfile).Status.Rollout)
	}
	return byKind
}

func (c *Controller) countUnexplained() (count int) {
	for source := range c.sourcesWithRemoval(removalHeld) {
		for _, prune := range source.Inventory.Prunes {
			if prune.Cause == v1alpha1.PruneCauseUnexplained && prune.State == v1alpha1.RemovalHeld {
				count += len(prune.Objects)
			}
		}
	}
	return count
}

// sourcesMetric returns the series of atoll_sources for this kind.
func (r *Reconciler[T]) sourcesMetric(reasons []string) prometheus.Collector {
	desc := prometheus.NewDesc("atoll_sources", "Sources, by the reason of their Synced condition.",
		[]string{"reason"}, prometheus.Labels{"kind": r.kind})
	return r.countMetric(desc, reasons, func(s plan.Source) string {
		return currentReason(s, v1alpha1.ConditionSynced, v1alpha1.ReasonProgressing)
	})
}

// healthMetric returns a gauge that counts sources by the reason of their Healthy condition.
func (r *Reconciler[T]) healthMetric(name, help string) prometheus.Collector {
	var healths []string
	for _, health := range plan.HealthsWorstFirst {
		healths = append(healths, string(health))
	}
	return r.countMetric(prometheus.NewDesc(name, help, []string{"health"}, nil), healths, func(s plan.Source) string {
		return currentReason(s, v1alpha1.ConditionHealthy, string(v1alpha1.HealthUnknown))
	})
}

// countMetric returns a gauge that counts sources by one label. It counts at each scrape, so it can't drift from their
// statuses. Each of values has a series even while no source has it. Sources whose value is "" are not counted.
func (r *Reconciler[T]) countMetric(
	desc *prometheus.Desc, values []string, valueOf func(plan.Source) string,
) prometheus.Collector {
	return prometheus.CollectorFunc(func(out chan<- prometheus.Metric) {
		counts := map[string]int{}
		for _, value := range values {
			counts[value] = 0
		}
		for _, obj := range r.informer.GetStore().List() {
			counts[valueOf(r.adapter.Source(obj.(T)))]++
		}
		delete(counts, "")
		for value, count := range counts {
			out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, float64(count), value)
		}
	})
}

// currentReason returns the reason of a condition, or fallback if the condition is not about the current generation.
func currentReason(source plan.Source, conditionType, fallback string) string {
	if c := meta.FindStatusCondition(source.Conditions, conditionType); c != nil && c.ObservedGeneration == source.Generation {
		return c.Reason
	}
	return fallback
}
