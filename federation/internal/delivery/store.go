package delivery

import (
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"
)

// store holds the marked objects of one resource in one member. A reflector fills it, and so do the
// answers to Atoll's own writes, so that a watch that lags causes no second write. Of two versions of an
// object, the newer wins.
type store struct {
	// changed is called, without the lock, with the source of an object that the watch found changed.
	changed func(Source)
	// listed is called after each complete listing.
	listed func()

	mu      sync.Mutex
	objects map[cache.ObjectName]*observed
	// version is how far the watch has come.
	version string
}

var _ cache.ReflectorStore = (*store)(nil)

func (s *store) get(name cache.ObjectName) *observed {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.objects[name]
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
	old := s.objects[name]
	// Only a write can be ahead of the watch. Any other version that goes back is a restored etcd's.
	ahead := old != nil && isNewer(old.version, s.version) && isNewer(old.version, version)
	switch {
	case ahead, old == nil && o == nil:
		return nil
	case o == nil:
		delete(s.objects, name)
		return []Source{old.source}
	case old == nil:
		s.objects[name] = o
		return []Source{o.source}
	}
	if old.adopted && old.uid == o.uid && !o.adopted {
		remembered := *o
		remembered.adopted = true
		o = &remembered
	}
	s.objects[name] = o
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
	listed := make(map[cache.ObjectName]*observed, len(list))
	for _, obj := range list {
		object := obj.(*metav1.PartialObjectMetadata)
		listed[cache.MetaObjectToName(object)] = observe(object)
	}

	var sources []Source
	s.mu.Lock()
	if s.objects == nil {
		// Nobody has read the store yet, so there is no change to tell of.
		s.objects = listed
	} else {
		for name := range s.objects {
			if listed[name] == nil {
				sources = append(sources, s.set(name, nil, version)...)
			}
		}
		for name, o := range listed {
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
