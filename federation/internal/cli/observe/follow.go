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
	"github.com/atoll-federation/atoll/federation/internal/cli"
	"github.com/atoll-federation/atoll/federation/internal/cli/standing"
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

// Follow is Scope.Follow with no workloads.
func Follow(ctx context.Context, env *cli.Env, host *cli.Host, show func(standing.Snapshot) (done bool)) error {
	return Scope{}.Follow(ctx, env, host, show)
}

// Follow calls show with how things are, then after each change and once a second, until show returns
// true or ctx ends. The snapshot is good only until show returns.
//
// A host that stops answering shows as the snapshot's HostError, and is listed anew as soon as it is back.
// Follow fails only if it can't begin, or may not watch.
func (s Scope) Follow(ctx context.Context, env *cli.Env, host *cli.Host, show func(standing.Snapshot) (done bool)) error {
	config := rest.CopyConfig(host.Config)
	config.Timeout = 0
	watches, err := v1alpha1client.NewForConfig(config)
	if err != nil {
		return err
	}
	o := observer{host: host, scope: s, Snapshot: standing.Snapshot{Namespace: env.Namespace}}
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
	clusters, err := resume(ctx, o.clustersVersion, api.Clusters().Watch)
	if err != nil {
		return err
	}
	sources, err := resume(ctx, o.sourcesVersion, api.FederatedNamespaces().Watch)
	if err != nil {
		return err
	}
	workloads, err := o.watchWorkloads(ctx, api)
	if err != nil {
		return err
	}
	for due, tick := time.After(0), time.Tick(period); err == nil; {
		select {
		case event := <-clusters:
			o.Clusters, err = apply[v1alpha1.Cluster](o.Clusters, event)
		case event := <-sources:
			o.Sources, err = apply[v1alpha1.FederatedNamespace](o.Sources, event)
		case event := <-workloads:
			var givenUp bool
			if givenUp, err = o.applyToWorkloads(event); givenUp {
				workloads = nil
			}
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

// resume watches from a list's resource version. With none, there was no list, and nothing ever comes.
func resume(ctx context.Context, version string, call cache.WatchFuncWithContext) (<-chan watch.Event, error) {
	if version == "" {
		return nil, nil
	}
	watcher, err := watchtools.NewRetryWatcherWithContext(ctx, version, &cache.ListWatch{WatchFuncWithContext: call})
	if err != nil {
		return nil, err
	}
	return watcher.ResultChan(), nil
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
	if o.FleetError != nil && apierrors.IsForbidden(err) {
		return nil
	}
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
		if cache.MetaObjectToName(P(&objects[i])) == cache.MetaObjectToName(changed) {
			objects = slices.Delete(objects, i, i+1)
			break
		}
	}
	if event.Type != watch.Deleted {
		objects = append(objects, *changed)
	}
	return objects, nil
}
