// Package namespace turns each FederatedNamespace into a bundle for the lanes of its members, and their
// results into its status.
package namespace

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/golang/glog"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	informers "github.com/atoll-federation/atoll/federation/client/informers/apis/v1alpha1"
	listers "github.com/atoll-federation/atoll/federation/client/listers/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/controller"
	"github.com/atoll-federation/atoll/federation/internal/delivery"
)

const kind = "FederatedNamespace"

// Controller syncs FederatedNamespace objects. It talks to no member.
type Controller struct {
	host       controller.Host
	dispatcher *delivery.Dispatcher
	informer   informers.FederatedNamespaceIndexInformer
	lister     listers.FederatedNamespaceLister
	queue      controller.Queue

	mu      sync.Mutex
	records map[string]*record
}

// record is what the controller keeps between the syncs of one source. Only those syncs use it.
type record struct {
	uid        types.UID
	generation int64
	// wish is the last valid one, if this process has seen any.
	wish    wish
	invalid error
	// waitingSince is when a changed status was first held back for a member's answer.
	waitingSince time.Time
	writer       controller.StatusWriter[*v1alpha1.FederatedNamespace]
}

// NewController returns a controller that delivers through dispatcher. The caller starts sources.
func NewController(host controller.Host, sources informers.TypedFederatedNamespaceInformer, dispatcher *delivery.Dispatcher) (*Controller, error) {
	c := &Controller{
		host:       host,
		dispatcher: dispatcher,
		informer:   sources.TypedInformer(),
		lister:     sources.Lister(),
		queue:      controller.NewQueue(host, kind),
		records:    map[string]*record{},
	}
	dispatcher.Listen(kind, c)
	_, err := c.informer.AddTypedEventHandler(controller.OnChange[*v1alpha1.FederatedNamespace](c.sourceChanged))
	return c, err
}

// sourceChanged lets an edit overtake the sources that are only being looked over, as all are at the start.
func (c *Controller) sourceChanged(name string) {
	if source, err := c.lister.Get(name); err == nil && source.Status.ObservedGeneration == source.Generation {
		c.queue.Backfill(name)
	} else {
		c.queue.Deliver(name)
	}
}

// Synced is closed once the sources have been listed.
func (c *Controller) Synced() <-chan struct{} {
	return c.informer.HasSyncedChecker().Done()
}

// Run must not be called before the dispatcher knows every member, or sources would seem to have none.
// It returns once ctx has ended and its workers have.
func (c *Controller) Run(ctx context.Context) {
	if cache.WaitFor(ctx, "", c.informer.HasSyncedChecker()) {
		c.queue.Run(ctx, c.sync)
	}
}

// TargetsChanged implements delivery.Listener.
func (c *Controller) TargetsChanged() {
	for _, name := range c.informer.GetStore().ListKeys() {
		c.queue.Backfill(name)
	}
}

// ResultChanged implements delivery.Listener. Status can wait for changes that have yet to be delivered.
func (c *Controller) ResultChanged(source delivery.Source) {
	c.queue.Backfill(source.Key())
}

// Adopted implements delivery.Listener.
func (c *Controller) Adopted(source delivery.Source, member, object string) {
	glog.Infof("%s adopted %s in member %s", source, object, member)
	if obj, err := c.lister.Get(source.Key()); err == nil {
		c.host.Events.Eventf(obj, corev1.EventTypeNormal, "Adopted", "took over %s in member %s", object, member)
	}
}

func (c *Controller) sync(ctx context.Context, name string) error {
	source, err := c.lister.Get(name)
	if apierrors.IsNotFound(err) {
		c.forget(name)
		return nil
	}
	if err != nil {
		return err
	}

	r := c.recordFor(source)
	cause := r.update(source, c.dispatcher.Federation(), c.host.Namespace)
	now := c.host.Clock.Now()
	if r.invalid != nil {
		if r.wish.bundle != nil {
			c.place(source, r.wish, unchanged)
		}
		return c.writeStatus(ctx, r, source, invalidStatus(source, r.invalid, now))
	}
	o, lastAnswer := c.place(source, r.wish, cause)
	status := o.status(source, now)
	if slices.ContainsFunc(o.placed, standing.awaited) && !equality.Semantic.DeepEqual(status, source.Status) {
		if wait := r.holdStatus(lastAnswer, now); wait > 0 {
			c.queue.DeliverAfter(name, wait)
			return nil
		}
	}
	return c.writeStatus(ctx, r, source, status)
}

func (c *Controller) recordFor(source *v1alpha1.FederatedNamespace) *record {
	c.mu.Lock()
	r := c.records[source.Name]
	c.mu.Unlock()
	if r != nil && r.uid == source.UID {
		return r
	}
	if r != nil {
		c.forget(source.Name)
	}
	r = &record{uid: source.UID}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.records[source.Name] = r
	return r
}

// forget stops managing a source's objects, and leaves them as they are.
func (c *Controller) forget(name string) {
	source := delivery.NewSource(kind, name)
	for _, target := range c.dispatcher.Targets() {
		target.Lane.Drop(source)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.records, name)
}
