package apply

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/tools/pager"

	"github.com/atoll-federation/atoll/federation/internal/bundle"
	"github.com/atoll-federation/atoll/federation/internal/manifest"
	"github.com/atoll-federation/atoll/federation/internal/member"
	"github.com/atoll-federation/atoll/federation/internal/model"
)

// ManagedObject is an object in a member that has a federation's label.
type ManagedObject struct {
	// Ref has the object's namespace, as for an add-on.
	manifest.Ref
	Metadata *metav1.PartialObjectMetadata
	// Client is the client for the object's kind and namespace.
	Client metadata.ResourceInterface
}

// ListManaged returns a federation's objects of one kind in a member. It returns none if the member doesn't have the kind.
func ListManaged(
	ctx context.Context, session member.Session, federation string, kind schema.GroupKind,
) ([]ManagedObject, error) {
	resource, err := resolveAnyVersion(ctx, session, kind)
	if isNotServed(err) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}

	client := session.Client().Resource(resource.GroupVersionResource)
	objects, err := listAll(ctx, client, metav1.ListOptions{LabelSelector: managedSelector(federation)})
	if isNotServed(err) {
		return nil, nil
	}
	var managed []ManagedObject
	for _, object := range objects {
		managed = append(managed, ManagedObject{
			Ref:      manifest.Ref{GroupKind: kind, Namespace: object.Namespace, Name: object.Name},
			Metadata: object,
			Client:   client.Namespace(object.Namespace),
		})
	}
	return managed, err
}

// listAll reads every page of a list. A server may return an empty page that is not the last.
func listAll(
	ctx context.Context, client metadata.ResourceInterface, options metav1.ListOptions,
) ([]*metav1.PartialObjectMetadata, error) {
	pages := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return client.List(ctx, options)
	})
	var objects []*metav1.PartialObjectMetadata
	err := pages.EachListItem(ctx, options, func(item runtime.Object) error {
		objects = append(objects, item.(*metav1.PartialObjectMetadata))
		return nil
	})
	if err != nil {
		return nil, err
	}
	return objects, nil
}

// Location returns the object's namespace, or its name if it is a Namespace.
func (m ManagedObject) Location() string {
	if m.GroupKind == manifest.Namespace {
		return m.Name
	}
	return m.Metadata.Namespace
}

// Source returns the source that the object's annotation names. It is empty if somebody has only copied the label.
func (m ManagedObject) Source() model.SourceRef {
	return observe(m.Metadata).source
}

// Holders returns Source, followed by the other sources that hold a copy. A copy is an orphan only if it is an orphan
// for each of them.
func (m ManagedObject) Holders() (sources []model.SourceRef) {
	for _, holder := range observe(m.Metadata).holders() {
		sources = append(sources, holder.Source)
	}
	return sources
}

// IsCoveredBy reports whether applying a bundle would keep the object in sync, protect it, remove it or prune it.
func (m ManagedObject) IsCoveredBy(b *bundle.Bundle) bool {
	ref := m.Translate("", b.Namespace)
	toBeDeleted := (b.IsRemoval() || b.PruneOf(ref) != nil) && isStale(b, ref, observe(m.Metadata))
	return (b.Source.IsAddon() || m.Location() == b.Namespace) && (b.Includes(ref) || isRecord(b, ref) || toBeDeleted)
}
