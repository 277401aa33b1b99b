package controller

import (
	"context"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/metadata/metadatainformer"
	"k8s.io/client-go/tools/cache"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
)

// Definitions is the resource of CustomResourceDefinitions.
var Definitions = schema.GroupVersionResource{Group: "apiextensions.k8s.io", Version: "v1", Resource: "customresourcedefinitions"}

// Definition watches the CRD of one of Atoll's resources. Deleting a CRD deletes its objects, and on an
// object that looks just like a user's doing.
type Definition struct {
	name     string
	client   metadata.Interface
	informer cache.SharedIndexInformer
}

// NewDefinition returns a Definition that calls changed whenever the CRD does.
func NewDefinition(host Host, resource string, changed func()) (*Definition, error) {
	d := &Definition{name: v1alpha1.Resource(resource).String(), client: host.Metadata}
	d.informer = metadatainformer.NewFilteredMetadataInformer(d.client, Definitions, metav1.NamespaceAll, 0, nil, func(options *metav1.ListOptions) {
		options.FieldSelector = fields.OneTermEqualSelector(metav1.ObjectNameField, d.name).String()
	}).Informer()
	_, err := cache.NewTypedSharedIndexInformer[*metav1.PartialObjectMetadata](d.informer).
		AddTypedEventHandler(OnChange[*metav1.PartialObjectMetadata](func(string) { changed() }))
	return d, err
}

// Start watches until ctx ends. Nobody waits for that: a reflector can sleep through a minute of backoff.
func (d *Definition) Start(ctx context.Context) {
	go d.informer.RunWithContext(ctx)
}

// Synced is closed once Took can be asked.
func (d *Definition) Synced() <-chan struct{} {
	return d.informer.HasSyncedChecker().Done()
}

// Took reports whether an object is being deleted along with its CRD, as that was last seen.
func (d *Definition) Took(object metav1.Object) bool {
	obj, _, _ := d.informer.GetStore().GetByKey(d.name) // never fails
	crd, _ := obj.(*metav1.PartialObjectMetadata)
	return took(crd, object)
}

// TookNow is Took by a live read. Call it after reading the object: a CRD that took it is still going then.
func (d *Definition) TookNow(ctx context.Context, object metav1.Object) (bool, error) {
	if object.GetDeletionTimestamp() == nil {
		return false, nil
	}
	crd, err := d.client.Resource(Definitions).Get(ctx, d.name, metav1.GetOptions{})
	if err != nil {
		return false, fmt.Errorf("reading the CRD %s: %w", d.name, err)
	}
	return took(crd, object), nil
}

// took takes nil for a CRD that is gone. One that is forced out, by taking its finalizer off, leaves its
// half-deleted objects in etcd, and they turn up under the next CRD of its name.
func took(crd *metav1.PartialObjectMetadata, object metav1.Object) bool {
	deleted := object.GetDeletionTimestamp()
	switch {
	case deleted == nil:
		return false
	case crd == nil, crd.DeletionTimestamp != nil:
		return true
	}
	installed := crd.CreationTimestamp.Time
	return object.GetCreationTimestamp().Time.Before(installed) && !deleted.After(installed)
}
