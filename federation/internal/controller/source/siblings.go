package source

import (
	"cmp"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/tools/cache"

	"github.com/atoll-federation/atoll/federation/internal/model"
	"github.com/atoll-federation/atoll/federation/internal/plan"
)

// siblingReaders remembers, by namespace, the sources whose last plan has read the other sources of that namespace. Few
// plans do, so a change of a source queues only these. Its zero value is ready to use.
type siblingReaders struct {
	mu          sync.Mutex
	byNamespace map[string]sets.Set[model.SourceRef]
}

func (s *siblingReaders) add(reader model.SourceRef) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.byNamespace == nil {
		s.byNamespace = map[string]sets.Set[model.SourceRef]{}
	}
	if s.byNamespace[reader.Namespace()] == nil {
		s.byNamespace[reader.Namespace()] = sets.New[model.SourceRef]()
	}
	s.byNamespace[reader.Namespace()].Insert(reader)
}

// take returns and forgets the readers of a source: those in its namespace, apart from itself.
func (s *siblingReaders) take(source model.SourceRef) (readers []model.SourceRef) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for reader := range s.byNamespace[source.Namespace()] {
		if reader != source {
			readers = append(readers, reader)
			s.removeLocked(reader)
		}
	}
	return readers
}

func (s *siblingReaders) remove(reader model.SourceRef) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.removeLocked(reader)
}

func (s *siblingReaders) removeLocked(reader model.SourceRef) {
	if s.byNamespace[reader.Namespace()].Delete(reader).Len() == 0 {
		delete(s.byNamespace, reader.Namespace())
	}
}

// siblings returns the other sources that deliver to a source's namespace. The source is queued when one of them changes.
func (c *Controller) siblings(source model.SourceRef) []plan.Source {
	c.siblingReaders.add(source)
	siblings := slices.Collect(c.workloads.sourcesIn(cache.NamespaceIndex, source.Namespace()))
	namespace := c.cachedNamespace(source.Namespace())
	if namespace != nil {
		siblings = append(siblings, c.namespaces.cachedSource(namespace))
	}
	slices.SortFunc(siblings, func(a, b plan.Source) int { return cmp.Compare(a.Ref, b.Ref) })
	return slices.DeleteFunc(siblings, func(s plan.Source) bool { return s.Ref == source })
}

// siblingChanged is called when a source, or one of its results, has changed.
func (c *Controller) siblingChanged(source model.SourceRef) {
	for _, reader := range c.siblingReaders.take(source) {
		if reader.IsWorkload() {
			c.workloads.queue.Backfill(reader.Key())
		} else {
			c.namespaces.queue.Backfill(reader.Key())
		}
	}
}
