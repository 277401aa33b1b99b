// Package served asks an API server what it serves in one API group, so that another group that is broken
// doesn't matter.
package served

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/rest"
)

// Resources returns the names of the resources of a group under /apis. The error is NotFound if the server
// lacks the group or the version.
func Resources(ctx context.Context, client rest.Interface, version schema.GroupVersion) (sets.Set[string], error) {
	var list metav1.APIResourceList
	if err := client.Get().AbsPath("/apis", version.String()).Do(ctx).Into(&list); err != nil {
		return nil, err
	}
	names := sets.New[string]()
	for _, resource := range list.APIResources {
		names.Insert(resource.Name)
	}
	return names, nil
}
