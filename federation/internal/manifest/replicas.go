package manifest

import (
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

var autoscaler = schema.GroupKind{Group: autoscalingv1.GroupName, Kind: "HorizontalPodAutoscaler"}

// IsScalable reports whether a workload's replica mode applies to objects of a kind.
func IsScalable(kind schema.GroupKind) bool {
	return kind.Group == appsv1.GroupName &&
		slices.Contains([]string{"Deployment", "StatefulSet", "ReplicaSet"}, kind.Kind)
}

// ReplicasOf returns spec.replicas of an object's content, or nil if it is not set.
func ReplicasOf(content map[string]any) any {
	spec, _ := content["spec"].(map[string]any)
	return spec["replicas"]
}

// WithReplicas returns content with spec.replicas set to replicas, or removed if replicas is nil. It does not modify
// content.
func WithReplicas(content map[string]any, replicas any) map[string]any {
	old, isSet := content["spec"].(map[string]any)
	if !isSet {
		return content
	}
	spec := maps.Clone(old)
	spec["replicas"] = replicas
	if replicas == nil {
		delete(spec, "replicas")
	}
	content = maps.Clone(content)
	content["spec"] = spec
	return content
}

// AutoscalerConflict is a HorizontalPodAutoscaler and its target, whose replicas Atoll would set too.
type AutoscalerConflict struct {
	Scaler, Target Ref
}

// AutoscalerConflicts returns the conflicts among objects. divided is true for the replica mode Divided, in which Atoll
// sets the replicas even if the manifest omits them.
func AutoscalerConflicts(objects []Object, divided bool) (conflicts []AutoscalerConflict) {
	for _, scaler := range objects {
		if scaler.GroupKind != autoscaler {
			continue
		}
		target, _, _ := unstructured.NestedStringMap(scaler.Content, "spec", "scaleTargetRef")
		for _, o := range objects {
			if o.Kind == target["kind"] && o.Name == target["name"] && (divided || ReplicasOf(o.Content) != nil) {
				conflicts = append(conflicts, AutoscalerConflict{Scaler: scaler.Ref, Target: o.Ref})
			}
		}
	}
	return conflicts
}
