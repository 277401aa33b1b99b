package workload

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/golang/glog"
	"k8s.io/client-go/tools/cache"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	informers "github.com/atoll-federation/atoll/federation/client/informers/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/controller"
	"github.com/atoll-federation/atoll/federation/internal/delivery"
	"github.com/atoll-federation/atoll/federation/internal/failover"
	"github.com/atoll-federation/atoll/federation/internal/lifecycle"
	"github.com/atoll-federation/atoll/federation/internal/placement"
	"github.com/atoll-federation/atoll/federation/internal/removal"
	"github.com/atoll-federation/atoll/util/served"
)

// definitionPoll is how often a host that lacks the CRD is asked for it.
const definitionPoll = 10 * time.Second

// watch sets up everything that puts a workload into the queue.
func (c *Controller) watch() error {
	var errs [3]error
	errs[0] = c.informer.AddTypedIndexers(informers.FederatedWorkloadIndexers{
		lifecycle.ByRemoval: func(s *v1alpha1.FederatedWorkload) ([]string, error) {
			return lifecycle.RemovalKeys(removal.OfWorkload(s)), nil
		},
	})
	_, errs[1] = c.informer.AddTypedEventHandler(cache.TypedResourceEventHandlerFuncs[*v1alpha1.FederatedWorkload]{
		AddFunc: func(source *v1alpha1.FederatedWorkload) {
			c.ContentsChanged(source.Namespace)
			c.sourceChanged(source, source)
		},
		UpdateFunc: c.sourceChanged,
		DeleteFunc: func(gone cache.DeletedObject[*v1alpha1.FederatedWorkload]) {
			name, _ := cache.ParseObjectName(gone.GetKey()) // the informer made it
			c.ContentsChanged(name.Namespace)
			c.queue.Deliver(gone.GetKey())
		},
	})
	c.definition, errs[2] = controller.NewDefinition(c.Host, resource, func() { c.backfill(lifecycle.ByRemoval, lifecycle.MayRemove) })
	c.Crowd.Add(lifecycle.Sources{Kind: kind, Indexer: c.informer.GetIndexer(), Waits: c.waits, Backfill: c.queue.Backfill})
	return errors.Join(errs[:]...)
}

// start returns true once the caches are filled, and false if ctx ends first. Nobody waits for the informers to
// end: they only read.
func (c *Controller) start(ctx context.Context) bool {
	for poll := time.Tick(definitionPoll); !c.isServed(ctx); {
		select {
		case <-ctx.Done():
			return false
		case <-poll:
		}
	}
	go c.informer.RunWithContext(ctx)
	c.definition.Start(ctx)
	return controller.AwaitSync(ctx, c.informer.HasSyncedChecker().Done(), "FederatedWorkloads", "no workload is delivered") &&
		controller.AwaitSync(ctx, c.definition.Synced(), "CustomResourceDefinitions", "no workload is delivered")
}

// isServed takes a host that doesn't answer for one that has the CRD.
func (c *Controller) isServed(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, definitionPoll)
	defer cancel()
	resources, err := served.Resources(ctx, c.Host.Core.RESTClient(), v1alpha1.SchemeGroupVersion)
	lacks := err == nil && !resources.Has(resource)
	if lacked := c.unserved.Swap(lacks); lacks && !lacked {
		glog.Warningf("The host lacks the CRD %s, so only namespaces are served: install Atoll's CRDs with atollctl init --crds-only", v1alpha1.Resource(resource))
	}
	return !lacks
}

// sourceChanged lets an edit, a request and a pick that was just stored overtake the workloads that are only being
// looked over. A new workload goes between.
func (c *Controller) sourceChanged(was, is *v1alpha1.FederatedWorkload) {
	switch {
	case is.Generation == 1 && is.Status.ObservedGeneration == 0:
		c.queue.DeliverNew(keyOf(is))
	case is.Status.ObservedGeneration != is.Generation, !maps.Equal(was.Annotations, is.Annotations),
		!failover.StateOf(was.Status).WantsTheSame(failover.StateOf(is.Status)):
		c.queue.Deliver(keyOf(is))
	default:
		c.queue.Backfill(keyOf(is))
	}
}

func (c *Controller) backfill(index, value string) {
	for _, key := range lifecycle.Indexed(c.informer.GetIndexer(), index, value) {
		c.queue.Backfill(key)
	}
}

// waits is removal.Waits for a workload in the cache. It foresees what the workload's own placement will drop.
func (c *Controller) waits(key string, fleet []removal.Member) bool {
	source := c.get(key)
	return source != nil && waits(source, fleet, c.definition.Took(source))
}

func waits(source *v1alpha1.FederatedWorkload, fleet []removal.Member, incidental bool) bool {
	state, kept := failover.StateOf(source.Status), map[string]bool{}
	rule, errs := placement.Compile(source.Spec.Placement, nil)
	matches := func(m removal.Member) bool { return rule.Judge(m.Candidate) == placement.Placed }
	certain := len(errs) == 0 && slices.ContainsFunc(fleet, matches)
	s := removal.Situation{Source: removal.OfWorkload(source), Keeps: func(name string) bool { return kept[name] }, Incidental: incidental}
	for _, m := range fleet {
		if role := state.Role(m.Name, m.ClusterID); role != failover.Purged {
			kept[m.Name], s.Members = role != failover.None && (role != failover.Run || !certain || matches(m)), append(s.Members, m)
		}
	}
	return removal.Waits(s)
}

// Served implements namespace.Workloads.
func (c *Controller) Served() bool {
	return !c.unserved.Load()
}

// AnyIn implements namespace.Workloads.
func (c *Controller) AnyIn(namespace string) bool {
	return len(lifecycle.Indexed(c.informer.GetIndexer(), cache.NamespaceIndex, namespace)) > 0
}

// NamespaceChanged implements namespace.Workloads.
func (c *Controller) NamespaceChanged(name string) {
	_, err := c.Namespaces.Get(name)
	c.mu.Lock()
	if c.placed[name] = true; err != nil {
		delete(c.placed, name)
	}
	c.mu.Unlock()
	c.Recheck(name)
}

func (c *Controller) isPlaced(namespace string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.placed[namespace]
}

// Recheck implements namespace.Workloads.
func (c *Controller) Recheck(namespace string) {
	c.backfill(cache.NamespaceIndex, namespace)
}

// TargetsChanged implements delivery.Listener.
func (c *Controller) TargetsChanged() {
	for _, key := range c.informer.GetStore().ListKeys() {
		c.queue.Backfill(key)
	}
}

// ResultChanged implements delivery.Listener.
func (c *Controller) ResultChanged(source delivery.Source) {
	c.queue.Backfill(source.Key())
}
