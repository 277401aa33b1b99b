package source

import (
	"context"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/metadata/metadatainformer"
	"k8s.io/client-go/tools/cache"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/controller"
)

// crdWatcher watches the CRD of one kind of source. Deleting a CRD deletes all its objects, and the object alone doesn't
// show whether that or a user caused its deletion. It matters because uninstalling Atoll must delete nothing in members.
type crdWatcher struct {
	name     string
	client   metadata.Interface
	informer cache.SharedIndexInformer
}

// newCRDWatcher returns a watcher that calls changed whenever the CRD of one of Atoll's resources changes.
func newCRDWatcher(host controller.Host, resource string, changed func()) (*crdWatcher, error) {
	w := &crdWatcher{name: v1alpha1.Resource(resource).String(), client: host.Metadata}
	byName := func(options *metav1.ListOptions) {
		options.FieldSelector = fields.OneTermEqualSelector(metav1.ObjectNameField, w.name).String()
	}
	w.informer = metadatainformer.NewFilteredMetadataInformer(w.client, controller.CRDs, metav1.NamespaceAll, 0, nil, byName).
		Informer()
	_, err := cache.NewTypedSharedIndexInformer[*metav1.PartialObjectMetadata](w.informer).
		AddTypedEventHandler(controller.OnChange[*metav1.PartialObjectMetadata](func(string) { changed() }))
	return w, err
}

// start runs the informer until ctx ends. The channel is closed when it has synced.
func (w *crdWatcher) start(ctx context.Context) <-chan struct{} {
	go w.informer.RunWithContext(ctx)
	return w.informer.HasSyncedChecker().Done()
}

// isDeletedWithCRD reports whether an object is being deleted along with its CRD, according to the cache.
func (w *crdWatcher) isDeletedWithCRD(obj metav1.Object) bool {
	item, _, _ := w.informer.GetStore().GetByKey(w.name) // an in-memory store never fails
	crd, _ := item.(*metav1.PartialObjectMetadata)
	return deletedWithCRD(crd, obj)
}

// isDeletedWithCRDLive is isDeletedWithCRD with a live read of the CRD. Call it after reading the object: a CRD whose
// deletion caused the object's is then still terminating.
func (w *crdWatcher) isDeletedWithCRDLive(ctx context.Context, obj metav1.Object) (bool, error) {
	if obj.GetDeletionTimestamp() == nil {
		return false, nil
	}
	crd, err := w.client.Resource(controller.CRDs).Get(ctx, w.name, metav1.GetOptions{})
	if err != nil {
		return false, fmt.Errorf("reading the CRD %s: %w", w.name, err)
	}
	return deletedWithCRD(crd, obj), nil
}

// deletedWithCRD reports whether an object is being deleted along with its CRD, which is nil if it is gone.
func deletedWithCRD(crd *metav1.PartialObjectMetadata, obj metav1.Object) bool {
	deleted := obj.GetDeletionTimestamp()
	if deleted == nil {
		return false
	}
	if crd == nil || crd.DeletionTimestamp != nil {
		return true
	}
	// If someone removes the finalizer of a terminating CRD, its half-deleted objects stay in etcd. They reappear when
	// the CRD is installed again.
	installed := crd.CreationTimestamp.Time
	return obj.GetCreationTimestamp().Time.Before(installed) && !deleted.After(installed)
}
