package manifest

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/validate/content"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metav1validation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/client-go/kubernetes/scheme"
	kjson "sigs.k8s.io/json"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
)

// hugeExponent matches the start of a string such as "1e-999999999", which the parser of quantities needs minutes to
// round. checkFields replaces the "e" with an "x". That makes the string an invalid quantity, and does not affect its
// validity in any other field.
var hugeExponent = regexp.MustCompile(`("[^!-~]*[-+]?[0-9.]*)[eE]([-+]?[0-9]{4})`)

// checkFields reports unknown fields, or the first value with a wrong type. For a custom kind it checks only the
// metadata, because only the members know the rest of the schema.
func checkFields(doc document, gvk schema.GroupVersionKind) Errors {
	typed, err := scheme.Scheme.New(gvk)
	if err != nil {
		typed = &metav1.PartialObjectMetadata{}
		doc = document{"metadata": doc["metadata"]}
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
	return Errors{locateError(doc, nil, func(value any) error {
		_, err := decodeStrictly(value)
		return err
	})}
}

// locateError returns an error with the path of the first part of value that fails check. The decoder's own errors omit
// map keys and list indices, and have no path at all for an invalid quantity.
func locateError(value any, path *field.Path, check func(any) error) error {
	switch value := value.(type) {
	case map[string]any:
		if check(document{}) != nil {
			break
		}
		for _, key := range slices.Sorted(maps.Keys(value)) {
			checkChild := func(child any) error { return check(document{key: child}) }
			if checkChild(value[key]) != nil {
				return locateError(value[key], path.Child(key), checkChild)
			}
		}
	case []any:
		if check([]any{}) != nil {
			break
		}
		checkItem := func(item any) error { return check([]any{item}) }
		if i := slices.IndexFunc(value, func(item any) bool { return checkItem(item) != nil }); i >= 0 {
			return locateError(value[i], path.Index(i), checkItem)
		}
	}
	err := check(value)
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return fmt.Errorf("%s: wrong type: want %s, got %s", path, jsonType(mismatch.Type), mismatch.Value)
	}
	return fmt.Errorf("%s: %w", path, err)
}

// jsonType returns the name of a Go type in the terms of a manifest.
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

// ValidateMetadata validates the labels and annotations that a user wrote under parent. The order of the errors is not
// defined.
func ValidateMetadata(labels, annotations map[string]string, parent *field.Path) field.ErrorList {
	var errs field.ErrorList
	// Validate one entry at a time, so that the error's path includes the key.
	for key, value := range labels {
		path := parent.Child("labels").Key(key)
		errs = append(errs, metav1validation.ValidateLabels(map[string]string{key: value}, path)...)
		errs = append(errs, validateUnreserved(key, path)...)
	}
	for key := range annotations {
		path := parent.Child("annotations").Key(key)
		errs = append(errs, apivalidation.ValidateAnnotations(map[string]string{key: ""}, path)...)
		errs = append(errs, validateUnreserved(key, path)...)
	}
	return errs
}

func validateUnreserved(key string, path *field.Path) field.ErrorList {
	if !isReserved(key) {
		return nil
	}
	return field.ErrorList{field.Forbidden(path, fmt.Sprintf("keys under %s are reserved for Atoll", v1alpha1.KeyPrefix))}
}

func validateName(ref Ref, path *field.Path) field.ErrorList {
	var causes []string
	switch {
	case ref.Group == rbacv1.GroupName, ref.GroupKind == APIService:
		causes = content.IsPathSegmentName(ref.Name)
	case ref.GroupKind == service, ref.GroupKind == Namespace:
		causes = content.IsDNS1123Label(ref.Name)
	default:
		causes = content.IsDNS1123Subdomain(ref.Name)
	}
	var errs field.ErrorList
	for _, cause := range causes {
		errs = append(errs, field.Invalid(path, ref.Name, cause))
	}
	return errs
}
