package importer

import (
	"slices"

	apivalidation "k8s.io/apimachinery/pkg/api/validation"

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
	return cli.PrintObjects(o.env.Out, o.format, all, leadingKeys...)
}
