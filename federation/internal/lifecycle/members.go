package lifecycle

import (
	"slices"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/controller/cluster"
	"github.com/atoll-federation/atoll/federation/internal/delivery"
	"github.com/atoll-federation/atoll/federation/internal/placement"
	"github.com/atoll-federation/atoll/federation/internal/removal"
)

// Candidate returns a member as placement sees it.
func Candidate(t delivery.Target) placement.Candidate {
	return placement.Candidate{Name: t.Name, Labels: t.Labels, Region: t.Region, Duplicate: t.Reason == v1alpha1.ReasonDuplicateCluster}
}

// Members returns members as a removal sees them, with nothing in their lanes.
func Members(targets []delivery.Target) []removal.Member {
	members := make([]removal.Member, len(targets))
	for i, t := range targets {
		members[i] = removal.Member{Candidate: Candidate(t), UID: t.UID, ClusterID: t.ID, Paused: t.Paused, Standby: t.Election == cluster.Standby}
	}
	return members
}

// LaneState takes what Lane.Has returns.
func LaneState(bundle *delivery.Bundle, result delivery.Result) removal.LaneState {
	switch {
	case bundle == nil:
	case bundle.Removal == "":
		return removal.Serving
	case result.Synced():
		return removal.Removed
	case slices.ContainsFunc(result.Problems, func(p delivery.Problem) bool { return p.Reason == v1alpha1.ReasonDeletionHeld }):
		return removal.FoundClaims
	}
	return removal.Nothing
}
