// Package objectset installs, finds and deletes a fixed set of objects in one cluster, such as a Deployment and its
// RBAC.
//
// There are two ways to write an object:
//
//   - Ensure reads it, and then creates or updates it. It sends no write if the object is in sync, and it replaces
//     fields no matter which client wrote them. Server-side apply can do neither: it is always a write request, and it
//     never removes a field that was written by a create or an update.
//   - Apply uses server-side apply, for objects with many fields that other clients may also set.
//
// Guarantees:
//
//   - Ensure never changes an object that the Set doesn't own, or that is being deleted. Check makes the same test
//     without writing, so that a caller can refuse before its first write. Apply relies on the caller to have done that.
//   - Delete removes only the object that was read, never a later one with the same name.
//   - Check, Get, Find and List read only metadata, so they never fetch the data of a Secret.
//
// The package makes no discovery requests. It derives the resource from the kind, so kinds must have regular plurals.
package objectset

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
)

// The reasons why an existing object must not be written.
var (
	ErrNotOwned    = errors.New("it belongs to someone else")
	ErrTerminating = errors.New("it is being deleted")
)

// Object is a typed or an unstructured object. Its apiVersion and kind must be set.
type Object interface {
	metav1.Object
	runtime.Object
}

// Metadata is the metadata of a live object, with the object's own apiVersion and kind.
type Metadata = metav1.PartialObjectMetadata

// Owner says who writes a Set, and how it recognizes its objects.
type Owner struct {
	FieldManager string
	// Owns reports whether a live object that has the name of a desired one belongs to the Set.
	Owns func(live, desired Object) bool
}

// Set reads and writes one Owner's objects in one cluster. It is safe for concurrent use.
type Set struct {
	owner    Owner
	dynamic  dynamic.Interface
	metadata metadata.Interface
}

// New returns a Set for the cluster of a config. It makes no request.
func New(config *rest.Config, client *http.Client, owner Owner) (*Set, error) {
	dynamicClient, err := dynamic.NewForConfigAndClient(config, client)
	if err != nil {
		return nil, err
	}
	metadataClient, err := metadata.NewForConfigAndClient(config, client)
	if err != nil {
		return nil, err
	}
	return &Set{owner: owner, dynamic: dynamicClient, metadata: metadataClient}, nil
}

// Get returns the live object with the kind and name of o, whoever owns it. It returns nil if there is none.
func (s *Set) Get(ctx context.Context, o Object) (*Metadata, error) {
	live, err := s.metadata.Resource(Resource(o)).Namespace(o.GetNamespace()).Get(ctx, o.GetName(), metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("reading %s: %w", Describe(o), err)
	}
	live.SetGroupVersionKind(o.GetObjectKind().GroupVersionKind())
	return live, nil
}

// Find calls Get for each object, and returns those that exist in the same order.
func (s *Set) Find(ctx context.Context, objects ...Object) ([]*Metadata, error) {
	var found []*Metadata
	for _, o := range objects {
		live, err := s.Get(ctx, o)
		if err != nil {
			return nil, err
		}
		if live != nil {
			found = append(found, live)
		}
	}
	return found, nil
}

// List returns the live objects of a kind that match the options, whoever owns them.
func (s *Set) List(
	ctx context.Context, kind schema.GroupVersionKind, namespace string, options metav1.ListOptions,
) ([]*Metadata, error) {
	resource, _ := meta.UnsafeGuessKindToResource(kind)
	list, err := s.metadata.Resource(resource).Namespace(namespace).List(ctx, options)
	if err != nil {
		return nil, fmt.Errorf("listing %s: %w", resource.Resource, err)
	}
	found := make([]*Metadata, len(list.Items))
	for i := range list.Items {
		found[i] = &list.Items[i]
		found[i].SetGroupVersionKind(kind)
	}
	return found, nil
}

// Check is Get for an object that is about to be written. If the live object must not be written, Check returns it
// together with ErrTerminating or ErrNotOwned.
func (s *Set) Check(ctx context.Context, desired Object) (*Metadata, error) {
	live, err := s.Get(ctx, desired)
	if live == nil {
		return nil, err
	}
	return live, s.checkWritable(live, desired)
}

func (s *Set) checkWritable(live, desired Object) error {
	switch {
	case live.GetDeletionTimestamp() != nil:
		return ErrTerminating
	case !s.owner.Owns(live, desired):
		return ErrNotOwned
	}
	return nil
}

// Delete deletes a live object, with its UID as the precondition. It succeeds if the object is already gone.
func (s *Set) Delete(ctx context.Context, live Object) error {
	options := metav1.NewPreconditionDeleteOptions(string(live.GetUID()))
	err := s.dynamicFor(live).Delete(ctx, live.GetName(), *options)
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

func (s *Set) dynamicFor(o Object) dynamic.ResourceInterface {
	return s.dynamic.Resource(Resource(o)).Namespace(o.GetNamespace())
}

// Kind returns the kind of an object.
func Kind(o Object) string {
	return o.GetObjectKind().GroupVersionKind().Kind
}

// Resource returns the API resource of an object.
func Resource(o Object) schema.GroupVersionResource {
	resource, _ := meta.UnsafeGuessKindToResource(o.GetObjectKind().GroupVersionKind())
	return resource
}

// Describe names an object in a message, as in "Secret atoll-system/eu-1".
func Describe(o Object) string {
	return Kind(o) + " " + cache.MetaObjectToName(o).String()
}
