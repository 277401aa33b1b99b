package apply

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/tools/cache"

	"github.com/atoll-federation/atoll/federation/internal/manifest"
	"github.com/atoll-federation/atoll/federation/internal/member"
	"github.com/atoll-federation/atoll/federation/internal/model"
)

// apiResource is a kind together with the resource under which a member serves it.
type apiResource struct {
	schema.GroupVersionResource
	kind       schema.GroupVersionKind
	namespaced bool
}

// checkScope returns an error unless an object has a namespace exactly if its kind is namespaced.
func (r apiResource) checkScope(source model.SourceRef, name cache.ObjectName) error {
	switch {
	case r.namespaced && name.Namespace == "":
		return fmt.Errorf("%w namespaced; set metadata.namespace", errWrongScope)
	case !r.namespaced && name.Namespace != "" && source.IsAddon():
		return fmt.Errorf("%w cluster-scoped; remove metadata.namespace", errWrongScope)
	case !r.namespaced && name.Namespace != "":
		return fmt.Errorf("%w cluster-scoped; only a FederatedAddon can have it, without metadata.namespace", errWrongScope)
	}
	return nil
}

// resolveKind finds the resource of a kind. A built-in kind needs no request. For any other kind it asks only about
// that kind's group, so a broken API in another group doesn't matter.
func resolveKind(ctx context.Context, session member.Session, kind schema.GroupVersionKind) (apiResource, error) {
	if scheme.Scheme.Recognizes(kind) {
		resource, _ := meta.UnsafeGuessKindToResource(kind)
		return apiResource{GroupVersionResource: resource, kind: kind, namespaced: !manifest.IsClusterScoped(kind.GroupKind())}, nil
	}
	var served metav1.APIResourceList
	if err := getDiscoveryDocument(ctx, session, kind.GroupVersion(), &served); err != nil {
		return apiResource{}, err
	}
	for _, r := range served.APIResources {
		isSubresource := strings.Contains(r.Name, "/")
		if r.Kind == kind.Kind && !isSubresource {
			return apiResource{GroupVersionResource: kind.GroupVersion().WithResource(r.Name), kind: kind, namespaced: r.Namespaced}, nil
		}
	}
	return apiResource{}, notServedError(kind)
}

// resolveAnyVersion is like resolveKind, for a kind whose version no bundle specifies.
func resolveAnyVersion(ctx context.Context, session member.Session, kind schema.GroupKind) (apiResource, error) {
	if v1 := kind.WithVersion("v1"); scheme.Scheme.Recognizes(v1) {
		return resolveKind(ctx, session, v1)
	}
	var group metav1.APIGroup
	if err := getDiscoveryDocument(ctx, session, schema.GroupVersion{Group: kind.Group}, &group); err != nil {
		return apiResource{}, err
	}
	for _, version := range group.Versions {
		resource, err := resolveKind(ctx, session, kind.WithVersion(version.Version))
		if !errors.Is(err, errNotServed) {
			return resource, err
		}
	}
	return apiResource{}, notServedError(kind.WithVersion(""))
}

// ListPath returns the path at which a member lists a kind in all namespaces, and the version of the objects there. The path
// is empty if the member doesn't serve the kind.
func ListPath(ctx context.Context, session member.Session, kind schema.GroupKind) (listPath, version string, err error) {
	resource, err := resolveAnyVersion(ctx, session, kind)
	if errors.Is(err, errNotServed) {
		return "", "", nil
	}
	if err != nil {
		return "", "", err
	}
	return path.Join(apiPath(resource.GroupVersion()), resource.Resource), resource.Version, nil
}

// getDiscoveryDocument decodes the description of an API group or version into out. It leaves out empty if the member
// doesn't serve it.
func getDiscoveryDocument(ctx context.Context, session member.Session, version schema.GroupVersion, out any) error {
	ctx, cancel := context.WithTimeout(ctx, RequestTimeout)
	defer cancel()
	body, err := session.REST().Get().AbsPath(apiPath(version)).DoRaw(ctx)
	if apierrors.IsNotFound(err) {
		return nil
	}
	if err != nil {
		return err
	}
	return json.Unmarshal(body, out)
}

func apiPath(version schema.GroupVersion) string {
	if version.Group == "" {
		return path.Join("/api", version.Version)
	}
	return path.Join("/apis", version.Group, version.Version)
}
