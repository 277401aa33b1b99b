// Package workload turns each FederatedWorkload into bundles for the lanes of the members that it is placed in, and
// their results and health into its status. Package failover decides; this one observes, stores and acts, in that
// order.
package workload

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	informers "github.com/atoll-federation/atoll/federation/client/informers/apis/v1alpha1"
	listers "github.com/atoll-federation/atoll/federation/client/listers/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/controller"
	"github.com/atoll-federation/atoll/federation/internal/delivery"
	"github.com/atoll-federation/atoll/federation/internal/failover"
	"github.com/atoll-federation/atoll/federation/internal/lifecycle"
	"github.com/atoll-federation/atoll/federation/internal/origins"
)

const (
	kind     = delivery.KindOfWorkloads
	resource = "federatedworkloads"
	// pickWait is how long a workload's first picks wait for members that have yet to answer.
	pickWait = 10 * time.Second
)

// Config is what the controller works with.
type Config struct {
	Options
	Host       controller.Host
	Dispatcher *delivery.Dispatcher
	Crowd      *lifecycle.Crowd
	// Workloads is the controller's to start, once the host has their CRD. Namespaces is the caller's.
	Workloads  informers.TypedFederatedWorkloadInformer
	Namespaces listers.FederatedNamespaceLister
	Origins    origins.Lookup
	// Heard returns when a member last gave a sign of life.
	Heard func(member string) time.Time
	// TimeToNotice is how long probes take to notice an outage.
	TimeToNotice time.Duration
	// ContentsChanged is told of the namespace of each workload that comes or goes.
	ContentsChanged func(namespace string)
}

// Controller syncs FederatedWorkload objects. It talks to no member.
type Controller struct {
	Config
	lifecycle.Teller
	informer   informers.FederatedWorkloadIndexInformer
	definition *controller.Definition
	queue      controller.Queue
	pacer      failover.Pacer
	live       liveReads
	records    *lifecycle.Records[record]
	metrics    metrics
	// unserved is set while the host is known to lack the CRD.
	unserved atomic.Bool

	mu sync.Mutex
	// placed has the FederatedNamespaces that their own controller has looked at.
	placed map[string]bool
	fleet  failover.Fleet
}

// record is what the controller keeps between the syncs of one workload. Only those syncs use it, and no decision
// is lost with it.
type record struct {
	rendering
	// undecidedSince is when the first picks began to wait.
	undecidedSince time.Time
	// warned is the last warning about dependencies that was made an event.
	warned string

	writer   controller.StatusWriter[*v1alpha1.FederatedWorkload]
	metadata lifecycle.MetadataWriter[*v1alpha1.FederatedWorkload]
	wait     lifecycle.StatusWait
}

// NewController returns a controller that delivers through the dispatcher.
func NewController(config Config) (*Controller, error) {
	informer := config.Workloads.TypedInformer()
	c := &Controller{
		Config: config, Teller: lifecycle.Teller{Events: config.Host.Events, Sources: informer.GetStore()},
		informer: informer, queue: controller.NewQueue(config.Host, kind),
		pacer:   failover.Pacer{Rate: config.EvictionRate, Threshold: config.UnhealthyThreshold},
		metrics: newMetrics(config.Host.Metrics, informer.GetStore()),
		records: lifecycle.NewRecords[record](kind, config.Dispatcher), placed: map[string]bool{},
	}
	config.Dispatcher.Listen(kind, c)
	return c, c.watch()
}

// Run must not be called before the namespaces and the origins are listed, and the dispatcher knows every member.
// It waits for the workloads itself, so that a host that can't list them holds up no namespace. It returns once
// ctx has ended and its workers have.
func (c *Controller) Run(ctx context.Context) {
	if c.start(ctx) {
		c.queue.Run(ctx, c.sync)
	}
}

func keyOf(source *v1alpha1.FederatedWorkload) string {
	return cache.MetaObjectToName(source).String()
}

// get returns nil for a workload that is not in the cache.
func (c *Controller) get(key string) *v1alpha1.FederatedWorkload {
	obj, _, _ := c.informer.GetStore().GetByKey(key) // never fails
	source, _ := obj.(*v1alpha1.FederatedWorkload)
	return source
}

func (c *Controller) sync(ctx context.Context, key string) error {
	source := c.get(key)
	if source == nil {
		c.records.Forget(key)
		return nil
	}
	r := c.records.Of(key, source.UID, func() *record { return &record{} })
	fedns, _ := c.Namespaces.Get(source.Namespace) // nil if it is missing
	if r.writer.IsBehind(source) || fedns != nil && !c.isPlaced(fedns.Name) {
		return nil // either comes with another sync
	}

	s := c.surroundings(source, fedns)
	var err error
	if s.incidental, err = c.goesWithMore(ctx, source, c.definition.Took(source)); err != nil {
		return err
	}
	s.patient = r.undecidedSince.IsZero() || s.now.Sub(r.undecidedSince) < pickWait
	s.admit = func() time.Time { return c.pacer.Admit(key, s.fleet, s.now) }
	s.crowded = func() bool { return c.Crowd.Crowded(delivery.NewSource(kind, key), s.targets) }
	a := assess(&r.rendering, source, s)
	c.wakeFor(r, a)

	client := c.Host.Client.FederationV1alpha1().FederatedWorkloads(source.Namespace)
	outdated, err := r.metadata.KeepFinalizer(ctx, client, c.Host.Events, source, a.removals.Finalizer)
	a.deliver()
	if !outdated && err == nil {
		outdated, err = r.metadata.DropAnnotations(ctx, client, source, a.answeredRequests())
	}
	if outdated {
		return nil // the next version gets the status, if there is one
	}
	return errors.Join(err, c.report(ctx, r, a))
}

// surroundings leaves out what differs between a sync and a confirmation.
func (c *Controller) surroundings(source *v1alpha1.FederatedWorkload, fedns *v1alpha1.FederatedNamespace) surroundings {
	options := c.Dispatcher.Options()
	s := surroundings{
		Options: c.Options, federation: options.Federation, hostID: c.Host.ID, paused: options.Paused,
		grant: grantOf(source.Namespace, fedns), origins: c.Origins, lanes: realLanes{c.Heard, c.TimeToNotice},
	}
	// Under one lock, so that the fleet is never taken back to members that an earlier sync saw.
	c.mu.Lock()
	defer c.mu.Unlock()
	s.targets, s.now = c.Dispatcher.Targets(), c.Host.Clock.Now()
	c.fleet = c.fleet.Next(readyReasons(s.targets), options.Patience, s.now)
	s.fleet = c.fleet
	return s
}

func readyReasons(targets []delivery.Target) []string {
	reasons := make([]string, len(targets))
	for i, t := range targets {
		reasons[i] = t.Reason
	}
	return reasons
}

// goesWithMore reports whether a workload is being deleted along with its CRD or its namespace. The namespace is
// read live: it stays, terminating, for as long as the finalizer does.
func (c *Controller) goesWithMore(ctx context.Context, source *v1alpha1.FederatedWorkload, withCRD bool) (bool, error) {
	if withCRD || source.DeletionTimestamp == nil {
		return withCRD, nil
	}
	namespace, err := c.Host.Core.Namespaces().Get(ctx, source.Namespace, metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err):
		return true, nil
	case err != nil:
		return false, fmt.Errorf("reading its namespace: %w", err)
	}
	return namespace.DeletionTimestamp != nil, nil
}

// wakeFor asks for a sync at each time that an assessment waits for.
func (c *Controller) wakeFor(r *record, a *assessment) {
	var picks time.Time
	if a.decision.Undecided {
		if r.undecidedSince.IsZero() {
			r.undecidedSince = a.now
		}
		picks = r.undecidedSince.Add(pickWait)
	} else if a.patient || len(a.stored.Clusters) > 0 {
		r.undecidedSince = time.Time{}
	}
	for _, at := range []time.Time{a.decision.Wake, a.removals.Wake, picks} {
		if !at.IsZero() {
			c.queue.DeliverAfter(keyOf(a.source), at.Sub(c.Host.Clock.Now()))
		}
	}
}

// realLanes asks the dispatcher's.
type realLanes struct {
	heardOf      func(member string) time.Time
	timeToNotice time.Duration
}

func (realLanes) has(t delivery.Target, source delivery.Source) (*delivery.Bundle, delivery.Result) {
	return t.Lane.Has(source)
}

func (realLanes) holds(t delivery.Target, source delivery.Source) (holds, known bool) {
	return t.Lane.Holds(source)
}

// heard backdates a heartbeat, since an agent goes on beating until it notices that its cluster is down.
func (l realLanes) heard(t delivery.Target) time.Time {
	if t.Pull {
		return l.heardOf(t.Name).Add(-l.timeToNotice)
	}
	return l.heardOf(t.Name)
}

func (realLanes) recall(entry *v1alpha1.WorkloadCluster, wished rendered, problems []v1alpha1.Problem) delivery.Result {
	return recall(entry, wished, problems)
}
