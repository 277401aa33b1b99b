package namespace

import (
	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/delivery"
	"github.com/atoll-federation/atoll/federation/internal/removal"
	"github.com/atoll-federation/atoll/federation/internal/synced"
)

// recall reads back from the source's status how it stood in one member when the last controller-manager
// ended. sameWish is whether that status was written for the members, profiles and copies of now. What
// the status can't vouch for is pending.
func recall(source *v1alpha1.FederatedNamespace, member string, sameWish bool) delivery.Result {
	status := source.Status
	if status.ObservedGeneration != source.Generation || !sameWish {
		return delivery.Result{}
	}
	troubled := map[string]bool{}
	stored := removal.Decision{Ledger: status.Ledger}
	for _, p := range status.Problems {
		if stored.Of(p.Cluster) == nil {
			troubled[p.Cluster] = true
		}
	}
	if listIsCut := int(status.Synced)+len(troubled) != int(status.Placed); listIsCut && !troubled[member] {
		return delivery.Result{}
	}
	return synced.Recall(status.Problems, member)
}
