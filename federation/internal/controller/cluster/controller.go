package cluster

import (
	"context"
	"errors"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/tools/cache"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	informers "github.com/atoll-federation/atoll/federation/client/informers/apis/v1alpha1"
	listers "github.com/atoll-federation/atoll/federation/client/listers/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/config"
	"github.com/atoll-federation/atoll/federation/internal/controller"
	"github.com/atoll-federation/atoll/federation/internal/controller/cluster/agentaccess"
	"github.com/atoll-federation/atoll/federation/internal/credentials"
)

const bySecret = "secret"

// Options say how members are reached and probed.
type Options struct {
	MonitorPeriod     time.Duration
	HealthTimeout     time.Duration
	HealthPath        string
	Thresholds        Thresholds
	ZoneRefreshPeriod time.Duration

	// CredentialNamespaces may hold members' Secrets, beside the controller's own.
	CredentialNamespaces []string
	Policy               credentials.Policy

	// QPS and Burst limit the requests to each member, probes aside.
	QPS       float32
	Burst     int
	UserAgent string

	// Terms are what every agent is told.
	Terms Terms
}

// OptionsFrom returns the Options that a Config asks for.
func OptionsFrom(cfg *config.Config) Options {
	return Options{
		MonitorPeriod: cfg.ClusterMonitorPeriod, HealthTimeout: cfg.ClusterHealthTimeout, HealthPath: cfg.ClusterHealthPath,
		Thresholds:        Thresholds{Failure: cfg.ClusterFailureThreshold, Success: cfg.ClusterSuccessThreshold},
		ZoneRefreshPeriod: cfg.ZoneRefreshPeriod, CredentialNamespaces: cfg.CredentialNamespaces,
		Policy: credentials.Policy{AllowedExecPlugins: cfg.AllowedExecPlugins, AllowInsecure: cfg.AllowInsecureMembers},
		QPS:    cfg.MemberQPS, Burst: cfg.MemberBurst, UserAgent: cfg.UserAgent,
		Terms: Terms{
			Federation: cfg.FederationName, Paused: cfg.Paused,
			Kinds: cfg.ManagedNamespaceKinds().Names(), WorkloadKinds: cfg.ManagedWorkloadKinds().Names(),
		},
	}
}

// Controller syncs Cluster objects.
type Controller struct {
	host     controller.Host
	options  Options
	observer Observer
	informer informers.ClusterIndexInformer
	lister   listers.ClusterLister
	secrets  *secrets
	keeper   *agentaccess.Keeper
	queue    controller.Queue
	metrics  metrics
	synced   chan struct{}
	monitors sync.WaitGroup
	// heard holds a time for each member's name. It is written under the lock, and read without.
	heard sync.Map

	// mu is never held across a request.
	mu      sync.Mutex
	records map[string]*record
}

// NewController returns a controller that tells observer of every member. The caller starts clusters.
func NewController(host controller.Host, options Options, clusters informers.TypedClusterInformer, observer Observer) (*Controller, error) {
	c := &Controller{
		host:     host,
		options:  options,
		observer: observer,
		informer: clusters.TypedInformer(),
		lister:   clusters.Lister(),
		queue:    controller.NewQueue(host, "Cluster"),
		metrics:  newMetrics(host.Metrics),
		synced:   make(chan struct{}),
		records:  map[string]*record{},
	}
	c.keeper = agentaccess.NewKeeper(host, c)
	var err error
	if c.secrets, err = newSecrets(host.Core, host.Namespace, options, c.secretChanged); err != nil {
		return nil, err
	}
	if err := c.informer.AddTypedIndexers(informers.ClusterIndexers{
		bySecret: func(cluster *v1alpha1.Cluster) ([]string, error) {
			return []string{c.secrets.nameFor(cluster).String()}, nil
		},
	}); err != nil {
		return nil, err
	}
	if _, err := c.informer.AddTypedEventHandler(controller.OnChange[*v1alpha1.Cluster](c.queue.Deliver)); err != nil {
		return nil, err
	}
	return c, nil
}

func (c *Controller) secretChanged(key string) {
	names, _ := c.informer.GetIndexer().IndexKeys(bySecret, key) // fails only for an unknown index
	for _, name := range names {
		c.queue.Deliver(name)
	}
}

// Synced is closed once the observer has been told of every member that was registered at the start.
func (c *Controller) Synced() <-chan struct{} {
	return c.synced
}

// Heard returns when the member last gave a sign of life, by the host's clock: the start of the last probe
// that passed, or the arrival of the last heartbeat. It is zero if there was none in this process. A member
// stays Ready for a while after it has died, so Ready alone doesn't tell. Heard waits for no lock that is held
// while the Observer is called, and the Observer is not told when it changes.
func (c *Controller) Heard(name string) time.Time {
	if at, ok := c.heard.Load(name); ok {
		return at.(time.Time)
	}
	return time.Time{}
}

// Run returns once ctx has ended and no member is dialled any more.
func (c *Controller) Run(ctx context.Context) {
	if !cache.WaitFor(ctx, "", c.informer.HasSyncedChecker(), c.secrets.start(ctx)) {
		return
	}
	c.resume()
	close(c.synced)
	c.monitors.Go(func() { c.keeper.Run(ctx) })
	c.queue.Run(ctx, c.sync)

	c.mu.Lock()
	for _, r := range c.records {
		r.disconnect()
	}
	c.mu.Unlock()
	c.monitors.Wait()
}

// resume publishes every member as its status left it.
func (c *Controller) resume() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, obj := range c.informer.GetStore().List() {
		cluster := obj.(*v1alpha1.Cluster)
		c.publish(c.recordFor(cluster), cluster)
	}
}

func (c *Controller) sync(ctx context.Context, name string) error {
	cluster, err := c.lister.Get(name)
	if apierrors.IsNotFound(err) {
		c.mu.Lock()
		c.forget(name)
		c.mu.Unlock()
		return c.keeper.Release(ctx, name)
	}
	if err != nil {
		return err
	}
	if cluster.Spec.Mode == v1alpha1.ClusterModePull {
		return c.syncPull(ctx, cluster)
	}
	// It may have been a Pull member a moment ago.
	return errors.Join(c.syncPush(ctx, cluster), c.keeper.Release(ctx, name))
}

func (c *Controller) syncPush(ctx context.Context, cluster *v1alpha1.Cluster) (err error) {
	var a access
	if isAccepted(cluster.Spec) {
		if !c.secrets.watches(cluster) {
			c.queue.DeliverAfter(cluster.Name, c.options.MonitorPeriod)
		}
		if a, err = c.secrets.access(ctx, cluster); err != nil {
			return err
		}
	}
	r, status := c.reconcile(cluster, a)
	return c.report(ctx, r, cluster, status)
}
