package apply

import (
	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/bundle"
	"github.com/atoll-federation/atoll/federation/internal/health"
)

// Health evaluates the health of a bundle's objects from the cache, without any request. It returns nil unless the
// watches of all the bundle's kinds can be trusted. runs are the source's Job records.
func (a *Applier) Health(b *bundle.Bundle, runs []v1alpha1.JobRun) *v1alpha1.WorkHealth {
	objects := make([]health.Named, len(b.Objects))
	for i := range b.Objects {
		desired := &b.Objects[i]
		object, known := a.cache.healthOf(b, desired, runs)
		if !known {
			return nil
		}
		objects[i] = health.Named{Name: desired.String(), Kind: desired.GroupKind, Object: object}
	}
	return new(health.Sum(objects))
}

// healthOf evaluates one of a bundle's objects. Its health is known only if the watch of its kind can be trusted.
func (c *watchCache) healthOf(b *bundle.Bundle, desired *bundle.Object, runs []v1alpha1.JobRun) (o health.Object, known bool) {
	w := c.runningWatch(desired.GroupVersionKind())
	if w == nil {
		return o, false
	}
	var live *observed
	if _, err := w.state(); err == nil {
		live = w.store.get(b.NameOf(desired.Ref))
	} else if !isNotServed(err) {
		return o, false
	}
	return objectHealth(b.Owner, desired, live, runs), true
}

// objectHealth evaluates one desired object. live is nil if the object is not in the cache.
func objectHealth(owner bundle.Owner, desired *bundle.Object, live *observed, runs []v1alpha1.JobRun) health.Object {
	exists := live != nil && !live.terminating
	if run := findRun(runs, desired); run != nil && !exists {
		return health.Expired(desired.Content, run.Failed)
	}
	if exists && desired.Origin != "" && live.isSharedBy(owner) && live.copiedFrom == desired.Origin {
		// The holders of a copy receive new content one after the other. That must not look like a rollout.
		return health.Object{}
	}
	d := decide(owner, desired, live)
	if !d.owned {
		return health.Missing(desired.GroupKind, desired.Content)
	}
	var result health.Object
	if live.summary != nil {
		result = live.summary.health
	}
	if live.summary != nil && desired.HasUnmanagedReplicas() {
		result.Size = live.summary.replicas
	}
	if d.action != noAction && result.Message == "" {
		result.Message = "it is not in sync"
	}
	return result
}
