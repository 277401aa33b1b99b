// Package autofederate keeps a FederatedNamespace for each host Namespace that asks for one.
//
// It guarantees that:
//   - it changes only the sources that a Namespace owns, and in them only labels, annotations and profiles;
//   - the caches only say when to look: every write follows from a live read of both objects;
//   - bad input changes nothing, gives one event, and is not tried again until either object changes.
package autofederate

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1listers "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/tools/cache"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	informers "github.com/atoll-federation/atoll/federation/client/informers/apis/v1alpha1"
	listers "github.com/atoll-federation/atoll/federation/client/listers/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/config"
	"github.com/atoll-federation/atoll/federation/internal/controller"
	"github.com/atoll-federation/atoll/federation/internal/render"
)

const (
	kind = "Namespace"
	// recheckDelay is how soon a Namespace is looked at again when the cache lacks it and its source is kept.
	recheckDelay = time.Minute
)

// pair is the Namespace and the FederatedNamespace of one name. Either is nil if it doesn't exist.
type pair struct {
	namespace *corev1.Namespace
	source    *v1alpha1.FederatedNamespace
}

// Controller syncs the host's Namespaces. It talks to no member.
type Controller struct {
	host   controller.Host
	config *config.Config
	queue  controller.Queue

	namespaceInformer cache.SharedIndexInformer
	namespaces        corev1listers.NamespaceLister
	sourcesSynced     cache.DoneChecker
	sources           listers.FederatedNamespaceLister

	refusals refusals
}

// NewController returns a controller that starts no goroutine. The caller starts sources.
func NewController(host controller.Host, cfg *config.Config, sources informers.TypedFederatedNamespaceInformer) (*Controller, error) {
	queue := controller.NewQueue(host, kind)
	namespaces, err := watchNamespaces(host.Core, cfg, queue)
	if err != nil {
		return nil, err
	}
	if err := watchSources(sources.TypedInformer(), queue); err != nil {
		return nil, err
	}
	return &Controller{
		host:              host,
		config:            cfg,
		queue:             queue,
		namespaceInformer: namespaces,
		namespaces:        corev1listers.NewNamespaceLister(namespaces.GetIndexer()),
		sourcesSynced:     sources.TypedInformer().HasSyncedChecker(),
		sources:           sources.Lister(),
		refusals:          refusals{events: host.Events, byName: map[string]refusal{}},
	}, nil
}

// Synced is closed once the host's Namespaces have been listed.
func (c *Controller) Synced() <-chan struct{} {
	return c.namespaceInformer.HasSyncedChecker().Done()
}

// Run returns once ctx has ended and its workers have. It doesn't wait for its informer to end: a
// reflector can sleep through a minute of backoff.
func (c *Controller) Run(ctx context.Context) {
	go c.namespaceInformer.RunWithContext(ctx)
	if cache.WaitFor(ctx, "", c.namespaceInformer.HasSyncedChecker(), c.sourcesSynced) {
		c.queue.Run(ctx, c.sync)
	}
}

func (c *Controller) sync(ctx context.Context, name string) error {
	cached, err := c.readCaches(name)
	if err != nil {
		return err
	}
	if _, needed := c.nextWrite(name, cached); !needed {
		return nil
	}

	live, err := c.readLive(ctx, name)
	if err != nil {
		return err
	}
	desired, needed := c.nextWrite(name, live)
	deletes := needed && desired == nil
	if cached.namespace == nil && live.namespace != nil && !deletes {
		// If the label goes again before the informer has seen it, no event will tell.
		c.queue.DeliverAfter(name, recheckDelay)
	}
	if !needed {
		return nil
	}

	err = write(ctx, c.host.Client.FederationV1alpha1().FederatedNamespaces(), live.source, desired)
	if apierrors.IsInvalid(err) && !deletes {
		c.refusals.record(live, err)
		return nil
	}
	return err
}

// nextWrite decides, reports bad input, and says whether a write is left that the host may accept.
func (c *Controller) nextWrite(name string, p pair) (desired *v1alpha1.FederatedNamespace, needed bool) {
	desired, err := render.AutoFederate(c.config, p.namespace, p.source)
	switch {
	case err != nil:
		c.refusals.record(p, err)
	case desired == p.source:
		c.refusals.forget(name)
	default:
		needed = !c.refusals.stands(name, p)
	}
	return desired, needed
}

func (c *Controller) readCaches(name string) (p pair, err error) {
	if p.source, err = optional(c.sources.Get(name)); err != nil {
		return pair{}, err
	}
	p.namespace, err = optional(c.namespaces.Get(name))
	return p, err
}

// readLive reads the source first. Writes are conditional on its version, so what they rest on was all
// true at the moment when the Namespace was read.
func (c *Controller) readLive(ctx context.Context, name string) (p pair, err error) {
	sources := c.host.Client.FederationV1alpha1().FederatedNamespaces()
	if p.source, err = optional(sources.Get(ctx, name, metav1.GetOptions{})); err != nil {
		return pair{}, fmt.Errorf("reading its FederatedNamespace: %w", err)
	}
	if p.namespace, err = optional(c.host.Core.Namespaces().Get(ctx, name, metav1.GetOptions{})); err != nil {
		return pair{}, fmt.Errorf("reading it: %w", err)
	}
	return p, nil
}

// optional turns NotFound into a nil object.
func optional[T any](obj *T, err error) (*T, error) {
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	return obj, err
}
