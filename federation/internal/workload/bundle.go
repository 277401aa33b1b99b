package workload

import (
	"slices"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/delivery"
	"github.com/atoll-federation/atoll/federation/internal/manifest"
)

// recipe is all that makes one member's bundle differ from another's.
type recipe struct {
	owner   delivery.Owner
	variant *variant
	copies  *copies
	// shares is nil unless the replica mode is Divided.
	shares          map[string]int32
	isHost, evicted bool
}

// rendered is a bundle, and the digests under which a status knows it.
type rendered struct {
	bundle *delivery.Bundle
	// revision covers the manifests, whose change is a rollout. digest covers the copies too, by versions that
	// tell nothing of their data.
	revision, digest string
}

// bundleCache lets members, and syncs, share bundles. It keeps those that this sync or the last has asked for.
type bundleCache struct {
	now, before map[string]rendered
}

func (c *bundleCache) age() {
	c.now, c.before = map[string]rendered{}, c.now
}

func (w *wish) render(r recipe) (rendered, error) {
	if r.variant.err != nil {
		return rendered{}, r.variant.err
	}
	unmanaged := w.spec.Scheduling.ReplicaMode == v1alpha1.ReplicaModeUnmanaged
	revision := digestOf(r.variant.digest, r.shares)
	digest := digestOf(revision, r.copies.versions, r.owner, unmanaged, r.isHost, r.evicted)
	out, known := w.bundles.now[digest]
	if !known {
		out, known = w.bundles.before[digest]
	}
	if !known {
		bundle, err := newBundle(r, unmanaged)
		if err != nil {
			return rendered{}, err
		}
		out = rendered{bundle, revision, digest}
	}
	w.bundles.now[digest] = out
	return out, nil
}

// newBundle spares the copies on the host, where each is its own origin.
func newBundle(r recipe, unmanaged bool) (*delivery.Bundle, error) {
	h := headerOf(r.owner)
	h.UnmanagedReplicas, h.Evicted, h.Spared = unmanaged, r.evicted, append(h.Spared, r.copies.dispensable...)
	objects := slices.Clone(r.variant.objects)
	if r.shares != nil {
		objects = withReplicas(objects, r.shares)
	}
	for i, c := range r.copies.wished {
		switch origin := r.copies.origins[i]; {
		case origin == nil || origin.Refusal != nil:
			h.Lacking = append(h.Lacking, c.Ref)
		case r.isHost:
			h.Spared = append(h.Spared, c.Ref)
		default:
			objects = append(objects, origin.Copy)
		}
	}
	return delivery.NewBundle(h, objects...)
}

func newRemoval(owner delivery.Owner) *delivery.Bundle {
	owner.Adopt = false
	h := headerOf(owner)
	h.Removal = delivery.Workload
	return delivery.NewRemoval(h)
}

func headerOf(owner delivery.Owner) delivery.Header {
	return delivery.Header{Owner: owner, Spared: []manifest.Ref{{GroupKind: manifest.Namespace, Name: owner.Namespace}}}
}
