// Package source reconciles every kind of source: it turns FederatedNamespaces, FederatedWorkloads and
// FederatedAddons into orders for the members' lanes, and the lanes' results into status. It never contacts a member
// itself.
//
// One Reconciler does this for each kind. Start reading at Reconciler.sync. Package plan makes all decisions; an
// adapter (namespace.go, workload.go, addon.go) only connects a kind to the host's API.
//
// NamespaceProfiles are no sources. A smaller reconciler (profile.go) writes their statuses.
//
// To add a kind of source, write a planner in package plan and an adapter here, and register it in NewController.
package source

import (
	"context"
	"iter"
	"maps"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/client-go/tools/cache"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	informers "github.com/atoll-federation/atoll/federation/client/informers/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/config"
	"github.com/atoll-federation/atoll/federation/internal/controller"
	"github.com/atoll-federation/atoll/federation/internal/delivery"
	"github.com/atoll-federation/atoll/federation/internal/failover"
	"github.com/atoll-federation/atoll/federation/internal/model"
	"github.com/atoll-federation/atoll/federation/internal/plan"
	"github.com/atoll-federation/atoll/util/freshread"
)

// Controller runs the reconcilers of all kinds of source, and holds what they share.
type Controller struct {
	host       controller.Host
	config     *config.Config
	dispatcher *delivery.Dispatcher
	// lastSeen returns when a member last passed a probe or sent a heartbeat.
	lastSeen  func(member string) time.Time
	startTime time.Time

	namespaces *Reconciler[*v1alpha1.FederatedNamespace]
	workloads  *Reconciler[*v1alpha1.FederatedWorkload]
	addons     *Reconciler[*v1alpha1.FederatedAddon]
	// reconcilers holds the reconciler of every kind.
	reconcilers []reconciler

	profileStatuses *profileReconciler

	strategies     cache.SharedIndexInformer
	profiles       *profileCache
	origins        *originCache
	revisions      *revisionStore
	siblingReaders siblingReaders
	liveClusters   freshread.Group[*v1alpha1.Cluster]
	pacer          failover.Pacer
	evictions      *prometheus.CounterVec

	fleetMu sync.Mutex
	fleet   failover.Fleet
}

// reconciler is the part of a Reconciler that doesn't depend on its kind.
type reconciler interface {
	start(ctx context.Context) map[string]<-chan struct{}
	run(ctx context.Context)
	// sourcesIn returns the cached sources that have a value in an index.
	sourcesIn(index, value string) iter.Seq[plan.Source]
	// backfill queues those sources with a low priority.
	backfill(index, value string)
}

// NewController returns a controller that delivers through dispatcher. The caller starts the informers of api.
func NewController(
	host controller.Host, cfg *config.Config, api informers.Interface,
	dispatcher *delivery.Dispatcher, lastSeen func(member string) time.Time,
) (*Controller, error) {
	c := &Controller{
		host:       host,
		config:     cfg,
		dispatcher: dispatcher,
		lastSeen:   lastSeen,
		startTime:  host.Clock.Now(),
		pacer:      failover.Pacer{Rate: cfg.EvictionRate, Threshold: cfg.UnhealthyClusterThreshold},
	}
	c.revisions = newRevisionStore(c)
	var err error
	c.profiles, err = newProfileCache(api.NamespaceProfiles(), cfg.NamespaceKinds)
	if err != nil {
		return nil, err
	}
	c.origins, err = newOriginCache(host, cfg.IgnoredMetadataPrefixes, c.originChanged)
	if err != nil {
		return nil, err
	}
	c.namespaces, err = newNamespaceReconciler(c, api.FederatedNamespaces().Informer())
	if err != nil {
		return nil, err
	}
	c.workloads, err = newWorkloadReconciler(c, api.FederatedWorkloads().Informer())
	if err != nil {
		return nil, err
	}
	c.addons, err = newAddonReconciler(c, api.FederatedAddons().Informer())
	if err != nil {
		return nil, err
	}
	c.reconcilers = []reconciler{c.namespaces, c.workloads, c.addons}
	c.profileStatuses, err = newProfileReconciler(c, api.NamespaceProfiles())
	if err != nil {
		return nil, err
	}
	if err := c.watchStrategies(api.RolloutStrategies()); err != nil {
		return nil, err
	}
	c.registerMetrics()
	return c, nil
}

// Start begins to fill the controller's own caches. For every cache that Run needs, it returns a channel that is closed
// when the cache has synced. The keys describe the caches for the log.
func (c *Controller) Start(ctx context.Context) map[string]<-chan struct{} {
	synced := map[string]<-chan struct{}{
		"NamespaceProfiles":                            c.profiles.informer.HasSyncedChecker().Done(),
		"RolloutStrategies":                            c.strategies.HasSyncedChecker().Done(),
		"labelled Secrets and ConfigMaps":              c.origins.start(ctx),
		"ControllerRevisions in " + c.config.Namespace: c.revisions.start(ctx),
	}
	for _, r := range c.reconcilers {
		maps.Copy(synced, r.start(ctx))
	}
	return synced
}

// Run reconciles sources until ctx ends and its workers have returned.
//
// Call it only once every cache from Start has synced and the dispatcher knows every member. Otherwise objects that
// are not listed yet would seem to be missing, and the deletion budget would not count their removals.
func (c *Controller) Run(ctx context.Context) {
	var wg sync.WaitGroup
	for _, r := range c.reconcilers {
		wg.Go(func() { r.run(ctx) })
	}
	wg.Go(func() { c.profileStatuses.queue.Run(ctx, c.profileStatuses.sync) })
	wg.Go(func() { c.revisions.run(ctx) })
	wg.Wait()
}

// inputs gathers the inputs for a source's plan from the caches. It also returns the lanes of the inputs' members.
func (c *Controller) inputs(source plan.Source) (plan.Inputs, []delivery.Lane) {
	in, lanes := c.sharedInputs()
	in.Siblings = func() []plan.Source { return c.siblings(source) }
	in.BudgetExceeded = func() bool { return c.budgetExceeded(source.Ref, in.Members) }
	in.PruneBudgetExceeded = func(waiting int) bool { return c.pruneBudgetExceeded(source, waiting) }
	in.AdmitEviction = func() time.Time { return c.pacer.Admit(source.Ref.Key(), in.Fleet, in.Now) }
	return in, lanes
}

// sharedInputs gathers the inputs that are the same for every source and profile.
func (c *Controller) sharedInputs() (plan.Inputs, []delivery.Lane) {
	in := plan.Inputs{
		Config:       c.config,
		HostID:       c.host.ID,
		ProcessStart: c.startTime,
		LastSeen:     func(member model.Member) time.Time { return c.lastSeen(member.Name) },
		Profile:      c.profiles.get,
		Namespace:    c.cachedNamespace,
		Origin:       c.origins.get,
		Revision:     c.revisions.get,
		Strategy:     c.cachedStrategy,
		ProfileUsers: func(name string) iter.Seq[plan.Source] { return c.namespaces.sourcesIn(indexProfile, name) },
		HostNamespaceInUse: func(name string) bool {
			return c.origins.anyIn(name) || len(indexKeys(c.workloads.informer, cache.NamespaceIndex, name)) > 0
		},
	}

	// Read the members and update the fleet under one lock, so that a slow sync can't set the fleet back to older members.
	c.fleetMu.Lock()
	members, lanes := c.dispatcher.Members()
	in.Now = c.host.Clock.Now()
	c.fleet = c.fleet.Next(members, c.config.ErrorGracePeriod(), in.Now)
	in.Fleet = c.fleet
	c.fleetMu.Unlock()

	in.Members = members
	in.Lane = func(index int) plan.Lane { return lanes[index] }
	return in, lanes
}

func (c *Controller) cachedNamespace(name string) *v1alpha1.FederatedNamespace {
	namespace, _ := c.namespaces.get(name)
	return namespace
}

// indexKeys returns the keys of the cached objects that have a value in an index.
func indexKeys(informer cache.SharedIndexInformer, index, value string) []string {
	keys, _ := informer.GetIndexer().IndexKeys(index, value) // fails only for an unknown index
	return keys
}
