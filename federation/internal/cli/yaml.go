package cli

import (
	"bytes"
	"cmp"
	"encoding/json"
	"maps"
	"slices"

	goyaml "go.yaml.in/yaml/v2"
	utiljson "k8s.io/apimachinery/pkg/util/json"
)

// MarshalYAML returns a value's JSON form as one YAML document that ends with a newline. Every string reads back unchanged,
// which it doesn't after a conversion of JSON text.
//
// The keys of a map are in this order: firstKeys, the others by name, and "manifests". YAML that is cut off is often still
// valid. This way a source lacks its manifests before it loses a placement, a policy or an override.
func MarshalYAML(value any, firstKeys ...string) ([]byte, error) {
	raw, err := json.Marshal(value)
	if err != nil {
		return nil, err
	}
	var decoded any
	if err := utiljson.Unmarshal(raw, &decoded); err != nil {
		return nil, err
	}
	encoded, err := goyaml.Marshal(keyOrder(firstKeys).arrange(decoded))
	if err != nil {
		return nil, err
	}
	// A block of text can end with U+2028, which is a line break in YAML, but not for kubectl when it splits documents.
	// A comment ends the line without adding to the text.
	if !bytes.HasSuffix(encoded, []byte("\n")) {
		encoded = append(encoded, "#\n"...)
	}
	return encoded, nil
}

// keyOrder lists the keys that come first in a map.
type keyOrder []string

// compactPlacement has the members on one line.
type compactPlacement struct {
	ClusterNames any `yaml:"clusterNames,flow"`
}

// arrange returns decoded JSON in the order and the style in which it is printed. It modifies the lists.
func (o keyOrder) arrange(value any) any {
	switch value := value.(type) {
	case []any:
		for i, item := range value {
			value[i] = o.arrange(item)
		}
	case map[string]any:
		if names, isList := value["clusterNames"].([]any); isList && len(value) == 1 {
			return compactPlacement{names}
		}
		compare := func(a, b string) int { return cmp.Or(o.rank(a)-o.rank(b), cmp.Compare(a, b)) }
		ordered := goyaml.MapSlice{}
		for _, key := range slices.SortedFunc(maps.Keys(value), compare) {
			ordered = append(ordered, goyaml.MapItem{Key: key, Value: o.arrange(value[key])})
		}
		return ordered
	}
	return value
}

func (o keyOrder) rank(key string) int {
	if key == "manifests" {
		return len(o) + 1
	}
	if i := slices.Index(o, key); i >= 0 {
		return i
	}
	return len(o)
}
