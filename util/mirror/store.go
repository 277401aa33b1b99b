package mirror

import (
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/tools/cache"
)

// store is the side of a Mirror that its reflector sees.
type store[O Object, T any] struct {
	*Mirror[O, T]
}

// Transformer keeps whole objects out of memory while they are being listed.
func (s store[O, T]) Transformer() cache.TransformFunc {
	return func(obj any) (any, error) { return s.itemOf(obj), nil }
}

func (s store[O, T]) Add(obj any) error    { return s.event(obj, s.put) }
func (s store[O, T]) Update(obj any) error { return s.event(obj, s.put) }
func (s store[O, T]) Delete(obj any) error { return s.event(obj, s.remove) }
func (s store[O, T]) Resync() error        { return nil }

func (s store[O, T]) event(obj any, apply func(*item[T])) error {
	i := s.itemOf(obj)
	s.mu.Lock()
	if !s.isAhead(i, i.ResourceVersion) {
		apply(i)
	}
	s.version = i.ResourceVersion
	s.mu.Unlock()
	s.changed(cache.MetaObjectToName(i))
	return nil
}

func (s store[O, T]) Replace(list []any, version string) error {
	items, listed := make([]*item[T], len(list)), sets.New[cache.ObjectName]()
	for n, obj := range list {
		items[n] = s.itemOf(obj)
		listed.Insert(cache.MetaObjectToName(items[n]))
	}

	var changed []cache.ObjectName
	s.mu.Lock()
	if s.items == nil {
		s.items = map[string]map[string]*item[T]{}
		close(s.synced)
	}
	for _, inNamespace := range s.items {
		for _, i := range inNamespace {
			if name := cache.MetaObjectToName(i); !listed.Has(name) && !s.isAhead(i, version) {
				s.remove(i)
				changed = append(changed, name)
			}
		}
	}
	for _, i := range items {
		held := s.items[i.Namespace][i.Name]
		// The answer to a write can hold others' changes too, and nobody has been told of those.
		if held == nil || (held.ResourceVersion != i.ResourceVersion || isNewer(held.ResourceVersion, s.version)) && !s.isAhead(i, version) {
			s.put(i)
			changed = append(changed, cache.MetaObjectToName(i))
		}
	}
	s.version = version
	s.mu.Unlock()

	for _, name := range changed {
		s.changed(name)
	}
	return nil
}
