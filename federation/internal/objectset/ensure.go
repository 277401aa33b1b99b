package objectset

import (
	"context"
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
)

// Change is what a write did to an object.
type Change string

// The values of Change.
const (
	Created   Change = "created"
	Updated   Change = "updated"
	Unchanged Change = "unchanged"
	Deleted   Change = "deleted"
)

// Ensure creates the desired object if it is missing. Otherwise it calls update to bring the live object in sync, and
// writes it only if that changed it. It returns the stored object. Most callers pass SyncContent as update.
//
// A live object without ownerReferences gets the desired ones. If its owner was deleted and created again, it is
// replaced, because the garbage collector is about to delete it.
func Ensure[T Object](ctx context.Context, s *Set, desired T, update func(live, desired T)) (T, Change, error) {
	var none T
	stored, err := s.dynamicFor(desired).Get(ctx, desired.GetName(), metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return create(ctx, s, desired)
	}
	if err != nil {
		return none, "", err
	}
	if err := s.checkWritable(stored, desired); err != nil {
		return none, "", err
	}
	if hasStaleOwner(stored, desired) {
		if err := s.Delete(ctx, stored); err != nil {
			return none, "", err
		}
		return create(ctx, s, desired)
	}

	live, err := decodeLike(desired, stored)
	if err != nil {
		return none, "", err
	}
	before := live.DeepCopyObject()
	update(live, desired)
	if len(live.GetOwnerReferences()) == 0 {
		live.SetOwnerReferences(desired.GetOwnerReferences())
	}
	if equality.Semantic.DeepEqual(before, live) {
		return live, Unchanged, nil
	}
	updated, err := write(live, func(body *unstructured.Unstructured) (*unstructured.Unstructured, error) {
		return s.dynamicFor(live).Update(ctx, body, metav1.UpdateOptions{FieldManager: s.owner.FieldManager})
	})
	return updated, Updated, err
}

// SyncContent is an update function for Ensure. It replaces the rules of a role, the subjects of a binding and the data
// of a Secret, and adds a Secret's annotations. It leaves all other fields and kinds as they are.
func SyncContent(live, desired Object) {
	switch live := live.(type) {
	case *rbacv1.ClusterRole:
		live.Rules = desired.(*rbacv1.ClusterRole).Rules
	case *rbacv1.Role:
		live.Rules = desired.(*rbacv1.Role).Rules
	case *rbacv1.ClusterRoleBinding:
		live.Subjects = desired.(*rbacv1.ClusterRoleBinding).Subjects
	case *rbacv1.RoleBinding:
		live.Subjects = desired.(*rbacv1.RoleBinding).Subjects
	case *corev1.Secret:
		live.Annotations = labels.Merge(live.Annotations, desired.GetAnnotations())
		live.Data = desired.(*corev1.Secret).Data
	}
}

func create[T Object](ctx context.Context, s *Set, desired T) (T, Change, error) {
	created, err := write(desired, func(body *unstructured.Unstructured) (*unstructured.Unstructured, error) {
		return s.dynamicFor(desired).Create(ctx, body, metav1.CreateOptions{FieldManager: s.owner.FieldManager})
	})
	return created, Created, err
}

// hasStaleOwner reports whether live refers to an earlier object with the name of a desired owner.
func hasStaleOwner(live, desired metav1.Object) bool {
	return slices.ContainsFunc(live.GetOwnerReferences(), func(actual metav1.OwnerReference) bool {
		return slices.ContainsFunc(desired.GetOwnerReferences(), func(owner metav1.OwnerReference) bool {
			return actual.Kind == owner.Kind && actual.Name == owner.Name && actual.UID != owner.UID
		})
	})
}

// write passes an object to a request of the dynamic client, and returns the response in the object's Go type.
func write[T Object](o T, request func(*unstructured.Unstructured) (*unstructured.Unstructured, error)) (T, error) {
	var none T
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(o)
	if err != nil {
		return none, err
	}
	response, err := request(&unstructured.Unstructured{Object: content})
	if err != nil {
		return none, err
	}
	return decodeLike(o, response)
}

// decodeLike converts stored to a new object of the same Go type as example.
func decodeLike[T Object](example T, stored *unstructured.Unstructured) (T, error) {
	decoded := reflect.New(reflect.TypeOf(example).Elem()).Interface().(T)
	err := runtime.DefaultUnstructuredConverter.FromUnstructured(stored.Object, decoded)
	return decoded, err
}
