package apply

import (
	"unique"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"
	"k8s.io/utils/ptr"

	"github.com/atoll-federation/atoll/federation/internal/bundle"
	"github.com/atoll-federation/atoll/federation/internal/manifest"
	"github.com/atoll-federation/atoll/federation/internal/model"
	"github.com/atoll-federation/atoll/util/mirror"
)

// packed is the form in which an observed is cached. A large fleet has a million of them. All but three fields are the
// same in every member in which the object is in sync, so those fields are interned and shared.
type packed struct {
	resourceVersion string
	uid             types.UID
	summary         *statusSummary
	shared          unique.Handle[observed]
}

// ResourceVersion implements mirror.Entry.
func (p *packed) ResourceVersion() string { return p.resourceVersion }

func pack(o *observed) *packed {
	shared := *o
	shared.resourceVersion = ""
	shared.uid = ""
	shared.summary = nil
	return &packed{resourceVersion: o.resourceVersion, uid: o.uid, summary: o.summary, shared: unique.Make(shared)}
}

// unpack returns an observed that the caller may modify, or nil if p is nil.
func (p *packed) unpack() *observed {
	if p == nil {
		return nil
	}
	o := p.shared.Value()
	o.resourceVersion = p.resourceVersion
	o.uid = p.uid
	o.summary = p.summary
	return &o
}

func unpackAll(entries map[string]*packed) map[string]*observed {
	objects := make(map[string]*observed, len(entries))
	for name, p := range entries {
		objects[name] = p.unpack()
	}
	return objects
}

// store caches the managed objects of one kind in one member. An object whose federation label is removed disappears
// from it too, so absence from the store doesn't prove that an object is gone.
type store struct {
	*mirror.Store[*packed]
	handlers *Handlers
	// deletedJobs has the final state of tracked Jobs that were deleted, until takeJobs drops it. The lock of the
	// embedded Store guards it.
	deletedJobs mirror.Index[*packed]
}

// newStore returns an empty store. It calls listed after each complete list.
func newStore(handlers *Handlers, listed func()) *store {
	s := &store{handlers: handlers, deletedJobs: mirror.Index[*packed]{}}
	s.Store = mirror.NewStore(mirror.Hooks[*packed]{
		Convert: packObject,
		Merge:   merge,
		Removed: s.rememberJob,
		Listed:  listed,
		Changed: s.notify,
	})
	return s
}

func packObject(object metav1.Object) *packed {
	if summarized, ok := object.(*summarizedObject); ok {
		return pack(summarized.observe())
	}
	return pack(observe(object.(*metav1.PartialObjectMetadata)))
}

// merge carries over what only the cache knows about an object: that it was adopted, and that Atoll has discarded it.
func merge(old, incoming *packed) *packed {
	if old.uid != incoming.uid {
		return incoming
	}
	if old.resourceVersion == incoming.resourceVersion {
		return old // the event for one of Atoll's own writes must not undo a later markDiscarded
	}
	was, is := old.shared.Value(), incoming.shared.Value()
	lostAdopted := was.adopted && !is.adopted
	stillDiscarded := was.discarded && is.terminating
	if !lostAdopted && !stillDiscarded {
		return incoming
	}
	merged := incoming.unpack()
	merged.adopted = was.adopted || is.adopted
	merged.discarded = stillDiscarded
	return pack(merged)
}

// notify calls the handlers for the sources that a change affects.
func (s *store) notify(change mirror.Change[*packed]) {
	// Nobody has read the store before its first list, so that list changes nothing for anybody.
	if change.Initial || change.Old == change.New {
		return
	}
	was, is := change.Old.unpack(), change.New.unpack()
	if was != nil && is != nil && was.state == is.state {
		if !ptr.Equal(was.summary, is.summary) {
			s.handlers.HealthChanged(is.source)
		}
		return
	}
	s.notifyHolders(was)
	s.notifyHolders(is)
}

func (s *store) notifyHolders(o *observed) {
	if o == nil {
		return
	}
	s.handlers.Changed(o.source)
	if o.sharedWith != "" {
		for _, holder := range o.holders() {
			s.handlers.Changed(holder.Source)
		}
	}
}

// get returns an object, or nil.
func (s *store) get(name cache.ObjectName) *observed {
	return s.Get(name).unpack()
}

// inNamespace returns the objects in a namespace, by name.
func (s *store) inNamespace(namespace string) (objects map[string]*observed) {
	s.WithLock(func(entries mirror.Index[*packed]) { objects = unpackAll(entries[namespace]) })
	return objects
}

// inScopeOf returns the objects in a source's namespace. For an add-on, it returns those that it holds anywhere.
func (s *store) inScopeOf(source model.SourceRef) (objects map[cache.ObjectName]*observed) {
	s.WithLock(func(entries mirror.Index[*packed]) { objects = inScopeOf(source, entries) })
	return objects
}

func inScopeOf(source model.SourceRef, entries mirror.Index[*packed]) map[cache.ObjectName]*observed {
	objects := map[cache.ObjectName]*observed{}
	if !source.IsAddon() {
		for name, p := range entries[source.Namespace()] {
			objects[cache.NewObjectName(source.Namespace(), name)] = p.unpack()
		}
		return objects
	}
	for namespace, byName := range entries {
		for name, p := range byName {
			o := p.shared.Value()
			if o.source == source || o.sharedWith != "" && o.hasHolder(source) {
				objects[cache.NewObjectName(namespace, name)] = p.unpack()
			}
		}
	}
	return objects
}

func (s *store) isEmpty() (empty bool) {
	s.WithLock(func(entries mirror.Index[*packed]) { empty = len(entries) == 0 })
	return empty
}

// markDiscarded records that Atoll has deleted or released an object, so that a watch that lags causes no second delete.
func (s *store) markDiscarded(name cache.ObjectName, discarded *observed) {
	s.WithLock(func(entries mirror.Index[*packed]) {
		cached := entries.Get(name).unpack()
		if cached == nil || cached.uid != discarded.uid {
			return
		}
		cached.discarded = true
		// A later version in the cache already shows the effect of the request.
		if !mirror.IsNewer(cached.resourceVersion, discarded.resourceVersion) {
			cached.terminating = true
		}
		entries.Put(name, pack(cached))
	})
}

// rememberJob keeps the final state of a deleted object if it is a tracked Job. last is nil if the watch missed the
// deletion. The Job is then assumed to have finished, unless it was already being deleted.
func (s *store) rememberJob(name cache.ObjectName, old, last *packed) {
	job := old.unpack()
	if !job.isTrackedJob() {
		return
	}
	if last != nil {
		job.summary = last.summary
	} else if !job.terminating {
		job.summary = new(*job.summary)
		job.summary.health.Finished = true
	}
	s.deletedJobs.Put(name, pack(job))
}

// takeJobs returns, by Ref.Key, the Jobs in a source's scope and the source's deleted Jobs. Both are read at the same
// moment, so a Job that is being deleted is in one of them. A deleted Job is remembered while it is desired and absent,
// since that overrules the member's record.
func (s *store) takeJobs(source model.SourceRef, isDesired func(key string) bool) (present, deleted map[string]*observed) {
	present, deleted = map[string]*observed{}, map[string]*observed{}
	owner := bundle.Owner{Namespace: source.Namespace()}
	s.WithLock(func(entries mirror.Index[*packed]) {
		for name, job := range inScopeOf(source, entries) {
			present[owner.RefTo(manifest.Job, name).Key()] = job
		}
		for name, job := range inScopeOf(source, s.deletedJobs) {
			if job.source != source {
				continue
			}
			key := owner.RefTo(manifest.Job, name).Key()
			deleted[key] = job
			if present[key] != nil || !isDesired(key) {
				s.deletedJobs.Delete(name)
			}
		}
	})
	return present, deleted
}
