package namespace

import (
	"errors"
	"fmt"

	"github.com/golang/glog"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	corev1 "k8s.io/api/core/v1"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	informers "github.com/atoll-federation/atoll/federation/client/informers/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/controller"
	"github.com/atoll-federation/atoll/federation/internal/delivery"
	"github.com/atoll-federation/atoll/federation/internal/manifest"
	"github.com/atoll-federation/atoll/federation/internal/origins"
	"github.com/atoll-federation/atoll/federation/internal/removal"
	"github.com/atoll-federation/atoll/federation/internal/text"
)

// The indexes of sources. Profiles have byCopy too.
const (
	byProfile = "profile"
	// byCopy has Kind/name. Without the namespace it can wake too many, and never too few.
	byCopy    = "copy"
	byRemoval = "removal"
)

// The values of byRemoval.
const (
	// mayRemove is every source that has a removal or could get one without an edit.
	mayRemove   = "possible"
	hasPending  = "pending"
	hasHeld     = "held"
	hasReleased = "released"
)

// watch sets up everything that puts a source into the queue. Only an edit of the source itself is urgent:
// what many sources share is a backfill, which a new namespace overtakes.
func (c *Controller) watch() error {
	var errs [6]error
	errs[0] = c.informer.AddTypedIndexers(informers.FederatedNamespaceIndexers{
		byProfile: func(s *v1alpha1.FederatedNamespace) ([]string, error) { return s.Spec.Profiles, nil },
		byCopy:    func(s *v1alpha1.FederatedNamespace) ([]string, error) { return copyKeys(s.Spec.Copies), nil },
		byRemoval: func(s *v1alpha1.FederatedNamespace) ([]string, error) { return removalKeys(s), nil },
	})
	errs[1] = c.profiles.informer.AddTypedIndexers(informers.NamespaceProfileIndexers{
		byCopy: func(p *v1alpha1.NamespaceProfile) ([]string, error) { return copyKeys(p.Spec.Copies), nil },
	})
	_, errs[2] = c.informer.AddTypedEventHandler(controller.OnChange[*v1alpha1.FederatedNamespace](c.sourceChanged))
	_, errs[3] = c.profiles.informer.AddTypedEventHandler(controller.OnChange[*v1alpha1.NamespaceProfile](c.profileChanged))
	c.origins, errs[4] = origins.NewCache(c.host, c.options.Ignored, c.originChanged)
	c.definition, errs[5] = controller.NewDefinition(c.host, "federatednamespaces", func() { c.backfill(byRemoval, mayRemove) })

	for _, state := range []string{hasPending, hasHeld, hasReleased} {
		promauto.With(c.host.Metrics).NewGaugeFunc(prometheus.GaugeOpts{
			Name:        "atoll_deletions_waiting",
			Help:        "Sources with a removal that waits for its delay (pending), for approval (held), or only for its member (released).",
			ConstLabels: prometheus.Labels{"state": state},
		}, func() float64 { return float64(len(c.indexed(byRemoval, state))) })
	}
	c.host.Metrics.MustRegister(sourcesByReason(c.lister))
	return errors.Join(errs[:]...)
}

func copyKeys(copies []v1alpha1.Copy) (keys []string) {
	for _, c := range copies {
		keys = append(keys, c.Kind+"/"+c.Name)
	}
	return keys
}

func removalKeys(source *v1alpha1.FederatedNamespace) (keys []string) {
	if source.DeletionTimestamp != nil || len(source.Status.Ledger.Members) > 0 {
		keys = append(keys, mayRemove)
	}
	for _, e := range source.Status.Ledger.Members {
		switch {
		case e.Removal == nil:
		case e.Removal.State == v1alpha1.RemovalPending:
			keys = append(keys, hasPending)
		case removal.IsHeld(e.Removal):
			keys = append(keys, hasHeld)
		default:
			keys = append(keys, hasReleased)
		}
	}
	return keys
}

func (c *Controller) indexed(index, value string) []string {
	names, _ := c.informer.GetIndexer().IndexKeys(index, value) // fails only for an unknown index
	return names
}

func (c *Controller) backfill(index, value string) {
	for _, name := range c.indexed(index, value) {
		c.queue.Backfill(name)
	}
}

// sourceChanged lets an edit overtake the sources that are only being looked over, as all are at the start.
func (c *Controller) sourceChanged(name string) {
	if source, err := c.lister.Get(name); err == nil && source.Status.ObservedGeneration == source.Generation {
		c.queue.Backfill(name)
	} else {
		c.queue.Deliver(name)
	}
}

func (c *Controller) profileChanged(name string) {
	c.profiles.forgetIfGone(name)
	c.backfill(byProfile, name)
}

func (c *Controller) originChanged(namespace string, ref manifest.Ref) {
	c.backfill(byCopy, ref.String())
	profiles, _ := c.profiles.informer.GetIndexer().IndexKeys(byCopy, ref.String()) // fails only for an unknown index
	for _, name := range profiles {
		c.backfill(byProfile, name)
	}
	c.queue.Backfill(namespace) // whether it may be deleted from the host depends on its origins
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
	c.tell(source, "Adopted", "took over", object, member)
}

// Deleted implements delivery.Listener.
func (c *Controller) Deleted(source delivery.Source, member, object string) {
	c.tell(source, "Deleted", "deleted", object, member)
}

// LeftBehind implements delivery.Listener.
func (c *Controller) LeftBehind(source delivery.Source, member, object string) {
	message := text.Message(fmt.Sprintf("left %s in member %s, since a standby host or an earlier source of this name applied it last; atollctl orphans lists what stays", object, member))
	glog.Warningf("%s %s", source, message)
	if obj, err := c.lister.Get(source.Key()); err == nil {
		c.host.Events.Event(obj, corev1.EventTypeWarning, "LeftBehind", message)
	}
}

func (c *Controller) tell(source delivery.Source, reason, did, object, member string) {
	glog.Infof("%s %s %q in member %s", source, did, object, member)
	if obj, err := c.lister.Get(source.Key()); err == nil {
		c.host.Events.Event(obj, corev1.EventTypeNormal, reason, text.Message(did+" "+object+" in member "+member))
	}
}
