// Package autofederate maintains a FederatedNamespace for each host Namespace that should be federated. The rules are in
// render.AutoFederate. This package watches both kinds and the profiles, and writes the result.
//
// It guarantees that:
//   - it changes only the sources that a Namespace owns, and only their labels, annotations and profiles;
//   - the caches only decide when to check: every write is based on a live read of both objects and their profiles;
//   - input that is refused is reported once, and is not retried until one of the objects changes.
package autofederate

import (
	"context"
	"crypto/sha256"
	"fmt"
	"strings"
	"sync"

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
	"github.com/atoll-federation/atoll/util/rewrite"
)

const kind = "Namespace"

// pair is a Namespace and the FederatedNamespace of the same name. Either is nil if it doesn't exist.
type pair struct {
	namespace *corev1.Namespace
	source    *v1alpha1.FederatedNamespace
}

// Controller syncs the host's Namespaces. It never contacts a member.
type Controller struct {
	host   controller.Host
	config *config.Config
	queue  controller.Queue

	namespaceInformer cache.SharedIndexInformer
	namespaces        corev1listers.NamespaceLister
	sourcesSynced     cache.DoneChecker
	sources           listers.FederatedNamespaceLister
	profilesSynced    cache.DoneChecker
	profiles          listers.NamespaceProfileLister

	rejections rejectionCache
	// rewrites holds a *rewrite.Backoff for each name that has been written.
	rewrites sync.Map
}

// NewController returns a controller that is not running yet. The caller starts the informers of sources and profiles.
func NewController(
	host controller.Host, cfg *config.Config,
	sources informers.TypedFederatedNamespaceInformer, profiles informers.TypedNamespaceProfileInformer,
) (*Controller, error) {
	queue := controller.NewQueue(host, kind)
	namespaces, err := watchNamespaces(host.Core, queue)
	if err != nil {
		return nil, err
	}
	if err := watchSources(sources.TypedInformer(), queue); err != nil {
		return nil, err
	}
	if err := watchProfiles(profiles.TypedInformer(), namespaces.GetStore(), queue); err != nil {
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
		profilesSynced:    profiles.TypedInformer().HasSyncedChecker(),
		profiles:          profiles.Lister(),
		rejections:        rejectionCache{events: host.Events, byName: map[string]rejection{}},
	}, nil
}

// Synced is closed once the host's Namespaces have been listed.
func (c *Controller) Synced() <-chan struct{} {
	return c.namespaceInformer.HasSyncedChecker().Done()
}

// Run returns when ctx has ended and the workers have stopped. It doesn't wait for its informer, because a reflector can
// sleep through a minute of backoff.
func (c *Controller) Run(ctx context.Context) {
	go c.namespaceInformer.RunWithContext(ctx)
	if cache.WaitFor(ctx, "", c.namespaceInformer.HasSyncedChecker(), c.sourcesSynced, c.profilesSynced) {
		c.queue.Run(ctx, c.sync)
	}
}

func (c *Controller) sync(ctx context.Context, name string) error {
	cached, err := c.readCaches(name)
	if err != nil {
		return err
	}
	_, needed, err := c.nextWrite(name, cached, c.profiles.Get)
	if !needed {
		return err
	}

	live, err := c.readLive(ctx, name)
	if err != nil {
		return err
	}
	api := c.host.Client.FederationV1alpha1()
	desired, needed, err := c.nextWrite(name, live, func(profile string) (*v1alpha1.NamespaceProfile, error) {
		return api.NamespaceProfiles().Get(ctx, profile, metav1.GetOptions{})
	})
	if !needed {
		return err
	}

	err = c.writeWithBackoff(ctx, name, live.source, desired)
	if apierrors.IsInvalid(err) && desired != nil {
		c.rejections.record(live, rejection{message: err.Error(), byHost: true})
		return nil
	}
	return err
}

// writeWithBackoff writes a source, unless someone keeps undoing that write. Then it queues the name for later.
func (c *Controller) writeWithBackoff(ctx context.Context, name string, current, desired *v1alpha1.FederatedNamespace) error {
	client := c.host.Client.FederationV1alpha1().FederatedNamespaces()
	if desired == nil {
		c.rewrites.Delete(name)
		return write(ctx, client, current, nil)
	}
	entry, _ := c.rewrites.LoadOrStore(name, &rewrite.Backoff[[sha256.Size]byte]{})
	backoff := entry.(*rewrite.Backoff[[sha256.Size]byte])
	content := sha256.Sum256(fmt.Appendln(nil, desired.Spec.Labels, desired.Spec.Annotations, desired.Spec.Profiles))
	now := c.host.Clock.Now()
	delay := backoff.Delay(content, now)
	if delay > 0 {
		c.queue.DeliverAfter(name, delay)
		return nil
	}
	if err := write(ctx, client, current, desired); err != nil {
		return err
	}
	backoff.Wrote("FederatedNamespace "+name, content, now)
	return nil
}

// nextWrite returns the desired source, and whether it needs a write that the host hasn't rejected already. Once no write
// is left, it reports what was refused of the Namespace's input.
func (c *Controller) nextWrite(
	name string, p pair, getProfile func(string) (*v1alpha1.NamespaceProfile, error),
) (desired *v1alpha1.FederatedNamespace, needed bool, err error) {
	profiles := profileReader{get: getProfile, byName: map[string]*v1alpha1.NamespaceProfile{}}
	desired, refused := render.AutoFederate(c.config, p.namespace, p.source, profiles.lookup)
	message := render.PodSecurityWarning(p.namespace, desired, profiles.lookup)
	if refused != nil {
		message = strings.TrimSuffix(refused.Error()+". "+message, ". ")
	}
	switch {
	case profiles.err != nil:
		return nil, false, fmt.Errorf("reading its profiles: %w", profiles.err)
	case desired != p.source:
		return desired, !c.rejections.has(name, p), nil
	case message != "":
		c.rejections.record(p, rejection{message: message})
	default:
		c.rejections.forget(name)
	}
	return desired, false, nil
}

// profileReader reads each profile once, so that one decision sees one version of it.
type profileReader struct {
	get    func(name string) (*v1alpha1.NamespaceProfile, error)
	byName map[string]*v1alpha1.NamespaceProfile
	// err is the first failure, after which the decision must be discarded.
	err error
}

func (r *profileReader) lookup(name string) *v1alpha1.NamespaceProfile {
	profile, found := r.byName[name]
	if !found && r.err == nil {
		profile, r.err = optional(r.get(name))
		r.byName[name] = profile
	}
	return profile
}

func (c *Controller) readCaches(name string) (p pair, err error) {
	p.source, err = optional(c.sources.Get(name))
	if err != nil {
		return pair{}, err
	}
	p.namespace, err = optional(c.namespaces.Get(name))
	return p, err
}

// readLive reads the source first. A write succeeds only if the source is unchanged, so both objects were current at
// the moment when the Namespace was read.
func (c *Controller) readLive(ctx context.Context, name string) (p pair, err error) {
	sources := c.host.Client.FederationV1alpha1().FederatedNamespaces()
	p.source, err = optional(sources.Get(ctx, name, metav1.GetOptions{}))
	if err != nil {
		return pair{}, fmt.Errorf("reading its FederatedNamespace: %w", err)
	}
	p.namespace, err = optional(c.host.Core.Namespaces().Get(ctx, name, metav1.GetOptions{}))
	if err != nil {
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
