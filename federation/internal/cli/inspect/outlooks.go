package inspect

import (
	"maps"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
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
		all[namespace.Source(name)] = outlook
	}
	for key, w := range o.Workloads {
		all[delivery.NewSource(delivery.KindOfWorkloads, key)] = namespace.Outlook{Intents: w.Intents, Reason: w.Reason, Message: w.Message, Frozen: w.Frozen, Remarks: w.Remarks}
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
		Members: s.members(), Namespaces: caughtUp(s.Sources, baselines), Baselines: baselines, Sources: s.Workloads,
	}
	if s.HasOrigins {
		snapshot.Origins = s.origins()
	}
	return workload.Foresee(snapshot, earlier)
}

// caughtUp returns the sources as they are once the controller has reported on their latest change. Until then it
// moves none of their workloads, but a forecast must not stop there.
func caughtUp(sources map[string]*v1alpha1.FederatedNamespace, baselines map[string]namespace.Outlook) map[string]*v1alpha1.FederatedNamespace {
	sources = maps.Clone(sources)
	for name, source := range sources {
		reported := *source
		if source.Status.ObservedGeneration != source.Generation {
			reported.Status.ObservedGeneration, reported.Status.Problems = source.Generation, nil
		}
		reported.Status.Placed = 0
		for _, intent := range baselines[name].Intents {
			if intent.Removal == nil && !baselines[name].Frozen {
				reported.Status.Placed++
			}
		}
		sources[name] = &reported
	}
	return sources
}
