package plan

import (
	"maps"
	"reflect"
	"strings"

	"github.com/aymanbagabas/go-udiff"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/yaml"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/delivery"
	"github.com/atoll-federation/atoll/federation/internal/manifest"
)

const mask = "***"

// diff returns the hunks of a unified diff. It leaves out what differs from one namespace or member to the next
// whatever is wished, so that equal changes have equal diffs.
func diff(step delivery.Step) string {
	before, after := essence(step.Before, step.Object), essence(step.After, step.Object)
	if step.Object.GroupKind == manifest.Secret {
		// Tools keep copies of a Secret's data in its annotations.
		for _, path := range [][]string{{"data"}, {"stringData"}, {"metadata", "annotations"}} {
			hide(nested(before, path...), nested(after, path...))
		}
	}
	unified := udiff.Unified("", "", toYAML(before), toYAML(after))
	if i := strings.Index(unified, "@@"); i >= 0 {
		return unified[i:]
	}
	return ""
}

// essence returns an object without its identity, its status and Atoll's marks. It is nil for no object.
func essence(encoded []byte, ref manifest.Ref) (object map[string]any) {
	if utiljson.Unmarshal(encoded, &object) != nil || object == nil {
		return nil
	}
	metadata := map[string]any{}
	for _, field := range []string{"labels", "annotations"} {
		entries := nested(object, "metadata", field)
		maps.DeleteFunc(entries, func(key string, _ any) bool {
			return strings.HasPrefix(key, v1alpha1.KeyPrefix) || key == corev1.LabelMetadataName || key == corev1.LastAppliedConfigAnnotation
		})
		if len(entries) > 0 {
			metadata[field] = entries
		}
	}
	for _, field := range []string{"apiVersion", "kind", "metadata", "status"} {
		delete(object, field)
	}
	if ref.GroupKind == manifest.Namespace {
		delete(object, "spec") // the server's own finalizer
	}
	if len(metadata) > 0 {
		object["metadata"] = metadata
	}
	return object
}

// nested returns the map at a path, not a copy of it, or nil.
func nested(object map[string]any, path ...string) map[string]any {
	value, _, _ := unstructured.NestedFieldNoCopy(object, path...)
	entries, _ := value.(map[string]any)
	return entries
}

// hide masks the values of two maps, so that it only shows which of them differ.
func hide(before, after map[string]any) {
	changed := map[string]bool{}
	for key, value := range before {
		other, inBoth := after[key]
		changed[key] = inBoth && !reflect.DeepEqual(value, other)
	}
	for suffix, entries := range map[string]map[string]any{" (before)": before, " (after)": after} {
		for key := range entries {
			if entries[key] = mask; changed[key] {
				entries[key] = mask + suffix
			}
		}
	}
}

func toYAML(object map[string]any) string {
	if len(object) == 0 {
		return ""
	}
	encoded, _ := yaml.Marshal(object) // it was decoded from JSON
	return string(encoded)
}
