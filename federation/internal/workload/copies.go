package workload

import (
	"cmp"
	"slices"

	"github.com/atoll-federation/atoll/federation/internal/baseline"
	"github.com/atoll-federation/atoll/federation/internal/delivery"
	"github.com/atoll-federation/atoll/federation/internal/manifest"
	"github.com/atoll-federation/atoll/federation/internal/origins"
)

// copies is what one variant gets of the host's Secrets and ConfigMaps at one moment.
type copies struct {
	// wished are to be copied. origins has an entry for each, which is nil if it is missing.
	wished  []baseline.Copy
	origins []*origins.Origin
	// dispensable are dependencies with no origin that are optional, or the namespace's to provide. A copy that
	// was made of one stays.
	dispensable []manifest.Ref
	// stranded are dependencies that nothing carries to the members.
	stranded []manifest.Ref
	// versions changes with any of these.
	versions string
}

// copiesOf takes the bundle of the workload's namespace in any member, or nil if that is not known.
func (w *wish) copiesOf(v *variant, namespace string, lookup origins.Lookup, provided *delivery.Bundle) *copies {
	c := &copies{wished: w.contents.Copies()}
	for _, d := range v.dependencies {
		if d.Ref == manifest.RootCA || slices.ContainsFunc(v.objects, func(o manifest.Object) bool { return o.Ref == d.Ref }) ||
			slices.ContainsFunc(c.wished, func(named baseline.Copy) bool { return named.Ref == d.Ref }) {
			continue
		}
		switch inBaseline := provided != nil && provided.Wishes(d.Ref); {
		case !w.spec.PropagateDependencies:
			if !inBaseline && provided != nil {
				c.stranded = append(c.stranded, d.Ref)
			}
		case lookup.Get(namespace, d.Ref) == nil && (d.Optional || inBaseline):
			c.dispensable = append(c.dispensable, d.Ref)
		default:
			c.wished = append(c.wished, baseline.Copy{Ref: d.Ref, Namespace: namespace, Entry: "a dependency of " + d.By.String()})
		}
	}
	versions := []any{c.dispensable}
	for _, wished := range c.wished {
		origin := lookup.Get(namespace, wished.Ref)
		c.origins, versions = append(c.origins, origin), append(versions, wished.Ref, cmp.Or(origin, &origins.Origin{}).Version)
	}
	c.versions = digestOf(versions)
	return c
}
