package observe

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	watchtools "k8s.io/client-go/tools/watch"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	v1alpha1client "github.com/atoll-federation/atoll/federation/client/clientset/typed/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/ctl/internal/cli"
	"github.com/atoll-federation/atoll/federation/ctl/internal/standing"
)

const (
	// The Lease is read once a period, not watched: neither its running out nor a host that hangs is an event.
	period = time.Second
	// patience is how long the host may take over that read.
	patience = 5 * time.Second
	// burst is how long changes are gathered, so that hundreds of them are shown as one.
	burst = 100 * time.Millisecond
)

// errDone ends Follow at the wish of its caller.
var errDone = errors.New("done")

// Follow calls show with how things are, then after each change and once a second, until show returns
// true or ctx ends. The snapshot is good only until show returns.
//
// A host that stops answering shows as the snapshot's HostError, and is listed anew as soon as it is back.
// Follow fails only if it can't begin, or may not watch.
func Follow(ctx context.Context, env *cli.Env, host *cli.Host, show func(standing.Snapshot) (done bool)) error {
	config := rest.CopyConfig(host.Config)
	config.Timeout = 0
	watches, err := v1alpha1client.NewForConfig(config)
	if err != nil {
		return err
	}
	o := observer{host: host, Snapshot: standing.Snapshot{Namespace: env.Namespace}}
	if err := o.list(ctx); err != nil {
		return err
	}
	for {
		if err == nil {
			err = o.watch(ctx, watches, show)
		}
		switch {
		case ctx.Err() != nil, errors.Is(err, errDone):
			return ctx.Err()
		case apierrors.IsForbidden(err) && o.HostError == nil && o.ping(ctx) == nil:
			return fmt.Errorf("watching the members and the sources: %w", err)
		case o.HostError == nil && !apierrors.IsResourceExpired(err):
			o.HostError = err // the first, since its wording varies from try to try
		}
		if show(o.Snapshot) {
			return nil
		}
		select {
		case <-ctx.Done():
		case <-time.After(period):
		}
		err = o.list(ctx)
	}
}

// watch goes on from the last lists, and returns why it can't any longer.
func (o *observer) watch(ctx context.Context, api v1alpha1client.FederationV1alpha1Interface, show func(standing.Snapshot) bool) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	clusters, err := watchtools.NewRetryWatcherWithContext(ctx, o.clustersVersion, &cache.ListWatch{WatchFuncWithContext: api.Clusters().Watch})
	if err != nil {
		return err
	}
	sources, err := watchtools.NewRetryWatcherWithContext(ctx, o.sourcesVersion, &cache.ListWatch{WatchFuncWithContext: api.FederatedNamespaces().Watch})
	if err != nil {
		return err
	}
	for due, tick := time.After(0), time.Tick(period); err == nil; {
		select {
		case event := <-clusters.ResultChan():
			o.Clusters, err = apply[v1alpha1.Cluster](o.Clusters, event)
		case event := <-sources.ResultChan():
			o.Sources, err = apply[v1alpha1.FederatedNamespace](o.Sources, event)
		case <-tick:
			err = o.readLease(ctx)
		case <-due:
			if due = nil; show(o.Snapshot) {
				return errDone
			}
			continue
		}
		if due == nil {
			due = time.After(burst)
		}
	}
	return err
}

// readLease fails only if the host does.
func (o *observer) readLease(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	controller, leaseErr := o.host.Controller(ctx)
	if leaseErr != nil {
		if err := o.ping(ctx); err != nil {
			return err
		}
	}
	o.Controller, o.LeaseError, o.Now = controller, leaseErr, o.host.Now()
	return nil
}

func (o *observer) ping(ctx context.Context) error {
	_, err := o.host.Atoll.Clusters().List(ctx, metav1.ListOptions{Limit: 1})
	return o.host.Explain(err)
}

// apply returns the objects as they are after an event.
func apply[T any, P interface {
	*T
	metav1.Object
}](objects []T, event watch.Event) ([]T, error) {
	changed, isObject := any(event.Object).(P)
	switch {
	case event.Type == watch.Error:
		return objects, apierrors.FromObject(event.Object)
	case !isObject:
		return objects, errors.New("the host has ended a watch")
	}
	for i := range objects {
		if P(&objects[i]).GetName() == changed.GetName() {
			objects = slices.Delete(objects, i, i+1)
			break
		}
	}
	if event.Type != watch.Deleted {
		objects = append(objects, *changed)
	}
	return objects, nil
}
