package importer

import (
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/manifest"
)

// The schema's limits on a profile and on a FederatedNamespace.
const (
	maxManifests       = 100
	maxOverrides       = 50
	maxProfiles        = 16
	maxMetadataEntries = 256
)

// split returns the layers, at least one, that have the same effect in order and are within the limits of one spec.
func (l layer) split() []layer {
	refs, overrides := sortedRefs(l.manifests), l.overrides
	var parts []layer
	for len(parts) == 0 || len(refs)+len(overrides) > 0 {
		part := newLayer()
		for ; len(refs) > 0 && len(part.manifests) < maxManifests; refs = refs[1:] {
			part.manifests[refs[0]] = l.manifests[refs[0]]
		}
		part.overrides = overrides[:min(len(overrides), maxOverrides)]
		overrides = overrides[len(part.overrides):]
		parts = append(parts, part)
	}
	parts[len(parts)-1].metadata = l.metadata
	return parts
}

// mapStrings returns a copy of the layer, with the function of that name applied to all that can have variables.
func (l layer) mapStrings(change func(string) string) layer {
	apply := func(doc document) document {
		return mapStrings(doc, nil, func(_ []string, s string) string { return change(s) }).(document)
	}
	changed := layer{metadata: apply(l.metadata), manifests: objects{}}
	for ref, doc := range l.manifests {
		changed.manifests[ref] = apply(doc)
	}
	for _, o := range l.overrides {
		o.change.Patch = apply(o.change.Patch)
		o.change.Set = apply(o.change.Set)
		changed.overrides = append(changed.overrides, o)
	}
	return changed
}

// spec returns the layer as a spec. It turns variables on only if the layer has one, or has text that plan would warn of
// because it looks like one.
func (l layer) spec(kinds manifest.Kinds) (spec v1alpha1.NamespaceProfileSpec) {
	withoutEscapes := l.mapStrings(func(template string) string {
		text := replaceToken(template, escape, "${")
		spec.Variables = spec.Variables || len(manifest.Variables(template))+len(manifest.Variables(text)) > 0
		return text
	})
	if !spec.Variables {
		l = withoutEscapes
	}
	spec.Labels, _, _ = unstructured.NestedStringMap(l.metadata, "labels")
	spec.Annotations, _, _ = unstructured.NestedStringMap(l.metadata, "annotations")
	for _, ref := range sortedRefs(l.manifests) {
		spec.Manifests = append(spec.Manifests, rawExtension(l.manifests[ref]))
	}
	for _, o := range l.overrides {
		spec.Overrides = append(spec.Overrides, o.spec(kinds))
	}
	return spec
}

func (o override) spec(kinds manifest.Kinds) v1alpha1.Override {
	spec := v1alpha1.Override{
		Placement: &v1alpha1.Placement{ClusterNames: o.members},
		Remove:    o.change.Remove,
		Omit:      o.change.Omit,
	}
	if o.target != namespaceRef {
		spec.Target = &v1alpha1.OverrideTarget{Kind: o.target.Kind, Name: o.target.Name}
		hasSameName := func(kind schema.GroupKind) bool { return kind.Kind == o.target.Kind && kind != o.target.GroupKind }
		if slices.ContainsFunc(kinds, hasSameName) {
			spec.Target.Kind += "." + o.target.Group
		}
	}
	if len(o.change.Patch) > 0 {
		spec.Patch = new(rawExtension(o.change.Patch))
	}
	if len(o.change.Set) > 0 {
		spec.Set = map[string]runtime.RawExtension{}
		for pointer, value := range o.change.Set {
			spec.Set[pointer] = rawExtension(value)
		}
	}
	return spec
}

func rawExtension(value any) runtime.RawExtension {
	return runtime.RawExtension{Raw: []byte(encode(value))}
}
