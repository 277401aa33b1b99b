package mirror

import (
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/client-go/tools/cache"
)

// Entry is a pointer to what a Store keeps of one object. The Store adds nothing to it but a map slot, so the caller
// decides how much memory an object takes. An entry must not be modified once it is stored.
type Entry interface {
	comparable
	ResourceVersion() string
}

// Hooks adapt a Store to its caller. Only Removed is optional.
type Hooks[E Entry] struct {
	// Convert returns the entry for an object from a list or a watch.
	Convert func(metav1.Object) E
	// Merge returns the entry that replaces old. It returns old itself if incoming is the same version of the same
	// object. It is called with the lock held.
	Merge func(old, incoming E) E
	// Removed is called, with the lock held, when an entry is removed. last is the object's final state, or nil if the
	// watch missed the deletion.
	Removed func(name cache.ObjectName, old, last E)
	// Listed is called after each complete list, before Changed is called for its objects. No lock is held.
	Listed func()
	// Changed is called for each watch event, and for each object in which a list differs from what the watch has
	// reported so far. The calls are made one at a time, with no lock held.
	Changed func(Change[E])
}

// Change describes what a watch event or a list did to one entry.
type Change[E Entry] struct {
	Name cache.ObjectName
	// Old and New are nil for an absent object. They are equal if the Store already had this version or a later one,
	// from the response to a write. Such a response can include changes by others, so it is still reported.
	Old, New E
	// Initial is true for the objects of the first list.
	Initial bool
}

// Store holds an entry for each object of one resource. It is filled by a Reflector and by the responses to the
// caller's own writes. An event that is older than such a response doesn't undo it. It is safe for concurrent use.
type Store[E Entry] struct {
	hooks Hooks[E]

	mu sync.Mutex
	// entries is nil until the first list.
	entries Index[E]
	// watchVersion is the resource version that the watch has reached.
	watchVersion string
}

// NewStore returns an empty Store.
func NewStore[E Entry](hooks Hooks[E]) *Store[E] {
	return &Store[E]{hooks: hooks}
}

// HasSynced reports whether the objects have been listed.
func (s *Store[E]) HasSynced() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.entries != nil
}

// Get returns an object's entry, or nil.
func (s *Store[E]) Get(name cache.ObjectName) E {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.entries.Get(name)
}

// WithLock calls f with the lock held. f may read the entries and replace existing ones, but must not keep the Index.
func (s *Store[E]) WithLock(f func(Index[E])) {
	s.mu.Lock()
	defer s.mu.Unlock()
	f(s.entries)
}

// Wrote records the response to a write, without calling Changed. It ignores a version that the watch has passed,
// since the watch may have seen the object's deletion after it.
func (s *Store[E]) Wrote(name cache.ObjectName, entry E) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.entries != nil && IsNewer(entry.ResourceVersion(), s.watchVersion) {
		s.put(name, entry, entry.ResourceVersion())
	}
}

// Add implements cache.ReflectorStore.
func (s *Store[E]) Add(object any) error { return s.handleEvent(object, s.put) }

// Update implements cache.ReflectorStore.
func (s *Store[E]) Update(object any) error { return s.handleEvent(object, s.put) }

// Delete implements cache.ReflectorStore. It is also called for an object that stops matching the selector.
func (s *Store[E]) Delete(object any) error { return s.handleEvent(object, s.remove) }

// Resync implements cache.ReflectorStore.
func (s *Store[E]) Resync() error { return nil }

func (s *Store[E]) handleEvent(object any, apply func(cache.ObjectName, E, string) Change[E]) error {
	name, entry := s.convert(object)
	s.mu.Lock()
	change := apply(name, entry, entry.ResourceVersion())
	s.watchVersion = entry.ResourceVersion()
	s.mu.Unlock()
	s.hooks.Changed(change)
	return nil
}

// Replace implements cache.ReflectorStore.
func (s *Store[E]) Replace(list []any, version string) error {
	listed := Index[E]{}
	names := make([]cache.ObjectName, len(list))
	for i, object := range list {
		name, entry := s.convert(object)
		listed.Put(name, entry)
		names[i] = name
	}
	changes := s.replace(listed, names, version)
	s.hooks.Listed()
	for _, change := range changes {
		s.hooks.Changed(change)
	}
	return nil
}

// replace stores the listed entries, and returns the removals followed by the other changes in the order of names.
func (s *Store[E]) replace(listed Index[E], names []cache.ObjectName, version string) (changes []Change[E]) {
	s.mu.Lock()
	defer s.mu.Unlock()
	initial := s.entries == nil
	if initial {
		s.entries = Index[E]{}
	}
	var none E
	for name, old := range s.entries.all {
		if listed.Get(name) == none && !s.isAhead(old, version) {
			changes = append(changes, s.remove(name, none, version))
		}
	}
	for _, name := range names {
		if s.isAhead(s.entries.Get(name), version) {
			continue
		}
		change := s.put(name, listed.Get(name), version)
		change.Initial = initial
		// An entry that is newer than the watch came from a write, and has not been reported yet.
		if change.New != change.Old || IsNewer(change.Old.ResourceVersion(), s.watchVersion) {
			changes = append(changes, change)
		}
	}
	s.watchVersion = version
	return changes
}

// put stores an entry that was current at the given resource version. The lock must be held.
func (s *Store[E]) put(name cache.ObjectName, entry E, version string) Change[E] {
	var none E
	old := s.entries.Get(name)
	if s.isAhead(old, version) {
		return Change[E]{Name: name, Old: old, New: old}
	}
	if old != none {
		entry = s.hooks.Merge(old, entry)
	}
	s.entries.Put(name, entry)
	return Change[E]{Name: name, Old: old, New: entry}
}

// remove deletes the entry of an object that was absent at the given resource version. The lock must be held.
func (s *Store[E]) remove(name cache.ObjectName, last E, version string) Change[E] {
	var none E
	old := s.entries.Get(name)
	if old == none || s.isAhead(old, version) {
		return Change[E]{Name: name, Old: old, New: old}
	}
	s.entries.Delete(name)
	if s.hooks.Removed != nil {
		s.hooks.Removed(name, old, last)
	}
	return Change[E]{Name: name, Old: old}
}

// isAhead reports whether an entry came from a write that is later than the given resource version. Only a write can
// be ahead of the watch. If any other version goes back, etcd was restored, and the older version is the true one.
// The lock must be held.
func (s *Store[E]) isAhead(entry E, version string) bool {
	var none E
	return entry != none && IsNewer(entry.ResourceVersion(), s.watchVersion) && IsNewer(entry.ResourceVersion(), version)
}

// listedEntry is an entry with just the metadata that client-go needs to identify it during a list.
type listedEntry[E Entry] struct {
	metav1.ObjectMeta
	entry E
}

// Transformer implements cache.TransformingStore. It keeps full objects out of memory while a list is streamed.
func (s *Store[E]) Transformer() cache.TransformFunc {
	return func(object any) (any, error) {
		name, entry := s.convert(object)
		return &listedEntry[E]{ObjectMeta: metav1.ObjectMeta{Namespace: name.Namespace, Name: name.Name}, entry: entry}, nil
	}
}

func (s *Store[E]) convert(object any) (cache.ObjectName, E) {
	if listed, ok := object.(*listedEntry[E]); ok {
		return cache.MetaObjectToName(listed), listed.entry
	}
	meta := object.(metav1.Object)
	return cache.MetaObjectToName(meta), s.hooks.Convert(meta)
}

// IsNewer reports whether resource version a is known to be later than b.
func IsNewer(a, b string) bool {
	order, err := resourceversion.CompareResourceVersion(a, b)
	return err == nil && order > 0
}

// Index holds values by namespace and name. It has no empty namespaces.
type Index[V any] map[string]map[string]V

// Get returns a value, or the zero V.
func (x Index[V]) Get(name cache.ObjectName) V {
	return x[name.Namespace][name.Name]
}

// Put adds or replaces a value.
func (x Index[V]) Put(name cache.ObjectName, value V) {
	if x[name.Namespace] == nil {
		x[name.Namespace] = map[string]V{}
	}
	x[name.Namespace][name.Name] = value
}

// Delete removes a value, if it is present.
func (x Index[V]) Delete(name cache.ObjectName) {
	delete(x[name.Namespace], name.Name)
	if len(x[name.Namespace]) == 0 {
		delete(x, name.Namespace)
	}
}

func (x Index[V]) all(yield func(cache.ObjectName, V) bool) {
	for namespace, values := range x {
		for name, value := range values {
			if !yield(cache.NewObjectName(namespace, name), value) {
				return
			}
		}
	}
}
