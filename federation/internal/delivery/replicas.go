package delivery

import (
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

func isScalable(kind schema.GroupKind) bool {
	return kind.Group == appsv1.GroupName && slices.Contains([]string{"Deployment", "StatefulSet", "ReplicaSet"}, kind.Kind)
}

// replicasOf returns nil if content leaves them out.
func replicasOf(content map[string]any) any {
	spec, _ := content["spec"].(map[string]any)
	return spec["replicas"]
}

// withReplicas returns a copy of content with other replicas, or with none for nil.
func withReplicas(content map[string]any, replicas any) map[string]any {
	old, isSet := content["spec"].(map[string]any)
	if !isSet {
		return content
	}
	content, spec := maps.Clone(content), maps.Clone(old)
	if spec["replicas"] = replicas; replicas == nil {
		delete(spec, "replicas")
	}
	content["spec"] = spec
	return content
}

// contentFor returns what to apply to live, which is nil for an object that is created. Replicas that are not
// wished are repeated for as long as Atoll owns them, since the member would reset them to 1.
func (o *markedObject) contentFor(live *observed) map[string]any {
	if live == nil {
		return o.Content
	}
	if isScalable(o.GroupKind) && replicasOf(o.kept) == nil && live.gist != nil {
		if _, owned := parseFieldSet(live.fields.Value())["f:spec"]["f:replicas"]; owned {
			return withReplicas(o.kept, live.gist.replicas)
		}
	}
	return o.kept
}
