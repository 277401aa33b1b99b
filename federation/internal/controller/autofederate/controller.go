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

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1listers "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/tools/cache"

	informers "github.com/atoll-federation/atoll/federation/client/informers/apis/v1alpha1"
	listers "github.com/atoll-federation/atoll/federation/client/listers/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/controller"
	"github.com/atoll-federation/atoll/federation/internal/manifest"
)

const (
	kind = "Namespace"
	// recheckDelay is how soon a Namespace is looked at again when the cache lacks it and its source is kept.
	recheckDelay = time.Minute
)

// Options says which Namespaces are federated, and with what.
type Options struct {
	// All is --federate-all-namespaces.
	All bool
	// Paused is --paused.
	Paused bool
	// Ignored is --ignored-metadata-prefixes.
	Ignored manifest.Ignored
	// CredentialNamespaces are never federated by All.
	CredentialNamespaces []string
}

// Controller syncs the host's Namespaces. It talks to no member.
type Controller struct {
	host   controller.Host
	policy policy
	queue  controller.Queue

	namespaceInformer cache.SharedIndexInformer
	namespaces        corev1listers.NamespaceLister
	sourcesSynced     cache.DoneChecker
	sources           listers.FederatedNamespaceLister

	refusals refusals
}

// NewController returns a controller that starts no goroutine. The caller starts sources.
func NewController(host controller.Host, options Options, sources informers.TypedFederatedNamespaceInformer) (*Controller, error) {
	queue := controller.NewQueue(host, kind)
	namespaces, err := watchNamespaces(host.Core, options, queue)
	if err != nil {
		return nil, err
	}
	if err := watchSources(sources.TypedInformer(), queue); err != nil {
		return nil, err
	}
	return &Controller{
		host:              host,
		policy:            policy{Options: options, ownNamespace: host.Namespace},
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
	d, needed := c.nextWrite(name, live)
	if cached.namespace == nil && live.namespace != nil && d.action != remove {
		// If the label goes again before the informer has seen it, no event will tell.
		c.queue.DeliverAfter(name, recheckDelay)
	}
	if !needed {
		return nil
	}

	err = write(ctx, c.host.Client.FederationV1alpha1().FederatedNamespaces(), live, d)
	if apierrors.IsInvalid(err) && d.action != remove {
		c.refusals.record(live, err)
		return nil
	}
	return err
}

// nextWrite decides, reports bad input, and says whether a write is left that the host may accept.
func (c *Controller) nextWrite(name string, p pair) (d decision, needed bool) {
	d, err := c.policy.decide(p)
	switch {
	case err != nil:
		c.refusals.record(p, err)
	case d.action == leave:
		c.refusals.forget(name)
	default:
		needed = !c.refusals.stands(name, p)
	}
	return d, needed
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
