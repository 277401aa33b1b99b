package install

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/tools/cache"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/cli"
)

const releasesAtOnce = 16

func (u *uninstalling) clientOf(definition *object) metadata.Getter {
	return u.metadata.Resource(v1alpha1.SchemeGroupVersion.WithResource(resourceDefinedBy(definition)))
}

func (u *uninstalling) objectsOf(ctx context.Context, definition *object) ([]metav1.PartialObjectMetadata, error) {
	list, err := u.clientOf(definition).List(ctx, metav1.ListOptions{})
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("listing %s: %w", definition.GetName(), u.host.Explain(err))
	}
	return list.Items, nil
}

// removeDefinition goes on releasing until the CRD is gone, since a controller that still runs puts its
// finalizers back.
func (u *uninstalling) removeDefinition(ctx context.Context, definition *object) error {
	progress := u.env.Progress("Releasing " + resourceDefinedBy(definition))
	objects, err := u.objectsOf(ctx, definition)
	if err == nil {
		err = u.letGo(ctx, definition, objects)
	}
	progress.Done()
	if err != nil {
		return err
	}
	if err := u.clientFor(definition).Delete(ctx, definition.GetName(), cli.Exactly(definition)); err != nil {
		return u.deleted(describe(definition), err)
	}
	err = u.env.Await(ctx, definition.GetName()+" to go", u.timeout, func() error {
		if live, err := u.find(ctx, definition); err != nil || live == nil || live.GetUID() != definition.GetUID() {
			return err
		}
		objects, err := u.objectsOf(ctx, definition)
		if err != nil {
			return err
		}
		// Releasing the others once more would only start a fight, which slows the host down.
		going := slices.DeleteFunc(slices.Clone(objects), func(o metav1.PartialObjectMetadata) bool { return o.DeletionTimestamp == nil })
		return cmp.Or(u.letGo(ctx, definition, going), holdup(objects))
	})
	if err != nil {
		return err
	}
	return u.deleted(describe(definition), nil)
}

// letGo takes Atoll's finalizer off objects of a CRD. One that has just changed is left for the next round.
func (u *uninstalling) letGo(ctx context.Context, definition *object, objects []metav1.PartialObjectMetadata) error {
	releases, ctx := errgroup.WithContext(ctx)
	releases.SetLimit(releasesAtOnce)
	for _, o := range objects {
		if !slices.Contains(o.Finalizers, v1alpha1.FinalizerCleanup) {
			continue
		}
		releases.Go(func() error {
			patch, _ := json.Marshal(map[string]any{"metadata": map[string]any{"resourceVersion": o.ResourceVersion, "finalizers": foreignFinalizers(o)}}) // strings
			_, err := u.clientOf(definition).Namespace(o.Namespace).Patch(ctx, o.Name, types.MergePatchType, patch, metav1.PatchOptions{FieldManager: cli.FieldManager})
			if cli.IgnoreNotFound(err) == nil || apierrors.IsConflict(err) {
				return nil
			}
			return fmt.Errorf("taking the finalizer off %s: %w", cli.Describe(resourceDefinedBy(definition), &o), err)
		})
	}
	return releases.Wait()
}

func foreignFinalizers(o metav1.PartialObjectMetadata) []string {
	return slices.DeleteFunc(slices.Clone(o.Finalizers), func(f string) bool { return f == v1alpha1.FinalizerCleanup })
}

// holdup says why a CRD that was deleted is still there.
func holdup(objects []metav1.PartialObjectMetadata) error {
	for _, o := range objects {
		if foreign := foreignFinalizers(o); len(foreign) > 0 {
			return fmt.Errorf("%s has the finalizer %s, which is not Atoll's: let its controller finish, or take it off", cache.MetaObjectToName(&o), cli.Line(strings.Join(foreign, ", ")))
		}
	}
	if len(objects) > 0 {
		return fmt.Errorf("the host has %d left to delete", len(objects))
	}
	return errors.New("it has no objects left, but the host has not removed it")
}
