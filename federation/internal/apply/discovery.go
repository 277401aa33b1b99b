package apply

import (
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/clock"

	"github.com/atoll-federation/atoll/federation/internal/manifest"
	"github.com/atoll-federation/atoll/federation/internal/model"
)

const (
	// discoveryTimeout is how long pruning waits for discovery. Objects that are found later are pruned then.
	discoveryTimeout = 3 * time.Second
	// forbiddenRetryDelay is long because Atoll's role in a member may leave out the kinds that are never used there.
	forbiddenRetryDelay = 5 * time.Minute
)

// kindDiscovery finds out, once in a session, of which kinds the member has managed objects, and starts a watch for
// each. That is how a kind that was dropped from every bundle is still found.
type kindDiscovery struct {
	cache *watchCache
	kinds manifest.Kinds
	once  sync.Once
	// attempted is closed once every kind has been requested at least once, or discoveryTimeout has passed.
	attempted chan struct{}
	// pending counts the kinds without a definite response. "Forbidden" and "not served" are definite.
	pending atomic.Int64
	// onComplete is called when pending reaches zero.
	onComplete func()
}

func newKindDiscovery(c *watchCache, kinds manifest.Kinds, onComplete func()) *kindDiscovery {
	d := &kindDiscovery{cache: c, kinds: kinds, attempted: make(chan struct{}), onComplete: onComplete}
	d.pending.Store(int64(len(kinds)))
	return d
}

// isComplete reports whether the member has given a definite response for every kind.
func (d *kindDiscovery) isComplete() bool {
	return d.pending.Load() == 0
}

// await starts the discovery if necessary, and waits until every kind has been attempted.
func (d *kindDiscovery) await(ctx context.Context) {
	d.start()
	select {
	case <-d.attempted:
	case <-ctx.Done():
	}
}

// start starts the discovery in the background, unless it has been started or skipped.
func (d *kindDiscovery) start() {
	d.once.Do(func() {
		var firstAttempts sync.WaitGroup
		for _, kind := range d.kinds {
			firstAttempts.Add(1)
			d.cache.start(func(ctx context.Context) { d.discover(ctx, kind, sync.OnceFunc(firstAttempts.Done)) })
		}
		d.cache.start(func(context.Context) {
			finish := sync.OnceFunc(func() { close(d.attempted) })
			timeout := d.cache.Clock.AfterFunc(discoveryTimeout, finish)
			defer timeout.Stop()
			firstAttempts.Wait()
			finish()
		})
	})
}

// skip makes await return at once, for a caller that has started the watches itself.
func (d *kindDiscovery) skip() {
	d.once.Do(func() { close(d.attempted) })
}

// discover checks one kind, and retries until that succeeds or the member turns out not to have the kind.
func (d *kindDiscovery) discover(ctx context.Context, kind schema.GroupKind, attempted func()) {
	responded := sync.OnceFunc(func() {
		if d.pending.Add(-1) == 0 {
			d.onComplete()
		}
	})
	backoff := watchBackoff
	for {
		found, err := d.cache.watchIfManaged(ctx, kind)
		if found && isClosed(d.attempted) {
			d.cache.Handlers.Resync() // bundles have been pruned without this kind
		}
		if err == nil || isUnavailable(err) {
			responded()
		}
		attempted()
		if err == nil || isNotServed(err) {
			return
		}
		delay := forbiddenRetryDelay
		if !apierrors.IsForbidden(err) {
			delay = backoff.Step()
		}
		if !sleep(ctx, d.cache.Clock, delay) {
			return
		}
	}
}

// sleep waits for a delay. It returns false if ctx ends first.
func sleep(ctx context.Context, c clock.Clock, delay time.Duration) bool {
	timer := c.NewTimer(delay)
	defer timer.Stop()
	select {
	case <-ctx.Done():
		return false
	case <-timer.C():
		return true
	}
}

// watchIfManaged starts a watch of a kind, and waits for its first list, if the member has managed objects of it.
func (c *watchCache) watchIfManaged(ctx context.Context, kind schema.GroupKind) (found bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, RequestTimeout)
	defer cancel()
	resource, err := resolveAnyVersion(ctx, c.Session, kind)
	if err != nil {
		return false, err
	}
	options := metav1.ListOptions{LabelSelector: managedSelector(c.Policy.Federation), Limit: 1}
	list, err := c.Session.Client().Resource(resource.GroupVersionResource).List(ctx, options)
	if err != nil {
		return false, err
	}
	if len(list.Items) == 0 && list.Continue == "" {
		return false, nil
	}
	_, err = c.ensureWatch(resource.kind).await(ctx)
	return err == nil, err
}

// RunningWorkloads returns the sorted names of the workloads that have objects in a namespace. Copies,
// PersistentVolumeClaims, and objects that are terminating or evicted don't count.
//
// It doesn't block. If the answer is not known yet, it starts discovery, which ends with Handlers.WorkloadsDiscovered.
func (a *Applier) RunningWorkloads(namespace string) (names []string, known bool) {
	return a.cache.runningWorkloads(namespace)
}

func (c *watchCache) runningWorkloads(namespace string) (names []string, known bool) {
	discovery := c.discoveries[workloadKinds]
	if !discovery.isComplete() {
		discovery.start()
		return nil, false
	}
	running := map[string]bool{}
	for _, w := range c.sortedWatches() {
		kind := w.kind.GroupKind()
		if kind == manifest.PersistentVolumeClaim || !slices.Contains(discovery.kinds, kind) {
			continue
		}
		for _, live := range w.store.inNamespace(namespace) {
			if !live.source.IsWorkload() || live.copiedFrom != "" || live.terminating || live.evicted {
				continue
			}
			if sourceNamespace, name := live.source.Workload(); sourceNamespace == namespace {
				running[name] = true
			}
		}
	}
	return slices.Sorted(maps.Keys(running)), true
}

// Runs reports whether a workload or an add-on has objects in the member. Like RunningWorkloads, it doesn't block.
func (a *Applier) Runs(source model.SourceRef) (runs, known bool) {
	if source.IsWorkload() {
		namespace, name := source.Workload()
		running, known := a.RunningWorkloads(namespace)
		return slices.Contains(running, name), known
	}
	discovery := a.cache.discoveryFor(source)
	discovery.start()
	if !discovery.isComplete() {
		return false, false
	}
	for _, w := range a.cache.sortedWatches() {
		for name, live := range w.store.inScopeOf(source) {
			isRecord := name.Namespace == addonRecordNamespace
			if !isRecord && !live.terminating && w.kind.GroupKind() != manifest.PersistentVolumeClaim {
				return true, true
			}
		}
	}
	return false, true
}

// ExistingWorkloads returns the workloads that ran in a namespace before the attempt that produced a report. Unlike
// RunningWorkloads, it waits for discovery, but only briefly, so that a slow discovery delays no namespace.
func (a *Applier) ExistingWorkloads(ctx context.Context, namespace string, report Report) (names []string, known bool) {
	createdNamespace := slices.ContainsFunc(report.Changes, func(c Change) bool {
		return c.Object.GroupKind == manifest.Namespace && c.Action == Create
	})
	if createdNamespace || len(a.cache.Policy.WorkloadKinds) == 0 {
		return nil, true
	}
	a.cache.discoveries[workloadKinds].await(ctx)
	return a.RunningWorkloads(namespace)
}
