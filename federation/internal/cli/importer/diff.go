package importer

import (
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// The schema's limits on an override's set and remove.
const (
	maxPointers      = 32
	maxPointerLength = 512
)

// change is what an override does to its target.
type change struct {
	Patch, Set document
	Remove     []string
	Omit       bool
}

// diff returns the change that turns one version of an object into another, which is nil if the object is absent. It
// patches the entries of maps, and uses set for lists, which a patch would merge.
func diff(from, to document) change {
	if to == nil {
		return change{Omit: true}
	}
	d := differ{}
	d.compareMaps(withMetadataFields(from), withMetadataFields(to), nil, false)
	isTooLong := func(pointer string) bool { return len(pointer) > maxPointerLength }
	if len(d.Set) > maxPointers || len(d.Remove) > maxPointers || slices.ContainsFunc(d.Remove, isTooLong) {
		return replaceFields(from, to)
	}
	return d.change
}

// replaceFields is like diff, but replaces each top-level field that differs, and the labels and annotations, as a whole.
func replaceFields(from, to document) change {
	d := differ{wholeFields: true}
	d.compareMaps(withMetadataFields(from), withMetadataFields(to), nil, false)
	return d.change
}

// withMetadataFields returns a document with empty labels and annotations instead of none. An override then removes single
// keys, and not those that someone adds to the manifest later.
func withMetadataFields(doc document) document {
	metadata := document{}
	for _, field := range metadataFields {
		metadata[field] = document{}
	}
	written, _ := doc["metadata"].(document)
	maps.Copy(metadata, written)
	doc = maps.Clone(doc)
	doc["metadata"] = metadata
	return doc
}

type differ struct {
	change
	wholeFields bool
}

func (d *differ) compareMaps(from, to document, path []string, inList bool) {
	for _, key := range sortedKeys(from) {
		if _, isKept := to[key]; !isKept {
			d.Remove = append(d.Remove, pointer(append(path, key)))
		}
	}
	for _, key := range sortedKeys(to) {
		d.compare(from[key], to[key], append(path, key), inList)
	}
}

func (d *differ) compare(from, to any, path []string, inList bool) {
	if reflect.DeepEqual(from, to) {
		return
	}
	fromMap, wasMap := from.(document)
	toMap, isMap := to.(document)
	fromList, _ := from.([]any)
	toList, isList := to.([]any)
	switch {
	case d.wholeFields && pointer(path) != "/metadata":
		d.set(path, to)
	case wasMap && isMap:
		d.compareMaps(fromMap, toMap, path, inList)
	case isList && len(toList) > 0 && len(fromList) == len(toList):
		for i := range toList {
			d.compare(fromList[i], toList[i], append(path, strconv.Itoa(i)), true)
		}
	case inList || !isPatchable(to):
		d.set(path, to)
	default:
		d.patch(path, to)
	}
}

func (c *change) set(path []string, value any) {
	if c.Set == nil {
		c.Set = document{}
	}
	c.Set[pointer(path)] = value
}

func (c *change) patch(path []string, value any) {
	if c.Patch == nil {
		c.Patch = document{}
	}
	_ = unstructured.SetNestedField(c.Patch, value, path...) // no path continues another
}

// isPatchable reports whether a value consists of nothing but scalars in maps, which every kind of patch takes as they are.
func isPatchable(value any) bool {
	switch value := value.(type) {
	case []any:
		return false
	case document:
		for _, child := range value {
			if !isPatchable(child) {
				return false
			}
		}
		return len(value) > 0
	}
	return true
}

var pointerEscaper = strings.NewReplacer("~", "~0", "/", "~1")

// pointer returns a path as a JSON pointer.
func pointer(path []string) string {
	var joined strings.Builder
	for _, token := range path {
		joined.WriteString("/" + pointerEscaper.Replace(token))
	}
	return joined.String()
}
