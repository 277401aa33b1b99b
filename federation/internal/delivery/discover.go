package delivery

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/atoll-federation/atoll/federation/internal/member"
)

// errNotServed marks the error for a kind that a member lacks.
var errNotServed = errors.New("the member serves no namespaced kind")

func notServed(kind schema.GroupVersionKind) error {
	return fmt.Errorf("%w %s in %s; install its CRD", errNotServed, kind.Kind, kind.GroupVersion())
}

// servedKind is a kind, and the resource under which a member serves it.
type servedKind struct {
	schema.GroupVersionResource
	kind schema.GroupVersionKind
}

// discover finds a kind's resource. It asks nothing for a built-in kind, and for any other about that
// kind's group alone, so that another API that is broken doesn't matter.
func discover(ctx context.Context, member member.Session, kind schema.GroupVersionKind) (servedKind, error) {
	if scheme.Scheme.Recognizes(kind) {
		resource, _ := meta.UnsafeGuessKindToResource(kind)
		return servedKind{resource, kind}, nil
	}
	var served metav1.APIResourceList
	if err := getDiscovery(ctx, member, kind.GroupVersion(), &served); err != nil {
		return servedKind{}, err
	}
	for _, r := range served.APIResources {
		if r.Kind == kind.Kind && r.Namespaced && !strings.Contains(r.Name, "/") {
			return servedKind{kind.GroupVersion().WithResource(r.Name), kind}, nil
		}
	}
	return servedKind{}, notServed(kind)
}

// discoverAnyVersion is discover for a kind that no bundle gives a version for.
func discoverAnyVersion(ctx context.Context, member member.Session, kind schema.GroupKind) (servedKind, error) {
	if v1 := kind.WithVersion("v1"); scheme.Scheme.Recognizes(v1) {
		return discover(ctx, member, v1)
	}
	var group metav1.APIGroup
	if err := getDiscovery(ctx, member, schema.GroupVersion{Group: kind.Group}, &group); err != nil {
		return servedKind{}, err
	}
	for _, version := range group.Versions {
		if found, err := discover(ctx, member, kind.WithVersion(version.Version)); !errors.Is(err, errNotServed) {
			return found, err
		}
	}
	return servedKind{}, notServed(kind.WithVersion(""))
}

// getDiscovery leaves out empty if the member lacks the group or the version.
func getDiscovery(ctx context.Context, member member.Session, version schema.GroupVersion, out any) error {
	ctx, cancel := context.WithTimeout(ctx, objectTimeout)
	defer cancel()
	body, err := member.REST().Get().AbsPath(apiPath(version)).DoRaw(ctx)
	if apierrors.IsNotFound(err) {
		return nil
	}
	if err != nil {
		return err
	}
	return json.Unmarshal(body, out)
}

// lacksKind reports whether err, from discovery or from a list, says that the member lacks the kind.
func lacksKind(err error) bool {
	return errors.Is(err, errNotServed) || apierrors.IsNotFound(err)
}
