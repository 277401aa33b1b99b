package objectset

import (
	"context"
	"errors"
	"maps"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/applyconfigurations"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
)

// Resolver decides about the fields that other field managers have set to other values. It receives their paths, such
// as ".spec.replicas", and returns those that keep their live values. The others are overwritten. Only fields of
// built-in kinds can be kept.
type Resolver func(conflicts []string) (keep []string)

// Apply writes an object with server-side apply, and returns the stored object. If resolve is nil, it overwrites all
// conflicting fields in a single request.
//
// Apply doesn't check ownership, because it can't distinguish creating an object from taking one over. Call Check first.
func Apply[T Object](ctx context.Context, s *Set, desired T, resolve Resolver) (T, error) {
	client := s.dynamicFor(desired)
	return write(desired, func(body *unstructured.Unstructured) (*unstructured.Unstructured, error) {
		options := metav1.ApplyOptions{FieldManager: s.owner.FieldManager, Force: resolve == nil}
		applied, err := client.Apply(ctx, desired.GetName(), body, options)
		conflicts := conflictingFields(err)
		if len(conflicts) == 0 || options.Force {
			return applied, err
		}
		body, err = withoutFields(body, resolve(conflicts))
		if err != nil {
			return nil, err
		}
		options.Force = true
		return client.Apply(ctx, desired.GetName(), body, options)
	})
}

// Compare returns what a write did, given the object before it (nil if there was none) and after it. It uses the
// generation if the kind has one, because a status update also changes the resourceVersion.
func Compare(before *Metadata, after Object) Change {
	if before == nil {
		return Created
	}
	same := before.ResourceVersion == after.GetResourceVersion()
	if before.Generation != 0 {
		same = before.Generation == after.GetGeneration() &&
			maps.Equal(before.Labels, after.GetLabels()) &&
			maps.Equal(before.Annotations, after.GetAnnotations())
	}
	if same {
		return Unchanged
	}
	return Updated
}

// conflictingFields returns the sorted paths of the fields that made an apply fail with a conflict.
func conflictingFields(err error) []string {
	status, ok := errors.AsType[*apierrors.StatusError](err)
	if !ok || status.ErrStatus.Details == nil {
		return nil
	}
	var paths []string
	for _, cause := range status.ErrStatus.Details.Causes {
		if cause.Type == metav1.CauseTypeFieldManagerConflict {
			paths = append(paths, cause.Field)
		}
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}

// withoutFields returns an object without some fields. The paths are in the form of the API server's conflict errors.
func withoutFields(o *unstructured.Unstructured, paths []string) (*unstructured.Unstructured, error) {
	if len(paths) == 0 {
		return o, nil
	}
	typed, err := applyconfigurations.NewTypeConverter(scheme.Scheme).ObjectToTyped(o)
	if err != nil {
		return nil, err
	}
	all, err := typed.ToFieldSet()
	if err != nil {
		return nil, err
	}
	removed := fieldpath.NewSet()
	all.Iterate(func(path fieldpath.Path) {
		if slices.Contains(paths, path.String()) {
			removed.Insert(path)
		}
	})
	// Removing the fields would leave a null where a map loses its last key. Extracting the others doesn't.
	remaining := typed.ExtractItems(all.Leaves().RecursiveDifference(removed))
	content, _ := remaining.AsValue().Unstructured().(map[string]any) // the root of an object is a map
	return &unstructured.Unstructured{Object: content}, nil
}
