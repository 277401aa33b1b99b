package namespace

import (
	"errors"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	informers "github.com/atoll-federation/atoll/federation/client/informers/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/controller"
	"github.com/atoll-federation/atoll/federation/internal/delivery"
	"github.com/atoll-federation/atoll/federation/internal/lifecycle"
	"github.com/atoll-federation/atoll/federation/internal/manifest"
	"github.com/atoll-federation/atoll/federation/internal/origins"
	"github.com/atoll-federation/atoll/federation/internal/removal"
)

// The indexes of sources. Profiles have byCopy too.
const (
	byProfile = "profile"
	// byCopy has Kind/name. Without the namespace it can wake too many, and never too few.
	byCopy = "copy"
)

// watch sets up everything that puts a source into the queue. Only an edit of the source itself is urgent:
// what many sources share is a backfill, which a new namespace overtakes.
func (c *Controller) watch() error {
	var errs [6]error
	errs[0] = c.informer.AddTypedIndexers(informers.FederatedNamespaceIndexers{
		byProfile: func(s *v1alpha1.FederatedNamespace) ([]string, error) { return s.Spec.Profiles, nil },
		byCopy:    func(s *v1alpha1.FederatedNamespace) ([]string, error) { return copyKeys(s.Spec.Copies), nil },
		lifecycle.ByRemoval: func(s *v1alpha1.FederatedNamespace) ([]string, error) {
			return lifecycle.RemovalKeys(removal.OfNamespace(s)), nil
		},
	})
	errs[1] = c.profiles.informer.AddTypedIndexers(informers.NamespaceProfileIndexers{
		byCopy: func(p *v1alpha1.NamespaceProfile) ([]string, error) { return copyKeys(p.Spec.Copies), nil },
	})
	_, errs[2] = c.informer.AddTypedEventHandler(controller.OnChange[*v1alpha1.FederatedNamespace](c.sourceChanged))
	_, errs[3] = c.profiles.informer.AddTypedEventHandler(controller.OnChange[*v1alpha1.NamespaceProfile](c.profileChanged))
	c.origins, errs[4] = origins.NewCache(c.host, c.options.Ignored, c.originChanged)
	c.definition, errs[5] = controller.NewDefinition(c.host, "federatednamespaces", func() { c.backfill(lifecycle.ByRemoval, lifecycle.MayRemove) })

	c.crowd.Add(lifecycle.Sources{Kind: kind, Indexer: c.informer.GetIndexer(), Waits: c.waits, Backfill: c.queue.Backfill})
	c.host.Metrics.MustRegister(lifecycle.SourcesByReason(kind, c.informer.GetStore(), lifecycle.SyncedReasons,
		func(s *v1alpha1.FederatedNamespace) []metav1.Condition { return s.Status.Conditions }))
	return errors.Join(errs[:]...)
}

func copyKeys(copies []v1alpha1.Copy) (keys []string) {
	for _, c := range copies {
		keys = append(keys, c.Kind+"/"+c.Name)
	}
	return keys
}

func (c *Controller) backfill(index, value string) {
	for _, name := range lifecycle.Indexed(c.informer.GetIndexer(), index, value) {
		c.queue.Backfill(name)
	}
}

// sourceChanged lets an edit overtake new sources, and both overtake those that are only being looked over, as all
// are at the start.
func (c *Controller) sourceChanged(name string) {
	switch source, err := c.lister.Get(name); {
	case err == nil && source.Status.ObservedGeneration == source.Generation:
		c.queue.Backfill(name)
	case err == nil && source.Generation == 1:
		c.queue.DeliverNew(name)
	default:
		c.queue.Deliver(name)
	}
}

func (c *Controller) profileChanged(name string) {
	c.profiles.forgetIfGone(name)
	c.backfill(byProfile, name)
}

func (c *Controller) originChanged(namespace string, ref manifest.Ref) {
	c.backfill(byCopy, ref.String())
	for _, name := range lifecycle.Indexed(c.profiles.informer.GetIndexer(), byCopy, ref.String()) {
		c.backfill(byProfile, name)
	}
	c.ContentsChanged(namespace)
	c.workloads.Recheck(namespace)
}

// ContentsChanged says that an origin or a workload came or went in a namespace of the host, on which it depends
// whether that may be deleted.
func (c *Controller) ContentsChanged(namespace string) {
	c.queue.Backfill(namespace)
}

// TargetsChanged implements delivery.Listener.
func (c *Controller) TargetsChanged() {
	for _, name := range c.informer.GetStore().ListKeys() {
		c.queue.Backfill(name)
	}
}

// ResultChanged implements delivery.Listener. Status can wait for changes that have yet to be delivered.
func (c *Controller) ResultChanged(source delivery.Source) {
	name := source.Key()
	if r := c.records.Find(name); r == nil || r.results.count() {
		c.queue.Backfill(name)
	} else {
		c.workloads.Recheck(name) // they wait for no other member
	}
}
