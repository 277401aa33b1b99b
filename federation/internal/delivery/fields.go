package delivery

import (
	"encoding/json"
	"reflect"
	"slices"
	"strings"

	"k8s.io/utils/lru"
)

// fieldSet is a tree of the fields that one manager owns, in the API's FieldsV1 format: "f:name" is a
// field, "k:{...}" the item of a list with those keys, and "v:..." a value in a set.
//
// Whoever changes or removes a field takes it from its owner. So drift shows as a wished field that is
// missing here, and finding it needs neither the object's values nor its schema.
type fieldSet map[string]fieldSet

// parsedSets has the small sets that were read last. Objects come in few shapes, and each write and each event
// needs its set.
var parsedSets = lru.New(64)

const maxCachedSet = 4 << 10

// parseFieldSet returns nil for what it can't read, which then counts as drift. Callers must not change the set.
func parseFieldSet(raw string) fieldSet {
	if set, ok := parsedSets.Get(raw); ok {
		return set.(fieldSet)
	}
	var set fieldSet
	if json.Unmarshal([]byte(raw), &set) != nil {
		return nil
	}
	if len(raw) <= maxCachedSet {
		parsedSets.Add(raw, set)
	}
	return set
}

// pick returns the entries of values that s has as fields.
func (s fieldSet) pick(values map[string]string) map[string]string {
	picked := make(map[string]string, len(s))
	for key, value := range values {
		if _, owned := s["f:"+key]; owned {
			picked[key] = value
		}
	}
	return picked
}

// ownsFields reports whether s owns every field of an object, less those that may leave no record.
func (s fieldSet) ownsFields(object map[string]any) bool {
	for name, value := range object {
		if child, owned := s["f:"+name]; !isBlank(value) && (!owned || !child.owns(value)) {
			return false
		}
	}
	return true
}

// isBlank reports whether value is a null, an empty list, or an object with only such fields. A server
// records only some of these.
func isBlank(value any) bool {
	switch value := value.(type) {
	case []any:
		return len(value) == 0
	case map[string]any:
		for _, field := range value {
			if !isBlank(field) {
				return false
			}
		}
		return len(value) > 0
	}
	return value == nil
}

// hasTaken reports whether s, another manager's set, shows drift from object that ours alone doesn't:
//   - a list that is wished empty was filled, such as the rules of a policy that denies all. That holds for
//     lists that are owned as a whole; to the others, anybody may add;
//   - an object that no schema describes has lost all its fields, and so looks as if owned as a whole.
//     If they were removed rather than changed, no manager has a trace of it, and the drift goes unseen.
func (s fieldSet) hasTaken(object map[string]any, ours fieldSet) bool {
	for name, value := range object {
		theirs, taken := s["f:"+name]
		if !taken {
			continue
		}
		kept, shared := ours["f:"+name]
		switch value := value.(type) {
		case []any:
			if len(value) == 0 && len(theirs) == 0 && !shared {
				return true
			}
		case map[string]any:
			if len(kept) == 0 && len(theirs) > 0 && !kept.ownsFields(value) || theirs.hasTaken(value, kept) {
				return true
			}
		}
	}
	return false
}

// owns takes the set of a field that is owned. With no children, it is owned as a whole.
func (s fieldSet) owns(value any) bool {
	if len(s) == 0 {
		return true
	}
	switch value := value.(type) {
	case map[string]any:
		return s.ownsFields(value)
	case []any:
		// Items are counted as well, since one whose key the server defaults can match another's entry.
		items := len(s)
		if _, self := s["."]; self {
			items--
		}
		return items >= len(value) && !slices.ContainsFunc(value, func(item any) bool { return !s.ownsItem(item) })
	}
	return true
}

func (s fieldSet) ownsItem(item any) bool {
	for element, child := range s {
		kind, encoded, _ := strings.Cut(element, ":")
		var identity any
		if json.Unmarshal([]byte(encoded), &identity) != nil {
			continue
		}
		if kind == "v" && sameJSON(identity, item) {
			return true
		}
		keys, _ := identity.(map[string]any)
		if object, ok := item.(map[string]any); ok && kind == "k" && hasKeys(object, keys) && child.owns(object) {
			return true
		}
	}
	return false
}

// hasKeys allows keys that object leaves to their default, such as a port's protocol.
func hasKeys(object, keys map[string]any) bool {
	for name, key := range keys {
		if value, given := object[name]; given && !sameJSON(key, value) {
			return false
		}
	}
	return true
}

// sameJSON compares a value from encoding/json with one from apimachinery, which keeps integers.
func sameJSON(decoded, value any) bool {
	if integer, ok := value.(int64); ok {
		value = float64(integer)
	}
	return reflect.DeepEqual(decoded, value)
}
