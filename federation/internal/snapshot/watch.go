package snapshot

import (
	"context"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	appsv1client "k8s.io/client-go/kubernetes/typed/apps/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	watchtools "k8s.io/client-go/tools/watch"

	"github.com/atoll-federation/atoll/federation/internal/cli"
	"github.com/atoll-federation/atoll/federation/internal/hostclient"
)

// This file uses RetryWatchers instead of informers, because an informer hides its failures. A snapshot must say at
// once that it is stale, and a command must fail if the user may list but not watch.

const (
	// pollPeriod is how often the Lease is read. A watch would show neither a Lease that expires nor a host that hangs.
	pollPeriod = time.Second
	// pollTimeout is how long the host may take to respond to that read.
	pollTimeout = 5 * time.Second
	// batchDelay is how long changes are collected, so that a burst of them is handled as one.
	batchDelay = 100 * time.Millisecond
)

// Watch calls handle with the current snapshot, then again after each change and at least once a second, until handle
// returns true or ctx ends. The snapshot is valid only until handle returns.
//
// While the host doesn't respond, handle gets the last snapshot with a HostError. Watch fails only if the first load
// does, if the user may not watch, or if ctx ends.
func Watch(ctx context.Context, host *cli.Host, scope Scope, handle func(*Snapshot) (done bool)) error {
	restConfig := rest.CopyConfig(host.Config)
	restConfig.Timeout = 0 // it would end the watches
	client, err := hostclient.NewForConfig(restConfig)
	if err != nil {
		return err
	}
	apps, err := appsv1client.NewForConfig(restConfig)
	if err != nil {
		return err
	}
	w := watcher{host: host, atoll: client.RESTClient(), apps: apps.RESTClient(), scope: scope, handle: handle}
	if err := w.reload(ctx); err != nil {
		return err
	}

	err = w.watch(ctx)
	for err != nil && ctx.Err() == nil {
		s := w.snapshot
		if s.HostError == nil && apierrors.IsForbidden(err) && w.ping(ctx) == nil {
			return fmt.Errorf("watching the members and the sources: %w", err)
		}
		// Only the first error is kept, because its text varies between attempts and would change the report each time.
		if s.HostError == nil && !apierrors.IsResourceExpired(err) {
			s.HostError = err
		}
		if handle(s) {
			return nil
		}
		select {
		case <-ctx.Done():
		case <-time.After(pollPeriod):
		}
		err = w.reload(ctx)
		if err == nil {
			err = w.watch(ctx)
		}
	}
	return ctx.Err()
}

type watcher struct {
	host *cli.Host
	// These clients have no timeout.
	atoll, apps rest.Interface
	scope       Scope
	handle      func(*Snapshot) bool
	snapshot    *Snapshot
	// workloadsErr is why the workloads have been dropped from the scope.
	workloadsErr error
}

// reload replaces the snapshot. If it fails, the last one stays.
func (w *watcher) reload(ctx context.Context) error {
	s, err := load(ctx, w.host, w.scope)
	if err != nil {
		return err
	}
	s.WorkloadsWatchError = w.workloadsErr
	w.snapshot = s
	return nil
}

// resourceEvent is an event of the watch of a resource. It has no object if that watch has ended.
type resourceEvent struct {
	watch.Event
	resource string
}

// watch keeps the snapshot current. It returns nil once handle is done, and otherwise why it can't continue.
func (w *watcher) watch(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	events := make(chan resourceEvent)
	for _, l := range w.snapshot.listings {
		if err := w.startWatch(ctx, l, events); err != nil {
			return err
		}
	}

	poll := time.Tick(pollPeriod)
	due := time.After(0) // nil while no change waits to be handled
	for {
		var err error
		select {
		case <-ctx.Done():
			return ctx.Err()
		case event := <-events:
			err = w.apply(event)
		case <-poll:
			err = w.readLease(ctx)
		case <-due:
			if w.handle(w.snapshot) {
				return nil
			}
			due = nil
			continue
		}
		if err != nil {
			return err
		}
		if due == nil {
			due = time.After(batchDelay)
		}
	}
}

// startWatch sends the events that follow a listing, until ctx ends.
func (w *watcher) startWatch(ctx context.Context, l listing, events chan<- resourceEvent) error {
	client := w.atoll
	if l.resource == controllerRevisions {
		client = w.apps
	}
	listWatch := cache.NewFilteredListWatchFromClient(client, l.resource, l.namespace, func(options *metav1.ListOptions) {
		options.LabelSelector = l.selector
	})
	source, err := watchtools.NewRetryWatcherWithContext(ctx, l.resourceVersion, listWatch)
	if err != nil {
		return err
	}
	go func() {
		for {
			event, open := <-source.ResultChan()
			select {
			case events <- resourceEvent{event, l.resource}:
			case <-ctx.Done():
			}
			if !open {
				return
			}
		}
	}()
	return nil
}

func (w *watcher) apply(event resourceEvent) error {
	isWorkload := event.resource == cli.FederatedWorkloads
	leftOut, isOptional := map[string]error{
		cli.FederatedAddons:   w.snapshot.AddonsError,
		cli.NamespaceProfiles: w.snapshot.ProfilesError,
		cli.RolloutStrategies: w.snapshot.StrategiesError,
		controllerRevisions:   w.snapshot.RevisionsError,
	}[event.resource]
	if isWorkload && w.workloadsErr != nil || leftOut != nil {
		return nil //nolint:nilerr // the snapshot reports why
	}
	if event.Type == watch.Error {
		err := apierrors.FromObject(event.Object)
		canDoWithout := !w.scope.workloadsRequired && w.snapshot.FleetError == nil
		if isWorkload && canDoWithout && apierrors.IsForbidden(err) {
			w.dropWorkloads(err)
			return nil
		}
		if isOptional && apierrors.IsForbidden(err) {
			w.snapshot.leaveOut(event.resource, err)
			return nil
		}
		return err
	}
	object, ok := event.Object.(metav1.Object)
	if !ok {
		return errors.New("the host has ended a watch")
	}
	w.snapshot.update(object, event.Type != watch.Deleted)
	w.snapshot.Now = w.host.Now()
	return nil
}

// dropWorkloads continues without the workloads, for a user who may list but not watch them.
func (w *watcher) dropWorkloads(err error) {
	w.scope.workloadNamespaces = nil
	w.scope.fleetOptional = false
	w.workloadsErr = err
	w.snapshot.WorkloadsWatchError = err
	clear(w.snapshot.Workloads)
}

// readLease fails only if the host doesn't respond. Any other error becomes the snapshot's LeaseError.
func (w *watcher) readLease(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, pollTimeout)
	defer cancel()
	controller, leaseErr := w.host.Controller(ctx)
	if leaseErr != nil {
		if err := w.ping(ctx); err != nil {
			return err
		}
	}
	w.snapshot.setController(controller, leaseErr, w.host.Now())
	return nil
}

// ping checks that the host still responds to a list as it did when the snapshot was loaded.
func (w *watcher) ping(ctx context.Context) error {
	_, err := w.host.Atoll.Clusters().List(ctx, metav1.ListOptions{Limit: 1})
	if w.snapshot.FleetError != nil && apierrors.IsForbidden(err) {
		return nil
	}
	return w.host.Explain(err)
}
