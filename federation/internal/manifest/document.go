package manifest

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/scheme"
	kjson "sigs.k8s.io/json"
)

// A document is a manifest or a patch as decoded JSON, with integers as int64. Unlike a typed object, it
// holds only what its author wrote, and so claims no other field when it is applied.
type document = map[string]any

// decode reads a JSON object of at most limit bytes. It returns duplicate fields as faults beside it.
func decode(raw []byte, limit int) (document, Faults, error) {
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

// documentOf returns o as a document that shares nothing with it.
func documentOf(o *Object) document {
	u := unstructured.Unstructured{Object: runtime.DeepCopyJSON(o.Content)}
	u.SetGroupVersionKind(o.GroupVersionKind())
	u.SetName(o.Name)
	u.SetLabels(o.Labels)
	u.SetAnnotations(o.Annotations)
	return u.Object
}

// checkFields finds unknown fields and wrong types: anywhere in a built-in kind, and in the metadata of any
// other, whose schema only the members know.
func checkFields(doc document, o *Object) Faults {
	var typed any
	typed, err := scheme.Scheme.New(o.GroupVersionKind())
	if err != nil {
		typed, doc = &metav1.PartialObjectMetadata{}, document{"metadata": doc["metadata"]}
	}
	raw, err := json.Marshal(doc)
	if err != nil {
		return Faults{err}
	}
	unknown, err := kjson.UnmarshalStrict(raw, typed)
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return Faults{fmt.Errorf("wrong type in field %q: want %s, got %s", mismatch.Field, jsonType(mismatch.Type), mismatch.Value)}
	}
	if err != nil {
		return Faults{err}
	}
	return unknown
}

// jsonType names a Go type as the author of a manifest knows it.
func jsonType(t reflect.Type) string {
	switch kind := t.Kind(); {
	case kind == reflect.Struct || kind == reflect.Map:
		return "object"
	case t == reflect.TypeFor[[]byte]():
		return "base64 string"
	case kind == reflect.Slice:
		return "array"
	default:
		return kind.String()
	}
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
