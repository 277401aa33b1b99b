package simulator

import (
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/tools/cache"
)

// kind is a built-in kind. Each has a single instance, so pointers can be compared.
type kind struct {
	schema.GroupVersionKind
	resource schema.GroupResource
}

var (
	kinds       = builtInKinds()
	namespaces  = kinds[corev1.SchemeGroupVersion.WithResource("namespaces")]
	nodes       = kinds[corev1.SchemeGroupVersion.WithResource("nodes")]
	deployments = kinds[appsv1.SchemeGroupVersion.WithResource("deployments")]
)

func builtInKinds() map[schema.GroupVersionResource]*kind {
	found := map[schema.GroupVersionResource]*kind{}
	for gvk := range scheme.Scheme.AllKnownTypes() {
		if k := (&kind{GroupVersionKind: gvk}); scheme.Scheme.Recognizes(k.list()) {
			resource, _ := meta.UnsafeGuessKindToResource(gvk)
			k.resource, found[resource] = resource.GroupResource(), k
		}
	}
	return found
}

func (k *kind) list() schema.GroupVersionKind {
	return k.GroupVersion().WithKind(k.Kind + "List")
}

// target is what a path names: an object, or with no name a collection.
type target struct {
	kind *kind
	name cache.ObjectName
}

func parsePath(path string) (target, error) {
	var t target
	var resource schema.GroupVersionResource
	parts := strings.Split(path, "/")[1:]
	switch {
	case slices.Contains(parts, ""):
		return t, unknownCall("the path has an empty part")
	case len(parts) > 2 && parts[0] == "api":
		resource.Version, parts = parts[1], parts[2:]
	case len(parts) > 3 && parts[0] == "apis":
		resource.Group, resource.Version, parts = parts[1], parts[2], parts[3:]
	default:
		return t, unknownCall("the path names no resource")
	}
	if len(parts) > 2 && parts[0] == "namespaces" {
		t.name.Namespace, parts = parts[1], parts[2:]
	}
	resource.Resource = parts[0]
	t.kind = kinds[resource]
	if t.kind == nil || len(parts) > 2 {
		return t, unknownCall("it serves only built-in kinds, and no subresource")
	}
	if len(parts) == 2 {
		t.name.Name = parts[1]
	}
	return t, nil
}

// unknownCall is the error for a request that a real server may support, but the simulator doesn't.
type unknownCall string

func (u unknownCall) Error() string { return string(u) }

func unknownf(format string, args ...any) error {
	return unknownCall(fmt.Sprintf(format, args...))
}
