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

// IsScalable reports whether a workload's replica mode holds for a kind.
func IsScalable(kind schema.GroupKind) bool {
	return kind.Group == appsv1.GroupName && slices.Contains([]string{"Deployment", "StatefulSet", "ReplicaSet"}, kind.Kind)
}

// ReplicasOf returns nil if content leaves them out.
func ReplicasOf(content map[string]any) any {
	spec, _ := content["spec"].(map[string]any)
	return spec["replicas"]
}

// WithReplicas returns a copy of content with other replicas, or with none for nil.
func WithReplicas(content map[string]any, replicas any) map[string]any {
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

// AutoscalerConflict is an autoscaler, and an object whose replicas both it and Atoll would set.
type AutoscalerConflict struct {
	Scaler, Target Ref
}

// AutoscalerConflicts finds those among objects. Replicas that are divided are set even if a manifest leaves them out.
func AutoscalerConflicts(objects []Object, divided bool) (contests []AutoscalerConflict) {
	for _, scaler := range objects {
		if scaler.GroupKind != autoscaler {
			continue
		}
		target, _, _ := unstructured.NestedStringMap(scaler.Content, "spec", "scaleTargetRef")
		for _, o := range objects {
			if o.Kind == target["kind"] && o.Name == target["name"] && (divided || ReplicasOf(o.Content) != nil) {
				contests = append(contests, AutoscalerConflict{scaler.Ref, o.Ref})
			}
		}
	}
	return contests
}
