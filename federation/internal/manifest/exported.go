package manifest

import (
	"slices"
	"strings"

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

// dropAllocated removes what the cluster that u was exported from gave it, which holds in no other. In a
// manifest that was not exported, the same fields are the author's wish, and stay.
func dropAllocated(u *unstructured.Unstructured) {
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
	case Claim:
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
