package importer

import (
	"bytes"
	"cmp"
	"maps"
	"slices"

	goyaml "go.yaml.in/yaml/v2"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/atoll-federation/atoll/federation/internal/cli"
)

// leadingKeys come first in YAML, in this order. Output that is cut off is often still valid, and must not lose a placement.
var leadingKeys = []string{
	"apiVersion", "kind", "name", "metadata", "placement", "target", "conflictPolicy", "profiles", "variables", "labels",
	"annotations",
}

// print writes the profiles and then the sources, so that the profiles exist when the sources are applied.
func (o *options) print(out *output) error {
	var all []any
	for _, profile := range out.profiles {
		all = append(all, profile)
	}
	for _, source := range out.sources {
		all = append(all, source)
	}
	// Client-side apply stores the object in an annotation.
	isLarge := func(object any) bool { return len(encode(object)) > apivalidation.TotalAnnotationSizeLimitB-1<<10 }
	if slices.ContainsFunc(all, isLarge) {
		o.env.Warn("the output has objects that are too large for client-side apply; use kubectl apply --server-side")
	}
	if o.format == cli.JSON {
		return cli.PrintObjects(o.env.Out, o.format, all)
	}

	// A conversion from JSON text, as in PrintObjects, would reject or change some characters.
	var printed bytes.Buffer
	for _, object := range all {
		var doc any
		if err := utiljson.Unmarshal([]byte(encode(object)), &doc); err != nil {
			return err
		}
		encoded, err := goyaml.Marshal(readable(doc))
		if err != nil {
			return err
		}
		printed.WriteString("---\n")
		printed.Write(encoded)
		// A block of text can end with U+2028, which is a line break in YAML, but not for kubectl when it splits documents.
		// A comment ends the line without adding to the text.
		if !bytes.HasSuffix(encoded, []byte("\n")) {
			printed.WriteString("#\n")
		}
	}
	_, err := printed.WriteTo(o.env.Out)
	return err
}

// compactPlacement has the members on one line.
type compactPlacement struct {
	ClusterNames any `yaml:"clusterNames,flow"`
}

// readable returns decoded JSON in the order and the style in which it is printed.
func readable(value any) any {
	switch value := value.(type) {
	case []any:
		items := make([]any, len(value))
		for i, item := range value {
			items[i] = readable(item)
		}
		return items
	case document:
		if names, isList := value["clusterNames"].([]any); isList && len(value) == 1 {
			return compactPlacement{names}
		}
		ordered := goyaml.MapSlice{}
		for _, key := range slices.SortedFunc(maps.Keys(value), compareKeys) {
			ordered = append(ordered, goyaml.MapItem{Key: key, Value: readable(value[key])})
		}
		return ordered
	}
	return value
}

func compareKeys(a, b string) int {
	rank := func(key string) int {
		if i := slices.Index(leadingKeys, key); i >= 0 {
			return i
		}
		return len(leadingKeys)
	}
	return cmp.Or(rank(a)-rank(b), cmp.Compare(a, b))
}
