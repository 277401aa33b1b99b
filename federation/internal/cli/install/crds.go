package install

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/tools/cache"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/cli"
	"github.com/atoll-federation/atoll/federation/internal/objectset"
)

// maxConcurrentPatches limits how many finalizers are removed at a time.
const maxConcurrentPatches = 16

// deleteCRD deletes one of Atoll's CRDs with all of its objects, and waits until it is gone. It keeps removing Atoll's
// finalizer until then, because a controller-manager that is still running adds it again.
func (h *hostClient) deleteCRD(ctx context.Context, crd *objectset.Metadata, timeout time.Duration) error {
	progress := h.env.Progress("Removing finalizers from " + resourceDefinedBy(crd))
	objects, err := h.listObjectsOf(ctx, crd)
	if err == nil {
		err = h.removeFinalizers(ctx, crd, objects)
	}
	progress.Done()
	if err != nil {
		return err
	}
	if err := h.deleteQuietly(ctx, crd); err != nil {
		return err
	}

	err = h.env.Await(ctx, "the deletion of "+crd.Name, timeout, func() error {
		live, err := h.objects.Get(ctx, crd)
		if err != nil {
			return h.Explain(err)
		}
		if live == nil || live.UID != crd.UID {
			return nil
		}
		objects, err := h.listObjectsOf(ctx, crd)
		if err != nil {
			return err
		}
		// A controller-manager would add the finalizer to the other objects again, and the writes would slow the host.
		terminating, _ := partition(objects, func(o objectset.Metadata) bool { return o.DeletionTimestamp != nil })
		if err := h.removeFinalizers(ctx, crd, terminating); err != nil {
			return err
		}
		return whyCRDRemains(objects)
	})
	if err != nil {
		return err
	}
	h.printDeleted(crd)
	return nil
}

func (h *hostClient) clientOf(crd *objectset.Metadata) metadata.Getter {
	return h.metadata.Resource(v1alpha1.SchemeGroupVersion.WithResource(resourceDefinedBy(crd)))
}

// listObjectsOf returns the objects of a CRD in all namespaces. There are none if the host no longer serves it.
func (h *hostClient) listObjectsOf(ctx context.Context, crd *objectset.Metadata) ([]objectset.Metadata, error) {
	list, err := h.clientOf(crd).List(ctx, metav1.ListOptions{})
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("listing %s: %w", crd.Name, h.Explain(err))
	}
	return list.Items, nil
}

// removeFinalizers removes Atoll's finalizer from objects of a CRD. It skips an object that has changed since it was
// listed, so the caller must list and call again.
func (h *hostClient) removeFinalizers(ctx context.Context, crd *objectset.Metadata, objects []objectset.Metadata) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(maxConcurrentPatches)
	for _, o := range objects {
		if !slices.Contains(o.Finalizers, v1alpha1.FinalizerCleanup) {
			continue
		}
		group.Go(func() error {
			changes := map[string]any{"resourceVersion": o.ResourceVersion, "finalizers": otherFinalizers(o)}
			patch, _ := json.Marshal(map[string]any{"metadata": changes}) // strings always encode
			options := metav1.PatchOptions{FieldManager: cli.FieldManager}
			_, err := h.clientOf(crd).Namespace(o.Namespace).Patch(ctx, o.Name, types.MergePatchType, patch, options)
			if cli.IgnoreNotFound(err) == nil || apierrors.IsConflict(err) {
				return nil
			}
			return fmt.Errorf("removing the finalizer from %s: %w", cli.Describe(resourceDefinedBy(crd), &o), err)
		})
	}
	return group.Wait()
}

// otherFinalizers returns the finalizers that are not Atoll's.
func otherFinalizers(o objectset.Metadata) []string {
	return slices.DeleteFunc(slices.Clone(o.Finalizers), func(f string) bool { return f == v1alpha1.FinalizerCleanup })
}

// whyCRDRemains explains why a deleted CRD with these objects still exists. It never returns nil.
func whyCRDRemains(objects []objectset.Metadata) error {
	for _, o := range objects {
		if others := otherFinalizers(o); len(others) > 0 {
			return fmt.Errorf("%s has the finalizer %s, which is not Atoll's: let its controller finish, or remove it",
				cache.MetaObjectToName(&o), cli.Line(strings.Join(others, ", ")))
		}
	}
	if len(objects) > 0 {
		return fmt.Errorf("the host has %d left to delete", len(objects))
	}
	return errors.New("it has no objects left, but the host has not removed it")
}
