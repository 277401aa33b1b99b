package importer

import (
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/atoll-federation/atoll/federation/internal/cli"
	"github.com/atoll-federation/atoll/federation/internal/manifest"
)

// layer is the content of a profile or of a FederatedNamespace, with templates as its strings. It has no limits.
type layer struct {
	// metadata has the labels and the annotations of the Namespace, under those names.
	metadata  document
	manifests objects
	overrides []override
}

type override struct {
	target  manifest.Ref
	members []string
	change  change
}

func newLayer() layer {
	return layer{metadata: document{}, manifests: objects{}}
}

// addOverrides adds one override for each group of members that have the same change.
func (l *layer) addOverrides(target manifest.Ref, changes map[string]change) {
	keys, members := cli.GroupBy(sortedKeys(changes), func(member string) string { return encode(changes[member]) })
	for _, key := range keys {
		l.overrides = append(l.overrides, override{target: target, members: members[key], change: changes[members[key][0]]})
	}
}

// addManifest adds a manifest, and the overrides that give each member its version. A nil version omits the object.
func (l *layer) addManifest(ref manifest.Ref, base document, versions map[string]document) {
	l.manifests[ref] = base
	changes := map[string]change{}
	for member, version := range versions {
		if !reflect.DeepEqual(base, version) {
			changes[member] = diff(base, version)
		}
	}
	l.addOverrides(ref, changes)
}

// entry is a label or an annotation of a Namespace.
type entry struct {
	field, key string
}

// entries holds the values of a Namespace's labels and annotations in one member.
type entries map[entry]string

func entriesOf(namespace document) entries {
	all := entries{}
	for _, field := range metadataFields {
		values, _, _ := unstructured.NestedStringMap(namespace, "metadata", field)
		for key, value := range values {
			all[entry{field: field, key: key}] = value
		}
	}
	return all
}

// addMetadata gives each member its labels and annotations. A key that some member lacks is set by overrides alone. No
// override has to remove one then, so the layer is valid together with any other.
func (l *layer) addMetadata(byMember map[string]entries) {
	values := map[entry][]string{}
	for _, member := range sortedKeys(byMember) {
		for e, value := range byMember[member] {
			values[e] = append(values[e], value)
		}
	}
	base := entries{}
	for e, all := range values {
		if len(all) == len(byMember) {
			base[e], _ = mostCommon(all)
			_ = unstructured.SetNestedField(l.metadata, base[e], e.field, e.key) // the fields are maps
		}
	}

	changes := map[string]change{}
	for member, desired := range byMember {
		var c change
		for e, value := range desired {
			if inBase, found := base[e]; !found || inBase != value {
				c.patch([]string{"metadata", e.field, e.key}, value)
				changes[member] = c
			}
		}
	}
	l.addOverrides(namespaceRef, changes)
}

// mostCommon returns the first of the values that occur most often, and how often that is. There must be a value.
func mostCommon(values []string) (value string, count int) {
	counts := map[string]int{}
	for _, v := range values {
		counts[v]++
	}
	value = slices.MaxFunc(values, func(a, b string) int { return counts[a] - counts[b] })
	return value, counts[value]
}
