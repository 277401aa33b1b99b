// Package namespace turns each FederatedNamespace, with its profiles and copies, into bundles for the lanes
// of its members, and their results into its status.
package namespace

import (
	"context"
	"errors"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	informers "github.com/atoll-federation/atoll/federation/client/informers/apis/v1alpha1"
	listers "github.com/atoll-federation/atoll/federation/client/listers/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/controller"
	"github.com/atoll-federation/atoll/federation/internal/delivery"
	"github.com/atoll-federation/atoll/federation/internal/lifecycle"
	"github.com/atoll-federation/atoll/federation/internal/manifest"
	"github.com/atoll-federation/atoll/federation/internal/origins"
	"github.com/atoll-federation/atoll/federation/internal/synced"
)

const kind = delivery.KindOfNamespaces

// Source returns the name under which lanes hold the bundle of a namespace.
func Source(name string) delivery.Source {
	return delivery.NewSource(kind, name)
}

// Options say what sources may hold, and how their removals are braked.
type Options struct {
	// Kinds are those that manifests may have.
	Kinds manifest.Kinds
	// Ignored is the metadata that copies leave on the host.
	Ignored manifest.Ignored

	DeletionDelay       time.Duration
	MaxPendingDeletions int
	// CredentialNamespaces are never deleted from the host.
	CredentialNamespaces []string
}

// Workloads is the controller of the FederatedWorkloads, which rest on their namespaces. Its methods don't block.
type Workloads interface {
	// Served reports whether the host is known to have their CRD.
	Served() bool
	// AnyIn reports whether a namespace of the host was last seen to hold one.
	AnyIn(namespace string) bool
	// NamespaceChanged says that a FederatedNamespace has been looked at, and may stand differently.
	NamespaceChanged(name string)
	// Recheck says that something else has changed on which a namespace's workloads rest: its result in a member,
	// or an origin of copies.
	Recheck(namespace string)
}

// Controller syncs FederatedNamespace objects. It talks to no member.
type Controller struct {
	view
	lifecycle.Teller
	crowd      *lifecycle.Crowd
	workloads  Workloads
	host       controller.Host
	dispatcher *delivery.Dispatcher
	informer   informers.FederatedNamespaceIndexInformer
	lister     listers.FederatedNamespaceLister
	profiles   *profiles
	origins    *origins.Cache
	definition *controller.Definition
	queue      controller.Queue
	live       liveReads
	records    *lifecycle.Records[record]
}

// record is what the controller keeps between the syncs of one source. Only those syncs use it.
type record struct {
	rendering
	// ledger runs ahead of the one in the status, so that a write that fails loses no decision.
	ledger   v1alpha1.Ledger
	writer   controller.StatusWriter[*v1alpha1.FederatedNamespace]
	metadata lifecycle.MetadataWriter[*v1alpha1.FederatedNamespace]
	wait     lifecycle.StatusWait
	// results alone is used by the lanes too.
	results *tally
}

// NewController returns a controller that delivers through dispatcher. The caller starts the informers of api.
func NewController(host controller.Host, options Options, api informers.Interface, dispatcher *delivery.Dispatcher, crowd *lifecycle.Crowd) (*Controller, error) {
	c := &Controller{
		view:       view{options: options, federation: dispatcher.Options().Federation, hostID: host.ID, ownNamespace: host.Namespace},
		Teller:     lifecycle.Teller{Events: host.Events, Sources: api.FederatedNamespaces().Informer().GetStore()},
		crowd:      crowd,
		host:       host,
		dispatcher: dispatcher,
		informer:   api.FederatedNamespaces().TypedInformer(),
		lister:     api.FederatedNamespaces().Lister(),
		profiles:   newProfiles(api.NamespaceProfiles(), options.Kinds),
		queue:      controller.NewQueue(host, kind),
		records:    lifecycle.NewRecords[record](kind, dispatcher),
	}
	dispatcher.Listen(kind, c)
	err := c.watch()
	c.profilesOf, c.originsOf = c.profiles.of, c.origins
	return c, err
}

// Origins returns the cache of origins, which the workloads share.
func (c *Controller) Origins() origins.Lookup {
	return c.origins
}

// Serve must be called before Start, and before the informers of api are.
func (c *Controller) Serve(workloads Workloads) {
	c.workloads, c.holdsWorkloads = workloads, workloads.AnyIn
}

// Start begins to fill the caches that are the controller's own. It returns, by what they hold, the signs
// that its caches are filled.
func (c *Controller) Start(ctx context.Context) map[string]<-chan struct{} {
	c.origins.Start(ctx)
	c.definition.Start(ctx)
	return map[string]<-chan struct{}{
		"FederatedNamespaces":             c.informer.HasSyncedChecker().Done(),
		"NamespaceProfiles":               c.profiles.informer.HasSyncedChecker().Done(),
		"labelled Secrets and ConfigMaps": c.origins.Synced(),
		"CustomResourceDefinitions":       c.definition.Synced(),
	}
}

// Run must not be called before the caches are filled and the dispatcher knows every member, or what is
// yet to be listed would seem to be missing. It returns once ctx has ended and its workers have.
func (c *Controller) Run(ctx context.Context) {
	c.queue.Run(ctx, c.sync)
}

func (c *Controller) sync(ctx context.Context, name string) error {
	defer c.workloads.NamespaceChanged(name)
	source, err := c.lister.Get(name)
	if apierrors.IsNotFound(err) {
		c.records.Forget(name)
		return nil
	}
	if err != nil {
		return err
	}
	r := c.records.Of(name, source.UID, func() *record { return &record{ledger: source.Status.Ledger, results: &tally{}} })
	targets, now := c.dispatcher.Targets(), c.host.Clock.Now()

	seen, wanted := r.results.seen(), 1
	defer func() {
		if r.results.await(seen, wanted) {
			c.queue.Backfill(name)
		}
	}()

	o := overview{Overview: synced.Overview{Paused: source.Spec.Paused || c.dispatcher.Options().Paused, Delay: c.options.DeletionDelay}}
	o.Fault = c.render(r, source, targets)
	decision := c.decideRemovals(r, source, o.Fault != nil, targets, now)
	o.Ledger = decision.Ledger
	lastAnswer := c.place(&o, r, source, decision, targets)

	patched, err := r.metadata.KeepFinalizer(ctx, c.host.Client.FederationV1alpha1().FederatedNamespaces(), c.host.Events, source, decision.Finalizer)
	if patched {
		return nil // the next version gets the status, if there is one
	}
	heldBack, reportErr := c.report(ctx, r, source, o, lastAnswer, now)
	if heldBack && len(o.Leaving) == 0 {
		wanted = o.awaited
	}
	return errors.Join(err, reportErr)
}
