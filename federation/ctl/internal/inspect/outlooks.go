package inspect

import (
	"github.com/atoll-federation/atoll/federation/ctl/internal/ref"
	"github.com/atoll-federation/atoll/federation/internal/delivery"
	"github.com/atoll-federation/atoll/federation/internal/namespace"
	"github.com/atoll-federation/atoll/federation/internal/workload"
)

// NoWorkloads says what it means if a State has no WorkloadKinds.
const NoWorkloads = "the controller-manager is of a release that has no workloads"

// Outlooks are what the controller makes of the sources of both kinds, each by its key.
type Outlooks struct {
	Namespaces map[string]namespace.Outlook
	Workloads  map[string]workload.Outlook
}

// ForeseeAll is Foresee for namespaces, and then for their workloads. earlier may be the zero value.
func (s *State) ForeseeAll(earlier Outlooks) Outlooks {
	baselines := s.Foresee(earlier.Namespaces)
	return Outlooks{baselines, s.foreseeWorkloads(baselines, earlier.Workloads)}
}

// BySource returns what the two kinds of outlook have in common.
func (o Outlooks) BySource() map[delivery.Source]namespace.Outlook {
	all := make(map[delivery.Source]namespace.Outlook, len(o.Namespaces)+len(o.Workloads))
	for name, outlook := range o.Namespaces {
		all[delivery.NewSource(ref.Source.APIName(), name)] = outlook
	}
	for key, w := range o.Workloads {
		all[delivery.NewSource(ref.Workload.APIName(), key)] = namespace.Outlook{Intents: w.Intents, Reason: w.Reason, Message: w.Message, Frozen: w.Frozen, Remarks: w.Remarks}
	}
	return all
}

func (s *State) foreseeWorkloads(baselines map[string]namespace.Outlook, earlier map[string]workload.Outlook) map[string]workload.Outlook {
	flags := s.Controller.Settings
	snapshot := workload.Snapshot{
		Options: workload.Options{
			Kinds: s.WorkloadKinds, DeletionDelay: flags.DeletionDelay.Duration, MaxPendingDeletions: flags.MaxPendingDeletions,
			EvictionRate: flags.EvictionRate, UnhealthyThreshold: flags.UnhealthyClusterThreshold,
		},
		Federation: flags.FederationName, HostID: s.HostID, Now: s.Now,
		Members: s.members(), Namespaces: s.Sources, Baselines: baselines, Sources: s.Workloads,
	}
	if s.HasOrigins {
		snapshot.Origins = s.origins()
	}
	return workload.Foresee(snapshot, earlier)
}
