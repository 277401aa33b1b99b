package delivery

import (
	"context"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/bundle"
	"github.com/atoll-federation/atoll/federation/internal/manifest"
)

// removeAll carries out a removal. Its end lets a source go for good, so it rests on live reads alone, and
// a read that fails is a problem, never an empty answer.
func (a *applier) removeAll(ctx context.Context) {
	a.watches.of(bundle.NamespaceKind) // tells when a terminating namespace is gone
	ref := manifest.Ref{GroupKind: manifest.Namespace, Name: a.bundle.Namespace}
	namespace, err := a.readNamespace(ctx, ref)
	switch live := namespace.live; {
	case err != nil:
		a.problem(ref, reasonFor(err), a.watches.member.Describe(err))
	case live == nil:
	case !owns(a.bundle.Owner, live) && !a.bundle.Includes(ref):
		// Another's namespace blocks everything inside it.
	case live.terminating:
		a.awaitTermination(ref)
	case a.bundle.Removal != bundle.ScopeContents && a.isUnwished(ref, live):
		if (a.bundle.Removal == bundle.ScopeNamespaceAndPVCs || a.holdsNoClaim(ctx, ref)) && a.takeAway(ctx, namespace) {
			a.awaitTermination(ref)
		}
	default:
		a.leftBehind = owns(a.bundle.Owner, live) && live.sourceUID != "" && live.sourceUID != a.bundle.SourceUID
		a.removeContents(ctx, ref)
	}
}

func (a *applier) awaitTermination(namespace manifest.Ref) {
	a.problem(namespace, v1alpha1.ReasonTerminating, "it is being deleted; if that lasts, look at its conditions in the member")
}

func (a *applier) readNamespace(ctx context.Context, ref manifest.Ref) (unwished, error) {
	ctx, cancel := context.WithTimeout(ctx, objectTimeout)
	defer cancel()
	resource, err := discover(ctx, a.watches.member, bundle.NamespaceKind)
	if err != nil {
		return unwished{}, err
	}
	namespace := unwished{remote: a.remote(resource, ref)}
	namespace.live, err = namespace.read(ctx)
	return namespace, err
}

// holdsNoClaim looks at every claim in the namespace, whoever made it.
func (a *applier) holdsNoClaim(ctx context.Context, namespace manifest.Ref) bool {
	_, claims, err := a.list(ctx, manifest.PersistentVolumeClaim, metav1.ListOptions{Limit: 1})
	switch {
	case err != nil:
		a.problem(namespace, reasonFor(err), "it is not deleted while its PersistentVolumeClaims can't be listed: "+a.watches.member.Describe(err))
	case len(claims) > 0:
		a.problem(namespace, v1alpha1.ReasonDeletionHeld, "it holds the PersistentVolumeClaim "+claims[0].Name)
	}
	return err == nil && len(claims) == 0
}

func (a *applier) removeContents(ctx context.Context, namespace manifest.Ref) {
	var found []unwished
	for _, kind := range a.watches.kindsOf(a.bundle.Source) {
		resource, objects, err := a.list(ctx, kind, metav1.ListOptions{LabelSelector: a.watches.selector()})
		if err != nil && !lacksKind(err) {
			a.problem(namespace, reasonFor(err), fmt.Sprintf("its objects of kind %s can't be listed: %s", kind.Kind, a.watches.member.Describe(err)))
		}
		for i := range objects {
			ref, live := manifest.Ref{GroupKind: kind, Name: objects[i].Name}, observe(&objects[i])
			if a.isUnwished(ref, live) {
				found = append(found, unwished{remote: a.remote(resource, ref), live: live})
			}
		}
	}
	// In order or not at all, so that the fences don't fall while access is still granted.
	if len(a.problems) > 0 {
		return
	}
	for _, object := range inReverse(found) {
		if !a.takeAway(ctx, object) {
			return
		}
	}
}

// list reads objects in the bundle's namespace.
func (a *applier) list(ctx context.Context, kind schema.GroupKind, options metav1.ListOptions) (servedKind, []metav1.PartialObjectMetadata, error) {
	ctx, cancel := context.WithTimeout(ctx, objectTimeout)
	defer cancel()
	resource, err := discoverAnyVersion(ctx, a.watches.member, kind)
	if err != nil {
		return resource, nil, err
	}
	list, err := a.watches.member.Client().Resource(resource.GroupVersionResource).Namespace(a.bundle.Namespace).List(ctx, options)
	if err != nil {
		return resource, nil, err
	}
	return resource, list.Items, nil
}
