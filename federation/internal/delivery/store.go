package delivery

import (
	"maps"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"
)

// store holds the marked objects of one kind in one member. A reflector fills it, and so do the
// answers to Atoll's own writes, so that a watch that lags causes no second write. Of two versions of an
// object, the newer wins.
type store struct {
	// changed is called, without the lock, with the source of an object that the watch found changed.
	changed func(Source)
	// listed is called after each complete listing.
	listed func()

	mu      sync.Mutex
	objects byNamespace
	// version is how far the watch has come.
	version string
}

// byNamespace holds objects by namespace and name.
type byNamespace map[string]map[string]*observed

func (b byNamespace) get(name cache.ObjectName) *observed {
	return b[name.Namespace][name.Name]
}

func (b byNamespace) put(name cache.ObjectName, o *observed) {
	if b[name.Namespace] == nil {
		b[name.Namespace] = map[string]*observed{}
	}
	b[name.Namespace][name.Name] = o
}

func (b byNamespace) delete(name cache.ObjectName) {
	if delete(b[name.Namespace], name.Name); len(b[name.Namespace]) == 0 {
		delete(b, name.Namespace)
	}
}

func (b byNamespace) all(yield func(cache.ObjectName, *observed) bool) {
	for namespace, objects := range b {
		for name, o := range objects {
			if !yield(cache.NewObjectName(namespace, name), o) {
				return
			}
		}
	}
}

var _ cache.ReflectorStore = (*store)(nil)

func (s *store) get(name cache.ObjectName) *observed {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.objects.get(name)
}

// in returns the objects in a namespace by name.
func (s *store) in(namespace string) map[string]*observed {
	s.mu.Lock()
	defer s.mu.Unlock()
	return maps.Clone(s.objects[namespace])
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
	if known := s.objects.get(name); known != nil && known.uid == o.uid && !isNewer(known.version, o.version) {
		going := *known
		going.terminating = true
		s.objects.put(name, &going)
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

// set makes o, which is nil for an object that went, the object as of version. It returns the sources
// that have to look at the change. The lock must be held.
func (s *store) set(name cache.ObjectName, o *observed, version string) []Source {
	old := s.objects.get(name)
	// Only a write can be ahead of the watch. Any other version that goes back is a restored etcd's.
	ahead := old != nil && isNewer(old.version, s.version) && isNewer(old.version, version)
	switch {
	case ahead, old == nil && o == nil:
		return nil
	case o == nil:
		s.objects.delete(name)
		return []Source{old.source}
	case old == nil:
		s.objects.put(name, o)
		return []Source{o.source}
	}
	if old.uid == o.uid && old.version == o.version {
		return nil // the echo of a write must not undo discarded
	}
	if old.adopted && old.uid == o.uid && !o.adopted {
		remembered := *o
		remembered.adopted = true
		o = &remembered
	}
	s.objects.put(name, o)
	if old.state == o.state {
		return nil
	}
	return []Source{old.source, o.source}
}

func (s *store) event(obj any, gone bool) error {
	object := obj.(*metav1.PartialObjectMetadata)
	var o *observed
	if !gone {
		o = observe(object)
	}
	s.mu.Lock()
	sources := s.set(cache.MetaObjectToName(object), o, object.ResourceVersion)
	s.version = object.ResourceVersion
	s.mu.Unlock()
	for _, source := range sources {
		s.changed(source)
	}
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
		object := obj.(*metav1.PartialObjectMetadata)
		listed.put(cache.MetaObjectToName(object), observe(object))
	}

	var sources []Source
	s.mu.Lock()
	if s.objects == nil {
		// Nobody has read the store yet, so there is no change to tell of.
		s.objects = listed
	} else {
		for name := range s.objects.all {
			if listed.get(name) == nil {
				sources = append(sources, s.set(name, nil, version)...)
			}
		}
		for name, o := range listed.all {
			sources = append(sources, s.set(name, o, version)...)
		}
	}
	s.version = version
	s.mu.Unlock()

	s.listed()
	for _, source := range sources {
		s.changed(source)
	}
	return nil
}
