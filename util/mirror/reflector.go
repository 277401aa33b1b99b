package mirror

import (
	"context"
	"errors"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"
)

// Reflector runs client-go's reflector so that it stops promptly, and reports its failures instead of logging them.
type Reflector struct {
	Name string
	// ExpectedType is an example of the watched objects, or nil to accept any type.
	ExpectedType any
	Backoff      wait.Backoff
	List         cache.ListWithContextFunc
	Watch        cache.WatchFuncWithContext
	// SetFailure is called with the error of each failed request, and with nil whenever a watch is established.
	SetFailure func(error)
	// Describe formats an error for client-go's debug log, which must not get credentials.
	Describe func(error) string
}

// Run keeps a store current, and returns soon after ctx ends.
func (r Reflector) Run(ctx context.Context, store cache.ReflectorStore) {
	source := &cache.ListWatch{
		// The context that client-go passes to a list is never canceled, so the list uses ctx instead.
		ListWithContextFunc: func(_ context.Context, options metav1.ListOptions) (runtime.Object, error) {
			list, err := r.List(ctx, options)
			if err != nil {
				return nil, r.fail(err)
			}
			return list, nil
		},
		WatchFuncWithContext: r.watch,
	}
	loggingCtx := ctx
	if !klog.V(4).Enabled() {
		loggingCtx = klog.NewContext(ctx, klog.Logger{}) // client-go would log every attempt
	}
	options := cache.ReflectorOptions{Name: r.Name, Backoff: &r.Backoff}
	cache.NewReflectorWithOptions(source, r.ExpectedType, store, options).RunWithContext(loggingCtx)
}

func (r Reflector) watch(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
	events, err := r.Watch(ctx, options)
	switch {
	case err == nil:
		r.SetFailure(nil)
		return events, nil
	case options.SendInitialEvents != nil:
		// A streaming list has failed. For some types of error, client-go retries after a sleep that ignores the
		// context. Hiding the type makes it fall back to a plain list instead.
		return nil, errors.New(r.Describe(err))
	}
	return nil, r.fail(err)
}

func (r Reflector) fail(err error) error {
	r.SetFailure(err)
	return describedError{cause: err, description: r.Describe(err)}
}

// describedError replaces the text of an error, and keeps its type for client-go to act on.
type describedError struct {
	cause       error
	description string
}

func (e describedError) Error() string { return e.description }
func (e describedError) Unwrap() error { return e.cause }
