package importer

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/atoll-federation/atoll/federation/internal/cli"
	"github.com/atoll-federation/atoll/federation/internal/manifest"
)

// document is a manifest as decoded JSON, without a namespace. Documents are shared, and never modified.
type document = map[string]any

// objects is what a namespace has in one member. The Namespace itself is under namespaceRef.
type objects map[manifest.Ref]document

// namespaceRef has no name, and neither has its document, so that different namespaces can be compared.
var namespaceRef = manifest.Ref{GroupKind: manifest.Namespace}

// metadataFields are the fields of metadata that are imported, apart from the name.
var metadataFields = []string{"labels", "annotations"}

// namespaces holds the objects by namespace, and then by member.
type namespaces map[string]map[string]objects

func (n namespaces) put(namespace, member string, contents objects) {
	if n[namespace] == nil {
		n[namespace] = map[string]objects{}
	}
	n[namespace][member] = contents
}

// each visits every object, in no particular order.
func (n namespaces) each(visit func(namespace, member string, ref manifest.Ref, doc document)) {
	for namespace, members := range n {
		for member, contents := range members {
			for ref, doc := range contents {
				visit(namespace, member, ref, doc)
			}
		}
	}
}

func refOf(u *unstructured.Unstructured) manifest.Ref {
	return manifest.Ref{GroupKind: u.GroupVersionKind().GroupKind(), Name: u.GetName()}
}

// encode returns a value as JSON. Equal values have the same encoding.
func encode(value any) string {
	raw, _ := json.Marshal(value) // everything here was decoded from JSON
	return string(raw)
}

func sortedKeys[V any](m map[string]V) []string {
	return slices.Sorted(maps.Keys(m))
}

// refusal returns one error for the objects or the namespaces that can't be imported, or nil if there are none.
func refusal(causes []error) error {
	const shown = 10
	if len(causes) == 0 {
		return nil
	}
	lines := []string{"these can't be imported; leave them out with --exclude KIND/NAME or --exclude Namespace/NAME:"}
	for _, err := range causes[:min(len(causes), shown)] {
		lines = append(lines, cli.Line(err.Error()))
	}
	if len(causes) > shown {
		lines = append(lines, fmt.Sprintf("and %d more", len(causes)-shown))
	}
	return errors.New(strings.Join(lines, "\n  "))
}
