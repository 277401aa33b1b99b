package manifest

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/client-go/kubernetes/scheme"
	kjson "sigs.k8s.io/json"
)

// hugeExponent matches the start of a string such as "1e-999999999", which takes the parser of quantities
// minutes to round. Spoiling its "e" before a check refuses it as a quantity, and as nothing else.
var hugeExponent = regexp.MustCompile(`("[^!-~]*[-+]?[0-9.]*)[eE]([-+]?[0-9]{4})`)

// checkFields finds unknown fields and the first value of a wrong type: anywhere in a built-in kind, and in
// the metadata of any other, whose schema only the members know.
func checkFields(doc document, gvk schema.GroupVersionKind) Errors {
	typed, err := scheme.Scheme.New(gvk)
	if err != nil {
		typed, doc = &metav1.PartialObjectMetadata{}, document{"metadata": doc["metadata"]}
	}
	decodeStrictly := func(value any) (Errors, error) {
		raw, err := json.Marshal(value)
		if err != nil {
			return nil, err
		}
		raw = hugeExponent.ReplaceAll(raw, []byte("${1}x${2}"))
		return kjson.UnmarshalStrict(raw, typed.DeepCopyObject(), kjson.DisallowUnknownFields)
	}
	unknown, err := decodeStrictly(doc)
	if err == nil {
		return unknown
	}
	return Errors{locate(doc, nil, func(value any) error {
		_, err := decodeStrictly(value)
		return err
	})}
}

// locate names the first part of value that fails check. The decoder doesn't: it leaves out map keys and
// indices, and of a bad quantity it doesn't even name the field.
func locate(value any, path *field.Path, check func(any) error) error {
	switch value := value.(type) {
	case map[string]any:
		if check(document{}) != nil {
			break
		}
		for _, key := range slices.Sorted(maps.Keys(value)) {
			checkChild := func(child any) error { return check(document{key: child}) }
			if checkChild(value[key]) != nil {
				return locate(value[key], path.Child(key), checkChild)
			}
		}
	case []any:
		if check([]any{}) != nil {
			break
		}
		checkItem := func(item any) error { return check([]any{item}) }
		if i := slices.IndexFunc(value, func(item any) bool { return checkItem(item) != nil }); i >= 0 {
			return locate(value[i], path.Index(i), checkItem)
		}
	}
	err := check(value)
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return fmt.Errorf("%s: wrong type: want %s, got %s", path, jsonType(mismatch.Type), mismatch.Value)
	}
	return fmt.Errorf("%s: %w", path, err)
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
