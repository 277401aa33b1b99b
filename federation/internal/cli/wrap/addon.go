package wrap

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/cli"
	"github.com/atoll-federation/atoll/federation/internal/cli/input"
	"github.com/atoll-federation/atoll/federation/internal/config"
	"github.com/atoll-federation/atoll/federation/internal/manifest"
	"github.com/atoll-federation/atoll/federation/internal/render"
	"github.com/atoll-federation/atoll/util/text"
)

// addonFlags holds --addon, and the flags that only an add-on takes.
type addonFlags struct {
	enabled       bool
	hostNamespace string
	clusterKinds  []string
}

// workloadOnlyFlags lists the flags that an add-on refuses, by the reason.
var workloadOnlyFlags = []struct {
	reason string
	names  []string
}{
	{
		"an add-on runs in every selected member, and is never moved",
		[]string{"cluster-count", "spread-by", "replica-mode", "weight", "failover", "toleration", "purge-mode"},
	},
	{"an add-on can have every kind", []string{"workload-kinds", "extra-kinds"}},
	{"an add-on copies only what its spec.copies lists", []string{"propagate-dependencies"}},
	{"an add-on's objects keep their namespaces, which its bindings and webhooks refer to", []string{"from-namespace"}},
}

func (a *addonFlags) addTo(cmd *cobra.Command) {
	f := cmd.Flags()
	f.BoolVar(&a.enabled, "addon", false,
		"Make a FederatedAddon, which can contain cluster-scoped objects and objects of several namespaces.")
	f.StringVar(&a.hostNamespace, "host-namespace", "",
		"With --addon, the namespace on the host for the Secrets to copy. Defaults to each Secret's own namespace.")
	f.StringSliceVar(&a.clusterKinds, "cluster-scoped", nil,
		"With --addon, the custom kinds that are cluster-scoped, as Kind or Kind.group, "+
			"if the input lacks their CustomResourceDefinitions.")
	cli.CompleteNothing(cmd, "host-namespace", "cluster-scoped")
}

// check refuses the flags that are for the other kind of source.
func (a *addonFlags) check(flags *pflag.FlagSet) error {
	if !a.enabled {
		for _, name := range []string{"host-namespace", "cluster-scoped"} {
			if flags.Changed(name) {
				return fmt.Errorf("--%s needs --addon", name)
			}
		}
		return nil
	}
	for _, group := range workloadOnlyFlags {
		i := slices.IndexFunc(group.names, flags.Changed)
		if i >= 0 {
			return fmt.Errorf("--%s can't be combined with --addon: %s", group.names[i], group.reason)
		}
	}
	if err := checkNamespaceName(a.hostNamespace); err != nil {
		return fmt.Errorf("--host-namespace: %w", err)
	}
	return cli.TrimNames(flags, "cluster-scoped", a.clusterKinds)
}

// wrapAddon makes an add-on of the input, and further ones for its CRDs if it is too large. file is nil unless --update
// is given.
func (o *options) wrapAddon(objects []input.Object, file *sourceFile) (*result, error) {
	addon, err := o.baseAddon(file)
	if err != nil {
		return nil, err
	}
	objects, scopeWarnings, err := o.withNamespaces(objects, addon)
	if err != nil {
		return nil, err
	}
	objects = o.withoutUnused(o.withoutExcluded(objects))
	b := newBuilder(addonKind, addon.Spec.ConflictPolicy, addon.Spec.Variables)
	if err := o.addAll(b, objects); err != nil {
		return nil, err
	}
	if len(b.manifests) == 0 {
		return nil, errors.New("an add-on needs a manifest, and the input has none")
	}

	r := &result{notes: addedNamespaceNotes(objects)}
	savedCopies := len(addon.Spec.Copies)
	if err := o.addCopies(r, addon, b.origins); err != nil {
		return nil, err
	}
	addons, err := distribute(r, addon, b.manifests, file)
	if err != nil {
		return nil, err
	}
	for _, a := range addons {
		if _, invalid := render.NewAddon(a, config.Default()); invalid != nil {
			return nil, fmt.Errorf("the add-on %s would be invalid: %s", a.Name, invalid.Message)
		}
		s := source{Object: a, manifests: a.Spec.Manifests}
		if a == addon && len(a.Spec.Copies) > savedCopies {
			s.copies = a.Spec.Copies
		}
		r.sources = append(r.sources, s)
	}
	r.warnings = slices.Concat(r.warnings, scopeWarnings, b.warnings(copyTargets(addon), false))
	return r, nil
}

// baseAddon returns the add-on that the file has, or else one with the spec of the flags.
func (o *options) baseAddon(file *sourceFile) (*v1alpha1.FederatedAddon, error) {
	addon := &v1alpha1.FederatedAddon{}
	if file != nil {
		return addon, file.decode(o.name, "", addon)
	}
	addon.TypeMeta = metav1.TypeMeta{APIVersion: v1alpha1.SchemeGroupVersion.String(), Kind: addonKind.apiName}
	addon.Name = o.name
	addon.Spec = v1alpha1.FederatedAddonSpec{
		Variables:       o.spec.Variables,
		Placement:       o.spec.Placement,
		ConflictPolicy:  o.spec.ConflictPolicy,
		DeletionPolicy:  o.spec.DeletionPolicy,
		RolloutStrategy: o.spec.RolloutStrategy,
	}
	return addon, nil
}

// copyTargets returns the objects that an add-on's copies become in the members, in the same order.
func copyTargets(addon *v1alpha1.FederatedAddon) (targets []manifest.Ref) {
	for _, c := range addon.Spec.Copies {
		namespace := cmp.Or(c.TargetNamespace, c.Namespace)
		targets = append(targets, manifest.Ref{GroupKind: schema.GroupKind{Kind: c.Kind}, Namespace: namespace, Name: c.Name})
	}
	return targets
}

// addCopies lists the origins in the add-on's copies, and adds them to the result with their namespaces on the host. A copy
// that the add-on has already keeps its namespace there.
func (o *options) addCopies(r *result, addon *v1alpha1.FederatedAddon, origins []manifest.Object) error {
	targets := map[manifest.Ref]manifest.Object{}
	newNamespaces := sets.New[string]()
	for _, target := range origins {
		origin := target
		i := slices.Index(copyTargets(addon), target.Ref)
		if i >= 0 {
			origin.Namespace = addon.Spec.Copies[i].Namespace
		} else {
			origin.Namespace = cmp.Or(o.addon.hostNamespace, target.Namespace)
			newNamespaces.Insert(origin.Namespace)
			addon.Spec.Copies = append(addon.Spec.Copies, v1alpha1.AddonCopy{
				Kind: origin.Kind, Namespace: origin.Namespace, Name: origin.Name, TargetNamespace: target.Namespace,
			})
		}
		if other, isTaken := targets[origin.Ref]; isTaken {
			return fmt.Errorf("%s and %s would both be %s on the host; rename one, or keep them in different namespaces there",
				other.Ref, target.Ref, origin.Ref)
		}
		targets[origin.Ref] = target
		r.origins = append(r.origins, origin)
	}
	if len(addon.Spec.Copies) > maxCopies {
		return fmt.Errorf("there are %d Secrets and ConfigMaps to copy, and an add-on may name %d; "+
			"split the input into several add-ons", len(addon.Spec.Copies), maxCopies)
	}
	if o.addon.hostNamespace == "" && newNamespaces.Len() > 0 {
		r.notes = append(r.notes, fmt.Sprintf("the objects to copy are kept in %s on the host; "+
			"create each namespace there, or choose another with --host-namespace", text.List(sets.List(newNamespaces))))
	}
	return nil
}
