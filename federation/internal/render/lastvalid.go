package render

import (
	"slices"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/bundle"
	"github.com/atoll-federation/atoll/federation/internal/config"
	"github.com/atoll-federation/atoll/federation/internal/manifest"
)

// LastValidNamespace renders the last valid revisions of a namespace whose spec or profiles are now invalid. The access
// that those have revoked since is left out. It returns nil if the revisions can't be rendered.
func LastValidNamespace(
	source *v1alpha1.FederatedNamespace, last Revisions, latestProfile func(name string) *Profile, cfg *config.Config,
) *Namespace {
	valid := &v1alpha1.FederatedNamespace{ObjectMeta: source.ObjectMeta}
	if len(last) == 0 || last[0].decode(&valid.Spec) != nil || !slices.Equal(valid.Spec.Profiles, last.ProfileNames()) {
		return nil
	}
	copyNamespacePolicies(&valid.Spec, source.Spec)
	valid.Spec.WorkloadKinds = nil // they may be what is invalid, and are no part of a bundle

	// An override may depend on what was revoked. The revisions then stay in force as they are.
	revoked, profiles := revokeInNamespace(*valid, last[1:], source, latestProfile)
	n, specErr := newStoredNamespace(revoked, profiles, cfg, Compose)
	if specErr != nil {
		n, specErr = newStoredNamespace(valid, last[1:], cfg, Compose)
	}
	if specErr != nil {
		return nil
	}
	n.Name = lastValidPrefix + n.Name
	return n
}

// newStoredNamespace renders what was valid when it was stored. Some of its kinds may no longer be allowed.
func newStoredNamespace(
	source *v1alpha1.FederatedNamespace, revisions Revisions, cfg *config.Config, compose composeFunc,
) (*Namespace, *SpecError) {
	permissive := *cfg
	permissive.NamespaceKinds = withKindsOf(cfg.NamespaceKinds, source.Spec.Manifests)
	profiles := make([]*Profile, len(revisions))
	for i, revision := range revisions {
		profiles[i] = revision.profile()
	}
	n, specErr := newNamespace(source, profiles, &permissive, compose)
	if specErr == nil {
		n.DisallowedKinds = n.Contents.kindsOutside(cfg.NamespaceKinds)
	}
	return n, specErr
}

// newStoredWorkload is newStoredNamespace for a workload.
func newStoredWorkload(source *v1alpha1.FederatedWorkload, kinds manifest.Kinds) (*Workload, *SpecError) {
	w, specErr := NewWorkload(source, withKindsOf(kinds, source.Spec.Manifests))
	if specErr == nil {
		w.DisallowedKinds = w.Contents.kindsOutside(kinds)
	}
	return w, specErr
}

// lastValid returns the last valid revision of a profile that is now invalid, without the access that it has revoked since.
func (p *Profile) lastValid(last *Revision) *Revision {
	var from revocable
	if last.decode(&from) != nil {
		return last
	}
	to := from
	to.Manifests = revokeAccess(refsOf, from.Manifests, p.manifests, refsOf(p.manifests))
	return p.share(Revocation{from: from, to: to}.Apply(last))
}

// LastValidWorkload is LastValidNamespace for a workload.
func LastValidWorkload(source *v1alpha1.FederatedWorkload, last Revisions, kinds manifest.Kinds) *Workload {
	valid := v1alpha1.FederatedWorkload{ObjectMeta: source.ObjectMeta}
	if len(last) == 0 || last[0].decode(&valid.Spec) != nil {
		return nil
	}
	revoked := valid
	revoked.Spec.Manifests = revokeAccess(refsOf, valid.Spec.Manifests, source.Spec.Manifests, nil)
	revoked.Spec.Overrides = withoutRevokedTargets(valid.Spec.Overrides, revoked.Spec.Manifests)
	return firstValid(kinds, newStoredWorkload, &revoked, &valid)
}

// firstValid returns the first of some candidates that renders, named as a last valid revision. It returns nil if none does.
func firstValid[S, C any](settings C, render func(*S, C) (*Workload, *SpecError), candidates ...*S) *Workload {
	for _, candidate := range candidates {
		w, specErr := render(candidate, settings)
		if specErr == nil {
			w.Name = lastValidPrefix + w.Name
			return w
		}
	}
	return nil
}

// kindsOutside returns the kinds of the manifests that are not among the allowed ones.
func (c *Contents) kindsOutside(allowed manifest.Kinds) (others manifest.Kinds) {
	for _, it := range c.items[1:] {
		if !it.isCopy && !slices.Contains(allowed, it.GroupKind) && !slices.Contains(others, it.GroupKind) {
			others = append(others, it.GroupKind)
		}
	}
	return others
}

// lastValidPrefix keeps the name of a last valid revision apart from that of the latest spec.
const lastValidPrefix = "last valid before "

// withKindsOf returns kinds, followed by the other kinds that the manifests have.
func withKindsOf(kinds manifest.Kinds, manifests []runtime.RawExtension) manifest.Kinds {
	kinds = slices.Clone(kinds)
	for _, ref := range refsOf(manifests) {
		if !slices.Contains(kinds, ref.GroupKind) {
			kinds = append(kinds, ref.GroupKind)
		}
	}
	return kinds
}

// protectKinds moves the objects of some kinds into a bundle's header, so that they are neither written nor deleted.
func protectKinds(header *bundle.Header, objects []manifest.Object, kinds []schema.GroupKind) []manifest.Object {
	return slices.DeleteFunc(objects, func(o manifest.Object) bool {
		protected := slices.Contains(kinds, o.GroupKind)
		if protected {
			header.Protected = append(header.Protected, o.Ref)
		}
		return protected
	})
}
