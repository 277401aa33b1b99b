// Package dependency finds the ConfigMaps and Secrets that pods name. It is pure, and imports no client.
//
// It reads manifests as decoded JSON and only along known paths, so it parses no quantity, takes time in
// proportion to its input, and passes over a value of the wrong type.
package dependency

import (
	"maps"
	"slices"

	"github.com/atoll-federation/atoll/federation/internal/manifest"
)

// Dependency is a ConfigMap or Secret that a pod names. The name is as its author wrote it, valid or not.
type Dependency struct {
	manifest.Ref
	// Optional is set if every reference to it is optional.
	Optional bool
	// By is the first object that needs it or, if it is optional, the first that names it.
	By manifest.Ref
}

// Of returns the dependencies of objects, each once and sorted by Ref.Compare, whether or not objects
// provide them. They include the imagePullSecrets of each ServiceAccount among objects.
func Of(objects []manifest.Object) []Dependency {
	found := map[manifest.Ref]Dependency{}
	for i := range objects {
		o := &objects[i]
		start, ways := waysOf(o.GroupKind)
		walk(o.Content, start, func(spec map[string]any) {
			for _, way := range ways {
				walk(spec, way.path, func(reference map[string]any) {
					d := way.read(reference, o.Ref)
					if known, ok := found[d.Ref]; d.Name != "" && (!ok || known.Optional && !d.Optional) {
						found[d.Ref] = d
					}
				})
			}
		})
	}
	return slices.SortedFunc(maps.Values(found), func(a, b Dependency) int { return a.Compare(b.Ref) })
}

// walk visits each map that path leads to from value. The step "*" stands for every item of a list.
func walk(value any, path []string, visit func(map[string]any)) {
	switch value := value.(type) {
	case map[string]any:
		if len(path) == 0 {
			visit(value)
		} else if path[0] != "*" {
			walk(value[path[0]], path[1:], visit)
		}
	case []any:
		if len(path) > 0 && path[0] == "*" {
			for _, item := range value {
				walk(item, path[1:], visit)
			}
		}
	}
}
