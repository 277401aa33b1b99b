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

// merge applies a patch to doc: see builtInValue.merge for a built-in kind, and RFC 7386 (JSON merge patch) for any other. It
// does not modify its arguments.
func merge(doc, patch document, gvk schema.GroupVersionKind) (document, error) {
	typed, err := scheme.Scheme.New(gvk)
	if err != nil {
		return mergeJSON(doc, patch)
	}
	meta, err := strategicpatch.NewPatchMetaFromStruct(typed)
	if err != nil {
		return nil, err
	}
	return builtInValue{kind: gvk, meta: meta, path: field.NewPath("patch")}.merge(runtime.DeepCopyJSON(doc), patch)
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

// mergeStrategic calls strategicpatch safely. That library modifies both of its arguments, and panics on some inputs,
// such as a merge key whose value is an object.
func mergeStrategic(doc, patch document, meta strategicpatch.LookupPatchMeta) (merged document, ok bool) {
	defer func() {
		if recover() != nil {
			merged, ok = nil, false
		}
	}()
	merged, err := strategicpatch.StrategicMergeMapPatchUsingLookupPatchMeta(
		runtime.DeepCopyJSON(doc), runtime.DeepCopyJSON(patch), meta)
	return merged, err == nil
}

// mergeError returns an error with the path of the first field of patch that can't be merged. The errors of
// strategicpatch have no path. They also report a random one of several errors, which would change the status on every
// sync.
func mergeError(doc, patch document, meta strategicpatch.LookupPatchMeta, path *field.Path) error {
	for _, key := range slices.Sorted(maps.Keys(patch)) {
		if _, ok := mergeStrategic(document{key: doc[key]}, document{key: patch[key]}, meta); ok {
			continue
		}
		switch child := patch[key].(type) {
		case map[string]any:
			original, _ := doc[key].(map[string]any)
			if childMeta, _, err := meta.LookupPatchMetadataForStruct(key); err == nil && original != nil {
				return mergeError(original, child, childMeta, path.Child(key))
			}
		case []any:
			if _, list, err := meta.LookupPatchMetadataForSlice(key); err == nil && list.GetPatchMergeKey() != "" {
				return fmt.Errorf("%s can't be merged: each item needs its key %q, "+
					"the items of nested lists need their merge keys, and directives must be valid",
					path.Child(key), list.GetPatchMergeKey())
			}
		}
		path = path.Child(key)
		break
	}
	return fmt.Errorf("%s is not valid in a strategic merge patch", path)
}
