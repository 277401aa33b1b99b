// Package jsontime repairs the timestamps that an API server stores and Go can't decode, such as
// 2030-01-01T00:00:00+99:99 in a custom resource, or a year of five digits in any object's managedFields.
package jsontime

import (
	"encoding/json"
	"errors"
	"reflect"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	jsonfields "k8s.io/apimachinery/third_party/forked/golang/json"
)

// IsInvalid reports whether a decoder's error is about a timestamp.
func IsInvalid(err error) bool {
	_, is := errors.AsType[*time.ParseError](err)
	return is
}

// Repair returns data, which is JSON for the type t, with the current time in place of each invalid timestamp. That
// restarts a timer, so nothing that waits for one happens early. Data that is not JSON is returned unchanged.
func Repair(data []byte, t reflect.Type) []byte {
	var value any
	if utiljson.Unmarshal(data, &value) != nil {
		return data
	}
	repaired, _ := json.Marshal(replaceInvalidTimes(value, t)) // what was decoded from JSON always encodes
	return repaired
}

// replaceInvalidTimes modifies and returns value, which is decoded JSON for the type t. It goes by the type, so that it
// changes no text in a manifest or a message.
func replaceInvalidTimes(value any, t reflect.Type) any {
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	switch value := value.(type) {
	case string:
		if t == reflect.TypeFor[metav1.Time]() && new(metav1.Time).UnmarshalQueryParameter(value) != nil {
			return metav1.Now()
		}
	case []any:
		if t.Kind() != reflect.Slice {
			return value
		}
		for i, item := range value {
			value[i] = replaceInvalidTimes(item, t.Elem())
		}
	case map[string]any:
		for key, child := range value {
			if field, _, _, err := jsonfields.LookupPatchMetadataForStruct(t, key); err == nil {
				value[key] = replaceInvalidTimes(child, field)
			}
		}
	}
	return value
}
