package cli

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"
)

// Change is what a command did to an object.
type Change string

// The changes.
const (
	Created   Change = "created"
	Updated   Change = "updated"
	Unchanged Change = "unchanged"
	Deleted   Change = "deleted"
)

// Describe names an object in a message, as in "Secret atoll-system/eu-1".
func Describe(kind string, object metav1.Object) string {
	return kind + " " + cache.MetaObjectToName(object).String()
}

// Exactly returns the options that delete the object that was read, and no later one of its name.
func Exactly(object metav1.Object) metav1.DeleteOptions {
	return *metav1.NewPreconditionDeleteOptions(string(object.GetUID()))
}

// IgnoreNotFound is for a delete, whose object may have gone by itself.
func IgnoreNotFound(err error) error {
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

// Find reads an object by a client's Get, and returns nil if there is none.
func Find[T any](ctx context.Context, get func(context.Context, string, metav1.GetOptions) (*T, error), name string) (*T, error) {
	object, err := get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return nil, IgnoreNotFound(err)
	}
	return object, nil
}
