package manifest

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/client-go/kubernetes/scheme"
	kjson "sigs.k8s.io/json"
)

// merge patches doc as kubectl would: strategically for a built-in kind, and by RFC 7386 for any other. It
// changes neither argument.
func merge(doc, patch document, gvk schema.GroupVersionKind) (document, error) {
	typed, err := scheme.Scheme.New(gvk)
	if err != nil {
		return mergeJSON(doc, patch)
	}
	meta, err := strategicpatch.NewPatchMetaFromStruct(typed)
	if err != nil {
		return nil, err
	}
	merged, ok := mergeStrategic(doc, patch, meta)
	if !ok {
		return nil, explainMerge(doc, patch, meta, field.NewPath("patch"))
	}
	return merged, nil
}

func mergeJSON(doc, patch document) (document, error) {
	rawDoc, err := json.Marshal(doc)
	if err != nil {
		return nil, err
	}
	rawPatch, err := json.Marshal(patch)
	if err != nil {
		return nil, err
	}
	raw, err := jsonpatch.MergePatch(rawDoc, rawPatch)
	if err != nil {
		return nil, err
	}
	var merged document
	err = kjson.UnmarshalCaseSensitivePreserveInts(raw, &merged)
	return merged, err
}

// mergeStrategic guards against strategicpatch, which changes both of its arguments, and panics on some,
// such as a merge key that is an object.
func mergeStrategic(doc, patch document, meta strategicpatch.LookupPatchMeta) (merged document, ok bool) {
	defer func() {
		if recover() != nil {
			merged, ok = nil, false
		}
	}()
	merged, err := strategicpatch.StrategicMergeMapPatchUsingLookupPatchMeta(runtime.DeepCopyJSON(doc), runtime.DeepCopyJSON(patch), meta)
	return merged, err == nil
}

// explainMerge names the first field of patch that can't be merged. The errors of strategicpatch name no
// field, and of several faults they pick one at random, which would rewrite a status on every sync.
func explainMerge(doc, patch document, meta strategicpatch.LookupPatchMeta, path *field.Path) error {
	for _, key := range slices.Sorted(maps.Keys(patch)) {
		if _, ok := mergeStrategic(document{key: doc[key]}, document{key: patch[key]}, meta); ok {
			continue
		}
		switch child := patch[key].(type) {
		case map[string]any:
			original, _ := doc[key].(map[string]any)
			if childMeta, _, err := meta.LookupPatchMetadataForStruct(key); err == nil && original != nil {
				return explainMerge(original, child, childMeta, path.Child(key))
			}
		case []any:
			if _, list, err := meta.LookupPatchMetadataForSlice(key); err == nil && list.GetPatchMergeKey() != "" {
				return fmt.Errorf("%s can't be merged: each item needs its key %q, as do the items of merged lists within it, and directives must be valid",
					path.Child(key), list.GetPatchMergeKey())
			}
		}
		path = path.Child(key)
		break
	}
	return fmt.Errorf("%s is not valid in a strategic merge patch", path)
}
