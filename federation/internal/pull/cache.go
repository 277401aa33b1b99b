package pull

import (
	"context"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/bundle"
	"github.com/atoll-federation/atoll/federation/internal/model"
	"github.com/atoll-federation/atoll/util/mirror"
)

// workCache caches the Works and the copies Secrets of all Pull members. It starts its watches only when the first
// Pull member needs them.
type workCache struct {
	works  *mirror.Mirror[*v1alpha1.Work, *cachedWork]
	copies *mirror.Mirror[*corev1.Secret, *cachedCopies]

	// activated is closed by activate.
	activated chan struct{}
	activate  func()
}

// cachedWork is what the host needs to know about a Work. It must not be modified.
type cachedWork struct {
	uid            types.UID
	generation     int64
	source         model.SourceRef
	sourceUID      types.UID
	specDigest     bundle.Digest
	copiesRevision string
	// removalClusterID is empty unless the Work is a removal.
	removalClusterID string
	// runsObjects is true if the Work has manifests, and is neither a removal nor evicted.
	runsObjects bool
	paused      bool
	// answeredRequest is the ID of the last confirmation request that the host has responded to.
	answeredRequest string
	status          v1alpha1.WorkStatus
}

func summarizeWork(work *v1alpha1.Work) *cachedWork {
	spec := work.Spec
	cached := &cachedWork{
		uid:             work.UID,
		generation:      work.Generation,
		source:          model.SourceRef(spec.Source),
		sourceUID:       spec.SourceUID,
		specDigest:      bundle.DigestWorkSpec(spec),
		copiesRevision:  spec.CopiesRevision,
		runsObjects:     len(spec.Manifests) > 0 && spec.Removal == nil && !spec.Evicted,
		paused:          spec.Paused,
		answeredRequest: bundle.ConfirmationFromWork(work).RequestID,
		status:          work.Status,
	}
	if spec.Removal != nil {
		cached.removalClusterID = spec.Removal.ClusterID
	}
	return cached
}

// needsConfirmation reports whether the agent has made a confirmation request that has no response yet.
func (w *cachedWork) needsConfirmation() bool {
	return w.status.Question != "" && w.status.Question != w.answeredRequest
}

// cachedCopies is what the host needs to know about a copies Secret. It must not be modified.
type cachedCopies struct {
	uid      types.UID
	source   model.SourceRef
	revision string
	digest   bundle.Digest
}

func summarizeCopies(secret *corev1.Secret) *cachedCopies {
	return &cachedCopies{
		uid:      secret.UID,
		source:   model.SourceRef(secret.Annotations[v1alpha1.AnnotationSource]),
		revision: bundle.CopiesRevision(secret),
		digest:   bundle.DigestCopiesSecret(secret),
	}
}

func newWorkCache(clients Clients, changed func(cache.ObjectName)) *workCache {
	works := mirror.Source{Client: clients.Atoll.RESTClient(), Resource: "works"}
	secrets := mirror.Source{Client: clients.Core.RESTClient(), Resource: "secrets", FieldSelector: bundle.CopiesSelector}
	c := &workCache{
		works:     mirror.New(works, summarizeWork, changed),
		copies:    mirror.New(secrets, summarizeCopies, changed),
		activated: make(chan struct{}),
	}
	c.activate = sync.OnceFunc(func() { close(c.activated) })
	return c
}

// run starts the watches once the cache is activated. It returns when ctx and the watches have ended.
func (c *workCache) run(ctx context.Context) {
	select {
	case <-ctx.Done():
		return
	case <-c.activated:
	}
	var running sync.WaitGroup
	running.Go(func() { c.works.Run(ctx) })
	running.Go(func() { c.copies.Run(ctx) })
	running.Wait()
}

// await waits until an object's absence from the cache can be trusted. It returns an error while a first list fails.
func (c *workCache) await(ctx context.Context) error {
	c.activate()
	if err := c.works.Await(ctx); err != nil {
		return err
	}
	return c.copies.Await(ctx)
}

func (c *workCache) hasListedWorks() bool {
	synced, _ := c.works.State()
	return synced
}

// sourceOf returns the source of the Work or the copies Secret with the given name. It returns "" if there is none,
// or if Atoll would not have given it that name.
func (c *workCache) sourceOf(namespace, name string) model.SourceRef {
	var source model.SourceRef
	if work := c.works.Get(namespace, name); work != nil {
		source = work.source
	} else if copies := c.copies.Get(namespace, name); copies != nil {
		source = copies.source
	}
	if bundle.WorkName(source) != name {
		return ""
	}
	return source
}
