package plan

import (
	"github.com/atoll-federation/atoll/federation/internal/bundle"
	"github.com/atoll-federation/atoll/federation/internal/manifest"
	"github.com/atoll-federation/atoll/federation/internal/render"
)

// usedKinds returns the kinds of the objects that the stored status says the source has in members.
func (p *Plan) usedKinds() manifest.Kinds {
	return manifest.KindsOf(listedAndPruned(p.source.Inventory))
}

// loadKinds sets the kinds that the workload may have, and that may be deleted for it, beyond the controller-manager's flag.
//
// An object whose kind is no longer allowed can still be dropped and deleted, or a Role would stay in the members for good.
// While the namespace is missing, the kinds that are in use also stay allowed.
func (w *workloadPlanner) loadKinds() {
	cfg := w.in.Config
	if len(cfg.WorkloadKinds) == 0 {
		return
	}
	inUse := w.usedKinds().Without(cfg.ManagedWorkloadKinds())
	w.extraKinds = render.ExtraWorkloadKinds(w.namespace.object, w.in.Profile).Without(cfg.WorkloadKinds)
	if w.namespace.missing != nil {
		w.extraKinds = inUse
	}
	w.deletableKinds = w.extraKinds.Union(inUse)
}

func (w *workloadPlanner) allowedKinds() manifest.Kinds {
	return render.WorkloadKinds(w.in.Config.WorkloadKinds, w.extraKinds)
}

// removal returns the bundle that deletes the workload from a member.
func (w *workloadPlanner) removal(withClaims bool) *bundle.Bundle {
	return render.WorkloadRemoval(w.owner, withClaims, w.deletableKinds, w.usedKinds())
}
