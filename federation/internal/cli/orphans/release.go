package orphans

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/apply"
	"github.com/atoll-federation/atoll/federation/internal/bundle"
	"github.com/atoll-federation/atoll/federation/internal/cli"
)

// releaseAll asks for confirmation, and releases the orphans.
func (o *options) releaseAll(ctx context.Context, host *cli.Host, searches []*search, count int) error {
	if !o.yes {
		const format = "Remove Atoll's ownership labels and annotations from %d objects? That can't be undone."
		if err := o.env.Confirm(ctx, fmt.Sprintf(format, count)); err != nil {
			return err
		}
		// The user may have taken long, so check again. A source that has meanwhile selected the member again doesn't
		// write to objects that are in sync, so no precondition would reveal it.
		if _, err := o.findOrphans(ctx, host, searches); err != nil {
			return err
		}
	}
	o.forEach(searches, "Releasing", func(s *search) { s.release(ctx) })
	return nil
}

// release releases the contents of each namespace before the Namespace itself. After a failure it skips the rest of
// that namespace, so that the objects which still have their ownership metadata can still be managed.
func (s *search) release(ctx context.Context) {
	if s.paused && len(s.orphans) > 0 {
		s.errs = append(s.errs, errors.New("it is paused, so nothing was released there"))
		return
	}
	failedNamespaces := sets.New[string]()
	for i := range slices.Backward(s.orphans) {
		o := &s.orphans[i]
		if failedNamespaces.Has(o.Namespace) {
			continue
		}
		err := releaseObject(ctx, s.objects[i])
		if err == nil {
			o.Released = true
			continue
		}
		name := o.Object
		if o.Namespace != "" {
			failedNamespaces.Insert(o.Namespace)
			name += " in " + o.Namespace
		}
		s.errs = append(s.errs, fmt.Errorf("%s was not released: %s", name, s.client.Describe(err)))
		if _, isUnreachable := errors.AsType[*url.Error](err); isUnreachable {
			return
		}
	}
}

// releaseObject removes Atoll's ownership metadata from an object, unless the object has changed since it was listed.
// It also removes Atoll's entry from managedFields, because a later adoption would otherwise delete the fields in it.
func releaseObject(ctx context.Context, object apply.ManagedObject) error {
	annotations := map[string]any{}
	for key := range object.Metadata.Annotations {
		if bundle.IsOwnershipAnnotation(key) {
			annotations[key] = nil
		}
	}
	managers := slices.DeleteFunc(slices.Clone(object.Metadata.ManagedFields), func(e metav1.ManagedFieldsEntry) bool {
		return e.Manager == v1alpha1.FieldManager
	})
	if len(managers) == 0 {
		managers = []metav1.ManagedFieldsEntry{{}} // the API server ignores an empty list
	}
	patch, err := json.Marshal(map[string]any{"metadata": map[string]any{
		"uid":             object.Metadata.UID,
		"resourceVersion": object.Metadata.ResourceVersion,
		"labels":          map[string]any{v1alpha1.LabelFederation: nil},
		"annotations":     annotations,
		"managedFields":   managers,
	}})
	if err != nil {
		return err
	}
	patchOptions := metav1.PatchOptions{FieldManager: cli.FieldManager}
	_, err = object.Client.Patch(ctx, object.Name, types.MergePatchType, patch, patchOptions)
	if apierrors.IsConflict(err) || apierrors.IsNotFound(err) {
		return errors.New("it has changed meanwhile; run the command again")
	}
	return err
}
