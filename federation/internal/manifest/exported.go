package manifest

import (
	"maps"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

var service = schema.GroupKind{Kind: "Service"}

// binderAnnotations record how a claim was bound in one cluster. In another, they make it look lost.
var binderAnnotations = []string{
	"pv.kubernetes.io/bind-completed",
	"pv.kubernetes.io/bound-by-controller",
	"volume.beta.kubernetes.io/storage-provisioner",
	"volume.kubernetes.io/selected-node",
	"volume.kubernetes.io/storage-provisioner",
}

// counterAnnotations are those in which a cluster counts rollouts.
var counterAnnotations = []string{"deployment.kubernetes.io/revision", appsv1.DeprecatedTemplateGeneration}

// jobLabels tie pods to one Job in one cluster.
var jobLabels = []string{batchv1.ControllerUidLabel, "controller-uid"}

// dropAllocated removes what the cluster that u was exported from gave it, which holds in no other. In a
// manifest that was not exported, the same fields are the author's wish, and stay.
func dropAllocated(u *unstructured.Unstructured) {
	dropGenerated(u)
	if u.GetUID() == "" && u.GetResourceVersion() == "" {
		return
	}
	switch u.GroupVersionKind().GroupKind() {
	case service:
		if ip, _, _ := unstructured.NestedString(u.Object, "spec", "clusterIP"); ip == corev1.ClusterIPNone {
			return
		}
		unstructured.RemoveNestedField(u.Object, "spec", "clusterIP")
		dropItems(u.Object["spec"], "clusterIPs", func(ip any) bool { return ip != corev1.ClusterIPNone })
	case PersistentVolumeClaim:
		unstructured.RemoveNestedField(u.Object, "spec", "volumeName")
		for _, key := range binderAnnotations {
			unstructured.RemoveNestedField(u.Object, "metadata", "annotations", key)
		}
	case ServiceAccount:
		dropItems(u.Object, "secrets", func(item any) bool {
			secret, _ := item.(map[string]any)
			name, _ := secret["name"].(string)
			return strings.HasPrefix(name, u.GetName()+"-token-")
		})
	}
}

// dropGenerated removes what no author can wish, and so even from an export that has lost its UID: a member
// would refuse it, or keep overwriting it.
func dropGenerated(u *unstructured.Unstructured) {
	switch kind := u.GroupVersionKind().GroupKind(); {
	case kind.Group == appsv1.GroupName:
		dropKeys(u.Object, counterAnnotations, "metadata", "annotations")
	case kind == schema.GroupKind{Group: batchv1.GroupName, Kind: "Job"}:
		if manual, _, _ := unstructured.NestedBool(u.Object, "spec", "manualSelector"); manual {
			return
		}
		dropKeys(u.Object, jobLabels, "metadata", "labels")
		dropKeys(u.Object, jobLabels, "spec", "template", "metadata", "labels")
		dropKeys(u.Object, jobLabels, "spec", "selector", "matchLabels")
	}
}

// dropKeys removes keys from the map at a path, and then each map on the path that this has emptied.
func dropKeys(fields map[string]any, keys []string, path ...string) (dropped bool) {
	if len(path) == 0 {
		before := len(fields)
		maps.DeleteFunc(fields, func(key string, _ any) bool { return slices.Contains(keys, key) })
		return len(fields) < before
	}
	child, _ := fields[path[0]].(map[string]any)
	if dropped = dropKeys(child, keys, path[1:]...); dropped && len(child) == 0 {
		delete(fields, path[0])
	}
	return dropped
}

// dropItems removes items from the list parent[key], and the list with its last item.
func dropItems(parent any, key string, drop func(any) bool) {
	fields, _ := parent.(map[string]any)
	items, _ := fields[key].([]any)
	if len(items) == 0 {
		return
	}
	if items = slices.DeleteFunc(items, drop); len(items) > 0 {
		fields[key] = items
	} else {
		delete(fields, key)
	}
}
