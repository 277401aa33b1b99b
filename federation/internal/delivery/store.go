package delivery

import (
	"maps"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/utils/ptr"

	"github.com/atoll-federation/atoll/federation/internal/model"
)

// store holds the marked objects of one kind in one member. A reflector fills it, and so do the
// answers to Atoll's own writes, so that a watch that lags causes no second write. Of two versions of an
// object, the newer wins.
type store struct {
	// changed is called, without the lock, with the source of an object that the watch found changed.
	changed func(model.SourceRef)
	// statusChanged is called in its place if only the object's gist has.
	statusChanged func(model.SourceRef)
	// listed is called after each complete listing.
	listed func()

	mu      sync.Mutex
	objects byNamespace
	// gone has the last state of the recorded Jobs that went, until it is taken.
	gone byNamespace
	// version is how far the watch has come.
	version string
}

var _ cache.TransformingStore = (*store)(nil)

func (s *store) get(name cache.ObjectName) *observed {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.objects.get(name)
}

// in returns the objects in a namespace by name.
func (s *store) in(namespace string) map[string]*observed {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.objects.in(namespace)
}

// takeGone returns the objects in a namespace by name, and those of a source that went, which it forgets.
func (s *store) takeGone(namespace string, source model.SourceRef) (present, gone map[string]*observed) {
	s.mu.Lock()
	defer s.mu.Unlock()
	gone = s.gone.in(namespace)
	maps.DeleteFunc(gone, func(_ string, o *observed) bool { return o.source != source })
	for name := range gone {
		s.gone.delete(cache.NewObjectName(namespace, name))
	}
	return s.objects.in(namespace), gone
}

func (s *store) empty() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.objects) == 0
}

// discarded records that Atoll is done with o, so that a watch that lags causes no second delete.
func (s *store) discarded(name cache.ObjectName, o *observed) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if known := s.objects.get(name); known != nil && known.uid == o.uid {
		known.discarded, known.terminating = true, known.terminating || !isNewer(known.version, o.version)
		s.objects.put(name, pack(known))
	}
}

// wrote records the answer to a write, unless the watch is past it and may have seen the object go.
func (s *store) wrote(name cache.ObjectName, o *observed) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if isNewer(o.version, s.version) {
		s.set(name, o, o.version)
	}
}

// news tells a source to look at a change.
type news struct {
	source     model.SourceRef
	onlyStatus bool
}

func newsOf(objects ...*observed) (all []news) {
	for _, o := range objects {
		all = append(all, news{source: o.source})
		if o.sharedWith != "" {
			for _, h := range o.holders() {
				all = append(all, news{source: h.Source})
			}
		}
	}
	return all
}

// tell must be called without the lock.
func (s *store) tell(all []news) {
	for _, n := range all {
		if n.onlyStatus {
			s.statusChanged(n.source)
		} else {
			s.changed(n.source)
		}
	}
}

// set makes o, which is nil for an object that went, the object as of version. The lock must be held.
func (s *store) set(name cache.ObjectName, o *observed, version string) []news {
	old := s.objects.get(name)
	// Only a write can be ahead of the watch. Any other version that goes back is a restored etcd's.
	ahead := old != nil && isNewer(old.version, s.version) && isNewer(old.version, version)
	switch {
	case ahead, old == nil && o == nil:
		return nil
	case o == nil:
		s.objects.delete(name)
		return newsOf(old)
	case old == nil:
		s.objects.put(name, pack(o))
		return newsOf(o)
	}
	if old.uid == o.uid && old.version == o.version {
		return nil // the echo of a write must not undo discarded
	}
	if old.uid == o.uid && (old.adopted && !o.adopted || old.discarded && o.terminating) {
		remembered := *o
		remembered.adopted, remembered.discarded = old.adopted || o.adopted, old.discarded && o.terminating
		o = &remembered
	}
	s.objects.put(name, pack(o))
	switch {
	case old.state != o.state:
		return newsOf(old, o)
	case !ptr.Equal(old.gist, o.gist):
		return []news{{source: o.source, onlyStatus: true}}
	}
	return nil
}

// unset is set for an object that went. last is how it was then, or nil if the watch has missed that.
func (s *store) unset(name cache.ObjectName, last *observed, version string) []news {
	old := s.objects.get(name)
	all := s.set(name, nil, version)
	if len(all) == 0 || !old.isRecorded() {
		return all
	}
	end := *old
	if last != nil {
		end.gist = last.gist
	} else {
		end.gist = new(*old.gist)
		end.gist.health.Finished = end.gist.health.Finished || !old.terminating
	}
	if s.gone == nil {
		s.gone = byNamespace{}
	}
	s.gone.put(name, pack(&end))
	return all
}

// observeItem takes an item of a list or a watch.
func observeItem(item any) (cache.ObjectName, *observed) {
	switch item := item.(type) {
	case *listedItem:
		return cache.MetaObjectToName(item), item.packed.unpack()
	case *wholeObject:
		return cache.MetaObjectToName(item), item.observe()
	}
	object := item.(*metav1.PartialObjectMetadata)
	return cache.MetaObjectToName(object), observe(object)
}

// listedItem has just the metadata by which a reflector knows it.
type listedItem struct {
	metav1.ObjectMeta
	packed *packed
}

// Transformer keeps whole objects out of memory while they are being listed, as they are in every member at once
// after a restart.
func (s *store) Transformer() cache.TransformFunc {
	return func(item any) (any, error) {
		name, o := observeItem(item)
		return &listedItem{metav1.ObjectMeta{Namespace: name.Namespace, Name: name.Name}, pack(o)}, nil
	}
}

func (s *store) event(obj any, gone bool) error {
	name, o := observeItem(obj)
	change := s.set
	if gone {
		change = s.unset
	}
	s.mu.Lock()
	all := change(name, o, o.version)
	s.version = o.version
	s.mu.Unlock()
	s.tell(all)
	return nil
}

func (s *store) Add(obj any) error    { return s.event(obj, false) }
func (s *store) Update(obj any) error { return s.event(obj, false) }

// Delete is also what a removed federation label looks like, so absence from the store proves nothing.
func (s *store) Delete(obj any) error { return s.event(obj, true) }

func (s *store) Resync() error { return nil }

func (s *store) Replace(list []any, version string) error {
	listed := byNamespace{}
	for _, obj := range list {
		name, o := observeItem(obj)
		listed.put(name, pack(o))
	}

	var all []news
	s.mu.Lock()
	if s.objects == nil {
		// Nobody has read the store yet, so there is no change to tell of.
		s.objects = listed
	} else {
		for name := range s.objects.all {
			if !listed.has(name) {
				all = append(all, s.unset(name, nil, version)...)
			}
		}
		for name, p := range listed.all {
			all = append(all, s.set(name, p.unpack(), version)...)
		}
	}
	s.version = version
	s.mu.Unlock()

	s.listed()
	s.tell(all)
	return nil
}
