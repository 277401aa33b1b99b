package mirror

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/golang/glog"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"
)

var backoff = wait.Backoff{Duration: 250 * time.Millisecond, Factor: 2, Jitter: 0.5, Cap: 3 * time.Second, Steps: math.MaxInt}

// Source says which objects are mirrored. An empty Namespace or selector means all.
type Source struct {
	Client                       cache.Getter
	Resource, Namespace          string
	LabelSelector, FieldSelector string
}

// Run keeps the Mirror current, and returns soon after ctx ends. It may be called once.
func (m *Mirror[O, T]) Run(ctx context.Context) {
	s := m.source
	api := cache.NewFilteredListWatchFromClient(s.Client, s.Resource, s.Namespace, func(options *metav1.ListOptions) {
		options.LabelSelector, options.FieldSelector = s.LabelSelector, s.FieldSelector
	})
	noted := &cache.ListWatch{
		ListWithContextFunc: func(_ context.Context, options metav1.ListOptions) (runtime.Object, error) {
			list, err := api.ListWithContext(ctx, options) // the reflector's own context for lists never ends
			if err != nil {
				m.note(ctx, err)
			}
			return list, err
		},
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			events, err := api.WatchWithContext(ctx, options)
			if err != nil && options.SendInitialEvents != nil {
				// The reflector falls back on a plain list. Hiding the error's type keeps it from the reflector's
				// other retry, whose sleep ignores the context.
				return nil, errors.New(err.Error())
			}
			m.note(ctx, err)
			return events, err
		},
	}
	if !klog.V(4).Enabled() {
		ctx = klog.NewContext(ctx, klog.Logger{}) // it would log every attempt
	}
	var kind O
	cache.NewReflectorWithOptions(noted, kind, store[O, T]{m}, cache.ReflectorOptions{Name: s.Resource, Backoff: new(backoff)}).RunWithContext(ctx)
}

// note logs the first of a run of failures.
func (m *Mirror[O, T]) note(ctx context.Context, err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if err != nil {
		if err = fmt.Errorf("watching %s: %w", m.source.Resource, err); m.failure == nil && ctx.Err() == nil {
			glog.Warningf("Failed at %v; will retry", err)
		}
		m.setFailed()
	}
	m.failure = err
}
