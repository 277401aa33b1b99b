package delivery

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

// Marked is an object in a member that carries a federation's label.
type Marked struct {
	manifest.Ref
	Metadata *metav1.PartialObjectMetadata
	// Client is that of its kind, in its namespace.
	Client metadata.ResourceInterface
}

// ListMarked returns a member's marked objects of one kind, and none if it lacks the kind.
func ListMarked(ctx context.Context, member member.Session, federation string, kind schema.GroupKind) (marked []Marked, err error) {
	served, err := discoverAnyVersion(ctx, member, kind)
	if err == nil {
		client := member.Client().Resource(served.GroupVersionResource)
		pages := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			return client.List(ctx, options)
		})
		err = pages.EachListItem(ctx, metav1.ListOptions{LabelSelector: Options{Federation: federation}.selector()}, func(item runtime.Object) error {
			object := item.(*metav1.PartialObjectMetadata)
			marked = append(marked, Marked{manifest.Ref{GroupKind: kind, Name: object.Name}, object, client.Namespace(object.Namespace)})
			return nil
		})
	}
	if lacksKind(err) {
		return nil, nil
	}
	return marked, err
}

// Namespace returns the namespace that the object is, or is in.
func (m Marked) Namespace() string {
	if m.GroupKind == manifest.Namespace {
		return m.Name
	}
	return m.Metadata.Namespace
}

// Source returns the source that the object's marks name, which is empty if somebody has only copied the label.
func (m Marked) Source() model.SourceRef {
	return observe(m.Metadata).source
}

// Holders returns Source, and after it the further sources that hold a copy. A copy is an orphan only if it is one
// for each of them.
func (m Marked) Holders() (sources []model.SourceRef) {
	for _, h := range observe(m.Metadata).holders() {
		sources = append(sources, h.Source)
	}
	return sources
}

// Tends reports whether a lane with this bundle would keep the object as wished, or else prune it.
func Tends(b *bundle.Bundle, m Marked) bool {
	return m.Namespace() == b.Namespace && (b.Includes(m.Ref) || decideUnwished(b.Owner, m.Ref, observe(m.Metadata)) != leave)
}
