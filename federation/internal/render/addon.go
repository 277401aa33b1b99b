package render

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/config"
	"github.com/atoll-federation/atoll/federation/internal/manifest"
	"github.com/atoll-federation/atoll/federation/internal/model"
)

// An add-on is rendered as a workload that has no namespace, and runs in every member of its placement.

// NewAddon validates a FederatedAddon.
func NewAddon(source *v1alpha1.FederatedAddon, cfg *config.Config) (*Workload, *SpecError) {
	rule, placementErr := CompilePlacement(source.Spec.Placement)
	layer, err := addonLayer(&source.Spec, cfg)
	if err = cmp.Or(err, placementErr); err != nil {
		return nil, Invalid(err)
	}
	contents, err := Compose("", layer)
	if err != nil {
		return nil, Invalid(err)
	}
	return &Workload{
		Name:      SpecVersion(source),
		Spec:      &v1alpha1.FederatedWorkloadSpec{RestartedAt: source.Spec.RestartedAt},
		Placement: *rule,
		Contents:  contents,
		Revisions: Revisions{addonRevision(source)},
		variants:  map[Variant]*Manifests{},
		instances: map[string]Instance{},
	}, nil
}

func addonLayer(spec *v1alpha1.FederatedAddonSpec, cfg *config.Config) (*Layer, error) {
	copies := slices.Clone(spec.Copies)
	for i := range copies {
		copies[i].TargetNamespace = cmp.Or(copies[i].TargetNamespace, copies[i].Namespace)
	}
	l := &Layer{subject: "the add-on"}
	errs := l.load(spec.Manifests, copies, spec.Overrides, manifest.Parser{Addon: true, Variables: spec.Variables})
	for _, o := range l.overrides {
		if o.target == nil {
			errs = append(errs, manifest.EntryError(o.entry, manifest.Ref{}, errors.New("every override of an add-on must set target")))
		}
	}
	for _, it := range l.items {
		if err := checkNotAtolls(it.Ref, cfg); err != nil {
			errs = append(errs, manifest.EntryError(it.entry, it.Ref, err))
		}
	}
	return l, errs.Err()
}

// setScopes gives the custom resources of an add-on the scopes that its own CustomResourceDefinitions define.
func (l *Layer) setScopes() (errs manifest.Errors) {
	for _, definition := range l.items {
		kind, namespaced := definition.DefinedKind()
		for _, it := range l.items {
			if it.GroupKind != kind {
				continue
			}
			if err := it.SetScope(namespaced); err != nil {
				errs = append(errs, manifest.EntryError(it.entry, it.Ref, err))
			}
		}
	}
	return errs
}

// checkNotAtolls refuses the objects that the federation depends on, as far as their names show that. A member refuses the rest,
// which it knows by their labels.
func checkNotAtolls(ref manifest.Ref, cfg *config.Config) error {
	namespace := ref.Namespace
	if ref.GroupKind == manifest.Namespace {
		namespace = ref.Name
	}
	isAPI := ref.GroupKind == manifest.CRD || ref.GroupKind == manifest.APIService
	isRole := ref.GroupKind == manifest.ClusterRole || ref.GroupKind == manifest.ClusterRoleBinding
	switch {
	case namespace == cfg.Namespace, namespace == config.DefaultNamespace, strings.HasPrefix(namespace, v1alpha1.MemberNamespacePrefix):
		return fmt.Errorf("the namespace %s is Atoll's own, and an add-on can't change it or what is in it", namespace)
	case isAPI && strings.HasSuffix(ref.Name, "."+v1alpha1.GroupName),
		isRole && (strings.HasPrefix(ref.Name, config.ManagerName) || strings.HasPrefix(ref.Name, config.AgentName(""))):
		return errors.New("it is part of Atoll, which an add-on can't change; use atollctl init, atollctl join or Helm")
	}
	return nil
}

// CheckOnHost returns a MemberError if an add-on's manifests could change or delete the members' credentials, where the member
// is the host.
func (m *Manifests) CheckOnHost(cfg *config.Config) error {
	refuse := func(ref manifest.Ref) error {
		return MemberError{fmt.Errorf("%s: this member is the host, where the namespace is in --credential-namespaces; "+
			"leave the object out here with an override that has omit", ref)}
	}
	for _, o := range m.objects {
		if o.GroupKind == manifest.Namespace && slices.Contains(cfg.CredentialNamespaces, o.Name) {
			return refuse(o.Ref)
		}
	}
	for _, c := range m.copies {
		if c.GroupKind == manifest.Secret && c.Namespace != c.OriginNamespace && slices.Contains(cfg.CredentialNamespaces, c.Namespace) {
			return refuse(c.Ref)
		}
	}
	return nil
}

func addonRevision(source *v1alpha1.FederatedAddon) *Revision {
	spec := source.Spec
	spec.Paused = false
	spec.RolloutStrategy = ""
	spec.ConflictPolicy = ""
	spec.DeletionPolicy = ""
	return encodeRevision(string(model.AddonRef(source.Name)), spec)
}

// AddonWithContent is WithContent for an add-on.
func (w *Workload) AddonWithContent(source *v1alpha1.FederatedAddon, content *Revision, cfg *config.Config) (*Workload, error) {
	other := &v1alpha1.FederatedAddon{ObjectMeta: source.ObjectMeta}
	if err := w.Revisions[0].replaceContent(content).decode(&other.Spec); err != nil {
		return nil, err
	}
	rendered, specErr := NewAddon(other, cfg)
	if specErr != nil {
		return nil, specErr.asError()
	}
	rendered.Name = w.Name + " with " + content.Name
	return rendered, nil
}

// LastValidAddon is LastValidNamespace for an add-on.
func LastValidAddon(source *v1alpha1.FederatedAddon, last Revisions, cfg *config.Config) *Workload {
	valid := v1alpha1.FederatedAddon{ObjectMeta: source.ObjectMeta}
	if len(last) == 0 || last[0].decode(&valid.Spec) != nil {
		return nil
	}
	revoked := valid
	revoked.Spec.Manifests = revokeAccess(addonRefsOf, valid.Spec.Manifests, source.Spec.Manifests, nil)
	revoked.Spec.Overrides = withoutRevokedTargets(valid.Spec.Overrides, revoked.Spec.Manifests)
	return firstValid(cfg, NewAddon, &revoked, &valid)
}
