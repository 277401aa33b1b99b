package plan

import (
	"maps"
	"reflect"
	"strings"

	"github.com/aymanbagabas/go-udiff"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/apply"
	"github.com/atoll-federation/atoll/federation/internal/cli"
	"github.com/atoll-federation/atoll/federation/internal/manifest"
)

// secretMask replaces each value of a Secret.
const secretMask = "***"

// diff returns the hunks of a unified diff for a step. It leaves out the fields that always differ between namespaces
// or members, so that equal changes have equal diffs.
func diff(s apply.Step) string {
	before, after := normalize(s.Before, s.Object), normalize(s.After, s.Object)
	if s.Object.GroupKind == manifest.Secret {
		// The annotations are masked too, because some tools store a Secret's data there.
		for _, path := range [][]string{{"data"}, {"stringData"}, {"metadata", "annotations"}} {
			maskValues(nestedMap(before, path...), nestedMap(after, path...))
		}
	}
	unified := udiff.Unified("", "", toYAML(before), toYAML(after))
	if i := strings.Index(unified, "@@"); i >= 0 {
		return unified[i:]
	}
	return ""
}

// normalize decodes an object, and removes its identity, its status and Atoll's ownership metadata. It returns nil if
// there is no object.
func normalize(encoded []byte, objectRef manifest.Ref) map[string]any {
	var object map[string]any
	if utiljson.Unmarshal(encoded, &object) != nil || object == nil {
		return nil
	}
	metadata := map[string]any{}
	for _, field := range []string{"labels", "annotations"} {
		entries := nestedMap(object, "metadata", field)
		maps.DeleteFunc(entries, func(key string, _ any) bool {
			return strings.HasPrefix(key, v1alpha1.KeyPrefix) ||
				key == corev1.LabelMetadataName ||
				key == corev1.LastAppliedConfigAnnotation
		})
		if len(entries) > 0 {
			metadata[field] = entries
		}
	}
	for _, field := range []string{"apiVersion", "kind", "metadata", "status"} {
		delete(object, field)
	}
	if objectRef.GroupKind == manifest.Namespace {
		delete(object, "spec") // it has only the API server's own finalizer
	}
	if len(metadata) > 0 {
		object["metadata"] = metadata
	}
	return object
}

// nestedMap returns the map at a path, without copying it, or nil.
func nestedMap(object map[string]any, path ...string) map[string]any {
	value, _, _ := unstructured.NestedFieldNoCopy(object, path...)
	entries, _ := value.(map[string]any)
	return entries
}

// maskValues replaces the values of two maps, so that a diff shows only which of them differ.
func maskValues(before, after map[string]any) {
	changed := sets.New[string]()
	for key, value := range before {
		if other, inBoth := after[key]; inBoth && !reflect.DeepEqual(value, other) {
			changed.Insert(key)
		}
	}
	mask := func(entries map[string]any, suffix string) {
		for key := range entries {
			entries[key] = secretMask
			if changed.Has(key) {
				entries[key] = secretMask + suffix
			}
		}
	}
	mask(before, " (before)")
	mask(after, " (after)")
}

func toYAML(object map[string]any) string {
	if len(object) == 0 {
		return ""
	}
	encoded, _ := cli.MarshalYAML(object) // what was decoded from JSON always encodes
	return string(encoded)
}
