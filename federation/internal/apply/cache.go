package apply

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/atoll-federation/atoll/federation/internal/bundle"
	"github.com/atoll-federation/atoll/federation/internal/manifest"
	"github.com/atoll-federation/atoll/federation/internal/model"
)

// watchCache holds the watches of one session. A kind is watched while a bundle needs it, or while the member has
// managed objects of that kind.
type watchCache struct {
	Options
	// start runs a function in the background. Its context ends with the session, or when stop is called.
	start func(run func(context.Context)) (stop func())
	// discoveries are separate for each kind of source, so a member without workloads is never asked about their kinds.
	discoveries map[kindSet]*kindDiscovery

	mu      sync.Mutex
	watches map[schema.GroupVersionKind]*kindWatch
	// extraDiscoveries are those of the kinds that only some bundles allow.
	extraDiscoveries map[schema.GroupKind]*kindDiscovery
}

func newWatchCache(ctx context.Context, options Options) *watchCache {
	c := &watchCache{
		Options:          options,
		watches:          map[schema.GroupVersionKind]*kindWatch{},
		extraDiscoveries: map[schema.GroupKind]*kindDiscovery{},
	}
	c.start = func(run func(context.Context)) func() {
		ctx, stop := context.WithCancel(ctx)
		options.Go(func() {
			defer stop()
			run(ctx)
		})
		return stop
	}
	c.discoveries = map[kindSet]*kindDiscovery{
		namespaceKinds: newKindDiscovery(c, options.Policy.NamespaceKinds, func() {}),
		workloadKinds:  newKindDiscovery(c, options.Policy.WorkloadKinds, options.Handlers.WorkloadsDiscovered),
		addonKinds:     newKindDiscovery(c, options.Policy.AddonKinds(), options.Handlers.WorkloadsDiscovered),
	}
	return c
}

// discoveryFor returns the discovery of the kinds that may be deleted for a source.
func (c *watchCache) discoveryFor(source model.SourceRef) *kindDiscovery {
	return c.discoveries[TraitsOf(source).kinds]
}

// awaitDiscovery waits for the discovery of all kinds that may be deleted for a bundle, and reports whether it is complete.
func (c *watchCache) awaitDiscovery(ctx context.Context, b *bundle.Bundle) (complete bool) {
	discoveries := []*kindDiscovery{c.discoveryFor(b.Source)}
	extra := extraKinds(b).Without(discoveries[0].kinds)
	c.mu.Lock()
	for _, kind := range extra {
		if c.extraDiscoveries[kind] == nil {
			c.extraDiscoveries[kind] = newKindDiscovery(c, manifest.Kinds{kind}, func() {})
		}
		discoveries = append(discoveries, c.extraDiscoveries[kind])
	}
	c.mu.Unlock()

	for _, d := range discoveries {
		d.start()
	}
	complete = true
	for _, d := range discoveries {
		d.await(ctx)
		complete = complete && d.isComplete()
	}
	return complete
}

// extraKinds returns the kinds that a bundle adds to those of the Policy. For an add-on, that is every kind that it names.
func extraKinds(b *bundle.Bundle) manifest.Kinds {
	kinds := b.ExtraKinds
	if !b.Source.IsAddon() {
		return kinds
	}
	for _, kind := range b.Kinds {
		kinds = kinds.Union(manifest.Kinds{kind.GroupKind()})
	}
	for _, prune := range b.Prunes {
		kinds = kinds.Union(manifest.KindsOf(prune.Objects))
	}
	return kinds.Union(b.UsedKinds)
}

// ensureWatch returns the watch of a kind, and starts it if it is not running.
func (c *watchCache) ensureWatch(kind schema.GroupVersionKind) *kindWatch {
	c.mu.Lock()
	defer c.mu.Unlock()
	w := c.watches[kind]
	if w == nil {
		w = newKindWatch(c, kind)
		w.stop = c.start(w.run)
		c.watches[kind] = w
	}
	return w
}

// runningWatch returns the watch of a kind, or nil.
func (c *watchCache) runningWatch(kind schema.GroupVersionKind) *kindWatch {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.watches[kind]
}

// sortedWatches returns the running watches in a stable order.
func (c *watchCache) sortedWatches() []*kindWatch {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.SortedFunc(maps.Values(c.watches), func(x, y *kindWatch) int {
		return cmp.Or(
			cmp.Compare(x.kind.Kind, y.kind.Kind),
			cmp.Compare(x.kind.Group, y.kind.Group),
			cmp.Compare(x.kind.Version, y.kind.Version),
		)
	})
}

// stopIdle stops the watches that no bundle needs, unless they cache objects that no other watch does.
func (c *watchCache) stopIdle(isNeeded func(schema.GroupVersionKind) bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for kind, w := range c.watches {
		if !isNeeded(kind) && (w.isIdle() || c.watchesOtherVersion(kind)) {
			w.stop()
			delete(c.watches, kind)
		}
	}
}

// watchesOtherVersion reports whether a kind has a working watch in another version. The lock must be held.
func (c *watchCache) watchesOtherVersion(kind schema.GroupVersionKind) bool {
	for other, w := range c.watches {
		if other == kind || other.GroupKind() != kind.GroupKind() {
			continue
		}
		if _, err := w.state(); err == nil {
			return true
		}
	}
	return false
}

// recordWrite caches the response to an owner's write. The watch event for that write then changes nothing and
// notifies nobody, so the other holders of a copy are notified here.
func (c *watchCache) recordWrite(target remote, written *observed, owner bundle.Owner) {
	w := c.runningWatch(target.resource.kind)
	if w == nil || written.federation != owner.Federation {
		return
	}
	w.store.Wrote(target.name, pack(written))
	for _, holder := range written.holders() {
		if holder.Source != owner.Source {
			c.Handlers.Changed(holder.Source)
		}
	}
}

// recordDiscard records, in every watched version of its kind, that an object was deleted or released.
func (c *watchCache) recordDiscard(target remote, live *observed) {
	for _, w := range c.sortedWatches() {
		if w.kind.GroupKind() == target.ref().GroupKind {
			w.store.markDiscarded(target.name, live)
		}
	}
}
