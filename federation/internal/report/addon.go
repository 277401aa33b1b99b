package report

import (
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/plan"
)

// addonView reads an add-on's status as that of a workload which never moves.
func (b builder) addonView(addon *v1alpha1.FederatedAddon) SourceView {
	status := addon.Status
	s := newSourceView(plan.AddonSource(addon))
	s.rule = compilePlacement(addon.Spec.Placement)
	// An add-on's MissingReference is about a copy or its strategy.
	s.specInvalid = s.Reason == Invalid && status.Synced == 0
	return b.withInstances(s, v1alpha1.FederatedWorkloadStatus{
		Placed:   status.Placed,
		Synced:   status.Synced,
		Clusters: slices.Concat(status.Clusters, b.unlistedInstances(&s, status)),
		Problems: status.Problems,
	})
}

// unlistedInstances returns the instances for which status.clusters has no room. It leaves out the healthiest.
func (b builder) unlistedInstances(s *SourceView, status v1alpha1.FederatedAddonStatus) []v1alpha1.WorkloadCluster {
	if int(status.Placed) <= len(status.Clusters) || s.rule == nil {
		return nil
	}
	listed := sets.New[string]()
	health := v1alpha1.HealthUnknown
	for _, c := range status.Clusters {
		listed.Insert(c.Name)
		if c.Health == v1alpha1.HealthHealthy {
			health = c.Health
		}
	}
	var unlisted []v1alpha1.WorkloadCluster
	for _, m := range b.fleet.Members {
		if !listed.Has(m.Name) && s.rule.Matches(m.Model) {
			unlisted = append(unlisted, v1alpha1.WorkloadCluster{Name: m.Name, Health: health})
		}
	}
	return unlisted
}
