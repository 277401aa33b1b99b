package delivery

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"
)

// listTimeout is how long workers wait for a kind's first listing before they report it.
const listTimeout = 10 * time.Second

// kindWatch keeps a store current with the objects of one kind that carry the federation's label. It keeps
// asking for a kind that the member lacks.
type kindWatch struct {
	watches *watches
	kind    schema.GroupVersionKind
	store   store
	stop    func()
	// answered is closed once the member has listed the kind or has failed to.
	answered    chan struct{}
	setAnswered func()

	mu sync.Mutex
	// resource is unset until it has been discovered.
	resource servedKind
	listed   bool
	// failure is why the watch doesn't work, or nil.
	failure error
	// failingSince is when the present run of failed requests began.
	failingSince time.Time
}

func newKindWatch(ws *watches, kind schema.GroupVersionKind) *kindWatch {
	w := &kindWatch{watches: ws, kind: kind, answered: make(chan struct{})}
	w.setAnswered = sync.OnceFunc(func() { close(w.answered) })
	w.store.changed, w.store.statusChanged, w.store.listed = ws.changed, ws.statusChanged, w.setListed
	return w
}

// run returns soon after ctx ends.
func (w *kindWatch) run(ctx context.Context) {
	defer w.setAnswered()
	source := &cache.ListWatch{
		ListWithContextFunc: func(_ context.Context, options metav1.ListOptions) (runtime.Object, error) {
			list, err := request(ctx, w, options, kindClient.list) // the reflector's own context for lists never ends
			if err != nil {
				return nil, w.failed(err)
			}
			return list, nil
		},
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			events, err := request(ctx, w, options, kindClient.watch)
			switch {
			case err == nil:
				w.setFailure(nil)
				return events, nil
			case options.SendInitialEvents != nil:
				// The reflector falls back on a plain list. Hiding the error's type keeps it from the
				// reflector's other retry, whose sleep ignores the context.
				return nil, errors.New(w.watches.member.Describe(err))
			}
			return nil, w.failed(err)
		},
	}
	// Failures reach status. The reflector's own log of each attempt is for debugging.
	ctx = klog.NewContext(ctx, quiet(klog.Background()))
	deadline := w.watches.clock.AfterFunc(listTimeout, w.setAnswered)
	defer deadline.Stop()
	cache.NewReflectorWithOptions(source, nil, &w.store, cache.ReflectorOptions{
		Name:    w.kind.GroupKind().String(),
		Backoff: new(watchBackoff),
	}).RunWithContext(ctx)
}

// request lists or watches the marked objects. It discovers the resource each time, since a CRD can come,
// go and come back under another name.
func request[T any](ctx context.Context, w *kindWatch, options metav1.ListOptions, call func(kindClient, context.Context, metav1.ListOptions) (T, error)) (answer T, err error) {
	resource, err := discover(ctx, w.watches.member, w.kind)
	if err != nil {
		return answer, err
	}
	w.mu.Lock()
	w.resource = resource
	w.mu.Unlock()
	options.LabelSelector = w.watches.selector()
	if w.watches.readsWhole(w.kind.GroupKind()) {
		return call(wholeClient{w.watches.member.REST(), resource}, ctx, options)
	}
	return call(metadataClient{w.watches.member.Client().Resource(resource.GroupVersionResource)}, ctx, options)
}

// kindClient lists and watches a kind in all namespaces.
type kindClient interface {
	list(context.Context, metav1.ListOptions) (runtime.Object, error)
	watch(context.Context, metav1.ListOptions) (watch.Interface, error)
}

type metadataClient struct{ metadata.Getter }

func (c metadataClient) list(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
	return c.List(ctx, options)
}

func (c metadataClient) watch(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
	return c.Watch(ctx, options)
}

func quiet(logger klog.Logger) klog.Logger {
	if logger.V(4).Enabled() {
		return logger
	}
	return klog.Logger{}
}

func (w *kindWatch) setListed() {
	w.mu.Lock()
	first := !w.listed
	w.listed = true
	w.mu.Unlock()
	if first && isClosed(w.answered) {
		w.watches.recheck()
	}
	w.setAnswered()
}

// failed notes err and returns it. Once a store is filled, what was last seen stands until the member
// refuses or patience runs out: a member that is merely away is for its probe to report.
func (w *kindWatch) failed(err error) error {
	now := w.watches.clock.Now()
	w.mu.Lock()
	if w.failingSince.IsZero() {
		w.failingSince = now
	}
	stands := w.listed && now.Sub(w.failingSince) < w.watches.Patience
	w.mu.Unlock()
	if !stands || isRefusal(err) {
		w.setFailure(err)
		w.setAnswered()
	}
	return describedError{error: err, description: w.watches.member.Describe(err)}
}

// describedError keeps an error's type for the reflector, and its raw text out of the reflector's log.
type describedError struct {
	error
	description string
}

func (e describedError) Error() string { return e.description }
func (e describedError) Unwrap() error { return e.error }

func (w *kindWatch) setFailure(err error) {
	w.mu.Lock()
	changed := w.listed && (err == nil) != (w.failure == nil)
	if w.failure = err; err == nil {
		w.failingSince = time.Time{}
	}
	w.mu.Unlock()
	if changed {
		w.watches.recheck()
	}
}

// await returns the resource once the store can be trusted, and an error as soon as it is clear that it
// can't yet.
func (w *kindWatch) await(ctx context.Context) (servedKind, error) {
	select {
	case <-ctx.Done():
		return servedKind{}, ctx.Err()
	case <-w.answered:
		return w.state()
	}
}

// state is await without the wait.
func (w *kindWatch) state() (servedKind, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	what := cmp.Or(w.resource.GroupResource().String(), w.kind.Kind)
	switch {
	case lacksKind(w.failure):
		return servedKind{}, notServed(w.kind)
	case w.failure != nil:
		return servedKind{}, fmt.Errorf("%w %s: %w", errNotWatched, what, w.failure)
	case !w.listed:
		return servedKind{}, fmt.Errorf("%w %s: the member has not finished listing them", errNotWatched, what)
	}
	return w.resource, nil
}

// idle reports whether the watch is known to have nothing to show.
func (w *kindWatch) idle() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return lacksKind(w.failure) || (w.listed || isRefusal(w.failure)) && w.store.empty()
}

func isRefusal(err error) bool {
	return lacksKind(err) || apierrors.IsForbidden(err)
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}
