package manifest

import (
	"maps"
	"slices"
)

// Dependency is a ConfigMap or Secret that a pod names. The name is as its author wrote it, valid or not.
type Dependency struct {
	Ref
	// Optional is set if every reference to it is optional.
	Optional bool
	// By is the first object that needs it or, if it is optional, the first that names it.
	By Ref
}

// Dependencies returns the dependencies of objects, each once and sorted by Ref.Compare, whether or not objects
// provide them. They include the imagePullSecrets of each ServiceAccount among objects.
func Dependencies(objects []Object) []Dependency {
	found := map[Ref]Dependency{}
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
