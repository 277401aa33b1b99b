package delivery

import (
	"github.com/atoll-federation/atoll/federation/internal/bundle"
	"github.com/atoll-federation/atoll/federation/internal/manifest"
)

// contentFor returns what to apply to live, which is nil for an object that is created. Replicas that are not
// wished are repeated for as long as Atoll owns them, since the member would reset them to 1.
func contentFor(o *bundle.Object, live *observed) map[string]any {
	if live == nil {
		return o.Content
	}
	if manifest.IsScalable(o.GroupKind) && manifest.ReplicasOf(o.Enforced) == nil && live.gist != nil {
		if _, owned := parseFieldSet(live.fields.Value())["f:spec"]["f:replicas"]; owned {
			return manifest.WithReplicas(o.Enforced, live.gist.replicas)
		}
	}
	return o.Enforced
}
