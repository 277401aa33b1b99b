package report

import (
	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/config"
	"github.com/atoll-federation/atoll/federation/internal/plan"
	"github.com/atoll-federation/atoll/test/fixtures"
)

// testHost is the input of NewFleet.
type testHost struct {
	plan.Host
	ReadStatus
}

// newTestHost returns a host with the given members, on which a controller-manager is the leader.
func newTestHost(clusters ...*v1alpha1.Cluster) *testHost {
	h := &testHost{
		Host: plan.Host{
			Config:     config.Default(),
			Now:        fixtures.Now,
			Clusters:   map[string]*v1alpha1.Cluster{},
			Namespaces: map[string]*v1alpha1.FederatedNamespace{},
			Workloads:  map[string]*v1alpha1.FederatedWorkload{},
		},
		ReadStatus: ReadStatus{Lease: Lease{ConfigPublished: true, Leader: "replica-1", LastSeen: fixtures.Now}},
	}
	for _, c := range clusters {
		h.Clusters[c.Name] = c
	}
	return h
}

func (h *testHost) fleet() Fleet {
	return NewFleet(&h.Host, h.ReadStatus)
}
