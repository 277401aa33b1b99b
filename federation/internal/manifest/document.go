package manifest

import (
	"errors"
	"fmt"
	"maps"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	kjson "sigs.k8s.io/json"
)

// A document is a manifest or a patch as decoded JSON, with integers as int64. Unlike a typed object, it
// holds only what its author wrote, and so claims no other field when it is applied.
type document = map[string]any

// decode reads a JSON object of at most limit bytes. It returns duplicate fields as faults beside it.
func decode(raw []byte, limit int) (document, Errors, error) {
	if len(raw) > limit {
		return nil, nil, fmt.Errorf("takes %d bytes, and may take %d KiB", len(raw), limit>>10)
	}
	var doc document
	duplicates, err := kjson.UnmarshalStrict(raw, &doc)
	if err != nil || doc == nil {
		// The decoder's error may quote the input, and that may be a Secret.
		return nil, nil, errors.New("must be an object")
	}
	return doc, duplicates, nil
}

// Document returns o as a manifest that shares nothing with it. namespace may be empty.
func (o *Object) Document(namespace string) map[string]any {
	u := unstructured.Unstructured{Object: runtime.DeepCopyJSON(o.Content)}
	u.SetGroupVersionKind(o.GroupVersionKind())
	u.SetName(o.Name)
	u.SetNamespace(namespace)
	u.SetLabels(o.Labels)
	u.SetAnnotations(o.Annotations)
	return u.Object
}

// dropNulls removes the null entries of every map in value. Empty maps and lists stay: in a selector or a
// NetworkPolicy, they mean something.
func dropNulls(value any) {
	switch value := value.(type) {
	case map[string]any:
		maps.DeleteFunc(value, func(_ string, child any) bool { return child == nil })
		for _, child := range value {
			dropNulls(child)
		}
	case []any:
		for _, item := range value {
			dropNulls(item)
		}
	}
}
