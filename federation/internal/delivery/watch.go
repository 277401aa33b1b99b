package delivery

import (
	"context"
	"errors"
	"fmt"
	"math"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
)

// listTimeout is how long workers wait for a resource's first listing before they report it.
const listTimeout = 10 * time.Second

// errNotWatched marks the error of a resource whose store can't be trusted.
var errNotWatched = errors.New("can't watch")

// resourceWatch keeps a store current with the objects of one resource that carry the federation's label.
type resourceWatch struct {
	applier  *applier
	resource schema.GroupVersionResource
	store    store
	// answered is closed once the member has listed the resource or has failed to.
	answered    chan struct{}
	setAnswered func()

	mu     sync.Mutex
	listed bool
	// failure is why the watch doesn't work, or nil.
	failure error
	// failingSince is when the present run of failed requests began.
	failingSince time.Time
}

func newResourceWatch(a *applier, resource schema.GroupVersionResource) *resourceWatch {
	w := &resourceWatch{applier: a, resource: resource, answered: make(chan struct{})}
	w.setAnswered = sync.OnceFunc(func() { close(w.answered) })
	w.store.changed, w.store.listed = a.changed, w.setListed
	return w
}

// run returns soon after ctx ends.
func (w *resourceWatch) run(ctx context.Context) {
	client := w.applier.member.Client().Resource(w.resource)
	selector := v1alpha1.LabelFederation + "=" + w.applier.Federation
	source := &cache.ListWatch{
		ListWithContextFunc: func(_ context.Context, options metav1.ListOptions) (runtime.Object, error) {
			options.LabelSelector = selector
			list, err := client.List(ctx, options) // the reflector's own context for lists never ends
			if err != nil {
				return nil, w.failed(err)
			}
			return list, nil
		},
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			options.LabelSelector = selector
			events, err := client.Watch(ctx, options)
			switch {
			case err == nil:
				w.setFailure(nil)
				return events, nil
			case options.SendInitialEvents != nil:
				// The reflector falls back on a plain list. Hiding the error's type keeps it from the
				// reflector's other retry, whose sleep ignores the context.
				return nil, errors.New(w.applier.member.Describe(err))
			}
			return nil, w.failed(err)
		},
	}
	// Failures reach status. The reflector's own log of each attempt is for debugging.
	ctx = klog.NewContext(ctx, quiet(klog.Background()))
	deadline := w.applier.clock.AfterFunc(listTimeout, w.setAnswered)
	defer deadline.Stop()
	cache.NewReflectorWithOptions(source, &metav1.PartialObjectMetadata{}, &w.store, cache.ReflectorOptions{
		Name:    w.resource.GroupResource().String(),
		Backoff: &wait.Backoff{Duration: 250 * time.Millisecond, Factor: 2, Jitter: 0.5, Cap: 10 * time.Second, Steps: math.MaxInt},
	}).RunWithContext(ctx)
}

func quiet(logger klog.Logger) klog.Logger {
	if logger.V(4).Enabled() {
		return logger
	}
	return klog.Logger{}
}

func (w *resourceWatch) setListed() {
	w.mu.Lock()
	first := !w.listed
	w.listed = true
	w.mu.Unlock()
	if first && isClosed(w.answered) {
		w.applier.recheck()
	}
	w.setAnswered()
}

// failed notes err and returns it. Once a store is filled, what was last seen stands until the member
// refuses or patience runs out: a member that is merely away is for its probe to report.
func (w *resourceWatch) failed(err error) error {
	now := w.applier.clock.Now()
	w.mu.Lock()
	if w.failingSince.IsZero() {
		w.failingSince = now
	}
	stands := w.listed && now.Sub(w.failingSince) < w.applier.Patience
	w.mu.Unlock()
	if !stands || apierrors.IsForbidden(err) || apierrors.IsNotFound(err) {
		w.setFailure(err)
		w.setAnswered()
	}
	return describedError{error: err, description: w.applier.member.Describe(err)}
}

// describedError keeps an error's type for the reflector, and its raw text out of the reflector's log.
type describedError struct {
	error
	description string
}

func (e describedError) Error() string { return e.description }
func (e describedError) Unwrap() error { return e.error }

func (w *resourceWatch) setFailure(err error) {
	w.mu.Lock()
	changed := w.listed && (err == nil) != (w.failure == nil)
	if w.failure = err; err == nil {
		w.failingSince = time.Time{}
	}
	w.mu.Unlock()
	if changed {
		w.applier.recheck()
	}
}

// await returns nil once the store can be trusted, and an error as soon as it is clear that it can't yet.
func (w *resourceWatch) await(ctx context.Context) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-w.answered:
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	switch {
	case w.failure != nil:
		return fmt.Errorf("%w %s: %w", errNotWatched, w.resource.GroupResource(), w.failure)
	case !w.listed:
		return fmt.Errorf("%w %s: the member has not finished listing them", errNotWatched, w.resource.GroupResource())
	}
	return nil
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}
