package manifest

import (
	"cmp"
	"maps"
	"math"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// maxReplicasFields holds the kinds of autoscalers, each with the field of its spec that limits the replicas.
var maxReplicasFields = map[schema.GroupKind]string{
	{Group: autoscalingv1.GroupName, Kind: "HorizontalPodAutoscaler"}: "maxReplicas",
	{Group: "keda.sh", Kind: "ScaledObject"}:                          "maxReplicaCount",
}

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

// MaxReplicasByAutoscaler returns the objects that an autoscaler among them scales, each with that autoscaler's maximum.
func MaxReplicasByAutoscaler(objects []Object) map[Ref]int64 {
	scaled := map[Ref]int64{}
	for _, scaler := range objects {
		maxField, isAutoscaler := maxReplicasFields[scaler.GroupKind]
		if !isAutoscaler {
			continue
		}
		limit, isSet, _ := unstructured.NestedInt64(scaler.Content, "spec", maxField)
		if !isSet {
			limit = math.MaxInt32
		}
		target, _, _ := unstructured.NestedStringMap(scaler.Content, "spec", "scaleTargetRef")
		kind := cmp.Or(target["kind"], "Deployment") // KEDA's default
		for _, o := range objects {
			if o.Kind == kind && o.Namespace == scaler.Namespace && o.Name == target["name"] {
				scaled[o.Ref] = limit
			}
		}
	}
	return scaled
}
